"""Functions of a job's arguments, environment and owner.

Arguments and environments have two spellings. In version 1, blanks or semicolons separate the items and nothing can be
quoted. In version 2, blanks separate them, single quotes protect blanks, and a doubled quote stands for one.
"""

from __future__ import annotations

import re

from roost.classad.functions.table import INTEGER, LIST, STRING, always_error, anything, function
from roost.classad.functions.words import BLANKS, words
from roost.classad.values import ERROR, UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from roost.classad.frames import Frame
    from roost.classad.types import Value

STEPS_PER_USER_LOOKUP = 5000  # It may ask a directory server.
_QUOTED = r"'((?:[^']++|'')*+)'"


def _split(text: str) -> list[str]:
    if text.count("'") % 2:
        raise ValueError
    items = (match[0] for match in re.finditer(rf"(?a)(?:[^\s']++|{_QUOTED})++", text))
    return [re.sub(_QUOTED, lambda match: match[1].replace("''", "'"), item) for item in items]


def _join(items: Iterable[str]) -> str:
    def quoted(match: re.Match[str]) -> str:
        return "'" + match[0].replace("'", "''") + "'"

    return " ".join(re.sub(r"(?a)[\s']+", quoted, item) or "''" for item in items)


def _version(number: Value) -> int:
    if INTEGER(number) not in (1, 2):
        raise ValueError
    return 1 if number == 1 else 2


@function("argsToList", STRING, _version, wrong=always_error, slow=True)
def args_to_list(text: str, version: int = 2) -> Value:
    return [*(words(text, BLANKS) if version == 1 else _split(text))]


@function("listToArgs", LIST, _version, wrong=always_error, framed=True)
def list_to_args(frame: Frame, items: list[Value], version: int = 2) -> Value:
    arguments = [STRING(item) for item in items]
    frame.meter.charge(sum(map(len, arguments)))
    if version == 2:
        return _join(arguments)
    text = " ".join(arguments)
    return text if words(text, BLANKS) == arguments else ERROR


def _environment(settings: Iterable[str]) -> str:
    variables = {}
    for setting in settings:
        name, equals, _ = setting.partition("=")
        if not (name and equals):
            raise ValueError
        variables[name] = setting
    return _join(variables[name] for name in sorted(variables))


@function("envV1ToV2", STRING, slow=True)
def env_v1_to_v2(text: str) -> str:
    return _environment(filter(None, (setting.lstrip(BLANKS) for setting in re.split("[;\n]", text))))


@function("mergeEnvironment", anything, slow=True)
def merge_environment(*texts: Value) -> str:
    return _environment(setting for text in texts if text is not UNDEFINED for setting in _split(STRING(text)))


@function("userHome", anything, framed=True)
def user_home(frame: Frame, user: Value, default: Value = UNDEFINED) -> Value:
    import pwd

    fallback = default if isinstance(default, str) and default else UNDEFINED
    if not isinstance(user, str):
        return ERROR if fallback is UNDEFINED and user is not UNDEFINED else fallback
    frame.meter.charge(STEPS_PER_USER_LOOKUP)
    try:
        return pwd.getpwnam(user).pw_dir
    except KeyError:
        return fallback


@function("userMap", anything)
def user_map(map_name: Value, user: Value, preferred: Value = UNDEFINED, default: Value = UNDEFINED) -> Value:
    """Roost defines no map sets, so the answer is always that for a user who is not in the map."""
    return ERROR if ERROR in (map_name, user) else default

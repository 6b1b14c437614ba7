"""qmgr's language: `VERB OBJECT [NAMES] [ATTRIBUTE OP VALUE, ...]`, with comments, semicolons and continued lines.

Torque prints values with blanks in them and no quotes, so a bare value runs on to the next `, NAME =`. Quoted
pieces that touch are one value, which is how a value can hold both kinds of quote.
"""

from __future__ import annotations

import re

from roost.errors import InputError, quote
from roost.pbs.admin.attributes import TABLES, row_for
from roost.pbs.limits import MAX_QMGR_COMMAND_CHARACTERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from roost.pbs.admin.values import Assignment

BANNER = "Max open servers: 9"

# A word may be cut to any length; the first that fits wins.
VERBS = {
    "create": ("queue|node NAMES [ATTRIBUTE = VALUE, ...]", "Make a queue, or a node that will join later."),
    "delete": ("queue|node NAMES", "Remove it. A deleted node must join again."),
    "set": ("OBJECT [NAMES] ATTRIBUTE = VALUE, ...", "Change attributes. += and -= add and take away."),
    "unset": ("OBJECT [NAMES] ATTRIBUTE, ...", "Clear attributes."),
    "list": ("OBJECT [NAMES] [ATTRIBUTE, ...]", "Show attributes."),
    "print": ("OBJECT [NAMES] [ATTRIBUTE, ...]", "Show the commands that would set them again."),
    "active": ("OBJECT [NAMES]", "Choose the objects that later commands mean if they name none."),
    "help": ("[OBJECT]", "Show this, or the attributes of a server, queue or node."),
    "quit": ("", "Leave."),
    "exit": ("", "Leave."),
}

_PIECE = re.compile(r"""[^"';#]+|"[^"]*"?|'[^']*'?|;|#.*""")
_NAME = r"[A-Za-z_](?:[\w.]|-(?!=))*"
_TARGET = re.compile(rf"\s*({_NAME})\s*([+-]?=)?\s*")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
_NEXT_ASSIGNMENT = re.compile(rf",\s*{_NAME}\s*[+-]?=")
_MISSING_COMMA = re.compile(rf"\s{_NAME}\s*[+-]?=")


class Directive:
    """For `help`, `kind` is the topic. An attribute that is only named is an assignment with no operator."""

    def __init__(self, verb: str, kind: str, names: list[str], assignments: list[Assignment]) -> None:
        self.verb = verb
        self.kind = kind
        self.names = names
        self.assignments = assignments


def commands(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each command, with the number of the line on which it starts."""
    held: list[str] = []
    start = 0
    for number, line in enumerate(lines, 1):
        start = start if held else number
        if is_continued(line):
            held.append(line.rstrip()[:-1])
        else:
            yield from ((start, it) for it in _split(" ".join([*held, line])))
            held = []
    yield from ((start, it) for it in _split(" ".join(held)))


def is_continued(line: str) -> bool:
    return line.rstrip().endswith("\\") and not _PIECE.findall(line)[-1].startswith("#")


def _split(line: str) -> Iterator[str]:
    pieces: list[str] = []
    for piece in [*_PIECE.findall(line), ";"]:
        if piece == ";":
            command, pieces = "".join(pieces).strip(), []
            if command and not command.startswith(BANNER.rstrip("9")):  # A saved session starts with it.
                yield command
        elif not piece.startswith("#"):
            pieces.append(piece)


def parse(command: str) -> Directive:
    if len(command) > MAX_QMGR_COMMAND_CHARACTERS:
        raise InputError(f"the command is longer than the limit of {MAX_QMGR_COMMAND_CHARACTERS:,} characters")
    first, second, rest = [*command.split(None, 2), "", "", ""][:3]
    verb = _spelt_out(first, VERBS)
    if not verb:
        raise InputError(f"Illegal operation: {quote(first)[1:-1]}", fix="Try 'help' if you are having trouble.")
    if verb in ("help", "quit", "exit"):
        return Directive(verb, second, [], [])
    kind = object_kind(second)
    if not kind:
        cause = f"Illegal object type: {quote(second)[1:-1]}." if second else "No object type given"
        raise InputError(cause, fix=f"write server, queue or node after {verb}")
    names, rest = _names(verb, kind, rest)
    assignments = _assignments(rest) if verb in ("create", "set") else _attributes(rest)
    if kind == "server" and verb in ("create", "delete"):
        raise _syntax_error(f"cannot {verb} a server", "`roost up` and `roost down` start and stop it")
    if verb in ("set", "unset") and not assignments:
        raise _syntax_error("attribute required for operation", _usage(verb))
    if verb in ("active", "delete") and assignments:
        raise _syntax_error("operation does not allow attribute", _usage(verb))
    if verb == "create" and not names:
        raise _syntax_error("name required for operation", _usage(verb))
    return Directive(verb, kind, names, assignments)


def object_kind(word: str) -> str:
    return _spelt_out(word, (f"{kind}s" for kind in TABLES)).removesuffix("s")


def _spelt_out(word: str, words: Iterable[str]) -> str:
    return next((it for it in words if word and it.startswith(word.lower())), "")


def _names(verb: str, kind: str, text: str) -> tuple[list[str], str]:
    """The word after the object is a list of names, unless it must be an attribute."""
    word, rest = [*text.split(None, 1), "", ""][:2]
    row = row_for(kind, word.partition(",")[0])
    if "=" in word or rest.startswith(("=", "+=", "-=")):
        return [], text
    is_last = not rest or word.endswith(",") or rest.startswith(",")
    # There are queues called `priority`, so for them the letter case must be right.
    is_attribute = (row or verb == "unset") if kind == "server" else (row and word.startswith(row.name))
    if verb in ("unset", "list", "print") and is_last and is_attribute:
        return [], text
    if word and not all(word.split(",")):
        raise _syntax_error(f"cannot read {quote(word)} as names", "join names with commas and no blanks")
    return word.split(",") if word else [], rest


def _attributes(text: str) -> list[Assignment]:
    names = [name.strip() for name in text.split(",")] if text else []
    for name in names:
        if not re.fullmatch(_NAME, name):
            raise _syntax_error(f"cannot locate attribute in {quote(name)}", "give only names here, joined by commas")
    return [(name, "", "") for name in names]


def _assignments(text: str) -> list[Assignment]:
    assignments, at = [], 0
    while at < len(text):
        target = _TARGET.match(text, at)
        if not target or not target[2] or target.end() == len(text):
            raise _syntax_error(f"cannot locate attribute in {quote(text[at:])}", "write ATTRIBUTE = VALUE")
        value, at = _value(text, target.end())
        assignments.append((target[1], target[2], value))
    return assignments


def _value(text: str, at: int) -> tuple[str, int]:
    """The value that starts here, and where the next assignment does."""
    following = "join assignments with commas, and put a value that has = or quotes inside quotes"
    if text[at] not in "\"'":
        comma = _NEXT_ASSIGNMENT.search(text, at)
        value = text[at : comma.start() if comma else None].strip()
        if not value or _MISSING_COMMA.search(value) or value.endswith(",") or value[0] in "\u2018\u201c":
            raise _syntax_error(f"cannot read {quote(value)} as a value", f"{following} (plain ones)")
        return value, comma.start() + 1 if comma else len(text)
    pieces = []
    while piece := _QUOTED.match(text, at):
        pieces.append(piece[1] or piece[2] or "")
        at = piece.end()
    end = re.compile(r"\s*(,|\Z)").match(text, at)
    if end is None:
        problem = "a quote is not closed" if text[at] in "\"'" else "cannot locate attribute"
        raise _syntax_error(f"{problem} in {quote(text[at:])}", following)
    return "".join(pieces), end.end()


def written(value: str) -> str:
    """The value as `parse` reads it back."""
    if re.fullmatch(r"[\w@*.:/+%=-]+", value):
        return value
    if '"' not in value or "'" not in value:
        return f"'{value}'" if '"' in value else f'"{value}"'
    return '"' + value.replace('"', '"\'"\'"') + '"'


def _usage(verb: str) -> str:
    return f"write {verb} {VERBS[verb][0]}"


def _syntax_error(problem: str, fix: str) -> InputError:
    return InputError(f"Syntax error - {problem}", fix=fix)

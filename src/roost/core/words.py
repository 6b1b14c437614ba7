"""Lists inside one string, as the attributes `Arguments`, `Environment` and `TransferInput` hold them.

White space separates words, single quotes group, and a doubled quote inside quotes is a quote. Nothing else is
special, so any word can be written.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

_WORD = r"(?:'(?:[^']++|'')*+'|[^' \t\r\n]++)++|'"
_QUOTED = r"'((?:[^']++|'')*+)'"
_NEEDS_QUOTES = frozenset("' \t\r\n")


def split_words(text: str, *, strict: bool = True) -> list[str]:
    """With `strict`, raises ValueError if a quote is not closed. Otherwise that quote is a word of its own."""
    words: list[str] = re.findall(_WORD, text)
    if "'" not in text:
        return words
    if strict and "'" in words:
        raise ValueError("a single quote is not closed")
    return [re.sub(_QUOTED, lambda quoted: quoted[1].replace("''", "'"), word) for word in words]


def join_words(words: Iterable[str]) -> str:
    return " ".join(
        word if word and _NEEDS_QUOTES.isdisjoint(word) else "'" + word.replace("'", "''") + "'" for word in words
    )


def split_list(text: str) -> list[str]:
    """Items between commas, as in `TransferInput`."""
    return [word for item in text.split(",") if (word := item.strip())]


def split_remaps(text: str) -> dict[str, str]:
    """`name = path; ...`, in which a backslash protects a semicolon or an equals sign."""
    pairs = (re.split(r"(?<!\\)=", item, maxsplit=1) for item in re.split(r"(?<!\\);", text))
    return {_unescaped(pair[0]): _unescaped(pair[1]) for pair in pairs if len(pair) == 2}


def _unescaped(text: str) -> str:
    return re.sub(r"\\([;=])", r"\1", text.strip())


def split_environment(text: str) -> dict[str, str]:
    pairs = (word.partition("=") for word in split_words(text, strict=False))
    return {name: value for name, equals, value in pairs if name and equals}


def join_environment(variables: Mapping[str, str]) -> str:
    return " ".join(f"{join_words([name])}={join_words([value]) if value else ''}" for name, value in variables.items())

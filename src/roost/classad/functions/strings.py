"""Functions that build, cut and compare strings. As in HTCondor, positions count bytes and only ASCII has case."""

from __future__ import annotations

import os

from roost.classad.functions.table import INTEGER, STRING, anything, as_text, check_length, function, undefined_first
from roost.classad.operators import ORDERINGS
from roost.classad.values import ERROR, UNDEFINED, Special

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.classad.types import Value

DIGITS = "0123456789"


def _first_fault(*arguments: Value) -> Value:
    return next((argument for argument in arguments if isinstance(argument, Special)), ERROR)


@function("strcat", as_text, wrong=_first_fault)
def strcat(*parts: str) -> str:
    return "".join(parts)


@function("join", anything)
def join(*arguments: Value) -> Value:
    """Join the arguments after the separator, or the items of a list, leaving out those that are undefined."""
    separator, *items = arguments or ("",)
    if len(arguments) in (1, 2) and isinstance(arguments[-1], list):
        separator, items = separator if items else "", arguments[-1]
    glue = "" if separator is UNDEFINED else as_text(separator)
    parts = [as_text(item) for item in items if item is not UNDEFINED]
    if not parts and (items or separator is UNDEFINED):
        return UNDEFINED
    check_length(len(glue) * (len(parts) - 1))
    first = next((index for index, part in enumerate(parts) if part), 0)  # No separator follows a leading "".
    return glue.join(parts[first:] if any(parts) else ())


@function("substr", STRING, INTEGER, wrong=undefined_first)
def substr(text: str, offset: int, length: int | None = None) -> str:
    return os.fsdecode(os.fsencode(text)[offset:][:length])


@function("toUpper", as_text)
def to_upper(text: str) -> str:
    return os.fsdecode(os.fsencode(text).upper())


@function("toLower", as_text)
def to_lower(text: str) -> str:
    return os.fsdecode(os.fsencode(text).lower())


@function("strcmp", as_text, wrong=undefined_first)
def strcmp(left: str, right: str) -> int:
    a, b = os.fsencode(left), os.fsencode(right)
    return (a > b) - (a < b)


@function("stricmp", as_text, wrong=undefined_first)
def stricmp(left: str, right: str) -> int:
    return strcmp(to_lower(left), to_lower(right))


@function("versioncmp", as_text, wrong=undefined_first, slow=True)
def versioncmp(left: str, right: str) -> int:
    """Compare as text, but runs of digits as numbers. A run with leading zeros is a fraction: 00 < 01 < 0 < 1."""
    same = len(os.path.commonprefix([left, right]))  # noqa: RUF071 (these are not paths)
    by_character = ord(left[same : same + 1] or "\0") - ord(right[same : same + 1] or "\0")
    start = len(left[:same].rstrip(DIGITS))
    a, b = (text[start : len(text) - len(text[start:].lstrip(DIGITS))] for text in (left, right))
    if not (a and b):
        return by_character
    zeros_a, zeros_b = (len(run) - (len(run.lstrip("0")) or 1) for run in (a, b))
    if zeros_a or zeros_b:
        return zeros_b - zeros_a or by_character
    return len(a) - len(b) or by_character


def _version_test(symbol: str) -> Callable[[str, str], bool]:
    return lambda left, right: ORDERINGS[symbol](versioncmp(left, right), 0)


for _suffix, _symbol in {"GT": ">", "GE": ">=", "LT": "<", "LE": "<=", "EQ": "=="}.items():
    function(f"version{_suffix}", as_text, wrong=undefined_first, slow=True)(_version_test(_symbol))


@function("version_in_range", as_text, wrong=lambda version, *bounds: undefined_first(*bounds), slow=True)
def version_in_range(version: str, lowest: str, highest: str) -> bool:
    return versioncmp(lowest, version) <= 0 and versioncmp(version, highest) <= 0

"""`if`, `elif`, `else` and `endif`: which lines count, and what a condition may say."""

from __future__ import annotations

import operator
import re

from roost.condor.language import constants
from roost.condor.language.syntax import is_name
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_COMPARISONS = {
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Block:
    def __init__(self, where: str, *, settled: bool) -> None:
        self.where = where
        self.settled = settled  # No later branch can be taken.
        self.active = False
        self.in_else = False


class Branches:
    """The `if`s that are open in one file. Conditions in a branch that is not taken are never looked at."""

    def __init__(self, test: Callable[[str], bool]) -> None:
        self._test = test
        self._blocks: list[_Block] = []

    @property
    def active(self) -> bool:
        return not self._blocks or self._blocks[-1].active

    def follow(self, keyword: str, condition: str, where: str) -> None:
        if keyword == "else" and condition and not condition.startswith("#"):
            raise InputError(f"unexpected {quote(condition)} after else", fix="for another condition, write elif")
        if keyword == "if":
            self._blocks.append(_Block(where, settled=not self.active))
        elif not self._blocks:
            raise InputError(f"{keyword} without matching if")
        block = self._blocks[-1]
        if keyword == "endif":
            self._blocks.pop()
        elif block.in_else:
            raise InputError(f"{keyword} is not allowed after else")
        else:
            block.in_else = keyword == "else"
            block.active = not block.settled and (block.in_else or self._test(condition))
            block.settled |= block.active

    def close(self) -> None:
        if self._blocks:
            where = self._blocks[-1].where
            raise InputError("endif(s) not found before end-of-file", where=where, fix="close this if with endif")


def holds(condition: str, is_defined: Callable[[str], bool]) -> bool:
    """Decide an expanded condition: a truth, `defined NAME`, `version >= X.Y[.Z]` or a constant expression."""
    text = condition.strip()
    negated = text.startswith("!")
    bare = text.removeprefix("!").strip()
    keyword, *rest = bare.split(None, 1) or [""]
    if not bare:
        return negated
    if keyword.lower() == "defined":
        subject = "".join(rest)
        is_value = bool(subject) and (subject[0].isdigit() or subject.lower() in constants.TRUTHS)
        is_value = is_value or (bool(subject) and not is_name(subject) and not subject.lower().startswith("use "))
        return negated != (is_value or is_defined(subject))
    if match := re.fullmatch(r"(?ia)version\s*([<>=!]=|[<>=])\s*v?(\d{1,9}(?:\.\d{1,9}){1,2})", bare):
        return negated != _version_is(match[1], match[2])
    if bare.lower() in constants.TRUTHS:
        return negated != constants.TRUTHS[bare.lower()]
    if (verdict := constants.truth(text)) is None:
        fix = "write true, false, a number, 'defined NAME' or 'version >= X.Y'; a macro is written $(NAME)"
        raise InputError(f"{quote(text)} is not a valid if condition", fix=fix)
    return verdict


def _version_is(comparison: str, version: str) -> bool:
    from roost.condor.version import RELEASE

    wanted = [int(part) for part in version.split(".")]
    ours = [int(part) for part in RELEASE.split(".")]
    return bool(_COMPARISONS[comparison](ours[: len(wanted)], wanted))

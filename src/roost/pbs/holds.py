"""The three holds, by the letters that qhold, qrls, qalter and qselect take."""

from __future__ import annotations

from roost.errors import quote
from roost.pbs.options import Option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.pbs.options import Given, Syntax

HOLDS = Option("h", "holds", "Any of u (user, the default), o (operator) and s (system).")
_NAMES = {"u": "user", "o": "operator", "s": "system"}


def holds_given(syntax: Syntax, given: Given, *, or_none: bool = False) -> list[str]:
    """The core's names for the letters after `-h`. With `or_none`, n gives none."""
    letters = set(given.get("h", "u").lower())
    if not letters or not (letters <= _NAMES.keys() or (or_none and letters == {"n"})):
        fix = f"cannot read {quote(given['h'])}: write any of u (user), o (operator) and s (system)"
        raise syntax.error("illegal -h value", fix=fix + ", or n" * or_none)
    return [name for letter, name in _NAMES.items() if letter in letters]

"""Read a value that must be known now as a number or a truth. It may be any ClassAd expression that gives one."""

from __future__ import annotations

import math
import re

from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.classad.types import Value

TRUTHS = {"true": True, "yes": True, "t": True, "1": True, "false": False, "no": False, "f": False, "0": False}
# `$(Process) + 1` may be worked out for a million jobs, so sums of products do without the parser.
_SMALL = r" *(?:0|[1-9][0-9]{0,7}) *"
_SUM = rf"-?(?:{_SMALL}\*)?{_SMALL}(?:[-+](?:{_SMALL}\*)?{_SMALL}){{0,3}}"


def evaluate(text: str) -> Value | None:
    """None if `text` is not an expression."""
    from roost.classad import parse

    try:
        return parse(text, old=True).evaluate()
    except InputError:
        return None


def number(text: str) -> int | float | None:
    text = text.strip()
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    if re.fullmatch(_SUM, text):
        terms = text.replace(" ", "").replace("-", "+-").split("+")
        return sum(math.prod(map(int, term.split("*"))) for term in terms if term)
    value = evaluate(text)
    return value if isinstance(value, (int, float)) and abs(value) < 2**63 else None


def integer(text: str) -> int | None:
    value = number(text)
    return None if value is None else int(value)


def truth(text: str) -> bool | None:
    if (known := TRUTHS.get(text.strip().lower())) is not None:
        return known
    value = number(text)
    return None if value is None else bool(value)

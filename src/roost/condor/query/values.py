"""A value as it came over the wire, for showing. A user can put anything in an attribute, so no type is assumed."""

from __future__ import annotations

from roost.condor.selection import expression, is_name
from roost.condor.text import one_line, short_date

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.classad import Ad

LAST_DATE = 2**37


def shown(value: object) -> str:
    """As `-af` prints it. A line break is written as in `-long`, since a real one would pass for the next row."""
    if isinstance(value, str):
        return value.replace("\n", "\\n").replace("\r", "\\r")
    if value is None:
        return "undefined"
    if isinstance(value, int):
        return str(value).lower()
    return quoted(value)


def quoted(value: object) -> str:
    """As `-long` prints it."""
    from roost.classad import unparse
    from roost.classad.wire import from_wire

    return unparse(from_wire(value), old=True)


def source_of(text: str) -> str:
    """An expression whose value is the text of this attribute, or else of this expression itself. See `reworded`."""
    if is_name(text) and text.lower() not in ("true", "false", "undefined", "error"):
        return f"unparse({expression(text)})"

    from roost.classad import unparse

    return unparse(expression(text))


def reworded(source: object) -> str:
    """An expression's text in the new syntax, as `-long` prints it. An attribute that is absent has no text."""
    if not isinstance(source, str) or not source or source.isdigit():
        return shown(source or None)

    from roost.classad import parse, unparse

    return shown(unparse(parse(source), old=True))


def cell(value: object) -> str:
    return one_line(value if isinstance(value, str) else shown(value))


def number(value: object) -> float:
    return value if isinstance(value, (int, float)) else 0


def date(value: object) -> str:
    return short_date(number(value)) if 0 < number(value) < LAST_DATE else ""


def ad_of(row: dict[str, Any]) -> Ad:
    from roost.classad import Ad
    from roost.classad.wire import from_wire

    return Ad((name, from_wire(field)) for name, field in row.items())

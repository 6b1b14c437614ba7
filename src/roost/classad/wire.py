"""An attribute as JSON, between a command and the server. Plain values stay plain, so reading them parses nothing."""

from __future__ import annotations

from roost.classad.expr import ClassAdSyntaxError, Expr, checked_text, parse
from roost.classad.printer import EXACT
from roost.classad.values import INT_MAX, INT_MIN, UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.classad.types import Value


def to_wire(field: Value | Expr) -> bool | int | float | str | dict[str, str] | None:
    if isinstance(field, (str, int)) or (isinstance(field, float) and abs(field) < float("inf")):
        return field
    if field is UNDEFINED:
        return None
    return {"expr": str(field) if isinstance(field, Expr) else EXACT.write(field)}


def from_wire(field: object) -> Value | Expr:
    """The inverse of `to_wire`. A list, an ad or a time comes back as an expression that has it as its value."""
    match field:
        case None:
            return UNDEFINED
        case str():
            return field if field.isascii() else checked_text(field)
        case float():
            return field
        case int() if INT_MIN <= field <= INT_MAX:
            return field
        case {"expr": str(text)}:
            return parse(text)
    raise ClassAdSyntaxError('an attribute must be a string, a 64-bit number, a boolean, null or {"expr": TEXT}')

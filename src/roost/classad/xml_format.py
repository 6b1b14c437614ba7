"""Ads as HTCondor's XML, which Roost writes but does not read."""

from __future__ import annotations

from roost.classad.ad import Ad
from roost.classad.formats import spelled_out
from roost.classad.printer import NEW
from roost.classad.times import time_text
from roost.classad.values import ERROR, UNDEFINED, AbsTime, RelTime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.classad.expr import Expr
    from roost.classad.types import Value

ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def write_xml(given: Value | Expr, indent: str = "") -> str:
    match field := spelled_out(given):
        case Ad():
            inner = indent + "    "
            lines = [f'{inner}<a n="{_name(name)}">{write_xml(item, inner)}</a>\n' for name, item in field.items()]
            return f"<c>\n{''.join(lines)}{indent}</c>"
        case list():
            return f"<l>{''.join([write_xml(item, indent) for item in field])}</l>"
        case str():
            return f"<s>{NEW.escape(field).translate(ENTITIES)}</s>"
        case bool():
            return '<b v="t"/>' if field else '<b v="f"/>'
        case int():
            return f"<i>{field}</i>"
        case float():
            return "<r>" + NEW.real(field).removeprefix('real("').removesuffix('")') + "</r>"
        case AbsTime():
            return f"<at>{time_text(field)}</at>"
        case RelTime():
            return f"<rt>{time_text(field)}</rt>"
    if field is UNDEFINED:
        return "<un/>"
    return "<er/>" if field is ERROR else f"<e>{NEW.write(field).translate(ENTITIES)}</e>"


def _name(name: str) -> str:
    return NEW.escape(name).translate(ENTITIES).replace('"', "&quot;")

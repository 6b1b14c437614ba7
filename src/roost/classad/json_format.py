"""Ads as JSON. What JSON cannot say is a string of the form "\\/Expr(...)\\/", with its slashes escaped."""

from __future__ import annotations

import json
import math
import re

from roost.classad.ad import Ad
from roost.classad.expr import ClassAdSyntaxError, Expr, checked_text, parse, simplify
from roost.classad.formats import spelled_out
from roost.classad.limits import MAX_NESTING
from roost.classad.printer import EXACT, NEW, OLD
from roost.classad.values import INT_MAX, INT_MIN, UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.classad.types import Value

# Once decoded, "\/Expr(" looks like the plain string "/Expr(". So it is marked first, with what no ad's string holds.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_MARK = "\0"


def write_json(given: Value | Expr, indent: str = "\n") -> str:
    inner = indent + "  "
    match field := spelled_out(given):
        case Ad():
            members = [f"{inner}{_quoted(name)}: {write_json(item, inner)}" for name, item in field.items()]
            return "{" + ",".join(members) + indent + "}"
        case list():
            return "[" + ",".join([inner + write_json(item, inner) for item in field]) + indent + "]"
        case str():
            return _quoted(field)
        case int() | float() if math.isfinite(field):
            return OLD.write(field)
    return "null" if field is UNDEFINED else f'"\\/Expr({_quoted(NEW.write(field))[1:-1]})\\/"'


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def read_json(text: str) -> list[Ad]:
    """Read one ad, a list of ads, or one ad after another."""
    text = re.sub(_STRING, _marked, text)
    decoder, blanks = json.JSONDecoder(strict=False), re.compile(r"\s*")
    ads = []
    position = 0
    try:
        while (blank := blanks.match(text, position)) and blank.end() < len(text):
            found, position = decoder.raw_decode(text, blank.end())
            for item in found if isinstance(found, list) else [found]:
                if not isinstance(item, dict):
                    raise ClassAdSyntaxError("in JSON an ad is an object", fix='write {"Name": value}')
                ads.append(Ad((checked_text(name), _field(value)) for name, value in item.items()))
    except json.JSONDecodeError as fault:
        error = ClassAdSyntaxError(f"cannot read the JSON: {fault.msg}")
        error.line = fault.lineno
        raise error from None
    except (RecursionError, ValueError):
        raise ClassAdSyntaxError("the JSON nests too deeply, or has a number with too many digits") from None
    return ads


def _marked(match: re.Match[str]) -> str:
    string = match[0]
    is_expression = string.startswith('"\\/Expr(') and string.endswith(')\\/"')
    return '"' + _MARK + string.removeprefix('"\\/Expr(').removesuffix(')\\/"') + '"' if is_expression else string


def _field(value: object, depth: int = 0) -> Value | Expr:
    if depth > MAX_NESTING:
        raise RecursionError
    match value:
        case str():
            return simplify(parse(value[1:])) if value.startswith(_MARK) else checked_text(value)
        case int():
            return value if INT_MIN <= value <= INT_MAX else float(str(value))
        case float():
            return value
        case dict():
            return parse(EXACT.record((checked_text(name), _field(item, depth + 1)) for name, item in value.items()))
        case list():
            return parse("{" + ",".join([EXACT.write(_field(item, depth + 1)) for item in value]) + "}")
    return UNDEFINED

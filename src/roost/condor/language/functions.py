"""The `$FUNCTION()`s. Each looks its operands up once, and hands the table a computation on their values."""

from __future__ import annotations

import os
import re

from roost.condor.language import constants
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.condor.language.macros import Macros

_FORMAT = r"(?a)((?:[^%]|%%)*+)(%[-+ #0]*+\d{0,3}(?:\.\d{0,3})?)[hlL]{0,2}([A-Za-z])((?:[^%]|%%)*+)"


def call(macros: Macros, function: str, body: str) -> str:
    if function in _FUNCTIONS:
        return _FUNCTIONS[function](macros, body)
    return _file_parts(macros, body, function[1:].lower())


def _apply(macros: Macros, compute: Callable[..., str], *operands: str, random: bool = False) -> str:
    return macros.derive(lambda: compute(*map(macros.exact, operands)), random=random)


def _integer(function: str, text: str) -> int:
    value = constants.integer(text)
    if value is None:
        raise InputError(f"${function}() macro: {quote(text)} does not evaluate to an integer")
    return value


def _format(function: str, text: str, conversions: str) -> str:
    """C's format for one value, as Python's."""
    match = re.fullmatch(_FORMAT, text)
    if not match or match[3] not in conversions:
        fix = f"write one conversion, such as %{conversions[0]}"
        raise InputError(f"${function}() macro: {quote(text)} is not a valid format specifier", fix=fix)
    return "".join(match.groups())


def _int(macros: Macros, body: str) -> str:
    operand, comma, written = body.partition(",")
    form = _format("INT", written, "diuoxX") if comma else "%d"
    return _apply(macros, lambda text: form % _integer("INT", text), macros.operand(operand))


def _real(macros: Macros, body: str) -> str:
    operand, comma, written = body.partition(",")
    form = _format("REAL", written, "fFeEgG") if comma else "%.16G"

    def real(text: str) -> str:
        value = constants.number(text)
        if value is None:
            raise InputError(f"$REAL() macro: {quote(text)} does not evaluate to a real")
        shown = form % value
        return shown + ".0" if comma and "." not in shown else shown

    return _apply(macros, real, macros.operand(operand))


def _string(macros: Macros, body: str) -> str:
    operand, comma, written = body.partition(",")
    form = _format("STRING", written, "s") if comma else "%s"

    def string(text: str) -> str:
        value = constants.evaluate(text)
        return form % (value if isinstance(value, str) else text)

    return _apply(macros, string, macros.operand(operand))


def _eval(macros: Macros, body: str) -> str:
    from roost.classad import unparse

    def evaluated(text: str) -> str:
        value = constants.evaluate(text)
        return text if value is None else value if isinstance(value, str) else unparse(value)

    return _apply(macros, evaluated, macros.operand(body))


def _substr(macros: Macros, body: str) -> str:
    operands = body.split(",")
    if len(operands) not in (2, 3):
        raise InputError("$SUBSTR() macro: wrong number of arguments", fix="write $SUBSTR(name, start[, length])")

    def substring(text: str, start: str, length: str | None = None) -> str:
        return text[_integer("SUBSTR", start) :][: None if length is None else _integer("SUBSTR", length)]

    return _apply(macros, substring, *map(macros.operand, operands))


def _list(macros: Macros, function: str, text: str) -> str:
    """The items themselves, or the name of a macro that holds them."""
    if not text.strip():
        raise InputError(f"${function}() macro: no list")
    return text if "," in text else macros.operand(text)


def _choice(macros: Macros, body: str) -> str:
    def choose(index: str, listing: str) -> str:
        items, position = listing.split(","), _integer("CHOICE", index)
        if not 0 <= position < len(items):
            raise InputError(f"$CHOICE() macro: index {position} is out of range for {quote(listing)}")
        return items[position].strip()

    index, _, listing = body.partition(",")
    return _apply(macros, choose, macros.operand(index), _list(macros, "CHOICE", listing))


def _random_choice(macros: Macros, body: str) -> str:
    from random import choice

    listing = _list(macros, "RANDOM_CHOICE", body)
    return _apply(macros, lambda items: choice(items.split(",")).strip(), listing, random=True)


def _random_integer(macros: Macros, body: str) -> str:
    from random import randrange

    bounds = [_integer("RANDOM_INTEGER", macros.exact(macros.operand(operand))) for operand in body.split(",")]
    if len(bounds) == 2:
        bounds.append(1)
    if len(bounds) != 3 or bounds[0] > bounds[1] or bounds[2] < 1:
        fix = "write $RANDOM_INTEGER(min, max[, step]), with min no greater than max and a positive step"
        raise InputError(f"$RANDOM_INTEGER() macro: invalid range {quote(body)}", fix=fix)
    low, high, step = bounds
    return _apply(macros, lambda: str(randrange(low, high + 1, step)), random=True)


def _basename(macros: Macros, body: str) -> str:
    operand, _, suffix = body.partition(",")
    name = _file_parts(macros, operand, "nx")
    return _apply(macros, lambda text: text.removesuffix(suffix.strip()), name) if suffix.strip() else name


def _file_parts(macros: Macros, body: str, letters: str) -> str:
    folder = macros.folder or os.getcwd() if "f" in letters else ""
    return _apply(macros, lambda path, start: _parts(path, start, letters), macros.operand(body), folder)


def _parts(path: str, start: str, letters: str) -> str:
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if start:
        path = os.path.join(start, path.removeprefix("./"))
    if "u" in letters:
        path = path.replace("\\", "/")
    if letters.strip("fuwbqa"):
        path = _selected(path, letters)
    if "w" in letters:
        path = path.replace("/", "\\")
    mark = "" if "q" not in letters else "'" if "a" in letters else '"'
    return mark + path + mark


def _selected(path: str, letters: str) -> str:
    cut = path.rfind("/") + 1
    folder, name = path[:cut], path[cut:]
    dot = name.rfind(".")
    stem, extension = (name[:dot], name[dot:]) if dot > 0 else (name, "")
    if "d" in letters:
        folder = "/".join(folder.split("/")[-1 - letters.count("d") :])
    elif "p" not in letters:
        folder = ""
    if "n" in letters:
        return folder + (name if "x" in letters else stem)
    if "x" in letters:
        return folder + name if folder else extension[1:] if "b" in letters else extension
    return folder.removesuffix("/") if "b" in letters else folder


_FUNCTIONS: dict[str, Callable[[Macros, str], str]] = {
    "BASENAME": _basename,
    "CHOICE": _choice,
    "DIRNAME": lambda macros, body: _file_parts(macros, body, "p"),
    "EVAL": _eval,
    "INT": _int,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "REAL": _real,
    "STRING": _string,
    "SUBSTR": _substr,
}

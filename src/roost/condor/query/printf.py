"""The format of `-format`: text with C's escapes, around at most one conversion."""

from __future__ import annotations

import re

from roost.condor.query.values import date, quoted, reworded, shown, source_of
from roost.condor.selection import expression, is_name
from roost.condor.text import duration
from roost.errors import InputError, quote

ESCAPES = dict(zip("abfnrtv\\'\"?", "\a\b\f\n\r\t\v\\'\"?", strict=True))
ESCAPE = r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))"
CONVERSION = r"%%|%([-+ #0]*\d{0,4}(?:\.\d{0,4})?)(?:hh?|ll?|[Lqjz])?(.?)"
WHOLE, REAL, TEXT = "diuoxXc", "eEfFgG", "svVrRTY"


class Format:
    """`show` has the expressions to ask for, and `render` writes their values."""

    def __init__(self, template: str, text: str) -> None:
        plain = re.sub(ESCAPE, _unescape, template) if "\\" in template else template
        found = [match for match in re.finditer(CONVERSION, plain) if match[0] != "%%"]
        if len(found) > 1 or (found and not (found[0][2] and found[0][2] in WHOLE + REAL + TEXT)):
            raise InputError(
                f"cannot read the format {quote(template)}",
                fix="give each -format one conversion, such as %s, %d, %.2f or %v, and write a percent sign as %%",
            )
        start, end = found[0].span() if found else (len(plain), len(plain))
        self._before, self._after = plain[:start].replace("%%", "%"), plain[end:].replace("%%", "%")
        self._options, self._kind = found[0].groups() if found else ("", "")
        if self._kind in ("r", "R"):
            self.show = [source_of(text)]
        elif self._kind == "s" and is_name(text):  # This is how people print Requirements.
            self.show = [text, source_of(text)]
        else:
            self.show = [expression(text)]

    def render(self, value: object, source: object = "") -> str:
        """A value that does not suit the conversion prints nothing, not even the text around it."""
        if self._kind in ("r", "R"):
            value = reworded(value)
        elif source and not isinstance(value, str):
            value = reworded(source)
        text = self._convert(value)
        return "" if text is None else self._before + text + self._after

    def _convert(self, value: object) -> str | None:
        kind = self._kind
        if not kind:
            return ""
        if kind in "vVrR" or (kind == "s" and value not in (None, {"expr": "error"})):
            return f"%{self._options}s" % (quoted(value) if kind == "V" else shown(value))
        if not isinstance(value, (int, float)):
            return None
        if kind in "TY":
            return f"%{self._options}s" % (f"{duration(value):>12}" if kind == "T" else date(value))
        if kind == "c":
            return f"%{self._options}s" % shown(chr(int(value) % 128))
        return f"%{self._options}{kind}" % (int(value) if kind in WHOLE else value)


def _unescape(match: re.Match[str]) -> str:
    octal, hexadecimal, letter = match.groups()
    if letter:
        return ESCAPES.get(letter, match[0])
    byte = (int(octal, 8) if octal else int(hexadecimal, 16)) % 256
    return bytes([byte]).decode("ascii", "surrogateescape")

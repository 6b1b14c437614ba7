"""Cut text into tokens, and read the strings among them.

The two syntaxes differ only in their strings. The new one has C's escapes and joins neighbouring strings. In the old
one a backslash is an ordinary character, except before a quote that does not end the line.
"""

from __future__ import annotations

import os
import re
from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Without (?!), Python before 3.11.5 keeps what the last alternative of a possessive group read before it failed.
_TOKEN = r"""(?:\s++|//[^\n]*+|/\*.*?\*/|(?!))*+(?:
     (?P<word>[A-Za-z_]\w*+)
    |(?P<number>(?:\d++(?:\.\d++)?|\.\d++)(?:[eE][-+]?\d++)?)
    |(?P<string>%s)
    |(?P<quoted>%s)
    |(?P<symbol>=[?!]=|>>>|[=!<>]=|&&|\|\||<<|>>|\?\s*+:|/(?!\*)|[-+*%%<>=!~&|^?:;,.(){}\[\]])
    |(?P<end>\Z)
    |(?P<stray>/\*|.))"""
_NEW_STRING = r'"(?:[^"\\]++|\\.)*+"'
_OLD_STRING = r'"(?:[^"\\]++|\\"(?![ \t\r]*+(?:\n|\Z))|\\)*+"'
_ESCAPE = rb"(?s)\\([0-3][0-7][0-7]|[0-7][0-7]?|.)"
_CONTROLS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


@cache
def _pattern(old: bool) -> re.Pattern[str]:
    string = _OLD_STRING if old else _NEW_STRING
    return re.compile(_TOKEN % (string, string.replace('"', "'")), re.ASCII | re.DOTALL | re.VERBOSE)


def tokens(text: str, old: bool) -> Iterator[re.Match[str]]:
    """Each match's `lastgroup` is the kind of its token."""
    return _pattern(old).finditer(text)


def unquote(token: str, old: bool) -> str:
    """Return what a string or a quoted name stands for."""
    body = token[1:-1]
    if "\\" not in body:
        return body
    if old:
        return body.replace("\\" + token[0], token[0])
    return os.fsdecode(re.sub(_ESCAPE, _unescape, os.fsencode(body)))


def _unescape(match: re.Match[bytes]) -> bytes:
    escape = match[1]
    return bytes([int(escape, 8)]) if escape[0] in b"01234567" else _CONTROLS.get(escape, escape)

"""A record is a flat dict of attributes, in which `Resource_List.mem` is one name. This writes it as text, XML or JSON.

Users choose many of the values, so each writer keeps them from breaking its format.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

XML_DECLARATION = '<?xml version="1.0"?>'
_WIDTH = 78
_TAB = 8

_LINE_BREAKERS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}
_NOT_IN_XML = dict.fromkeys((*range(32), 0xFFFE, 0xFFFF), "?")
_XML_ESCAPES = _NOT_IN_XML | {ord(mark): f"&#{ord(mark)};" for mark in "\t\n\r"}
_XML_ESCAPES |= {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}


class Moment(int):
    """Seconds since 1970. XML shows the number; text and JSON show the local date."""

    def __str__(self) -> str:
        import time

        return time.ctime(self)


def one_line(text: str) -> str:
    """The text with its control characters spelt out, so that it can neither forge a line nor steer a terminal."""
    return text if text.isprintable() else text.translate(_LINE_BREAKERS)


def format_attribute(name: str, value: object, *, fold: bool = True) -> str:
    """`    name = value`. A long value goes on after a newline and a tab: after a comma, or else in mid-word."""
    start, text = f"    {name} = ", one_line(str(value))
    if not fold or len(start) + len(text) < _WIDTH:
        return start + text
    pieces, column = [start], len(start)
    for number, item in enumerate(text.split(",")):
        if number:
            pieces.append(",")
            if column + len(item) >= _WIDTH and item:
                pieces.append("\n\t")
                column = _TAB + 1
        room = max(1, _WIDTH - column)
        lines = [item[:room], *(item[at : at + _WIDTH - _TAB] for at in range(room, len(item), _WIDTH - _TAB))]
        pieces.append("\n\t".join(lines))
        column = (_TAB if lines[1:] else column) + max(1, len(lines[-1]))
    return "".join(pieces)


def format_record(heading: str, record: Mapping[str, object], *, fold: bool = True) -> str:
    """The heading and a line for each attribute. Printing it leaves the blank line that parts two records."""
    return "\n".join([heading, *(format_attribute(name, value, fold=fold) for name, value in record.items()), ""])


def nested(record: Mapping[str, object]) -> dict[str, Any]:
    """Turn dotted names into dicts within the dict."""
    tree: dict[str, Any] = {}
    for name, value in record.items():
        group, dot, member = name.partition(".")
        if dot:
            tree.setdefault(group, {})[member] = value
        else:
            tree[name] = value
    return tree


def format_xml(tag: str, value: object) -> str:
    """One element. A dict is a record, whose dotted names nest; a document is `<Data>` round any number of these."""
    if isinstance(value, dict):
        inside = "".join(format_xml(name, member) for name, member in nested(value).items())
    else:
        inside = _unicode(str(int(value) if isinstance(value, Moment) else value)).translate(_XML_ESCAPES)
    return f"<{tag}>{inside}</{tag}>"


def format_json(kind: str, records: Mapping[str, Mapping[str, object]], server: str) -> str:
    """PBS Pro's document, in which `kind` ("Jobs", "Queue", "Server" or "nodes") holds the records by name."""
    import json
    import time

    from roost.pbs.options import version

    document = {"timestamp": int(time.time()), "pbs_version": version(), "pbs_server": server}
    return json.dumps(_plain({**document, kind: {name: nested(record) for name, record in records.items()}}), indent=4)


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {_unicode(name): _plain(member) for name, member in value.items()}
    return _unicode(str(value)) if isinstance(value, (str, Moment)) else value


def _unicode(text: str) -> str:
    """Neither XML nor JSON can hold bytes that are not UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()

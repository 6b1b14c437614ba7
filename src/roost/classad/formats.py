"""Whole ads as text, in the forms that `condor_q -long` writes: old, new, JSON and XML."""

from __future__ import annotations

from roost.classad.ad import Ad
from roost.classad.expr import ClassAdSyntaxError, Expr, Record, parse, simplify
from roost.classad.printer import NEW, OLD
from roost.errors import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from roost.classad.types import Value


def format_ad(ad: Mapping[str, Value | Expr], style: str) -> str:
    """Write one ad, sorted by name and with a final newline. What stands between ads is the caller's to write."""
    attributes = sorted(ad.items(), key=lambda attribute: attribute[0].lower())
    if style == "old":
        return "".join(f"{OLD.name(name)} = {OLD.write(field)}\n" for name, field in attributes)
    if style == "new":
        return NEW.record(attributes) + "\n"
    if style == "json":
        from roost.classad.json_format import write_json

        return write_json(Ad(attributes)) + "\n"
    if style == "xml":
        from roost.classad.xml_format import write_xml

        return write_xml(Ad(attributes))
    raise ValueError(f"no such style of ad: {style}")


def parse_ads(text: str) -> list[Ad]:
    """Read old, new or JSON ads, which their first two brackets tell apart."""
    text = text.removeprefix("\ufeff")
    lines = (line for line in map(str.strip, text.split("\n")) if line and not line.startswith(("#", "//")))
    opening = "".join((next(lines, "") + next(lines, "")).split())[:2]
    if opening in ("[{", '{"', "{}"):
        from roost.classad.json_format import read_json

        return read_json(text)
    return _read_new(text) if opening.startswith(("[", "{", "/*")) else _read_old(text)


def ad_of(record: Record) -> Ad:
    return Ad(zip(record.names, map(simplify, record.children), strict=True))


def _read_new(text: str) -> list[Ad]:
    from roost.classad.parser import Parser

    return [ad_of(record) for record in iter(Parser(text).next_record, None)]


def _read_old(text: str) -> list[Ad]:
    """One attribute a line. A blank line, or the banner of a history file, ends an ad."""
    ads = [Ad()]
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith(("***", "-- ")):
            ads.append(Ad())
        elif not line.startswith("#"):
            try:
                name, expr = parse_assignment(line, old=True)
            except ClassAdSyntaxError as error:
                error.line = number
                raise
            ads[-1][name] = simplify(expr)
    return [ad for ad in ads if ad]


def parse_assignment(text: str, *, old: bool = False) -> tuple[str, Expr]:
    from roost.classad.parser import Parser

    parser = Parser(text, old=old)
    if (name := parser.assigned_name()) is None:
        raise ClassAdSyntaxError(f"cannot read {quote(text)} as an attribute", fix="write Name = value")
    return name, parse(text[parser.end :], old=old)

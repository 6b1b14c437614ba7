"""Whole ads as text, in the forms that `condor_q -long` writes: old, new, JSON and XML."""

from __future__ import annotations

from roost.classad.ad import Ad
from roost.classad.expr import ClassAdSyntaxError, Expr, ListOf, Literal, Record, simplify
from roost.classad.printer import NEW, OLD
from roost.errors import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from roost.classad.types import Value


def format_ad(ad: Mapping[str, Value | Expr], style: str) -> str:
    """Write one ad, sorted by name and with a final newline. What stands between ads is the caller's to write."""
    attributes = sorted(ad.items(), key=lambda attribute: attribute[0].lower())
    if style == "old":
        return "".join(f"{OLD.name(name)} = {OLD.write(field)}\n" for name, field in attributes)
    if style == "new":
        return "[ " + "; ".join(f"{NEW.name(name)} = {NEW.write(field)}" for name, field in attributes) + " ]\n"
    if style == "json":
        from roost.classad.json_format import write_json

        return write_json(Ad(attributes)) + "\n"
    if style == "xml":
        from roost.classad.xml_format import write_xml

        return write_xml(Ad(attributes)) + "\n"
    raise ValueError(f"no such style of ad: {style}")


def spelled_out(field: Value | Expr) -> Value | Expr | list[Expr]:
    """Open a literal, list or record by one level, for the formats that have their own way to write those."""
    if isinstance(field, Literal):
        return field.value
    if isinstance(field, ListOf):
        return list(field.children)
    return Ad(NEW.ordered(ad_of(field).items())) if isinstance(field, Record) else field


def ad_of(record: Record) -> Ad:
    return Ad(zip(record.names, map(simplify, record.children), strict=True))


def parse_ads(text: str) -> list[Ad]:
    """Read old, new or JSON ads. A syntax error has the number of the `line` at fault."""
    return list(each_ad(text))


def each_ad(text: str) -> Iterator[Ad]:
    """The first two brackets tell the formats apart."""
    text = text.removeprefix("\ufeff")
    lines = (line for line in map(str.strip, text.split("\n")) if line and not line.startswith(("#", "//")))
    opening = "".join((next(lines, "") + next(lines, "")).split())[:2]
    if opening in ("[{", '{"'):
        from roost.classad.json_format import read_json

        return iter(read_json(text))
    if opening == "[]" and "".join(text.split()) == "[]":
        return iter(())  # An empty JSON list.
    if opening.startswith(("[", "{", "/*")):
        from roost.classad.parser import Parser

        return map(ad_of, Parser(text).records())
    return _each_old_ad(text)


def _each_old_ad(text: str) -> Iterator[Ad]:
    """One attribute a line. A blank line, or a banner as in a history file, ends an ad."""
    ad = Ad()
    for number, line in enumerate([*map(str.strip, text.split("\n")), ""], 1):
        if not line or line.startswith(("***", "-- ")):
            if ad:
                yield ad
            ad = Ad()
        elif not line.startswith("#"):
            try:
                if (assignment := parse_assignment(line, old=True)) is None:
                    raise ClassAdSyntaxError(f"cannot read {quote(line)} as an attribute", fix="write Name = value")
            except ClassAdSyntaxError as error:
                error.line = number
                raise
            ad[assignment[0]] = simplify(assignment[1])


def parse_assignment(text: str, *, old: bool = False) -> tuple[str, Expr] | None:
    """Read `name = expression`. Return None if the text does not begin with a name and `=`."""
    from roost.classad.parser import Parser

    parser = Parser(text, old=old)
    name = parser.assigned_name()
    return None if name is None else (name, parser.whole_expression())

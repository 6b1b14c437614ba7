"""Output in a form that the user chooses: `-af`, `-format`, and whole ads with `-long`, `-json` and `-xml`."""

from __future__ import annotations

import sys

from roost.condor.flags import ABSENT, Flag
from roost.condor.query.table import Column, cells, lay_out, needs, print_lines
from roost.condor.query.values import ad_of, date, quoted, reworded, shown, source_of
from roost.condor.selection import expression
from roost.condor.text import duration
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from roost.condor.flags import Given, Line
    from roost.condor.query.sources import Source

FLAGS = (
    Flag(
        "af auto|format",
        "EXPR...",
        "Print these values. Modifiers: j id, l labels, h headings, V quoted, r unevaluated, T as a duration, "
        "Y as a date, and the separators `,`, t (tab), n (newline) and g (a blank line between ads).",
        modifiers=True,
    ),
    Flag("aaf", "EXPR...", "Add these columns to the usual table. Modifiers: V, r, T, Y.", modifiers=True),
    Flag("f|ormat", "FORMAT EXPR", "Print a value with a printf format; %v suits any type, and %r does not evaluate."),
    Flag("l|ong", "", "Print whole ads; in another form with :new, :json or :xml.", modifiers=True),
    Flag("js|on", "", "Print whole ads as a JSON list."),
    Flag("jsonl", "", "Print whole ads as JSON, one on each line."),
    Flag("x|ml", "", "Print whole ads as XML."),
    Flag("at|tributes", "NAME,...", "With -long, -json or -xml, print only these attributes."),
    Flag("w|ide", "", "Do not cut lines at the terminal's edge; with :N, cut them at N columns.", modifiers=True),
    Flag("pr|int-format", "FILE", "Choose columns with -af, -aaf or -format.", ABSENT),
)

XML_HEAD = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
# For each style, what comes before the first ad, between two, and after the last, and what stands for none.
FRAMES = {
    "old": ("", "\n", "\n", ""),
    "new": ("{\n", ",\n", "}\n", ""),
    "json": ("[\n", ",\n", "]\n", ""),
    "jsonl": ("", "", "", ""),
    "xml": (XML_HEAD, "", "</classads>\n", XML_HEAD + "</classads>\n"),
}

JOB_ID = Column(" ID", 0, "ClusterId", "ProcId", render=lambda cluster, index: f"{shown(cluster)}.{shown(index)}")


class WholeAds:
    def __init__(self, style: str, names: list[str] | None) -> None:
        self.style = style
        self.names = names

    def print(self, source: Source) -> None:
        from roost.classad import format_ad

        before, between, after, nothing = FRAMES[self.style]
        for row in source.ads(self.names):
            text = format_ad(ad_of(row), self.style.replace("jsonl", "json"))
            if self.style == "jsonl":
                text = " ".join(part.strip(" ") for part in text.rstrip("\n").split("\n")) + "\n"
            sys.stdout.write(before + text)
            before, nothing = between, after
        sys.stdout.write(nothing)


class Values:
    """`modifiers` are those of `-af`, or None if there is only `-format`, which adds nothing of its own."""

    def __init__(self, columns: list[Column], modifiers: str | None) -> None:
        self.columns = columns
        self.modifiers = modifiers

    def print(self, source: Source) -> None:
        self.write(source.values(needs(self.columns)))

    def write(self, values: Iterable[list[Any]]) -> None:
        rows = cells(self.columns, values)
        modifiers = self.modifiers
        if modifiers is None:
            sys.stdout.writelines(map("".join, rows))
            return
        after = "\n" if "n" in modifiers else "," if "," in modifiers else ""
        before = "\t" if "t" in modifiers else "" if "g" in modifiers or "n" in modifiers else " "
        if "h" in modifiers:
            print_lines(lay_out(self.columns, rows, after + before))
        else:
            opening = "\n" if "g" in modifiers else ""
            print_lines(opening + (after + before).join(row) for row in rows)


def chosen_output(line: Line, identity: Column = JOB_ID) -> WholeAds | Values | None:
    """The output that the flags ask for, or None for the command's own table."""
    listed = [given for given in line.given if given.name in ("af", "format")]
    whole = line.last("long", "json", "jsonl", "xml")
    names = " ".join(line.values("attributes")).replace(",", " ").split()
    if "aaf" in line and (whole or listed):
        raise InputError("-aaf adds to the usual table, which the other flags replace", fix="use -af")
    if "totals" in line and (other := whole or (listed and listed[0])):
        raise InputError(f"-totals cannot be used with -{other.name}", fix="leave one of them out")
    if whole:
        names += [name for given in listed for name in (given.values if given.name == "af" else given.values[1:])]
        return WholeAds(_style(whole), names or None)
    if "attributes" in line:
        raise InputError("-attributes needs -long, -json or -xml", fix="to print bare values, use -af")
    if not listed:
        return None
    columns = [column for given in listed for column in _columns(given, identity)]
    return Values(columns, "".join(given.modifiers for given in listed) if "af" in line else None)


def added_columns(line: Line) -> list[Column]:
    return [column for given in line.given if given.name == "aaf" for column in _automatic(given, "VroTY")]


def _style(given: Given) -> str:
    style = (given.modifiers or given.name).lower().replace("long", "old")
    if style not in FRAMES:
        raise InputError(f"-long has no form {quote(given.modifiers)}", fix="use -long:new, -long:json or -long:xml")
    return style


def _columns(given: Given, identity: Column) -> list[Column]:
    if given.name == "format":
        from roost.condor.query.printf import Format

        template = Format(*given.values)
        return [Column(given.values[1], 0, *template.show, render=template.render)]
    columns = [identity] * ("j" in given.modifiers) + _automatic(given, "jlhVroTY,tng")
    if "l" in given.modifiers and "h" not in given.modifiers:
        return [_labelled(column) for column in columns]
    return columns


def _automatic(given: Given, allowed: str) -> list[Column]:
    modifiers = given.modifiers
    if unknown := "".join(letter for letter in modifiers if letter not in allowed):
        raise InputError(f"-{given.name} has no modifier {quote(unknown)}", fix=f"choose from {allowed}")
    if "r" in modifiers or "o" in modifiers:
        return [Column(text, 0, source_of(text), render=reworded) for text in given.values]
    render: Callable[[object], str] = shown
    if "V" in modifiers:
        render = quoted
    elif "Y" in modifiers:
        render = _as_date
    elif "T" in modifiers:
        render = _as_duration
    return [Column(text, 0, expression(text), render=render) for text in given.values]


def _as_date(value: object) -> str:
    return date(value) or shown(value)


def _as_duration(value: object) -> str:
    return duration(value) if isinstance(value, (int, float)) else shown(value)


def _labelled(column: Column) -> Column:
    label = f"{column.heading.strip()} = "
    return Column(column.heading, 0, *column.show, render=lambda *values: label + column.render(*values))

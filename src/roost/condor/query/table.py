"""Tables that stream: the first rows settle the columns' widths, and the rest are printed as they come."""

from __future__ import annotations

import os
import sys
from itertools import chain, islice

from roost.condor.flags import read_integer
from roost.condor.query.values import cell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any

    from roost.condor.flags import Line

MEASURED_ROWS = 1000


class Column:
    """`render` gets the value of each expression in `show`. A column is at least `width` wide; as in printf, a
    negative width aligns it to the left. Text is never cut to fit a column."""

    __slots__ = ("heading", "render", "show", "width")

    def __init__(self, heading: str, width: int, *show: str, render: Callable[..., str] = cell) -> None:
        self.heading = heading
        self.width = width
        self.show = show
        self.render = render


def needs(columns: Iterable[Column]) -> list[str]:
    return [text for column in columns for text in column.show]


def cells(columns: Sequence[Column], rows: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
    """Each row begins with the values of `needs(columns)`."""
    parts, start = [], 0
    for column in columns:
        parts.append((column.render, slice(start, start := start + len(column.show))))
    return ([render(*row[part]) for render, part in parts] for row in rows)


def lay_out(columns: Sequence[Column], rows: Iterable[Sequence[str]], separator: str = " ") -> Iterator[str]:
    """The line of headings, and then a line for each row of cells."""
    rest = iter(rows)
    measured = [[column.heading for column in columns], *islice(rest, MEASURED_ROWS)]
    template = separator.join(
        f"{{:{'>' if column.width > 0 else '<'}{max(abs(column.width), *map(len, texts))}}}"
        for column, texts in zip(columns, zip(*measured, strict=True), strict=True)
    )
    return (template.format(*row).rstrip(" ") for row in chain(measured, rest))


def screen_width(line: Line) -> int | None:
    """Where lines are cut: at the edge of a terminal, unless `-wide` says otherwise."""
    if wide := line.last("wide"):
        return read_integer(wide.modifiers, "-wide:", minimum=1) if wide.modifiers else None
    return os.get_terminal_size().columns or None if sys.stdout.isatty() else None


def print_lines(lines: Iterable[str], width: int | None = None) -> None:
    sys.stdout.writelines(f"{text[:width]}\n" for text in lines)

"""Work on all the jobs of a `queue` statement at once.

Whatever differs from job to job is a *blank*, and is written inside ordinary strings as a *mark*: one high surrogate,
which no decoded file, argument or variable can hold. Code that only copies such a string thus handles every job in
one go. Code that must look inside asks for the `exact` text. That interrupts it, and `tabulate` runs it again for each
distinct value of just the blanks that it asked about; its results become new blanks.
"""

from __future__ import annotations

import re
from itertools import chain, repeat

from roost.condor.limits import MAX_BLANKS, MAX_VARYING_CHARACTERS
from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping
    from typing import Any, TypeAlias

    Field: TypeAlias = "str | int | float | Source | Cells | None"
    Fields = Mapping[str, Field]

CLUSTER, INDEX, ROW, STEP = "\ud800\ud801\ud802\ud803"
MARK = "[\ud800-\udbff]"
EDGE = "\0"  # In what `avoids` is given, the start or the end of a value.

_COUNTERS = {CLUSTER: "{cluster}", INDEX: "{index}", ROW: "{row}", STEP: "{step}"}
_REMEMBERED = 10_000
_LONG_COLUMN = 100


class Source(tuple[str]):
    """An expression in the new syntax, as opposed to a string."""

    __slots__ = ()


class Cells:
    """An attribute whose values are a blank's cells, where these are not all strings."""

    def __init__(self, mark: str, *, has_gaps: bool) -> None:
        self.mark = mark
        self.has_gaps = has_gaps


class _Varies(Exception):
    def __init__(self, marks: Iterable[str]) -> None:
        self.marks = "".join(marks)


class _Column:
    """A blank with a cell for each row, or for each job."""

    def __init__(self, cells: list[Any], *, per_job: bool) -> None:
        self.cells = cells
        self.per_job = per_job
        self.joined = ""


def marks_in(text: str) -> list[str]:
    return [] if text.isascii() else list(dict.fromkeys(re.findall(MARK, text)))


def too_large() -> InputError:
    cause = f"what differs from job to job takes more than {MAX_VARYING_CHARACTERS >> 20} MB"
    return InputError(cause, fix="submit the jobs in several parts")


class Sheet:
    """`rows` times `steps` jobs, numbered from `first`. `cluster` is called only if that number is computed with."""

    def __init__(self, first: int, rows: int, steps: int, cluster: Callable[[], int]) -> None:
        self.first = first
        self.rows = rows
        self.steps = steps
        self.count = rows * steps
        self._cluster = cluster
        self._columns: dict[str, _Column] = {}
        self._bound: dict[str, Any] = {}  # The values of the blanks that the running computation has asked about.

    def add(self, cells: list[Any], *, per_job: bool = False) -> Any:
        """A field that stands for the cells: their one value if they are all alike, else a mark or `Cells`."""
        kinds = set(map(type, cells))
        if len(kinds) == 1 and cells.count(cells[0]) == len(cells):
            return cells[0]
        if len(self._columns) == MAX_BLANKS:
            raise InputError(f"more than {MAX_BLANKS} values differ from job to job")
        mark = chr(ord(STEP) + 1 + len(self._columns))
        self._columns[mark] = _Column(cells, per_job=per_job)
        return mark if kinds == {str} else Cells(mark, has_gaps=type(None) in kinds)

    def exact(self, text: str) -> str:
        if text.isascii():
            return text
        for mark, value in self._bound.items():
            if mark in text:
                text = text.replace(mark, value)
        if CLUSTER in text:
            text = text.replace(CLUSTER, str(self._cluster()))
        if marks := marks_in(text):
            if self.count > 1:
                raise _Varies(marks)
            return self.sample(text)
        return text

    def exact_field(self, field: Field) -> Field:
        if isinstance(field, Cells):
            if field.mark not in self._bound:
                raise _Varies(field.mark)
            cell: Field = self._bound[field.mark]
            return cell
        if isinstance(field, Source):
            return Source([self.exact(field[0])])
        return self.exact(field) if isinstance(field, str) else field

    def sample(self, text: str) -> str:
        """The text for the first job. The cluster's mark stays."""
        for mark in marks_in(text.replace(CLUSTER, "")):
            text = text.replace(mark, next(self._cells(mark, per_job=False)))
        return text

    def samples(self, text: str, most: int) -> list[str]:
        """The same for each of the first few jobs."""
        texts = [text] * max(0, min(most, self.count))
        for mark in marks_in(text.replace(CLUSTER, "")):
            texts = [it.replace(mark, cell) for it, cell in zip(texts, self._cells(mark, per_job=True), strict=False)]
        return texts

    @property
    def is_bound(self) -> bool:
        """Whether the running computation is one of many, so that its results must be exact."""
        return bool(self._bound)

    def avoids(self, text: str, *forbidden: str) -> bool:
        """Whether no value of any blank in `text` holds any of these. Digits cannot be forbidden."""
        for mark in marks_in(text):
            if column := self._columns.get(mark):
                column.joined = column.joined or EDGE + EDGE.join(column.cells) + EDGE
                if any(fragment in column.joined for fragment in forbidden):
                    return False
        return True

    def is_number(self, mark: str) -> bool:
        """Whether every value of the blank is a whole number, spelt as a ClassAd prints it."""
        if mark in _COUNTERS:
            return True
        return self.avoids(mark, EDGE + EDGE) and not re.search(
            r"[^0-9\0]|\x000[0-9]|[0-9]{18}", self._columns[mark].joined
        )

    def apart(self, compute: Callable[[], str]) -> str:
        """Compute for all jobs, although the caller is computing for some."""
        bound, self._bound = self._bound, {}
        try:
            return compute()
        finally:
            self._bound = bound

    def derive(self, compute: Callable[[], str]) -> str:
        """`tabulate` for one string."""
        if self._bound or self.count == 1:
            return compute()
        text = self.tabulate(lambda: {"": compute()})[""]
        assert isinstance(text, str)
        return text

    def tabulate(self, compute: Callable[[], Fields]) -> Fields:
        marks = ""
        while True:
            try:
                return self._tabulate(compute, marks) if marks else compute()
            except _Varies as varies:
                marks += varies.marks
            finally:
                self._bound = {}

    def _tabulate(self, compute: Callable[[], Fields], marks: str) -> Fields:
        per_job = any(map(self._is_per_job, marks))
        size = self.count if per_job else self.rows
        columns: dict[str, list[Field]] = {}
        known: dict[tuple[Any, ...], Fields] = {}
        characters = 0
        for position, values in enumerate(zip(*(self._cells(mark, per_job) for mark in marks), strict=True)):
            fields = known.get(values)
            if fields is None:
                if len(known) == _REMEMBERED:
                    known.clear()
                self._bound = dict(zip(marks, values, strict=True))
                fields = known[values] = compute()
            for name, field in fields.items():
                if name not in columns:
                    columns[name] = [None] * size
                text = field[0] if type(field) is Source else field
                if type(text) is str:
                    if not text.isascii():
                        self._bound = dict(zip(marks, values, strict=True))
                        field = self.exact_field(field)  # noqa: PLW2901
                    characters += len(text) * (field is not columns[name][0])
                columns[name][position] = field
            if characters > MAX_VARYING_CHARACTERS:
                raise too_large()
        return {name: self.add(cells, per_job=per_job) for name, cells in columns.items()}

    def _is_per_job(self, mark: str) -> bool:
        return self._columns[mark].per_job if mark in self._columns else mark in (INDEX, STEP)

    def _cells(self, mark: str, per_job: bool) -> Iterator[Any]:
        if mark == INDEX:
            return map(str, range(self.first, self.first + self.count))
        if mark == STEP:
            return (str(position % self.steps) for position in range(self.count))
        cells = map(str, range(self.rows)) if mark == ROW else iter(self._columns[mark].cells)
        if per_job and self.steps > 1 and not self._is_per_job(mark):
            return chain.from_iterable(repeat(cell, self.steps) for cell in cells)
        return cells

    def part(self, attributes: Fields) -> dict[str, Any]:
        """The jobs as a part of a description: see `roost.core.description`."""
        used = dict.fromkeys(mark for field in attributes.values() for mark in marks_in(_text_of(field)))
        flat = self.steps > 1 and any(self._columns[mark].per_job for mark in used if mark in self._columns)
        counted = (CLUSTER, INDEX) if flat else _COUNTERS
        numbers = {mark: number for number, mark in enumerate(mark for mark in used if mark not in counted)}
        blanks = {mark: f"{{{numbers[mark]}}}" if mark in numbers else _COUNTERS[mark] for mark in used}
        return {
            "first": self.first,
            "count": self.count,
            "repeat": 1 if flat else self.steps,
            "ad": {name: _wire(field, numbers, blanks) for name, field in attributes.items() if field is not None},
            "columns": [_wire_column(list(self._cells(mark, flat))) for mark in numbers],
        }


def _wire_column(cells: list[Any]) -> list[Any] | str:
    if len(cells) >= _LONG_COLUMN and set(map(type, cells)) == {str}:
        text = "\n".join([*cells, ""])
        if text.count("\n") == len(cells):
            return text
    return [{"expr": cell[0]} if type(cell) is Source else cell for cell in cells]


def _text_of(field: Field) -> str:
    if isinstance(field, Cells):
        return field.mark
    return field[0] if isinstance(field, Source) else field if isinstance(field, str) else ""


def _wire(field: Field, numbers: dict[str, int], blanks: dict[str, str]) -> object:
    text = _text_of(field)
    is_source = isinstance(field, Source)
    if not (marks := marks_in(text)):
        return {"expr": text} if is_source else field
    if text in numbers and not is_source:
        return {"column": numbers[text]}
    form = text.replace("{", "{{").replace("}", "}}")
    for mark in marks:
        form = form.replace(mark, blanks[mark])
    return {"source" if is_source else "text": form}

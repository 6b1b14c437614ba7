"""Read any job's attributes out of a description, without ever building the jobs.

Jobs are numbered two ways. Users know the *index* (ProcId, or an array's index), which may have gaps. The *ordinal*
counts from 0 without gaps, so that a submission can keep one byte for each job.
"""

import re
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from string import Formatter

from msgspec.structs import replace

from roost.classad import ERROR, ClassAdSyntaxError, Expr, parse, simplify
from roost.classad.effort import EFFORT
from roost.classad.types import Value
from roost.classad.wire import from_wire
from roost.core.description import Description, Field, Part
from roost.core.input_limits import MAX_ADMISSION_STEPS, MAX_ATTRIBUTES, MAX_FIELDS, MAX_FILLED_CHARACTERS, MAX_JOBS
from roost.core.likeness import Constants, read_constants, share_the_rest, shared
from roost.errors import RefusedError, quote

_COUNTERS = ("index", "row", "step")
_SCALARS = (str, int, float)
_LONGEST_FORM = 1024  # Of those whose blanks are remembered.


def read_field(name: str, field: Field) -> Value | Expr:
    """The meaning of a field that is the same for every job."""
    refuse_if_too_costly()
    if not (field is None or isinstance(field, _SCALARS) or _holds(field, "expr", str)):
        raise RefusedError("invalid", f"the value of {quote(name)} is neither a literal nor an expression")
    if type(field) is int and not -(2**63) <= field < 2**63:
        raise RefusedError("invalid", f"the value of {quote(name)} does not fit in 64 bits")
    try:
        return from_wire(field)
    except ClassAdSyntaxError as error:
        raise RefusedError("invalid", f"{quote(name)} is not an expression: {error.cause}") from None


def refuse_if_too_costly() -> None:
    if EFFORT.is_used_up:
        cause = f"its expressions take more than {MAX_ADMISSION_STEPS:,} steps to check"
        raise RefusedError("too_large", cause, fix="shorten them, or work their values out before submitting")


def _holds(field: Field, key: str, kind: type) -> bool:
    return isinstance(field, dict) and len(field) == 1 and isinstance(field.get(key), kind)


class _Lines:
    """A column that came as one text. A string for each cell would take several times the memory."""

    __slots__ = ("_starts", "_text")

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = array("I", [0])
        self._starts.extend(map(re.Match.end, re.finditer("\n", text)))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, row: int) -> str:
        return self._text[self._starts[row] : self._starts[row + 1] - 1]

    @property
    def widest(self) -> int:
        return max((stop - start - 1 for start, stop in pairwise(self._starts)), default=0)


_Column = list[Field] | _Lines


def _columns(part: Part) -> tuple[_Column, ...]:
    if any(isinstance(column, str) and column.count("\n") > MAX_JOBS for column in part.columns):
        raise RefusedError("too_large", f"the table of items may have at most {MAX_JOBS:,} rows")
    columns = tuple(_Lines(column) if isinstance(column, str) else column for column in part.columns)
    if any(len(column) * part.repeat < part.count for column in columns):
        raise RefusedError("invalid", "the table of items has fewer rows than the jobs need")
    # Fields are free-form JSON, so what nothing reads could be too deep to store or to load again.
    for column in part.columns:
        for cell in () if isinstance(column, str) else column:
            if type(cell) is not str:
                read_field("an item", cell)
    return columns


@lru_cache(maxsize=256)
def _blanks(form: str) -> Counter[tuple[str, str | None, str | None]]:
    return Counter((blank, spec, cast) for _, blank, spec, cast in Formatter().parse(form) if blank is not None)


class _Varying:
    """A field whose value depends on the job."""

    __slots__ = ("column", "form", "is_source")

    def __init__(self, *, form: str = "", is_source: bool = False, column: _Column | None = None) -> None:
        self.form = form
        self.is_source = is_source
        self.column = column

    def unread(self, layer: "Layer", position: int) -> Field:
        part = layer.part
        row, step = divmod(position, part.repeat)
        if self.column is not None:
            return self.column[row]
        cells, index = [column[row] for column in layer.columns], part.first + position * part.stride
        return self.form.format(*cells, cluster=layer.cluster, index=index, row=row, step=step)

    def fill(self, layer: "Layer", position: int) -> Value | Expr | None:
        field = self.unread(layer, position)
        if not self.is_source:
            return None if field is None else from_wire(field)
        try:
            return simplify(parse(field))
        except ClassAdSyntaxError:
            return ERROR


class Layer:
    """One part of a description, laid over the attributes that all parts share."""

    __slots__ = ("__weakref__", "_widths", "cluster", "columns", "fixed", "part", "start", "stop", "varying")

    def __init__(self, cluster: int, constants: Constants, others: dict[str, Field], part: Part, start: int) -> None:
        """`constants` and `others` are the shared attributes that have been read, and those that have not."""
        self.cluster = cluster
        self.part = part
        self.start = start
        self.stop = start + part.count
        self.fixed = constants.copy()
        self.varying: dict[str, _Varying] = {}
        self._widths: dict[int, int] = {}
        self.columns = _columns(part) if part.columns else ()
        for fields in (others, part.ad):
            for name, field in fields.items():
                self.set(name, field)

    def set(self, name: str, field: Field) -> None:
        key = shared(name.lower())
        self.fixed.pop(key, None)
        self.varying.pop(key, None)
        if type(field) is float or (type(field) is str and field.isascii()):  # There is nothing to check.
            self.fixed[key] = field
        elif _holds(field, "column", int):
            self.varying[key] = _Varying(column=self._column(name, field["column"]))
        elif _holds(field, "text", str) or _holds(field, "source", str):
            ((kind, form),) = field.items()
            varying = _Varying(form=form, is_source=kind == "source")
            if self._has_blanks(name, form):
                self.varying[key] = varying
            elif (value := varying.fill(self, 0)) is not None:
                self.fixed[key] = value
        elif field is not None:
            self.fixed[key] = read_field(name, field)

    def _column(self, name: str, number: int) -> _Column:
        if not 0 <= number < len(self.part.columns):
            raise RefusedError("invalid", f"{quote(name)} names a column that the table of items lacks")
        return self.columns[number]

    def _has_blanks(self, name: str, form: str) -> bool:
        """Also makes sure that `str.format` can do nothing with the form but put values in its blanks."""
        try:
            blanks = _blanks(form) if len(form) <= _LONGEST_FORM else _blanks.__wrapped__(form)
        except ValueError:
            raise RefusedError("invalid", f"the template of {quote(name)} has a stray brace") from None
        longest = len(form)
        for (blank, spec, cast), times in blanks.items():
            is_column = blank.isascii() and blank.isdigit() and len(blank) < 9 and int(blank) < len(self.part.columns)
            if spec or cast or not (is_column or blank == "cluster" or blank in _COUNTERS):
                raise RefusedError("invalid", f"the template of {quote(name)} has the unknown blank {quote(blank)}")
            longest += times * self._widest(int(blank)) if is_column else 0
        if longest > MAX_FILLED_CHARACTERS:
            cause = f"{quote(name)} is longer than {MAX_FILLED_CHARACTERS >> 20} MB with its items filled in"
            raise RefusedError("too_large", cause)
        return self.part.count > 1 and any(blank != "cluster" for blank, _, _ in blanks)

    def _widest(self, number: int) -> int:
        if number not in self._widths:
            if isinstance(column := self.columns[number], _Lines):
                self._widths[number] = column.widest
            else:
                self._widths[number] = max(map(len, map(str, column)), default=0)
        return self._widths[number]

    def lookup(self, key: str, ordinal: int) -> Value | Expr | None:
        value = self.fixed.get(key)
        if value is None and key in self.varying:
            return self.varying[key].fill(self, ordinal - self.start)
        return value

    def raw(self, key: str, ordinal: int) -> object:
        """Something hashable that is equal for two jobs only if the attribute is. For an unknown one, it never is."""
        return repr(self.varying[key].unread(self, ordinal - self.start)) if key in self.varying else ordinal

    def has(self, key: str) -> bool:
        return key in self.fixed or key in self.varying

    def index_of(self, ordinal: int) -> int:
        return self.part.first + (ordinal - self.start) * self.part.stride


class Template:
    """A description that has been checked and made ready to read. Raises RefusedError if it makes no sense."""

    __slots__ = ("description", "layers", "size")

    def __init__(self, cluster: int, description: Description) -> None:
        self.description = description
        share_the_rest(description)
        parts = description.parts or [Part()]
        self.size = sum(part.count for part in parts)
        if self.size > MAX_JOBS:
            raise RefusedError("too_large", f"a submission may have at most {MAX_JOBS:,} jobs", fix="split it up")
        if sum(len(description.ad) + len(part.ad) for part in parts) > MAX_FIELDS:
            cause = f"the submission's {len(parts):,} parts have more than {MAX_FIELDS:,} attributes in all"
            raise RefusedError("too_large", cause, fix="use one queue statement with a list of items")
        if any(len(description.ad) + len(part.ad) > MAX_ATTRIBUTES for part in parts):
            raise RefusedError("too_large", f"a job may have at most {MAX_ATTRIBUTES:,} attributes")
        description.ad, constants, others = read_constants(description.ad, read_field)
        self.layers: list[Layer] = []
        start, last_index = 0, -1
        for part in parts:
            if part.first <= last_index:
                raise RefusedError("invalid", f"index {part.first} is out of order, or given twice")
            layer = Layer(cluster, constants, others, part, start)
            self.layers.append(layer)
            start, last_index = layer.stop, layer.index_of(layer.stop - 1)
        if last_index >= 2**53:
            raise RefusedError("too_large", f"index {last_index} is too large")

    def layer_of(self, ordinal: int) -> Layer:
        layers = self.layers
        return layers[0] if len(layers) == 1 else layers[bisect_right(layers, ordinal, key=lambda it: it.start) - 1]

    def ordinal_of(self, index: int) -> int | None:
        layer = self.layers[bisect_right(self.layers, index, key=lambda it: it.part.first) - 1]
        position, remainder = divmod(index - layer.part.first, layer.part.stride)
        return layer.start + position if remainder == 0 and 0 <= position < layer.part.count else None

    def names(self, layer: Layer) -> Iterator[str]:
        """The attributes of a layer, as the submitter spelt them."""
        for fields in (self.description.ad, layer.part.ad):
            yield from (name for name in fields if layer.has(name.lower()))

    def set(self, layer: Layer, name: str, field: Field) -> None:
        """Change the description itself. Only for a submission that has not been stored yet."""
        description = self.description
        fields = layer.part.ad if description.parts else description.ad
        fields = {other: it for other, it in fields.items() if other.lower() != name.lower()} | {name: field}
        if not description.parts:
            description.ad = fields
        elif len(description.parts) > 1:
            layer.part.ad = fields
        else:  # Other submissions may have this very part.
            description.parts = [replace(layer.part, ad=fields)]
            share_the_rest(description)
            (layer.part,) = description.parts
        layer.set(name, field)

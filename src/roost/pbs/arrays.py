"""The indices of an array: Torque's `-t 1-9,20%2` and PBS Pro's `-J 1-9:2%2`. However many, they stay ranges."""

from __future__ import annotations

import re

from roost.errors import InputError, quote
from roost.pbs.limits import MAX_ARRAY_INDEX, MAX_ARRAY_RANGES
from roost.pbs.options import DASHES

_FIX = "write indices and ranges such as 1-10, 1,3,5-7 or 0-98:2, and %N after them to run N at a time"


def parse_array(text: str) -> tuple[list[range], int | None]:
    """The indices as rising ranges that do not interleave, and how many may run at once. Either may be left out."""
    indices, percent, limit = "".join(text.split()).partition("%")
    if any(dash in indices for dash in DASHES):
        raise InputError(f"{quote(text)} has a typographic dash (such as an en-dash)", fix="type a plain hyphen")
    if not (indices or percent) or (percent and not re.fullmatch("0*[1-9][0-9]{0,8}", limit)):
        raise InputError(f"cannot read {quote(text)} as an array", fix=_FIX)
    if indices.count(",") >= MAX_ARRAY_RANGES:
        raise InputError(f"an array may list {MAX_ARRAY_RANGES:,} ranges at most", fix="join neighbours, as in 1-1000")
    merged: list[range] = []
    for span in sorted(map(_parse_range, indices.split(",") if indices else []), key=lambda span: span.start):
        last = merged[-1] if merged else None
        if last and last.step == span.step == 1 and span.start <= last.stop:
            merged[-1] = range(last.start, max(last.stop, span.stop))
        elif last and span.start <= last[-1]:
            raise InputError(f"ranges with a step overlap in {quote(text)}", fix="submit them as separate arrays")
        else:
            merged.append(span)
    return merged, int(limit) if percent else None


def _parse_range(text: str) -> range:
    match = re.fullmatch("([0-9]{1,10})(?:-([0-9]{1,10})(?::0*([1-9][0-9]{0,8}))?)?", text)
    if match is None:
        raise InputError(f"cannot read {quote(text)} as a range of indices", fix=_FIX)
    first, last = int(match[1]), int(match[2] or match[1])
    if first > last:
        raise InputError(f"the range {text} is reversed", fix=f"write {last}-{first}")
    if last > MAX_ARRAY_INDEX:
        raise InputError(f"the index {last} is too large", fix=f"indices go up to {MAX_ARRAY_INDEX}")
    return range(first, last + 1, int(match[3] or 1))


def constraint(spans: list[range]) -> str:
    """An expression that selects these elements. It is a search tree, so that many ranges do not nest deeply."""
    if spans[1:]:
        half = len(spans) // 2
        return f"(ProcId < {spans[half].start} ? {constraint(spans[:half])} : {constraint(spans[half:])})"
    span = spans[0]
    return f"(ProcId >= {span.start} && ProcId < {span.stop} && (ProcId - {span.start}) % {span.step} == 0)"

"""Join the parts that `queue` statements made into one description, and read jobs back out of one."""

from __future__ import annotations

from itertools import groupby

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from roost.classad import Ad

    Json = dict[str, Any]

_THROTTLES = {"max_materialize": "JobMaterializeLimit", "max_idle": "JobMaterializeMaxIdle"}


def description_of(parts: list[Json]) -> Json:
    """The first part's attributes are shared, but for those that read its own columns; the others say what differs."""
    throttles = {name: parts[0]["ad"].get(attribute) for name, attribute in _THROTTLES.items()}
    parts = [dict(part) for _, run in groupby(parts, key=_likeness) for part in _merged(list(run))]
    shared = {name: field for name, field in parts[0]["ad"].items() if not _varies(field)}
    for part in parts:
        ad = part["ad"]
        hidden = {name: None for name in shared if name not in ad}
        part["ad"] = hidden | {name: field for name, field in ad.items() if not _same(field, shared.get(name))}
    limits = {name: limit for name, limit in throttles.items() if type(limit) is int and limit > 0}
    return {"ad": shared, "parts": parts, **limits}


def _varies(field: object) -> bool:
    return isinstance(field, dict) and "expr" not in field


def _same(one: object, other: object) -> bool:
    return one == other and type(one) is type(other)


def _likeness(part: Json) -> object:
    """Equal for single jobs that differ only in plain values."""
    if part["count"] > 1:
        return part["first"]
    return [(name, field) for name, field in part["ad"].items() if _varies(field)]


def _merged(run: list[Json]) -> list[Json]:
    """A file with a `queue` line for every job becomes a table, as if it had been written with one."""
    if len(run) == 1:
        return run
    ad: Json = {}
    columns: list[list[object]] = []
    for name in dict.fromkeys(name for part in run for name in part["ad"]):
        cells = [part["ad"].get(name) for part in run]
        if all(_same(cell, cells[0]) for cell in cells):
            ad[name] = cells[0]
        else:
            ad[name] = {"column": len(columns)}
            columns.append(cells)
    return [{"first": run[0]["first"], "count": len(run), "repeat": 1, "ad": ad, "columns": columns}]


def ads_of(description: Json, cluster: int) -> Iterator[Ad]:
    """Each job's attributes, as the server will read them."""
    from roost.classad import Ad
    from roost.core.description import Description, Part
    from roost.core.template import Template

    parts = [Part(**part) for part in description["parts"]]
    template = Template(cluster, Description(ad=description["ad"], parts=parts))
    for layer in template.layers:
        names = list(template.names(layer))
        for ordinal in range(layer.start, layer.stop):
            fields = ((name, layer.lookup(name.lower(), ordinal)) for name in names)
            ad = Ad({"ClusterId": cluster, "ProcId": layer.index_of(ordinal)})
            ad.update((name, field) for name, field in fields if field is not None)
            yield ad

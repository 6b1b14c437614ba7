"""Where rows come from: the server, or ads that are at hand, such as those of a file. Both answer alike."""

from __future__ import annotations

from roost.condor.limits import MAX_FILE_BYTES
from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from roost.classad import Ad
    from roost.client.connection import Connection


class Source:
    def values(self, show: list[str]) -> Iterable[list[Any]]:
        """For each ad, the values of these expressions."""
        raise NotImplementedError

    def ads(self, names: list[str] | None = None) -> Iterable[dict[str, Any]]:
        """Each ad unevaluated, whole or cut down to these attributes."""
        raise NotImplementedError


class Asked(Source):
    """The server filters and projects, and rows are passed on as they arrive."""

    def __init__(self, connection: Connection, op: str, **fields: Any) -> None:
        self._connection = connection
        self._op = op
        self._fields = fields

    def values(self, show: list[str]) -> Iterator[list[Any]]:
        return self._connection.rows(self._op, show=show, **self._fields)

    def ads(self, names: list[str] | None = None) -> Iterator[dict[str, Any]]:
        return self._connection.rows(self._op, show=names, raw=names is not None, **self._fields)


class AtHand(Source):
    def __init__(self, ads: Iterable[Ad]) -> None:
        self.held = list(ads)

    def where(self, condition: str | None) -> AtHand:
        return self if condition is None else AtHand(ad for ad, holds in self._judged(condition) if holds)

    def until(self, condition: str | None) -> AtHand:
        if condition is None:
            return self
        return self.first(next((at for at, (_, holds) in enumerate(self._judged(condition)) if holds), None))

    def first(self, limit: int | None) -> AtHand:
        return AtHand(self.held[:limit])

    def selected(self, selection: dict[str, Any]) -> AtHand:
        ids, owners = set(selection["ids"]), selection["owners"]
        named = [
            ad
            for ad, (cluster, index, owner) in zip(
                self.held, self.values(["ClusterId", "ProcId", "Owner"]), strict=True
            )
            if not (ids or owners)
            or owner in owners
            or (isinstance(cluster, int) and isinstance(index, int) and ids & {(cluster, index), (cluster, None)})
        ]
        return AtHand(named).where(selection["constraint"])

    def values(self, show: list[str]) -> Iterator[list[Any]]:
        from roost.classad import parse
        from roost.classad.wire import to_wire

        expressions = [parse(text) for text in show]
        return ([to_wire(expr.evaluate(ad)) for expr in expressions] for ad in self.held)

    def ads(self, names: list[str] | None = None) -> Iterator[dict[str, Any]]:
        from roost.classad.wire import to_wire

        wanted = {name.lower() for name in names or ()}
        for ad in self.held:
            yield {name: to_wire(field) for name, field in ad.items() if names is None or name.lower() in wanted}

    def _judged(self, condition: str) -> Iterator[tuple[Ad, bool]]:
        from roost.classad import is_true, parse

        expr = parse(condition)
        return ((ad, is_true(expr.evaluate(ad))) for ad in self.held)


def read_ads(path: str) -> AtHand:
    """A file that `-long` or `-json` wrote, or one of HTCondor's history files."""
    from roost.classad import ClassAdSyntaxError, parse_ads
    from roost.client.command import read_text

    try:
        return AtHand(parse_ads(read_text(path, MAX_FILE_BYTES)))
    except ClassAdSyntaxError as error:
        raise InputError(error.cause, where=f"{path}:{error.line}", fix=error.fix) from None

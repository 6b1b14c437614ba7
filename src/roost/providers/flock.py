"""Workers as guest jobs of another Roost pool, whose server answers in `roost.server.lending`."""

import asyncio
from typing import Any

import msgspec

from roost.protocol import errand
from roost.protocol.borrowing import Order, Sight, Source


class Flock:
    def __init__(self, source: Source) -> None:
        assert source.membership
        self._membership = source.membership

    def look(self, names: list[str]) -> Sight:
        return msgspec.convert(self._ask(look=names), Sight)

    def start(self, order: Order) -> None:
        self._ask(start=order)

    def stop(self, name: str) -> None:
        self._ask(stop=name)

    def _ask(self, **fields: object) -> dict[str, Any]:
        return asyncio.run(errand.ask(self._membership, "lend", **fields))


def open_provider(source: Source) -> Flock:
    return Flock(source)

"""Starting workers on machines that are not the pool's own. A provider knows one kind of lender.

Workers are known by their names alone, so a provider keeps nothing, and a server that has restarted need not tell it
what was going on. Each method raises RoostError with the lender's own words.
"""

from typing import Protocol

from roost.protocol.borrowing import Order, Sight


class Provider(Protocol):
    def look(self, names: list[str]) -> Sight:
        """What the lender has to give, and what has become of these workers."""

    def start(self, order: Order) -> None:
        """Return once it is asked for. It may begin much later."""

    def stop(self, name: str) -> None:
        """Whether it waits, runs or has ended."""

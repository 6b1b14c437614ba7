"""Choose the job that must go when the node is running out of memory.

A job that named no amount may use more than the default that was booked for it, for as long as there is enough. Then
the one that is furthest beyond its booking is stopped, and no other until that has gone.
"""

from collections.abc import Callable

import psutil

from roost.protocol.link import Measured

LEAST_FREE = 0.05  # Of the machine's memory,
ENOUGH_FREE_BYTES = 2**30  # although this much will do on any.


def machine_is_short() -> bool:
    memory = psutil.virtual_memory()
    return memory.available < min(memory.total * LEAST_FREE, ENOUGH_FREE_BYTES)


class Pressure:
    def __init__(self, is_short: Callable[[], bool] = machine_is_short) -> None:
        self._is_short = is_short
        self._latest: dict[str, Measured] = {}  # By keeper.
        self._leaving: str | None = None

    def note(self, keeper: str, measured: Measured, offered_mb: int) -> bool:
        """Whether this keeper's task is to be stopped. Each is judged on its own report, so never on an old one."""
        self._latest[keeper] = measured
        if self._leaving or not measured.excess_kb:
            return False
        if measured.excess_kb < max(it.excess_kb for it in self._latest.values()):
            return False
        if sum(it.resident_kb for it in self._latest.values()) > offered_mb * 1024 or self._is_short():
            self._leaving = keeper
        return self._leaving == keeper

    def forget(self, keeper: str) -> None:
        """Its task has ended."""
        self._latest.pop(keeper, None)
        if self._leaving == keeper:
            self._leaving = None

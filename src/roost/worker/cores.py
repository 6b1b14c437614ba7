"""Give a job cores of its own.

The core numbers in a job's share say nothing about the hardware: a node may offer more cores than there are, and
several pools may share one machine. So a keeper claims real cores, each by binding an abstract socket that is named
after it. Every Roost on the machine sees those, whoever runs it, and the kernel frees them if the keeper dies. A job
for which too few are left is confined to none, and runs wherever there is room.

The keeper confines itself and its jobs inherit that, so tasks that run back to back pay nothing.
"""

import contextlib
import os
import re
import socket
from functools import cache

CLAIM = "\0roost-core-"


@cache
def usable_cores() -> list[int]:
    """The second thread of a physical core comes only after the first threads of all."""

    def is_second(core: int) -> bool:
        with (
            contextlib.suppress(OSError),
            open(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list") as file,
        ):
            return re.split(r"\D", file.read())[0] != str(core)
        return False

    return sorted(os.sched_getaffinity(0), key=lambda core: (is_second(core), core))


class Cores:
    def __init__(self, claim: str = CLAIM) -> None:
        self._claim = claim
        self._usable = usable_cores()
        self._held: dict[int, socket.socket] = {}
        self._last: list[int] = []  # Likely to be free again, and their caches warm.

    def hold(self, count: int) -> None:
        """Confine this process to so many cores, or with 0 set it free."""
        if count == len(self._held):
            return
        was_confined = bool(self._held)
        self._release()
        if 0 < count <= len(self._usable):
            self._take(count)
        if self._held or was_confined:
            with contextlib.suppress(OSError):  # An admin has taken these cores away since.
                os.sched_setaffinity(0, self._held or self._usable)

    def _take(self, count: int) -> None:
        for core in (*self._last, *self._usable):
            claim = socket.socket(socket.AF_UNIX)
            try:
                claim.bind(f"{self._claim}{core}")
            except OSError:
                claim.close()
                continue
            self._held[core] = claim
            if len(self._held) == count:
                self._last = list(self._held)
                return
        self._release()

    def _release(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

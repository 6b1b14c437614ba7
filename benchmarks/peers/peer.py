"""What the benchmark needs of a peer."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from benchmarks.bench import CORES
from benchmarks.processes import environment

# Runs a command so many times, checks that each run succeeded, and gives the seconds from the first submission to
# the last end.
Runner = Callable[[Sequence[str], int], float]


class Peer(ABC):
    name: str
    fastest_slots = CORES  # How many it declares where only the rate counts.
    own_slots = False  # We cannot set their number, so it takes part nowhere else.

    def most_jobs(self, slots: int) -> int | None:
        """A slow peer is given no more than this, at full scale."""
        return None

    @abstractmethod
    def missing(self) -> str | None:
        """What to do, if it cannot be run here."""

    @abstractmethod
    def settings(self) -> str:
        """Its version, and how it is set up and driven."""

    @abstractmethod
    def start(self, slots: int) -> AbstractContextManager[Runner]:
        """Bring it up, ready to run this many jobs at once."""


class Scheduler(Peer):
    """A peer that keeps a queue. The others only show what the machine can do."""


def find(command: str) -> str | None:
    return shutil.which(command, path=environment()["PATH"])

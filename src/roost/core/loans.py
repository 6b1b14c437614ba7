"""Borrowed machines: who lends them, on what terms, and which jobs may go there.

A *lender* is a Slurm cluster, a Ray cluster or another Roost pool. A *loan* is one worker that it runs for us. That may
be taken back at any moment and speaks for nobody, so it gets only jobs that can be run again and need no other node.
"""

from collections.abc import Hashable
from typing import Annotated

from msgspec import Meta, Struct

from roost.core.ad import JobAd
from roost.core.reports import Offer
from roost.settings import Cores, Megabytes, Seconds

MARGIN_S = 20  # For a job to get its inputs and hand in its outputs, and for the tick at which time left is counted.
ENDS_AT = "AllocationEndsAt"  # An attribute of a worker that knows this, by its own clock.
MAX_WORKERS = 1000
FLOCK_WORKERS = 100  # From one other pool, unless a limit is given.


class Size(Struct, frozen=True):
    cpus: int
    memory_mb: int
    gpus: int = 0

    def times_in(self, room: "Size") -> int:
        pairs = ((room.cpus, self.cpus), (room.memory_mb, self.memory_mb), (room.gpus, self.gpus))
        return max(0, min(have // need for have, need in pairs if need))

    def plus(self, other: "Size", times: int) -> "Size":
        return Size(
            self.cpus + times * other.cpus, self.memory_mb + times * other.memory_mb, self.gpus + times * other.gpus
        )


class Terms(Struct, kw_only=True, forbid_unknown_fields=True):
    max_workers: Annotated[int, Meta(ge=1, le=MAX_WORKERS)]
    cpus: Cores = 8  # The most for one worker.
    memory_mb: Megabytes | None = None  # Likewise.
    time_s: Seconds | None = None  # How long a worker is asked for.
    idle_s: Seconds = 60


class Lender(Struct, kw_only=True):
    """What scheduling knows of one. The server's `borrowing` keeps it up to date."""

    name: str
    terms: Terms
    foreign: bool = False  # Another pool, which shares no files with this one.
    room: list[Size] | None = None  # What each of its machines could give, once it has been asked.
    longest_s: float | None = None  # For which it lends, likewise.
    models: dict[bool, Offer] = {}  # Its latest worker with GPUs, and its latest without.
    # Jobs that a fresh worker had room for and did not take: how often, and until when none is borrowed for them.
    spurned: dict[Hashable, tuple[int, float]] = {}
    workers: int = 0
    awaited: list[str] = []  # For each worker that has yet to join, what the lender says of it.
    failures: int = 0  # In a row.
    trouble: str = ""  # The latest.
    retry_at: float = 0

    @property
    def time_s(self) -> float | None:
        return min(filter(None, (self.terms.time_s, self.longest_s)), default=None)


class Unfit(Struct, frozen=True):
    """The job is not one for a borrowed machine."""

    why: str


def objection(ad: JobAd, limit_s: float | None, *, foreign: bool, left_s: float | None) -> Unfit | None:
    if not ad.flag("Rerunnable", True):
        return Unfit("it is not rerunnable")
    if sum(chunk.count for chunk in ad.chunks()) > 1:
        return Unfit("it has several parts")
    if foreign and ad.text("ShouldTransferFiles").upper() == "NO" and not ad.text("StageIn") + ad.text("StageOut"):
        return Unfit("it does not transfer its files")
    if left_s is not None and (limit_s or 0) + MARGIN_S > left_s:
        return Unfit("the allocation would end before its time limit")
    return None


READS = ("rerunnable", "shouldtransferfiles", "stagein", "stageout")  # Besides the job's chunks and time limit.

"""How busy the pool has been: means over short periods for the last hour, and over longer ones further back."""

from typing import Literal, NamedTuple

from msgspec import Struct

from roost.core.job import Status
from roost.core.pool import Pool

Span = Literal["hour", "day", "week", "month"]

# The length of a period in seconds, and how many are kept.
PERIODS: dict[Span, tuple[int, int]] = {"hour": (10, 360), "day": (300, 288), "week": (1800, 336), "month": (7200, 360)}


class Level(NamedTuple):
    """What the nodes that are up offer, how much of that jobs hold, and the jobs in the queue."""

    cpus: float
    used_cpus: float
    memory_mb: float
    used_memory_mb: float
    gpus: float
    used_gpus: float
    waiting: float
    running: float
    held: float


def level_of(pool: Pool) -> Level:
    slots = [slot for node in pool.nodes.values() if node.connected for slot in node.slots]
    amounts = []
    for resource in ("cpus", "memory", "gpus"):
        total = sum(slot.total.get(resource, 0) for slot in slots)
        amounts += [total, total - sum(max(0, slot.free.get(resource, 0)) for slot in slots)]
    jobs = pool.totals()
    return Level._make([*amounts, jobs[Status.IDLE], jobs[Status.RUNNING] + jobs[Status.SUSPENDED], jobs[Status.HELD]])


class Trend(Struct):
    # For each span and period: the seconds of it that are known, and then each field of the level times those.
    sums: dict[Span, dict[int, list[float]]] = {}

    def add(self, level: Level, since: float, until: float) -> None:
        for span, (period_s, kept) in PERIODS.items():
            periods, last = self.sums.setdefault(span, {}), int(until // period_s)
            if last not in periods:
                periods = self.sums[span] = {key: it for key, it in periods.items() if last - kept < key <= last}
            for number in range(max(int(since // period_s), last - kept + 1), last + 1):
                known_s = min(until, (number + 1) * period_s) - max(since, number * period_s)
                if known_s > 0:
                    sums = periods.setdefault(number, [0.0] * (1 + len(level)))
                    sums[:] = [old + known_s * new for old, new in zip(sums, (1, *level), strict=True)]

    def means(self, span: Span) -> list[tuple[int, Level]]:
        """With the start of each period. One for all of which the server was away is left out."""
        period_s, _ = PERIODS[span]
        return [
            (number * period_s, Level._make(round(it / known_s, 2) for it in sums))
            for number, (known_s, *sums) in sorted(self.sums.get(span, {}).items())
        ]

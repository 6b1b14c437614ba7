"""An estimate of when a batch will end, from the batch itself.

Once many jobs have been seen to end, their rate says it best, since that includes all overhead. Until then it comes
from how long the ended jobs ran, how long the running ones have, and how many run at once. Before any job has ended
there is no estimate.
"""

import time
from collections import deque
from statistics import fmean

from roost.cli.progress import Tally
from roost.client.connection import Connection
from roost.client.statuses import HELD, RUNNING

WINDOW_S = 60
SHORTEST_WINDOW_S = 2
ROUNDS = 4  # Of all running jobs, before the rate is believed.
SAMPLE = 200


class Estimate:
    def __init__(self, cluster: int) -> None:
        self._select = {"ids": [[cluster, None]]}
        self._seen: deque[tuple[float, int]] = deque()  # When, and how many had ended.
        self._typical_s: float | None = None
        self._sampled_at = 0  # How many had ended then.
        self._end_at: float | None = None
        self._tally: Tally | None = None

    @property
    def left_s(self) -> float | None:
        """None also once the estimate has proved too hopeful."""
        return self._end_at - now if self._end_at and self._end_at > (now := time.monotonic()) else None

    def update(self, connection: Connection, tally: Tally) -> None:
        before, self._tally, now = self._tally, tally, time.monotonic()
        if tally == before:
            return
        if not before or tally.ended != before.ended:
            self._seen.append((now, tally.ended))
        while len(self._seen) > 2 and now - self._seen[1][0] > WINDOW_S:
            self._seen.popleft()
        left = tally.size - tally.ended - tally.count(HELD)
        if tally.over or left <= 0 or not tally.ended:
            self._end_at = None
        elif tally.picture:
            if not before or tally.ended != before.ended:
                self._end_at = self._dag_end_at(connection, tally, now)
        elif rate := self._rate(tally):
            self._end_at = now + left / rate
        else:
            left_s = self._by_run_times(connection, tally, left)
            self._end_at = None if left_s is None else now + left_s

    def _rate(self, tally: Tally) -> float:
        (began_at, first), (ended_at, last) = self._seen[0], self._seen[-1]
        enough = last - first >= ROUNDS * max(tally.count(RUNNING), 2) and ended_at - began_at >= SHORTEST_WINDOW_S
        return (last - first) / (ended_at - began_at) if enough else 0

    def _by_run_times(self, connection: Connection, tally: Tally, left: int) -> float | None:
        if tally.ended >= 2 * self._sampled_at:  # History is costly to ask.
            ran = self._seconds(connection, "history", "CompletionDate =!= undefined")
            self._typical_s, self._sampled_at = fmean(ran) if ran else None, tally.ended
        running = tally.count(RUNNING)
        if not (self._typical_s and running and (so_far := self._seconds(connection, "queue", "JobStatus == 2"))):
            return None
        to_go = [max(0.0, self._typical_s - it) for it in so_far]
        if left <= running:
            return max(to_go)
        return max(self._typical_s, fmean(to_go) + self._typical_s * (left - running) / running)

    def _dag_end_at(self, connection: Connection, tally: Tally, now: float) -> float | None:
        """Nodes are not alike, so this is only the pace so far. It leaves out the wait for the first, if we saw it."""
        began_at, first = next(it for it in self._seen if it[1])
        if first == self._seen[0][1] >= ROUNDS:
            began_at, first = now - sum(self._seconds(connection, "queue", "true")), 0
        if tally.ended - first < 2:
            return None
        return now + (now - began_at) * (tally.size - tally.ended - tally.futile) / (tally.ended - first)

    def _seconds(self, connection: Connection, scope: str, constraint: str) -> list[float]:
        select = self._select | {"constraint": constraint}
        rows = connection.call("jobs", select=select, scope=scope, show=["RunTime"], limit=SAMPLE)["rows"]
        return [it for (it,) in rows if isinstance(it, int | float)]


def span(seconds: float) -> str:
    """Two units at most: 45s, 3m20s, 2h05m, 3d04h."""
    whole = max(1, round(seconds))
    for size, unit, part, smaller in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if whole >= size:
            return f"{whole // size}{unit}{whole % size // part:02}{smaller}"
    return f"{whole}s"

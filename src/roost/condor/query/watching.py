"""What condor_watch_q follows and draws: clusters of jobs, counted by state."""

from __future__ import annotations

import time

from roost.condor import logreader
from roost.condor.query import batches
from roost.condor.query.job_tables import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED, WORDS
from roost.condor.query.table import Column, lay_out
from roost.condor.query.values import cell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from roost.client.connection import Connection
    from roost.condor.query.batches import Submission

SHOW = [*batches.SHOW, "UserLog"]
ACTIVE = (IDLE, RUNNING, HELD, SUSPENDED)
HEADINGS = {REMOVED: "REMOVED", HELD: "HELD", SUSPENDED: "SUSPENDED", IDLE: "IDLE", RUNNING: "RUN", COMPLETED: "DONE"}
ALWAYS_SHOWN = (IDLE, RUNNING, COMPLETED)
# The parts of a progress bar, in order: the mark and its colour.
MARKS = {
    COMPLETED: ("#", 32),
    RUNNING: ("=", 36),
    IDLE: ("-", 33),
    HELD: ("!", 31),
    SUSPENDED: ("!", 35),
    REMOVED: ("!", 31),
}
STATUS_AFTER = {
    logreader.SUBMIT: IDLE,
    logreader.EXECUTE: RUNNING,
    logreader.EVICTED: IDLE,
    logreader.TERMINATED: COMPLETED,
    logreader.ABORTED: REMOVED,
    logreader.SUSPENDED: SUSPENDED,
    logreader.UNSUSPENDED: RUNNING,
    logreader.HELD: HELD,
    logreader.RELEASED: IDLE,
    logreader.RECONNECT_FAILED: IDLE,
}
GROUPINGS: dict[str, Callable[[Submission], str]] = {
    "batch": batches.label,
    "log": lambda submission: cell(submission["values"][-1] or "(no log)"),
    "cluster": lambda submission: str(submission["cluster"]),
}
WIDEST_BAR = 79


class PoolWatch:
    """Some clusters, as the server counts them. They need no log."""

    def __init__(self, connection: Connection, clusters: list[int]) -> None:
        self._connection = connection
        self._unfinished = set(clusters)
        self._seen: dict[int, Submission] = {}

    def submissions(self) -> list[Submission]:
        if self._unfinished:
            selection = {"ids": [(cluster, None) for cluster in sorted(self._unfinished)]}
            for row in self._connection.call("batches", select=selection, scope="all", show=SHOW)["rows"]:
                if row["unborn"]:
                    row["counts"][IDLE] = row["counts"].get(IDLE, 0) + row["unborn"]
                self._seen[row["cluster"]] = row
                if row["gone"] == row["size"]:
                    self._unfinished.discard(row["cluster"])
        return list(self._seen.values())


class LogWatch:
    """All the jobs of one log. They need no pool."""

    def __init__(self, path: str) -> None:
        self._log = logreader.LogReader(path)
        self._status: dict[tuple[int, int], str] = {}
        self._clusters: dict[int, Submission] = {}

    def submissions(self) -> list[Submission]:
        for number, cluster, index, text in self._log.events():
            if status := STATUS_AFTER.get(number):
                if cluster not in self._clusters:
                    values = [None, logreader.batch_name(text), None, None, self._log.path]
                    self._clusters[cluster] = {"cluster": cluster, "counts": {}, "first": index, "values": values}
                submission = self._clusters[cluster]
                submission["last"] = max(index, submission.get("last", index))
                counts = submission["counts"]
                if before := self._status.get((cluster, index)):
                    counts[before] -= 1
                counts[status] = counts.get(status, 0) + 1
                self._status[cluster, index] = status
        return list(self._clusters.values())


def table(submissions: list[Submission], grouping: str, *, bars: bool, exited: bool, colour: bool) -> Iterator[str]:
    groups: dict[str, list[Submission]] = {}
    for submission in submissions:
        groups.setdefault(GROUPINGS[grouping](submission), []).append(submission)
    totals = batches.sum_counts(submissions)
    shown = [status for status in HEADINGS if totals.get(status) or status in ALWAYS_SHOWN]
    rows, all_counts = [], []
    for name, group in groups.items():
        counts = batches.sum_counts(group)
        active = [each for each in group if any(map(each["counts"].get, ACTIVE))]
        if active or exited:
            figures = [str(counts.get(status) or "-") for status in shown]
            rows.append([name, *figures, str(sum(counts.values())), batches.id_range(active) if active else ""])
            all_counts.append(counts)
    columns = [Column(grouping.upper(), 0), *(Column(HEADINGS[status], 4) for status in shown)]
    heading, *lines = lay_out([*columns, Column("TOTAL", 5), Column("JOB_IDS", 0)], rows, "  ")
    width = max(map(len, [heading, *lines]))
    yield heading
    for text, counts in zip(lines, all_counts, strict=True):
        yield f"{text:<{width}} {bar(counts, max(12, WIDEST_BAR - width - 1), colour=colour)}" if bars else text


def bar(counts: dict[str, int], width: int, *, colour: bool) -> str:
    total, so_far, drawn, parts = sum(counts.values()) or 1, 0, 0, []
    for status, (mark, code) in MARKS.items():
        so_far += counts.get(status, 0)
        if length := round((width - 2) * so_far / total) - drawn:
            parts.append(f"\x1b[{code}m{mark * length}\x1b[0m" if colour else mark * length)
            drawn += length
    return f"[{''.join(parts)}]"


def summary(counts: dict[str, int], *, percentages: bool) -> str:
    total = sum(counts.values())
    parts = (
        f"{f'{counts[status] / total:.0%}' if percentages else counts[status]} {word}"
        for status, word in WORDS.items()
        if counts.get(status)
    )
    return f"Total: {total} jobs; {', '.join(parts)}"


def clock() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S")

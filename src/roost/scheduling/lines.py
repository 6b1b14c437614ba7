"""The jobs that want to run, in lines. All jobs of a line have the same shape and count against the same limits, so if
the first cannot start, none can.

An entry is one job, or a range of jobs that nothing has happened to. Entries are never searched for: one that is out of
date is dropped when it comes to the front.
"""

from collections.abc import Hashable
from heapq import heappop, heappush

from roost.core import limits
from roost.core.actions import place_in_queue
from roost.core.ad import JobAd
from roost.core.cron import FIELDS
from roost.core.job import Job, Status, Submission
from roost.core.pool import Limit, Pool
from roost.core.reach import reach
from roost.scheduling.shapes import Machines, Shape, key_of, reached_by_matching

Turn = tuple[float, int, int]  # Lowest first: minus the job's priority, then its place in the queue.

# Besides matching, these decide a job's line, its turn and its time.
_SORTING = ("jobqueue", "concurrencylimits", "jobprio", "deferraltime", *(name.lower() for name in FIELDS))


class Entry:
    __slots__ = ("line", "ordinal", "stop", "submission", "turn")

    def __init__(self, line: "Line", turn: Turn, submission: Submission, ordinal: int, stop: int | None) -> None:
        self.line = line
        self.turn = turn
        self.submission = submission
        self.ordinal = ordinal
        self.stop = stop  # None for a single job that has a record.

    def __lt__(self, other: "Entry") -> bool:
        return self.turn < other.turn


class Line:
    def __init__(self, key: Hashable, shape: Shape, job: Job) -> None:
        ad = JobAd(job)
        self.key = key
        self.shape = shape
        self.queue = ad.text("JobQueue")
        self.limits: list[tuple[Limit, float]] = [
            (limit, amount)
            for limit, amount in limits.limits_of(job, limits.concurrency_of(ad))
            if limit[0] != "array" or job.submission.progress.max_running  # Otherwise submissions share the line.
        ]
        self.submit_node = job.submission.origin.node
        self.entries: list[Entry] = []


class Lines:
    def __init__(self, pool: Pool, machines: Machines) -> None:
        self.pool = pool
        self.machines = machines
        self.all: dict[Hashable, Line] = {}
        self.hopeful: dict[Line, None] = {}  # Those that some machine might suit, or that have not been matched yet.
        self.sleepers: list[tuple[float, Entry]] = []  # Jobs that may not start yet, by their time.
        self._current: dict[tuple[int, int], Entry] = {}  # The one valid entry of each job that has a record.

    def admit(self, submission: Submission, start: int, stop: int, now: float) -> None:
        """Take in those of a range of jobs that want to run. A job that is in a line already moves to its new place."""
        if submission.awaits_others or submission.pins or submission.cluster not in self.pool.submissions:
            return
        recorded = submission.jobs
        for ordinal in range(start, stop) if stop - start < len(recorded) else list(recorded):
            if start <= ordinal < stop and ordinal in recorded and recorded[ordinal].wants_to_run:
                self._current[submission.cluster, ordinal] = self._enter(recorded[ordinal], None, now)
        while (found := _next_untouched(submission, start, stop)) is not None:
            job = submission.job(found)
            ad = JobAd(job)
            alike = not ad.varies((*reached_by_matching(ad, self.machines).mine, *_SORTING))
            start = min(stop, job.layer.stop) if alike else found + 1
            self._enter(job, start, now)

    def wake(self, now: float) -> None:
        while self.sleepers and self.sleepers[0][0] <= now:
            self._push(heappop(self.sleepers)[1])

    def first(self, line: Line) -> Entry | None:
        """The entry whose job is next in this line. An empty line is forgotten."""
        entries = line.entries
        while entries:
            entry = entries[0]
            submission, ordinal = entry.submission, entry.ordinal
            open_ = not (submission.pins or submission.awaits_others)
            if entry.stop is None:
                if self._current.get((submission.cluster, ordinal)) is entry:
                    if open_ and ordinal in submission.jobs and submission.jobs[ordinal].wants_to_run:
                        return entry
                    del self._current[submission.cluster, ordinal]
                heappop(entries)
                continue
            found = _next_untouched(submission, ordinal, entry.stop) if open_ else None
            if found == ordinal:
                return entry
            heappop(entries)
            if found is not None:
                entry.ordinal, entry.turn = found, (entry.turn[0], submission.cluster, found)
                heappush(entries, entry)
        self.hopeful.pop(line, None)
        if self.all.get(line.key) is line:
            del self.all[line.key]
        return None

    def line_of(self, job: Job) -> Line:
        """The job's line, which is not kept unless the job enters it."""
        ad, origin = JobAd(job), job.submission.origin
        reached = reached_by_matching(ad, self.machines)
        array = origin.cluster if job.submission.progress.max_running else None
        key = (key_of(reached), key_of(reach(ad, _SORTING[:2])), origin.owner, origin.node, array)
        return self.all.get(key) or Line(key, Shape(ad, reached), job)

    def _enter(self, job: Job, stop: int | None, now: float) -> Entry:
        ad = JobAd(job)
        entry = Entry(self.line_of(job), turn_of(ad), job.submission, job.ordinal, stop)
        if (not_before := ad.not_before()) > now:
            heappush(self.sleepers, (not_before, entry))
        else:
            self._push(entry)
        return entry

    def _push(self, entry: Entry) -> None:
        line = entry.line = self.all.setdefault(entry.line.key, entry.line)
        heappush(line.entries, entry)
        self.hopeful[line] = None


def turn_of(ad: JobAd) -> Turn:
    return (-(ad.number("JobPrio") or 0), *place_in_queue(ad))


def _next_untouched(submission: Submission, start: int, stop: int) -> int | None:
    while (found := submission.statuses.find(Status.IDLE, start, stop)) >= 0:
        if found not in submission.jobs:
            return found
        start = found + 1
    return None

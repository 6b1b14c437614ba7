"""The jobs that want to run, in lines. All jobs of a line have the same shape, time limit and accounts, and count
against the same limits, so if the first cannot start, none can.

An entry is one job, or many like jobs that nothing has happened to. Entries are never searched for: one that is out
of date is dropped when it comes to the front.
"""

import math
from array import array
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from heapq import heapify, heappop, heappush, heapreplace

from roost.classad.effort import EFFORT
from roost.core import charging, limits, verdicts
from roost.core.actions import place_in_queue
from roost.core.ad import IDENTITY, JobAd
from roost.core.cron import FIELDS
from roost.core.input_limits import MAX_SHAPES
from roost.core.job import Job, Status, Submission
from roost.core.pool import Limit, Pool
from roost.core.reach import reach
from roost.scheduling import matching
from roost.scheduling.pacing import Pacer, Work
from roost.scheduling.shapes import Machines, Shape, key_of, reached_by_matching

Turn = tuple[float, int, int]  # Lowest first: minus the job's priority, then its place in the queue.

Party = tuple[str, bool, charging.Claim]  # Lines that differ in none of these are ranked by their turns alone.

SPARE_LINES = 16

# Besides matching, these decide a job's line, and these its turn and its time.
_LINE = ("jobqueue", "concurrencylimits", *charging.ATTRIBUTES, *(name.lower() for name in verdicts.TIME_LIMITS))
_TURN = ("jobprio", "queueorder", "deferraltime", *(name.lower() for name in FIELDS))

# What these cost besides evaluation.
STEPS_PER_ENTRY = 100
STEPS_PER_JOB = 4  # To see which group it belongs to.
MOST_GROUPS = 20_000  # That are gathered before any enters its line.

_NOBODY: Iterator[int] = iter(())


class Entry:
    __slots__ = ("line", "ordinal", "rest", "submission", "turn")

    def __init__(self, line: "Line", turn: Turn, job: Job, rest: Iterator[int] | None) -> None:
        self.line = line
        self.turn = turn
        self.submission = job.submission
        self.ordinal = job.ordinal
        self.rest = rest  # The ordinals of the jobs behind it. None for a job that has a record.

    def __lt__(self, other: "Entry") -> bool:
        return self.turn < other.turn


class Line:
    def __init__(self, key: Hashable, shape: Shape, job: Job) -> None:
        ad = JobAd(job)
        self.key = key
        self.shape = shape
        self.queue = ad.text("JobQueue")
        self.is_of_one_array = bool(job.submission.progress.max_running)  # Otherwise submissions share the line.
        self.limits: list[tuple[Limit, float]] = [
            (limit, amount)
            for limit, amount in limits.limits_of(job, limits.concurrency_of(ad))
            if limit[0] != "array" or self.is_of_one_array
        ]
        self.submit_node = job.submission.origin.node
        self.claim = charging.claim_of(ad)
        self.wall_s = verdicts.time_limit_s(ad)
        self.wants_gpu = bool(ad.number("RequestGpus")) or any(it.amount("Gpus", 0) for it in ad.chunks())
        self.party: Party = (self.queue, self.wants_gpu, self.claim)
        self.entries: list[Entry] = []
        self.no_room_at = self.no_victims_at = -math.inf  # When a search for a reservation last failed.


class _Sorted:
    """What a job's line depends on in its ad. Seeing that the next job agrees is quicker than finding that out anew."""

    def __init__(self, ad: JobAd, machines: Machines) -> None:
        self.reached, rest = reached_by_matching(ad, machines), reach(ad, _LINE)
        self.key = (key_of(self.reached), key_of(rest))
        self._names = list(self.reached.mine | rest.mine)
        self._facts = self._facts_of(ad, machines)

    def is_like(self, ad: JobAd, machines: Machines) -> bool:
        return self._facts_of(ad, machines) == self._facts

    def _facts_of(self, ad: JobAd, machines: Machines) -> object:
        values = list(map(ad.lookup, self._names))
        return values, list(map(type, values)), matching.roots(ad), machines.barriers.region(ad)  # 1 equals True.


class Intake:
    """The jobs of one submission that are still on their way into lines."""

    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        self.pending: deque[Iterator[Line | None]] = deque()  # Each gives the lines that untouched jobs have entered.
        self.lines: set[Line] = set()


class Lines:
    def __init__(self, pool: Pool, machines: Machines) -> None:
        self.pool = pool
        self.machines = machines
        self.all: dict[Hashable, Line] = {}
        self.hopeful: dict[Line, None] = {}  # Those that some machine might suit, or that have not been matched yet.
        self.sleepers: list[tuple[float, Entry]] = []  # Jobs that may not start yet, by their time.
        self._current: dict[tuple[int, int], Entry] = {}  # The one valid entry of each job that has a record.
        self._spare: dict[Hashable, Line] = {}
        self._last: _Sorted | None = None
        self._entered = self._kept = 0
        self.intakes: dict[int, Intake] = {}

    def admit(self, submission: Submission, start: int, stop: int, now: float) -> None:
        """Have `take_in` enter those of a range of jobs that want to run. One that is in a line already leaves it."""
        if not _is_open(submission):
            return
        if submission.template.size == 1:
            self._enter_lone(submission.job(0), now)
            return
        recorded = submission.jobs
        candidates = range(start, stop) if stop - start < len(recorded) else recorded
        touched = [it for it in candidates if start <= it < stop and it in recorded and recorded[it].wants_to_run]
        for ordinal in touched:
            self._current.pop((submission.cluster, ordinal), None)
        if (intake := self.intakes.get(submission.cluster)) is None:
            intake = self.intakes[submission.cluster] = Intake(submission)
        if touched:
            intake.pending.appendleft(self._enter_touched(submission, touched, now))
        if len(touched) < stop - start:
            intake.pending.append(self._enter_untouched(submission, start, stop, now))

    def take_in(self, pacer: Pacer, now: float) -> None:
        for cluster, intake in list(self.intakes.items()):
            if _is_open(intake.submission):
                pacer.advance(cluster, self._take_in(intake), now)
            if not (intake.pending and _is_open(intake.submission)):
                del self.intakes[cluster]

    def is_crowded(self, intake: Intake) -> bool:
        """Every event costs something for each hopeful line, so one submission may not have very many at once."""
        if len(intake.lines) >= MAX_SHAPES:
            intake.lines = {line for line in intake.lines if line in self.hopeful}
        return len(intake.lines) >= MAX_SHAPES

    def _take_in(self, intake: Intake) -> Work:
        while intake.pending:
            for line in intake.pending[0]:
                if line is not None:
                    intake.lines.add(line)
                    if self.is_crowded(intake):
                        return
                yield
            intake.pending.popleft()

    def _enter_lone(self, job: Job, now: float) -> None:
        """One job is no work to spread over time, and after a restart there may be a great many such submissions."""
        if not job.submission.jobs:
            self._enter(job, _NOBODY, now)
        elif job.wants_to_run:
            self._current[job.submission.cluster, job.ordinal] = self._enter(job, None, now)

    def _enter_touched(self, submission: Submission, ordinals: list[int], now: float) -> Iterator[None]:
        for ordinal in ordinals:
            if (job := submission.jobs.get(ordinal)) is not None and job.wants_to_run:
                self._current[submission.cluster, ordinal] = self._enter(job, None, now)
                yield None

    def _enter_untouched(self, submission: Submission, start: int, stop: int, now: float) -> Iterator[Line | None]:
        while (start := submission.statuses.find(Status.IDLE, start, stop)) >= 0:
            if start in submission.jobs:
                start += 1
                continue
            ordinals = range(start, min(stop, submission.template.layer_of(start).stop))
            for group in self.alike(submission, ordinals):
                yield self._enter(submission.newborn(group[0]), iter(group[1:]), now).line if group else None
            start = ordinals.stop

    def wake(self, now: float) -> None:
        while self.sleepers and self.sleepers[0][0] <= now:
            self._push(heappop(self.sleepers)[1])

    def first(self, line: Line) -> Entry | None:
        """The entry whose job is next in this line. An empty line is forgotten."""
        entries = line.entries
        while entries:
            entry, turn = entries[0], entries[0].turn
            if not self._refresh(entry):
                heappop(entries)
            elif entry.turn is turn:
                return entry
            else:
                heapreplace(entries, entry)
        self.hopeful.pop(line, None)
        if self.all.get(line.key) is line:
            del self.all[line.key]
            self._keep_spare(line)
        return None

    def _keep_spare(self, line: Line) -> None:
        """In a pool with room each line empties at once, and the next job like it need not be matched again."""
        if line.shape.expires_at is None and not line.shape.is_being_matched:
            line.no_room_at = line.no_victims_at = -math.inf
            self._spare[line.key] = line
            if len(self._spare) > SPARE_LINES:
                del self._spare[next(iter(self._spare))]

    def tidy(self, ended: int) -> None:
        """Entries that never come to the front would stay for ever. Drop them, at a cost in step with their making."""
        self._entered += ended
        if self._entered < self._kept:
            return
        self.sleepers = sorted(item for item in self.sleepers if self._refresh(item[1]))
        for line in list(self.all.values()):
            line.entries = [entry for entry in line.entries if self._refresh(entry)]
            heapify(line.entries)
            self.first(line)
        self._entered, self._kept = 0, len(self.sleepers) + sum(len(line.entries) for line in self.all.values())

    def line_of(self, job: Job) -> Line:
        """The job's line, which is not kept unless the job enters it."""
        ad, origin = JobAd(job), job.submission.origin
        if self._last is None or not self._last.is_like(ad, self.machines):
            self._last = _Sorted(ad, self.machines)
        array = origin.cluster if job.submission.progress.max_running else None
        key = (self._last.key, origin.owner, origin.node, array)
        return self.all.get(key) or self._spare.pop(key, None) or Line(key, Shape(ad, self._last.reached), job)

    def alike(self, submission: Submission, ordinals: range) -> Iterator[Sequence[int]]:
        """Split jobs of one layer into groups that agree on all that scheduling reads of their template.

        An empty group only marks a place to pause.
        """
        if len(ordinals) == 1:
            yield ordinals
            return
        groups: dict[Hashable, array[int]] = {}
        names: list[str] = []
        ad = JobAd(submission.newborn(ordinals.start))
        layer = ad.job.layer
        for ordinal in ordinals:
            key = tuple(layer.raw(name, ordinal) for name in names)
            if key not in groups:  # Its expressions may lead to attributes that the others' did not.
                ad = JobAd(submission.newborn(ordinal))
                reached = reach(ad, (*reached_by_matching(ad, self.machines).mine, *_LINE, *_TURN)).mine
                names += [name for name in reached if (name in layer.varying or name in IDENTITY) and name not in names]
                if not names:
                    yield ordinals
                    return
                key = tuple(layer.raw(name, ordinal) for name in names)
                EFFORT.spent += STEPS_PER_ENTRY
            groups.setdefault(key, array("I")).append(ordinal)
            EFFORT.spent += STEPS_PER_JOB
            if ordinal % 1024 == 1023:
                yield ()
            if len(groups) == MOST_GROUPS:
                yield from groups.values()
                groups = {}
        yield from groups.values()

    def _refresh(self, entry: Entry) -> bool:
        """Move the entry on to a job that wants to run. False if it has none."""
        submission, key = entry.submission, (entry.submission.cluster, entry.ordinal)
        if entry.rest is None:
            if self._current.get(key) is not entry:
                return False
            job = submission.jobs.get(entry.ordinal)
            if job is not None and job.wants_to_run and _is_open(submission):
                return True
            del self._current[key]
            return False
        if not _is_open(submission) or entry.line.is_of_one_array != bool(submission.progress.max_running):
            return False  # An array whose limit was set or lifted has been admitted anew, to another line.
        statuses, recorded, ordinal = submission.statuses, submission.jobs, entry.ordinal
        while statuses[ordinal] != Status.IDLE or ordinal in recorded:
            if (ordinal := next(entry.rest, -1)) < 0:
                return False
        if ordinal != entry.ordinal:
            entry.ordinal, entry.turn = ordinal, (entry.turn[0], submission.cluster, ordinal)
        return True

    def _enter(self, job: Job, rest: Iterator[int] | None, now: float) -> Entry:
        ad = JobAd(job)
        entry = Entry(self.line_of(job), turn_of(ad), job, rest)
        self._entered += 1
        EFFORT.spent += STEPS_PER_ENTRY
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


def _is_open(submission: Submission) -> bool:
    """Otherwise its entries are dropped, and it is admitted anew when it opens."""
    return submission.counts[Status.IDLE] > 0 and not submission.pins and not submission.awaits_others

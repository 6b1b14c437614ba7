"""Sorting the jobs of a batch or a DAG by cause, with one job standing for all that are alike.

Untouched jobs are counted a layer at a time, successes are only a number, and failures come counted from an index.
What cannot be spared, a look at each record in memory or at a column of items, is done between pauses.
"""

import re
import time
from collections import Counter
from collections.abc import Hashable, Iterator

from roost.core.ad import JobAd
from roost.core.job import HoldCode, Job, Status, Submission
from roost.scheduling.explanation import why_waiting
from roost.scheduling.outcomes import state_of
from roost.server.engine import Engine

MOST_SHAPES = 500  # Of waiting jobs, that are explained. The rest are only counted.
UNEXPLAINED = "unexplained"

_OWN_WORDS = (HoldCode.USER, HoldCode.POLICY, HoldCode.SYSTEM_POLICY)  # The others name each job's slot and files.


class Group:
    def __init__(self, example: Job) -> None:
        self.example = example
        self.state = state_of(example)
        self.jobs = 0
        self.beside_example = 0  # Those that are of the example's submission.


class Census:
    def __init__(self, engine: Engine) -> None:
        self.groups: dict[Hashable, Group] = {}
        self.size = self.succeeded = self.unborn = 0
        self._engine = engine
        self._kind: int | None = None
        self._causes: dict[Hashable, Hashable] = {}  # Of waiting jobs, by all that a cause can depend on.

    def take(self, submission: Submission) -> Iterator[None]:
        """Yields wherever the caller may give way to others."""
        progress = submission.progress
        # A sub-DAG's exit code says nothing of its cause, so it is like no other job.
        self._kind = submission.cluster if JobAd(submission.newborn(0)).states("DAG_NodesTotal") else None
        self.size += progress.size
        self.succeeded += progress.succeeded
        self.unborn += progress.size - progress.born
        yield from self._failed(submission)
        recorded = list(submission.jobs.values())
        untouched = bytearray(submission.statuses)
        for job in recorded:
            untouched[job.ordinal] = Status.GONE
            if not job.succeeded and not job.gone:
                self._add(self._key(job), job, 1)
            yield
        yield from self._untouched(submission, untouched)

    def _failed(self, submission: Submission) -> Iterator[None]:
        history = self._engine.store.history
        for page in history.failures(submission.cluster) if submission.progress.failed else ():
            for failure, jobs, ordinal in page:
                group = self.groups.get((self._kind, failure))
                is_known = group is not None and group.example.submission.cluster == submission.cluster
                if example := group.example if group and is_known else history.job(submission, ordinal):
                    self._add(failure, example, jobs)
                yield

    def _untouched(self, submission: Submission, statuses: bytearray) -> Iterator[None]:
        for layer in submission.template.layers:
            if held := statuses.count(Status.HELD, layer.start, layer.stop):
                job = submission.newborn(statuses.find(Status.HELD, layer.start), Status.HELD)
                self._add(self._key(job), job, held)
            if (first := statuses.find(Status.IDLE, layer.start, layer.stop)) >= 0:
                ordinals = range(first, min(layer.stop, len(statuses)))
                for alike in self._engine.scheduler.lines.alike(submission, ordinals):
                    if isinstance(alike, range):
                        number, example = statuses.count(Status.IDLE, alike.start, alike.stop), alike.start
                    else:
                        number = Counter(map(statuses.__getitem__, alike))[Status.IDLE]
                        example = next((it for it in alike if statuses[it] == Status.IDLE), first)
                    if number:
                        job = submission.newborn(example)
                        self._add(self._key(job), job, number)
                    yield
            yield

    def _key(self, job: Job) -> Hashable:
        if job.outcome is not None:
            return job.failure
        if job.status == Status.HELD and job.holds:
            hold = next(reversed(job.holds.values()))
            words = re.sub(r"\d+", "", hold.reason) if hold.code in _OWN_WORDS else ""
            return (tuple(job.holds), hold.code, hold.subcode, words, job.last and job.last.exit_code)
        if job.status != Status.IDLE:
            return job.status
        return self._cause_of_wait(job)

    def _cause_of_wait(self, job: Job) -> Hashable:
        scheduler = self._engine.scheduler
        if len(self._causes) >= MOST_SHAPES:
            return UNEXPLAINED
        waits = job.submission.cluster if job.submission.awaits_others else None
        is_later = job.attempt is None and JobAd(job).not_before() > time.time()
        shape = (scheduler.lines.line_of(job).key, waits, job.attempt is None, is_later)
        if shape not in self._causes:
            reason = why_waiting(scheduler, job, time.time())
            assert reason is not None
            # Those that wait their turn or their time differ in figures, and not in what can be done about it.
            self._causes[shape] = (reason.kind, "" if reason.kind in ("start", "time", "resources") else reason.cause)
        return self._causes[shape]

    def _add(self, key: Hashable, job: Job, jobs: int) -> None:
        key = key if key == UNEXPLAINED else (self._kind, key)
        group = self.groups.get(key) or self.groups.setdefault(key, Group(job))
        group.jobs += jobs
        if group.example.submission.cluster == job.submission.cluster:
            group.beside_example += jobs

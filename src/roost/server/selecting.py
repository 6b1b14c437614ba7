"""Finding the jobs that a request names, in the queue and in history.

These are generators, and their callers give way to others between one job and the next. A job that leaves the queue
meanwhile is looked up in history, so it is never missed or shown twice.
"""

import re
import time
from collections.abc import Iterator
from typing import cast

from roost.core import bulk
from roost.core.job import Job, Status, Submission
from roost.core.pool import Caller
from roost.protocol.requests import Selection
from roost.server.engine import Engine
from roost.server.views import PARTICULAR, JobView, expression, test_of

Id = tuple[int, int | None]

_NOT_GONE = re.compile(b"[^%c]" % Status.GONE)


class Selector:
    def __init__(self, engine: Engine, caller: Caller, selection: Selection, scope: str = "queue") -> None:
        self._engine = engine
        self._history = engine.store.history
        self._caller = caller
        self._selection = selection
        self._test = test_of(selection.constraint)
        self.with_history = scope != "queue"
        self.lingering_at = time.time() if scope == "recent" else None
        self._wanted: dict[int, set[int | None]] = {}
        for cluster, index in selection.ids:
            self._wanted.setdefault(cluster, set()).add(index)
        self._found: set[Id] = set()

    @property
    def only_ids(self) -> bool:
        return bool(self._selection.ids) and not self._selection.owners

    @property
    def missing(self) -> list[Id]:
        return [it for it in self._selection.ids if it not in self._found]

    def submissions(self) -> Iterator[Submission]:
        """Those that may have a selected job, in order."""
        clusters = set(self._wanted if self.only_ids else self._engine.pool.submissions)
        if self.with_history and not self.only_ids:
            clusters.update(self._history.clusters(self.lingering_at))
        for cluster in sorted(clusters):
            submission = (
                self._history.submission(cluster) if self.with_history else self._engine.pool.submissions.get(cluster)
            )
            if submission is not None and self.may_select_from(submission):
                yield submission

    def may_select_from(self, submission: Submission) -> bool:
        indices = self._indices(submission)
        return indices is None or bool(indices)

    def takes_all_of(self, submission: Submission) -> bool:
        return self._selection.constraint is None and self._indices(submission) is None

    def candidates(self, submission: Submission) -> Iterator[Job]:
        """Those that the ids and owners name. Ask `accepts` about each."""
        indices = self._indices(submission)
        if indices is not None:
            ordinals = sorted(it for it in map(submission.template.ordinal_of, indices) if it is not None)
            yield from filter(None, (self.job(submission, it, self.lingering_at) for it in ordinals))
        elif self.with_history:
            wanted = bytearray(submission.statuses)
            for run in self._history.runs(submission.cluster, self.lingering_at):
                wanted[run.start : run.stop] = bytes(len(run))
            for found in _NOT_GONE.finditer(wanted):
                yield from filter(None, [self.job(submission, found.start())])
        else:
            self.note_found(submission.cluster, None)
            yield from self._queued(submission)

    def finished(self, oldest_first: bool) -> Iterator[Job]:
        """Candidates from history alone, in the order in which they left."""
        ids: list[Id] = []
        for cluster, index in self._selection.ids if self.only_ids else ():
            if submission := self._history.submission(cluster):
                ordinal = None if index is None else submission.template.ordinal_of(index)
                ids += [(cluster, ordinal)] if index is None or ordinal is not None else []
        if ids or not self.only_ids:
            yield from self._history.jobs(ids, oldest_first=oldest_first)

    def job(self, submission: Submission, ordinal: int, lingering_at: float | None = None) -> Job | None:
        if submission.in_queue(ordinal):
            return submission.job(ordinal)
        return self._history.job(submission, ordinal, lingering_at) if self.with_history else None

    def accepts(self, job: Job) -> bool:
        indices = self._indices(job.submission)
        if indices is not None and job.index not in indices:
            return False
        self.note_found(job.submission.cluster, job.index)
        return self._passes(job)

    def note_found(self, cluster: int, index: int | None) -> None:
        if cluster in self._wanted:
            self._found.update(it for it in ((cluster, None), (cluster, index)) if it[1] in self._wanted[cluster])

    def _passes(self, job: Job) -> bool:
        return self._test(JobView(self._engine, self._caller, job))

    def _queued(self, submission: Submission) -> Iterator[Job]:
        """A constraint that cannot tell untouched jobs apart is tried on only one of them."""
        test = expression(self._selection.constraint or "true")
        names = {name for _, name in test.references}
        if self._selection.constraint is None or test.volatile or not names.isdisjoint(PARTICULAR):
            return submission.queued()
        return bulk.sift(submission, names, self._passes)

    def _indices(self, submission: Submission) -> set[int] | None:
        """None means all."""
        selection, owner = self._selection, submission.origin.owner
        if selection.mine and owner != self._caller.user:
            return set()
        if owner in selection.owners or not (selection.ids or selection.owners):
            return None
        indices = self._wanted.get(submission.cluster, set())
        return None if None in indices else cast("set[int]", indices)

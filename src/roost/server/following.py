"""Pushing the changes of jobs to whoever follows them, with nothing missed and nothing stored for the purpose.

History numbers the jobs in the order in which they left the queue, so a cursor is such a number. To catch up is to
read history from there, and then the jobs still in the queue as they are now. After that each stored step hands over
the jobs that it changed. A reader who falls far behind is not buffered for: it catches up again.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from roost.core.job import Job, Submission
from roost.core.pool import Caller, Step
from roost.protocol import requests
from roost.server.engine import Engine
from roost.server.queries import NO_ROW, Result, Rows
from roost.server.selecting import Selector
from roost.server.views import JobView, projection

MAX_BACKLOG = 20_000  # Jobs.


class Following:
    def __init__(self, engine: Engine, caller: Caller, request: requests.Follow) -> None:
        self._engine = engine
        self._history = engine.store.history
        self._caller = caller
        self._request = request
        self._selector = Selector(engine, caller, request.select)
        self._cut = projection(request.show, raw=False)
        self._clusters = {cluster for cluster, _ in request.select.ids} if self._selector.only_ids else None
        self._cursor = self._history.latest() if request.cursor is None else request.cursor
        self._backlog: dict[tuple[int, int], Job] | None = None  # None: it has to catch up.
        self._news = asyncio.Event()

    async def run(self, send: Callable[[Rows], Awaitable[None]]) -> Result:
        timeout_s = self._request.timeout_s
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        self._engine.followers.append(self._note)
        try:
            while True:
                self._engine.begin_slice()
                self._news.clear()
                over = self._is_over()
                await send(self._rows())
                left_s = None if deadline is None else deadline - time.monotonic()
                if over or (left_s is not None and left_s <= 0):
                    return {"cursor": self._cursor, "over": over}
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(left_s):
                        await self._news.wait()
        finally:
            self._engine.followers.remove(self._note)

    def _is_over(self) -> bool:
        return self._clusters is not None and not any(it in self._engine.pool.submissions for it in self._clusters)

    def _covers(self, submission: Submission) -> bool:
        manager = self._request.manager
        managed = manager in (None, submission.cluster, submission.origin.description.manager)
        return managed and self._selector.may_select_from(submission)

    def _note(self, step: Step) -> None:
        covered = {cluster for cluster, submission in step.submissions.items() if self._covers(submission)}
        if not covered:
            return
        if self._backlog is not None:
            for key, job in step.jobs.items():
                if key[0] in covered and (job.finished_at is not None or not self._request.only_ends):
                    self._backlog[key] = job
            if len(self._backlog) > MAX_BACKLOG or any(job.submission.cluster in covered for job, _ in step.runs):
                self._backlog = None
        # Jobs that only wait make no row, but a reader who looks for itself must hear that they have come.
        has_come = not self._request.only_ends and any(it.cluster in covered for it in step.new_submissions)
        if self._backlog != {} or has_come or any(step.submissions[it].is_over for it in covered):
            self._news.set()

    def _rows(self) -> Rows:
        backlog, self._backlog, latest = self._backlog, {}, self._history.latest()
        if backlog is None:
            yield from self._catch_up(latest)
        else:
            yield from map(self._row, backlog.values())
        self._cursor = latest
        yield {"cursor": latest}

    def _catch_up(self, latest: int) -> Rows:
        for job in self._history.since(self._cursor, latest, self._clusters, self._request.manager or 0):
            yield self._row(job) if self._covers(job.submission) else NO_ROW
        for submission in self._selector.submissions():
            for job in list(submission.jobs.values()) if self._covers(submission) else ():
                yield NO_ROW if self._request.only_ends and job.finished_at is None else self._row(job)
            yield NO_ROW

    def _row(self, job: Job) -> object:
        if not self._selector.accepts(job):
            return NO_ROW
        return {
            "cluster": job.submission.cluster,
            "index": job.index,
            "size": job.submission.progress.size,
            "status": int(job.status),
            "ended": job.finished_at is not None,
            "values": self._cut(JobView(self._engine, self._caller, job)),
        }

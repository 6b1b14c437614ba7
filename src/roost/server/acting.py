"""Requests that change the queue: submitting, and acting on jobs."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from roost.core import actions, admission, births, bulk, lifecycle, rights
from roost.core.actions import Result
from roost.core.ad import JobAd
from roost.core.job import HoldKind, Job, Status, Submission
from roost.core.pool import Caller, Step
from roost.errors import RefusedError
from roost.protocol import requests
from roost.scheduling import explanation, mismatch
from roost.server.engine import Engine
from roost.server.selecting import Selector
from roost.server.views import expression

Deed = Callable[[Step, Job], Result]

LOG_PATIENCE_S = 120


async def submit(engine: Engine, caller: Caller, request: requests.Submit) -> dict[str, Any]:
    rights.check_may_submit(engine.pool, caller)
    await engine.neighbours.introduce(caller.user)
    history, logged = engine.store.history, engine.store.outbox.last_id
    hints: list[str] = []
    cluster = history.cluster_with_key(request.key)
    submission = None if cluster is None else history.submission(cluster)
    if submission is None:
        step = engine.step()
        if request.cluster is not None and (
            request.cluster >= step.pool.ledger.next_cluster or history.submission(request.cluster)
        ):
            raise RefusedError("invalid", f"the number {request.cluster} was not reserved for this submission")
        submission = admission.prepare(step, caller, request.key, request.description, request.cluster)
        submission.progress.expected = request.expect
        first = submission.newborn(0)
        if request.must_fit and (reason := mismatch.why_infeasible(engine.scheduler, first, step.now)):
            raise RefusedError("infeasible", reason.text)
        admission.on_submitted(step, caller, submission, request.after, request.before, history.past)
        engine.commit()
        if submission.counts[Status.IDLE] or submission.counts[Status.HELD]:
            hints += filter(None, [explanation.forewarning(engine.scheduler, submission, step.now)])
    else:
        logged = 0
    while submission.cluster in engine.pool.overdue:
        await engine.change_in(submission.cluster)
    if engine.store.outbox.last_id > logged:
        while (node := engine.pool.nodes.get(caller.node)) and not (node.connected or node.down):
            await asyncio.sleep(0.05)  # After a restart a command may be back before the worker that writes its log.
    hints += await engine.logs.caught_up(caller.user, LOG_PATIENCE_S, after=logged)
    queue = JobAd(submission.newborn(0)).text("JobQueue")
    return {
        "cluster": submission.cluster,
        "jobs": submission.template.size,
        "server": engine.pool.site.name,
        "queue": queue,
        "hints": hints,
    }


class Action:
    """One `Act` request. It may be long, so it gives way to others, and no job that it has yet to reach starts
    meanwhile."""

    def __init__(self, engine: Engine, caller: Caller, request: requests.Act) -> None:
        self._engine = engine
        self._caller = caller
        self._request = request
        self._reason = f"{request.reason or request.action} (by user {caller.user})"
        self._recalled: list[tuple[Job, int]] = []

    async def run(self) -> dict[str, Any]:
        request, select = self._request, self._request.select
        self._check()
        targets = [replace(select, ids=[it], owners=[]) for it in select.ids]
        targets += [replace(select, ids=[], owners=[it]) for it in select.owners]
        if request.action == "swap":
            results = [self._swap()] * len(targets)
        else:
            if request.action == "edit":
                await self._each(select, self._try_edits)
            results = [await self._apply(target) for target in targets or [select]]
        self._engine.commit()
        for job, number in self._recalled:
            while self._may_yet_start(job, number):
                await self._engine.change_in(job.submission.cluster, 1)
        return {"results": results, "server": self._engine.pool.site.name}

    def _check(self) -> None:
        request, pool = self._request, self._engine.pool
        if request.action == "edit":
            actions.check_edits(request.edits)
        if request.action == "move":
            pool.queue_named(request.queue)
        if request.action == "run" or set(request.holds or ()) - {"user"}:
            rights.require(rights.is_operator(pool, self._caller), "an operator", "do that")
        if request.action == "signal" and not 0 <= request.signal < 65:
            raise RefusedError("invalid", f"there is no signal {request.signal}")

    async def _apply(self, selection: requests.Selection) -> dict[str, int]:
        engine, request = self._engine, self._request
        if request.action in ("remove", "purge"):
            for submission in self._with_unborn(selection):
                lifecycle.abandon_unborn(engine.step(), submission)
        results = await self._each(selection, self._act)
        for submission in self._with_unborn(selection) if request.action == "release" else ():
            births.release_unborn(engine.step(), submission)
        if selection.ids and (request.action == "purge" or not results):
            engine.commit()
            selector = Selector(engine, self._caller, selection, "all" if request.action == "force" else "recent")
            for submission in selector.submissions():
                finished = [job for job in selector.candidates(submission) if job.gone and selector.accepts(job)]
                if request.action == "purge" and finished and rights.may_change(engine.pool, self._caller, finished[0]):
                    engine.store.history.stop_lingering(submission.cluster, [job.ordinal for job in finished])
                    results["done"] += len(finished)
                else:
                    results["finished"] += len(finished)
        return dict(+results)

    async def _each(self, selection: requests.Selection, act: Deed) -> Counter[str]:
        engine = self._engine
        selector = Selector(engine, self._caller, selection)
        submissions, pinned = list(selector.submissions()), False
        results: Counter[str] = Counter()
        try:
            for result, number in (it for submission in submissions for it in self._work(selector, submission, act)):
                results[result] += number
                if engine.slice_is_over():
                    for submission in () if pinned else submissions:
                        submission.pins += 1
                    pinned = True
                    await engine.give_way()
        finally:
            for submission in submissions if pinned else ():
                submission.pins -= 1
                engine.step().wake(submission)
        return +results

    def _work(self, selector: Selector, submission: Submission, act: Deed) -> Iterator[tuple[Result, int]]:
        """Yields how it went, and for how many jobs, often enough for the caller to give way."""
        engine = self._engine
        allowed = rights.may_change(engine.pool, self._caller, submission.newborn(0))
        done: set[int] = set()
        if allowed and self._request.action == "remove" and selector.takes_all_of(submission):
            for ordinal in sorted(done := set(submission.jobs)):
                yield (act(engine.step(), submission.jobs[ordinal]), 1) if ordinal in submission.jobs else ("done", 0)
            for run in bulk.removable_runs(engine.pool, submission):
                bulk.remove_run(engine.step(), submission, run, self._reason)
                engine.commit()  # That is where its log events take their time and memory.
                yield "done", len(run)
        for job in selector.candidates(submission):
            if job.ordinal in done or not selector.accepts(job):
                yield "done", 0
            else:
                yield act(engine.step(), job) if allowed else "denied", 1

    def _act(self, step: Step, job: Job) -> Result:
        request, reason = self._request, self._reason
        if job.attempt is not None and job.attempt.ready and request.action in ("hold", "remove", "edit"):
            self._recalled.append((job, job.attempts))
        every: list[HoldKind] = (
            ["user", "operator", "system"] if rights.is_operator(step.pool, self._caller) else ["user"]
        )
        match request.action:
            case "hold":
                return actions.hold(step, job, request.holds or ["user"], reason, request.subcode, request.let_run)
            case "release":
                return actions.release(step, job, request.holds or every, reason)
            case "remove":
                return actions.remove(step, job, reason, collect=request.collect, grace_s=request.grace_s)
            case "force":
                return actions.force(step, job)
            case "purge":
                return actions.purge(step, job, reason)
            case "vacate" | "rerun":
                return actions.vacate(step, job, reason, request.grace_s, only_rerunnable=request.action == "rerun")
            case "suspend" | "continue":
                return actions.freeze(step, job, request.action == "suspend")
            case "signal":
                return actions.signal(step, job, request.signal)
            case "edit":
                return actions.edit(step, job, request.edits, evaluate=request.evaluate)
            case "move":
                return actions.move(step, self._caller, job, request.queue)
            case "depend":
                return actions.depend(step, job.submission, request.after, self._engine.store.history.past)
            case _:
                return self._start(step, job)

    def _try_edits(self, step: Step, job: Job) -> Result:
        actions.try_edits(step, self._caller, job, self._request.edits)
        return "done"

    def _start(self, step: Step, job: Job) -> Result:
        if job.attempt is not None or job.outcome is not None or job.submission.awaits_others:
            return "wrong_state"
        scheduler = self._engine.scheduler
        node = step.pool.node_named(self._request.node) if self._request.node else None
        scheduler.catch_up(step)
        if job.holds and scheduler.plan(scheduler.matched(scheduler.lines.line_of(job), job, step.now), node):
            lifecycle.release(step, job, "an operator has started it", list(job.holds))
        if job.holds or not scheduler.start_now(step, job, node):
            raise RefusedError("busy", f"there is no room for job {job.label}" + (f" on {node.name}" if node else ""))
        return "done"

    def _swap(self) -> dict[str, int]:
        engine = self._engine
        selector = Selector(engine, self._caller, self._request.select)
        jobs = [job for it in selector.submissions() for job in islice(selector.candidates(it), 3)]
        if len(jobs) != 2:
            raise RefusedError("unknown_job" if len(jobs) < 2 else "invalid", "it takes two queued jobs to swap places")
        if not all(rights.may_change(engine.pool, self._caller, job) for job in jobs):
            return {"denied": 1}
        return {actions.swap(engine.step(), *jobs): 1}

    def _with_unborn(self, selection: requests.Selection) -> Iterator[Submission]:
        """The submissions whose jobs yet to be born are meant as well."""
        selector = Selector(self._engine, self._caller, selection)
        names = [name for _, name in expression(selection.constraint or "true").references]
        if "jobstatus" in names or any(index is not None for _, index in selection.ids):
            return
        for submission in selector.submissions():
            if submission.progress.born < submission.progress.size:
                last = submission.newborn(submission.progress.size - 1)
                meant = not JobAd(last).varies(names) and selector.accepts(last)
                if meant and rights.may_change(self._engine.pool, self._caller, last):
                    yield submission

    def _may_yet_start(self, job: Job, number: int) -> bool:
        attempt = job.attempt if job.attempts == number else None
        return (
            attempt is not None
            and attempt.ready
            and attempt.live
            and not self._engine.pool.nodes[attempt.shares[0].node].down
        )

"""Answering `Why` and `Rehearse`: what has become of a job, a batch or a DAG, and what would become of a submission."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from roost.condor.dag.flow import State
from roost.condor.text import one_line
from roost.core import admission, rights
from roost.core.ad import JobAd
from roost.core.job import Job, Submission
from roost.core.pool import Caller, Step
from roost.errors import RefusedError
from roost.protocol import requests
from roost.scheduling import explanation, mismatch, outcomes
from roost.scheduling.reasons import Reason, Remedy, counted
from roost.server import postmortem, workflows
from roost.server.census import UNEXPLAINED, Census
from roost.server.engine import Engine
from roost.server.retrying import retries_of
from roost.server.streams import Streams
from roost.server.wording import Wording, open_to

MOST_GROUPS = 10
MOST_TAILS = 3

Answer = dict[str, Any]

# What needs a person comes first.
_STATES = ("held", "failed", "removed", "waiting", "suspended", "running", "succeeded")


def rehearse(engine: Engine, caller: Caller, request: requests.Rehearse) -> Answer:
    step = Step(engine.pool, time.time())
    submission = admission.prepare(step, caller, "", request.description)
    if request.must_fit and (reason := mismatch.why_infeasible(engine.scheduler, submission.newborn(0), step.now)):
        raise RefusedError("infeasible", reason.text)
    warning = explanation.forewarning(engine.scheduler, submission, step.now)
    return {"hints": [warning] if warning else []}


class Inquiry:
    def __init__(self, engine: Engine, streams: Streams, caller: Caller) -> None:
        self._engine, self._streams, self._caller = engine, streams, caller
        self._history = engine.store.history
        self._tails = 0

    async def answer(self, request: requests.Why) -> Answer:
        submission = self._history.submission(request.cluster)
        if submission is None:
            fix = "condor_q and qstat list the queue, and condor_history the jobs that have left it"
            raise RefusedError("unknown_job", f"there is no job {request.cluster}", fix=fix)
        if request.index is None and submission.template.size > 1:
            return await self._of_batch(submission)
        ordinal = 0 if request.index is None else submission.template.ordinal_of(request.index)
        if ordinal is None:
            raise RefusedError("unknown_job", f"job {request.cluster} has no index {request.index}")
        job = self._job(submission, ordinal)
        if job is None:
            job = submission.newborn(ordinal)
            return _answer(Wording(job).own_id, *_why_unborn(submission, ordinal))
        answer = await self._of_job(job)
        if self._history.managed_by(submission.cluster):
            census = await self._census(self._managed(job))
            summary, answer["groups"], answer["counts"] = await self._grouped(census)
            if workflows.picture_of(job) is None:
                answer["evidence"].insert(0, f"It has submitted {counted(census.size, 'job')}: {summary}")
        elif answer["state"] == "failed" and submission.template.size == 1 and not answer["next"]:
            answer["next"] = self._retrying(job)
        return answer

    async def _of_job(self, job: Job, *, for_batch: bool = False) -> Answer:
        engine, now, wording = self._engine, time.time(), Wording(job)
        reason = explanation.why_waiting_in_depth(engine.scheduler, job, now) or outcomes.why_so(job, now)
        state, tail = outcomes.state_of(job), None
        if dag := workflows.picture_of(job):
            reason = workflows.why_dag(job, dag, reason)
        elif outcomes.left_errors(job) and self._tails < MOST_TAILS:
            if rights.may_act_as_owner(engine.pool, self._caller, job):
                self._tails += 1
                tail = await postmortem.examine(self._streams, engine.pool, job, reason, wording.keeps_environment)
            else:
                reason.evidence.append("Only its owner and managers are shown its stderr")
        if node := JobAd(job).text("DAGNodeName"):
            reason.evidence.append(f"It is the node {node} of its DAG")
        steps = wording.steps(open_to(engine.pool, self._caller, job, reason.remedies), for_batch=for_batch)
        return _answer(wording.own_id, state, reason) | {"next": steps, "stderr": tail}

    async def _of_batch(self, submission: Submission) -> Answer:
        census = await self._census(iter([submission]))
        summary, groups, counts = await self._grouped(census)
        state = next((it for it in _STATES if counts.get(it)), "waiting" if census.unborn else "removed")
        reason = Reason("batch", f"It has {counted(census.size, 'job')}: {summary}")
        first = submission.newborn(0)
        steps = self._retrying(first) if counts.get("failed") else []
        return _answer(Wording(first).batch_id, state, reason) | {"groups": groups, "counts": counts, "next": steps}

    def _managed(self, job: Job) -> Iterator[Submission | None]:
        """The submissions below a manager. None stands for a node's failure that a retry or a script made up for."""
        managers = [job]
        for manager in managers:
            dag, met = workflows.picture_of(manager), set()
            for cluster in sorted(self._history.managed_by(manager.submission.cluster), reverse=True):
                if (submission := self._history.submission(cluster)) is None:
                    continue
                node = JobAd(submission.newborn(0)).text("DAGNodeName")
                is_done = dag is not None and (dag.states.get(node) == State.DONE or not dag.counts[State.ERROR])
                is_past = node in met or (is_done and submission.is_over and submission.progress.failed)
                met.update([node] if node else [])
                if not is_past and self._history.managed_by(cluster) and (inner := self._job(submission, 0)):
                    managers.append(inner)
                yield None if is_past else submission

    def _job(self, submission: Submission, ordinal: int) -> Job | None:
        return submission.job(ordinal) if submission.in_queue(ordinal) else self._history.job(submission, ordinal)

    async def _census(self, submissions: Iterator[Submission | None]) -> Census:
        census = Census(self._engine)
        for submission in submissions:
            for _ in census.take(submission) if submission else [None]:
                if self._engine.slice_is_over():
                    await self._engine.give_way()
        return census

    async def _grouped(self, census: Census) -> tuple[str, list[Answer], dict[str, int]]:
        counts = Counter({"succeeded": census.succeeded})
        for group in census.groups.values():
            counts[group.state] += group.jobs
        parts = [f"{counts[state]:,} {state}" for state in reversed(_STATES) if counts[state]]
        parts += [f"{census.unborn:,} held back by max_materialize or max_idle"] if census.unborn else []

        groups = [group for key, group in census.groups.items() if key != UNEXPLAINED]
        groups.sort(key=lambda it: (_STATES.index(it.state), -it.jobs))
        answers = []
        for group in groups[:MOST_GROUPS]:
            job = group.example
            is_whole = 1 < group.beside_example == sum(job.submission.present().values())
            answers.append(await self._of_job(job, for_batch=is_whole) | {"jobs": group.jobs})
            await self._engine.give_way()
        if rest := sum(it.jobs for it in census.groups.values()) - sum(it["jobs"] for it in answers):
            parts[-1] += f" ({rest:,} of them for reasons too many to list)"
        return ", ".join(parts) or "none is left", answers, dict(+counts)

    def _retrying(self, job: Job) -> list[dict[str, str]]:
        """A job that has a manager is that manager's to run again."""
        if job.submission.origin.description.manager is not None:
            return []
        later = [it.cluster for it in retries_of(self._history, job.submission)]
        remedy = Remedy("retried", {"other": later[-1]}) if later else Remedy("retry")
        return Wording(job).steps(open_to(self._engine.pool, self._caller, job, [remedy]), for_batch=False)


def _why_unborn(submission: Submission, ordinal: int) -> tuple[str, Reason]:
    if ordinal >= submission.progress.size:
        return "removed", Reason("removed", "Its submission was removed before this job entered the queue")
    cause = "It enters the queue when earlier jobs of its submission make way, because of max_materialize or max_idle"
    return "waiting", Reason("limit", cause)


def _answer(job_id: str, state: str, reason: Reason) -> Answer:
    return {
        "id": job_id,
        "state": state,
        "kind": reason.kind,
        "cause": one_line(reason.cause),
        "evidence": list(map(one_line, reason.evidence)),
        "next": [],
        "starts_at": reason.starts_at,
        "stderr": None,
        "counts": {},
        "groups": [],
    }

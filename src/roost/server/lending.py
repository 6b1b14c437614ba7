"""Lending idle machines to another pool. Each worker that it gets here is a job of ours, in a queue that gives way.

So guests are placed, limited, charged, listed and cleaned up after as any job is, and no more is granted to their pool
than to start, watch and stop those jobs.
"""

import contextlib
import time

import msgspec

from roost.core import administration, admission, lifecycle, verdicts
from roost.core.ad import JobAd
from roost.core.description import Description
from roost.core.job import Job, Status, Submission
from roost.core.loans import MAX_WORKERS, Size
from roost.core.pool import Caller
from roost.core.words import join_environment
from roost.errors import RefusedError
from roost.protocol.borrowing import ORDER_VARIABLE, OVERHEAD_MB, UNREACHABLE, WORKER, Order, Sight, Standing
from roost.scheduling import explanation
from roost.server.engine import Engine

QUEUE = "flock"
NEW_QUEUE = {"enabled": True, "started": True, "max_queued": MAX_WORKERS}
GIVING_WAY = {"priority": -1024, "yields": True}


class Lending:
    """To one guest, which the door knows as `member`."""

    def __init__(self, engine: Engine, member: str, name: str, account: str) -> None:
        self._engine, self._name = engine, name
        self._caller = Caller(account, engine.pool.site.node, may_manage=False)
        self._prefix = f"{member} "  # Of its jobs' keys.

    def open_queue(self) -> None:
        """One that was made by hand, or restored from a dump, keeps its limits."""
        if (queue := self._engine.pool.ledger.queues.get(QUEUE)) is None:
            administration.configure_queue(self._engine.step(), "create", QUEUE, NEW_QUEUE | GIVING_WAY)
        elif not queue.yields:
            administration.configure_queue(self._engine.step(), "change", QUEUE, GIVING_WAY)

    def look(self, names: list[str]) -> Sight:
        slots = (it for it in self._engine.pool.roomy if not it.node.closed and it.node.loan is None)
        room = [Size(it.free["cpus"], it.free.get("memory", 0) - OVERHEAD_MB, it.free["gpus"]) for it in slots]
        workers = {name: self._standing(job) for name in names if (job := self._job(name))}
        longest_s = None
        with contextlib.suppress(RefusedError):  # It hears that when it asks for a worker.
            trial = self._prepare(Order(name="trial", token="", size=Size(1, 1), patience_s=0))
            longest_s = verdicts.time_limit_s(JobAd(trial.newborn(0)))
        return Sight([it for it in room if it.memory_mb > 0], workers, longest_s)

    def start(self, order: Order) -> None:
        history = self._engine.store.history
        if history.cluster_with_key(self._prefix + order.name) is None:
            admission.on_submitted(self._engine.step(), self._caller, self._prepare(order), [], [], history.past)

    def _prepare(self, order: Order) -> Submission:
        self.open_queue()
        return admission.prepare(self._engine.step(), self._caller, self._prefix + order.name, self._description(order))

    def stop(self, name: str) -> None:
        if (job := self._job(name)) and job.outcome is None:
            lifecycle.remove(self._engine.step(), job, f"{self._name} has given the worker back")

    def stop_all(self) -> None:
        for job in self.jobs():
            if job.outcome is None:
                lifecycle.remove(self._engine.step(), job, f"{self._name} no longer flocks here")

    def jobs(self) -> list[Job]:
        submissions = self._engine.pool.submissions.values()
        return [it.job(0) for it in submissions if it.origin.key.startswith(self._prefix) and it.in_queue(0)]

    def _job(self, name: str) -> Job | None:
        history = self._engine.store.history
        cluster = history.cluster_with_key(self._prefix + name)
        if cluster is None or (submission := history.submission(cluster)) is None:
            return None
        return submission.job(0) if submission.in_queue(0) else history.job(submission, 0)

    def _description(self, order: Order) -> Description:
        return Description(
            {
                "Cmd": "$$(WorkerPython)",
                "Arguments": " ".join(WORKER),
                "Environment": join_environment(
                    {ORDER_VARIABLE: msgspec.json.encode(order).decode(), "PATH": "/usr/local/bin:/usr/bin:/bin"}
                ),
                "FactEnvironment": "TMPDIR=scratch",
                "Iwd": "/",
                "RemoteIwd": "/",
                "ShouldTransferFiles": "NO",
                "RequestCpus": order.size.cpus,
                "RequestMemory": order.size.memory_mb + OVERHEAD_MB,
                **({"RequestGPUs": order.size.gpus} if order.size.gpus else {}),
                "Requirements": {"expr": "TARGET.BorrowedFrom is undefined"},
                # Its token works once, so it cannot start again.
                "PeriodicRemove": {"expr": "JobStatus == 5 || (JobStatus == 1 && NumJobStarts > 0)"},
                "JobQueue": QUEUE,
                "JobBatchName": f"guests from {self._name}",
                "JobName": order.name,
                "FlockedFrom": self._name,
            }
        )

    def _standing(self, job: Job) -> Standing:
        ad = JobAd(job)
        if job.attempt is not None:
            return Standing("running")
        if job.status == Status.IDLE and not job.starts:
            reason = explanation.why_waiting(self._engine.scheduler, job, time.time())
            return Standing("waiting", f"that pool says: {reason.cause}" if reason else "")
        if ad.integer("ExitCode") == UNREACHABLE:
            return Standing("ended", "that pool's machines cannot reach this pool's port")
        how = ad.text("HoldReason") or ad.text("LastHoldReason") or ad.text("RemoveReason")
        return Standing("ended", how or f"its job there, {job.label}, ended with the code {ad.integer('ExitCode')}")

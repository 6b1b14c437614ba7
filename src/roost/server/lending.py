"""Lending idle machines to another pool. Each worker that it gets here is a job of ours, in a queue that gives way.

So guests are placed, limited, charged, listed and cleaned up after as any job is, and no more is granted to their pool
than to start, watch and stop those jobs.
"""

import msgspec

from roost.core import administration, admission, lifecycle
from roost.core.ad import JobAd
from roost.core.description import Description
from roost.core.job import Job, Status
from roost.core.loans import MAX_WORKERS, Size
from roost.core.pool import Caller
from roost.core.words import join_environment
from roost.protocol.borrowing import ORDER_VARIABLE, OVERHEAD_MB, UNREACHABLE, WORKER, Order, Sight, Standing
from roost.server.engine import Engine

QUEUE = "flock"
QUEUE_RULES = {"enabled": True, "started": True, "priority": -1024, "yields": True, "max_queued": MAX_WORKERS}


class Lending:
    """To one guest, which the door knows as `member`."""

    def __init__(self, engine: Engine, member: str, name: str, account: str) -> None:
        self._engine, self._name, self._account = engine, name, account
        self._prefix = f"{member} "  # Of its jobs' keys.

    def look(self, names: list[str]) -> Sight:
        slots = (it for it in self._engine.pool.roomy if not it.node.closed and it.node.loan is None)
        room = [Size(it.free["cpus"], it.free.get("memory", 0) - OVERHEAD_MB, it.free["gpus"]) for it in slots]
        workers = {name: _standing(job) for name in names if (job := self._job(name))}
        return Sight([it for it in room if it.memory_mb > 0], workers)

    async def start(self, order: Order) -> None:
        engine, key = self._engine, self._prefix + order.name
        await engine.neighbours.introduce(self._account)
        if engine.store.history.cluster_with_key(key) is None:
            queue = engine.pool.ledger.queues.get(QUEUE)
            if queue is None:
                administration.configure_queue(engine.step(), "create", QUEUE, QUEUE_RULES)
            elif not queue.yields:  # It was made by hand, or restored from a dump.
                administration.configure_queue(engine.step(), "change", QUEUE, {"yields": True})
            step, caller = engine.step(), Caller(self._account, engine.pool.site.node, may_manage=False)
            submission = admission.prepare(step, caller, key, self._description(order))
            admission.on_submitted(step, caller, submission, [], [], engine.store.history.past)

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


def _standing(job: Job) -> Standing:
    ad = JobAd(job)
    if job.attempt is not None:
        return Standing("running")
    if job.status == Status.IDLE and not job.starts:
        return Standing("waiting", "its own jobs go first")
    if ad.integer("ExitCode") == UNREACHABLE:
        return Standing("ended", "that pool's machines cannot reach this pool's port")
    how = ad.text("HoldReason") or ad.text("LastHoldReason") or ad.text("RemoveReason")
    return Standing("ended", how or f"its job there, {job.label}, ended with the code {ad.integer('ExitCode')}")

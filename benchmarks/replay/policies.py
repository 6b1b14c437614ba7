"""The contenders. All put a job on the first nodes that have room."""

import math

from benchmarks.replay.workload import CORES, NODES, Job
from roost.core import admission, attempts, leases
from roost.core.description import Description, Part
from roost.core.effects import Begin
from roost.core.job import Job as QueuedJob
from roost.core.pool import Caller, Pool, Site, Step
from roost.core.reports import Ended, Offer, SlotOffer, Started
from roost.scheduling.scheduler import Scheduler


class Roost:
    """The real core and scheduler, with their default settings."""

    def __init__(self) -> None:
        self._pool = Pool(Site(name="n00", node="n00", owner="admin"))
        self._scheduler = Scheduler(self._pool)
        self._step = Step(self._pool, 0)
        self._waiting: dict[int, Job] = {}
        self._running: dict[Job, QueuedJob] = {}
        for number in range(NODES):
            offer = Offer([SlotOffer({"cpus": CORES, "memory": 4096 * CORES, "disk": 10**9})], {})
            leases.on_connected(self._step, f"n{number:02}", offer, [], [], [])

    def submit(self, job: Job, now: float) -> None:
        self._step.now = now
        chunks = {"expr": f"{{[Count = {job.nodes}; Cpus = {job.cores}]}}"}
        ad = {"Cmd": "job", "Iwd": "/", "WallTimeLimit": job.limit_s, "Chunks": chunks, "Placement": "scatter"}
        caller = Caller(job.user, "n00", (job.user,))
        submission = admission.prepare(self._step, caller, str(id(job)), Description(ad, [Part(1)]))
        admission.on_submitted(self._step, caller, submission, [], [], lambda *_: None)
        self._waiting[submission.cluster] = job

    def end(self, job: Job, now: float) -> None:
        self._step.now, queued = now, self._running.pop(job)
        assert queued.attempt is not None
        for rank, share in reversed(list(enumerate(queued.attempt.shares))):
            attempts.on_ended(self._step, share.node, Ended(queued.task(rank), now, "exited", exit_code=0))

    def schedule(self, now: float) -> list[Job]:
        step, started = self._step, []
        self._scheduler.run(step)
        for effect in step.effects:
            if isinstance(effect, Begin) and effect.task[3] == 0:
                assert effect.job.attempt is not None
                attempts.on_started(step, effect.job.attempt.shares[0].node, Started(effect.task, now))
                started.append(self._waiting.pop(effect.task[0]))
                self._running[started[-1]] = effect.job
        self._step = Step(self._pool, now)
        return started


class FirstComeFirstServed:
    def __init__(self) -> None:
        self.queue: list[Job] = []
        self.free = [CORES] * NODES
        self.running: dict[Job, tuple[float, list[int]]] = {}  # The end of its limit, and its nodes.

    def submit(self, job: Job, now: float) -> None:
        self.queue.append(job)

    def end(self, job: Job, now: float) -> None:
        _book(self.free, job, self.running.pop(job)[1], +1)

    def schedule(self, now: float) -> list[Job]:
        started = []
        while self.queue and (nodes := _place(self.queue[0], self.free)):
            started.append(self.start(self.queue[0], nodes, now))
        return started

    def start(self, job: Job, nodes: list[int], now: float) -> Job:
        self.queue.remove(job)
        self.running[job] = now + job.limit_s, nodes
        _book(self.free, job, nodes, -1)
        return job


class Easy(FirstComeFirstServed):
    """Any job may pass the first in the queue if, going by the limits, that does not delay it."""

    def schedule(self, now: float) -> list[Job]:
        started = super().schedule(now)
        if not self.queue or not any(self.free):
            return started
        first, spare, shadow_at = self.queue[0], list(self.free), math.inf
        for job, (ends_at, nodes) in sorted(self.running.items(), key=lambda item: item[1][0]):
            _book(spare, job, nodes, +1)
            if reserved := _place(first, spare):
                shadow_at = ends_at
                _book(spare, first, reserved, -1)
                break
        too_large = set()
        for job in self.queue[1:]:
            in_time = now + job.limit_s <= shadow_at
            if (kind := (job.nodes, job.cores, in_time)) in too_large:
                continue
            if nodes := _place(job, self.free if in_time else list(map(min, self.free, spare))):
                started.append(self.start(job, nodes, now))
                _book(spare, job, nodes, 0 if in_time else -1)
            else:
                too_large.add(kind)
        return started


def _place(job: Job, free: list[int]) -> list[int]:
    nodes = [node for node, cores in enumerate(free) if cores >= job.cores][: job.nodes]
    return nodes if len(nodes) == job.nodes else []


def _book(free: list[int], job: Job, nodes: list[int], sign: int) -> None:
    for node in nodes:
        free[node] += sign * job.cores

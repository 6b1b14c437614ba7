"""The real core, scheduler and store, on a pretend clock and with no sockets."""

from itertools import count

from msgspec.structs import replace

from roost.core import admission, attempts, leases
from roost.core.ad import JobAd
from roost.core.description import Description, Part
from roost.core.pool import Caller, Site, Step
from roost.core.reports import Ended, Offer, SlotOffer, Started, Usage
from roost.scheduling.explanation import why_waiting
from roost.scheduling.scheduler import Scheduler
from roost.store.store import Store

OWNER = Caller("owner", "n1", ("lab",))
START = 1_800_000_000.0


def expr(text):
    return {"expr": text}


def offer(cpus=2, memory=4096, resources=None, **attributes):
    return Offer([SlotOffer({"cpus": cpus, "memory": memory, "disk": 10**6, **(resources or {})})], attributes)


class Core:
    """`step` is the open step. `commit` does what the server does with one, and returns its effects."""

    def __init__(self, path=":memory:", **site):
        self.site = Site(name="n1", node="n1", owner=OWNER.user, **site)
        self.store = Store(path, self.site)
        self.now, self.uptime_s = START, 0.0
        self.notes = []
        self._keys = count()
        self.restart()

    def restart(self):
        """Forget all that was not committed."""
        self.pool = self.store.reload(self.site)
        self.scheduler = Scheduler(self.pool)
        self.uptime_s = 0.0
        self.step = Step(self.pool, self.now)

    def commit(self):
        step = self.step
        self.scheduler.run(step)
        self.store.commit(step)
        self.notes += [replace(it.note, index=index) for it in step.logs for index in it.indices or [it.note.index]]
        self.step = Step(self.pool, self.now, self.uptime_s)
        return step.effects

    def pass_time(self, seconds):
        self.now = self.step.now = self.now + seconds
        self.uptime_s = self.step.uptime_s = self.uptime_s + seconds

    def tick(self, seconds):
        self.pass_time(seconds)
        leases.on_tick(self.step)
        return self.commit()

    def connect(self, name="n1", machine=None, *, waiting=(), started=(), ended=()):
        keep = leases.on_connected(self.step, name, machine or offer(), list(waiting), list(started), list(ended))
        self.commit()
        return keep

    def submit(self, jobs=1, *, after=(), parts=None, limits=None, caller=OWNER, **ad):
        """Returns the cluster. Nothing is committed."""
        ad = {"Cmd": "/bin/true", "Iwd": "/work", "UserLog": "log", **ad}
        description = Description(ad, parts or [Part(jobs)], **(limits or {}))
        submission = admission.prepare(self.step, caller, f"key {next(self._keys)}", description)
        admission.on_submitted(self.step, caller, submission, list(after), [], self.store.history.past)
        return submission.cluster

    def run(self, jobs=1, **arguments):
        cluster = self.submit(jobs, **arguments)
        self.commit()
        return cluster

    def job(self, cluster, index=0):
        return self.pool.find(cluster, index) or self.store.history.past(cluster, index)

    def get(self, cluster, attribute, index=0):
        return JobAd(self.job(cluster, index)).get(attribute)

    def statuses(self, cluster):
        return [self.job(cluster, index).status.name for index in range(self.job(cluster).submission.progress.born)]

    def start(self, cluster, index=0):
        job = self.job(cluster, index)
        report = Started(job.task(0), self.now)
        attempts.on_started(self.step, job.attempt.shares[0].node, report)
        self.commit()
        return report

    def end(self, cluster, index=0, *, cause="exited", code=0, rank=0, took_s=10, **more):
        job = self.job(cluster, index)
        task = job.task(rank)
        started = None if cause in ("recalled", "trouble") else Started(task, self.now)
        self.pass_time(took_s)
        report = Ended(task, self.now, cause, started, code, **{"usage": Usage(wall_s=took_s), **more})
        attempts.on_ended(self.step, job.attempt.shares[rank].node, report)
        return self.commit()

    def story(self, cluster, index=0):
        return [type(it).__name__ for it in self.notes if (it.cluster, it.index) == (cluster, index)]

    def why(self, cluster, index=0):
        reason = why_waiting(self.scheduler, self.job(cluster, index), self.now)
        return reason and (reason.kind, reason.text)

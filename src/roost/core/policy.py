"""Expressions that act when they become true: a job's periodic ones, the site's, and a machine's."""

from collections.abc import Iterable, Iterator

from roost.classad import Expr, is_true
from roost.classad.types import Scope, Value
from roost.core import bulk, lifecycle, slot_ads
from roost.core.ad import JobAd
from roost.core.job import Hold, HoldCode, HoldKind, Job, Status, Submission
from roost.core.journal import Journal
from roost.core.machine import Node
from roost.core.notes import Suspended, Unsuspended
from roost.core.orders import Freeze
from roost.core.pool import Pool, Step
from roost.core.verdicts import fired, fired_for, overran

_PERIODIC = ("periodichold", "periodicrelease", "periodicremove", "periodicvacate")
_WATCHED = (*_PERIODIC, "allowedjobduration")
_MACHINE_POLICY = ("suspend", "preempt")
BUSY_STEP = 1000  # A step that has changed so many jobs leaves further checks to the patrol, which gives way.


class _UpToNow(JobAd):
    """As in HTCondor, periodic expressions see times that include the run in progress."""

    __slots__ = ("_now",)

    def __init__(self, job: Job, now: float) -> None:
        super().__init__(job)
        self._now = now

    def lookup(self, name: str) -> Value | Expr | None:
        job, attempt = self.job, self.job.attempt
        if name == "remotewallclocktime" and attempt and attempt.started and attempt.live:
            return job.wall_s + max(0.0, self._now - attempt.started.at)
        if name == "cumulativesuspensiontime" and attempt and attempt.frozen_at is not None:
            return int(job.frozen_s + self._now - attempt.frozen_at)
        return super().lookup(name)


def enrol(pool: Pool, submission: Submission, edited: Iterable[Job] = ()) -> None:
    """Note that a submission needs periodic checks, if it does. The others cost nothing."""
    in_template = any(
        name in layer.varying or layer.fixed.get(name, False) is not False
        for layer in submission.template.layers
        for name in _WATCHED
    )
    if in_template or any(_needs_checks(job) for job in edited):
        pool.policed.add(submission.cluster)


def _needs_checks(job: Job) -> bool:
    return job.finished_at is not None or (job.edits is not None and not job.edits.keys().isdisjoint(_WATCHED))


def policed(pool: Pool) -> list[Submission]:
    return list(pool.submissions.values()) if pool.site.policy else [pool.submissions[it] for it in pool.policed]


def suspects(pool: Pool, submission: Submission) -> Iterator[Job]:
    """The submission's jobs that are worth checking."""
    sources = (None, pool.site.policy) if pool.site.policy else (None,)
    site_reads = [name for _, it in pool.site.policy.items() if isinstance(it, Expr) for _, name in it.references]
    return bulk.sift(
        submission,
        [*_PERIODIC, *site_reads],
        lambda job: any(fired(JobAd(job), name, source) for name in _PERIODIC for source in sources),
    )


def bars_start(step: Step, job: Job) -> bool:
    """Check a job that is about to start. A short one could otherwise run, and run again, between two patrols."""
    pool = step.pool
    if (pool.site.policy or job.submission.cluster in pool.policed) and len(step.jobs) < BUSY_STEP:
        check_job(step, job)
    return job.holds is not None or job.outcome is not None


def check_job(step: Step, job: Job) -> None:
    ad, status = _UpToNow(job, step.now), job.status

    def first(name: str) -> Hold | None:
        return fired_for(step.pool, ad, name)

    if job.outcome is not None:
        if job.finished_at is not None and not ad.flag("LeaveJobInQueue"):
            lifecycle.advance(step, job)
    elif status != Status.HELD and (hold := _too_long(ad, step.now) or first("PeriodicHold")):
        lifecycle.hold(step, job, hold)
    elif status == Status.HELD and (kinds := _releasable(job)) and (cause := first("PeriodicRelease")):
        lifecycle.release(step, job, cause.reason, kinds)
    elif cause := first("PeriodicRemove"):
        lifecycle.remove(step, job, cause.reason)
    elif status == Status.RUNNING and (cause := first("PeriodicVacate")):
        vacate(step, job, cause.reason)


def _too_long(ad: JobAd, now: float) -> Hold | None:
    """Transfers and suspensions count too, so this limit is not the keeper's."""
    attempt, last = ad.job.attempt, ad.job.last
    if attempt is None or attempt.ready or not attempt.live or (limit := ad.number("AllowedJobDuration")) is None:
        return None
    since = last.placed_at if last and attempt.started else attempt.at
    return overran("job", limit, HoldCode.JOB_DURATION) if now - since >= limit else None


def _releasable(job: Job) -> list[HoldKind]:
    """A hold that a person put on is only for a person to take off."""
    return [kind for kind, hold in (job.holds or {}).items() if hold.code != HoldCode.USER]


def check_machine(step: Step, node: Node) -> None:
    for lane in list(node.lanes.values()):
        if lane.slot is not None and any(lane.slot.lookup(name) for name in _MACHINE_POLICY):
            job = next(iter(lane.tasks.values()))
            if job.attempt is not None and job.attempt.started is not None:
                _check_claim(step, job, slot_ads.claimed(node, lane.share, job), node.name)


def _check_claim(step: Step, job: Job, slot: Scope, node: str) -> None:
    attempt = job.attempt
    assert attempt is not None

    def says(name: str, default: bool = False) -> bool:
        value = slot.lookup(name.lower())
        return (
            default
            if value is None
            else is_true(value.evaluate(slot, JobAd(job)) if isinstance(value, Expr) else value)
        )

    if attempt.stopping is not None:
        if attempt.stopping.grace_s > 0 and says("Kill"):
            attempt.stopping.grace_s = 0
            lifecycle.stop(step, job, attempt.stopping)
            step.save(job)
    elif attempt.frozen_at is None and says("WantSuspend", True) and says("Suspend"):
        freeze(step, job, True, by_machine=True)
    elif says("Preempt") and JobAd(job).flag("Rerunnable", True):
        vacate(step, job, f"the PREEMPT expression of {node} became true", None if says("WantVacate", True) else 0)
    elif attempt.frozen_at is not None and attempt.frozen_by_machine and says("Continue", not says("Suspend")):
        freeze(step, job, False)


def vacate(step: Step, job: Job, reason: str, grace_s: float | None = None) -> None:
    """Stop a running job, so that it is queued again."""
    if job.attempt is not None and job.attempt.live and (job.attempt.stopping is None or grace_s == 0):
        lifecycle.stop(step, job, lifecycle.stopping(step, job, reason, grace_s=grace_s))
        step.save(job)


def freeze(step: Step, job: Job, frozen: bool, *, by_machine: bool = False) -> None:
    attempt = job.attempt
    assert attempt is not None
    if frozen:
        Journal(step, job).write(Suspended, max(1, job.last.usage.processes if job.last else 1))
    else:
        job.frozen_s += step.now - (attempt.frozen_at or step.now)
        Journal(step, job).write(Unsuspended)
    attempt.frozen_at, attempt.frozen_by_machine = step.now if frozen else None, by_machine
    lifecycle.tell(step, job, lambda task: Freeze(task, frozen))
    step.save(job)

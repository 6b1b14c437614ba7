"""What people do to jobs. Each action changes one job and says in a word how that went."""

from typing import Literal

from msgspec.structs import replace

from roost.classad import UNDEFINED, Expr, unparse
from roost.classad.wire import to_wire
from roost.core import admission, dependencies, leases, lifecycle, policy, queues, rights, verdicts
from roost.core.ad import JobAd
from roost.core.dependencies import Past
from roost.core.description import Dependency, Field
from roost.core.job import Hold, HoldCode, HoldKind, Job, Status, Submission
from roost.core.journal import Journal
from roost.core.notes import Changed
from roost.core.orders import Relimit, Signal
from roost.core.pool import Caller, Step
from roost.core.template import read_field
from roost.errors import RefusedError

Result = Literal["done", "already", "wrong_state", "finished", "denied", "not_rerunnable"]

_LIMITS = {"walltimelimit", "cputimelimit", "memorylimit", "allowedexecuteduration", "allowedjobduration"}


def hold(step: Step, job: Job, kinds: list[HoldKind], reason: str, subcode: int = 0, lets_run: bool = False) -> Result:
    if job.outcome is not None:
        return "wrong_state"
    stops_it = not lets_run and job.status != Status.HELD
    new = [kind for kind in kinds if stops_it or kind not in (job.holds or {})]
    for kind in new:
        lifecycle.hold(step, job, Hold(reason, HoldCode.USER, subcode, lets_run), kind)
    return "done" if new else "already"


def release(step: Step, job: Job, kinds: list[HoldKind], reason: str) -> Result:
    if not job.holds or job.holds.keys().isdisjoint(kinds):
        return "wrong_state"
    lifecycle.release(step, job, reason, kinds)
    return "done"


def remove(step: Step, job: Job, reason: str, *, collect: bool = False, grace_s: float | None = None) -> Result:
    if job.status == Status.REMOVED:
        return "already"
    lifecycle.remove(step, job, reason, collect=collect, grace_s=grace_s)
    leases.give_up_on(step, job, only_down=True)
    return "done"


def force(step: Step, job: Job) -> Result:
    """Take a removed job out of the queue, whatever it waits for."""
    if job.status != Status.REMOVED:
        return "wrong_state"
    job.forced = True
    attempt = job.attempt
    if attempt is not None and attempt.live:
        lifecycle.stop(step, job, lifecycle.stopping(step, job, job.remove_reason or "", grace_s=0))
        leases.give_up_on(step, job, only_down=False)
    if attempt is not None and job.attempt is attempt:
        attempt.delivering = False
        for rank in range(len(attempt.shares)):
            lifecycle.drop_outputs(step, job, rank)
    if not job.gone:
        lifecycle.advance(step, job)
    return "done"


def purge(step: Step, job: Job, reason: str) -> Result:
    job.purged = True
    lifecycle.remove(step, job, reason)
    return "done" if job.gone else force(step, job)


def vacate(step: Step, job: Job, reason: str, grace_s: float | None = None, *, only_rerunnable: bool = False) -> Result:
    if not _is_running(job):
        return "wrong_state"
    if only_rerunnable and not JobAd(job).flag("Rerunnable", True):
        return "not_rerunnable"
    policy.vacate(step, job, reason, grace_s)
    return "done"


def freeze(step: Step, job: Job, frozen: bool) -> Result:
    if not _is_running(job):
        return "wrong_state"
    if (job.status == Status.SUSPENDED) == frozen:
        return "already"
    policy.freeze(step, job, frozen)
    return "done"


def signal(step: Step, job: Job, number: int) -> Result:
    if not _is_running(job):
        return "wrong_state"
    lifecycle.tell(step, job, lambda task: Signal(task, number))
    return "done"


def check_edits(edits: dict[str, Field]) -> None:
    admission.refuse_live_attributes(name for name in edits if name.lower() != "arraylimit")
    for name, field in edits.items():
        if name.lower() == "jobqueue":
            raise RefusedError("immutable", "JobQueue cannot be edited", fix="use qmove", subject=name)
        read_field(name, field)


def try_edits(step: Step, caller: Caller, job: Job, edits: dict[str, Field]) -> None:
    """Refuse edits that would leave the job unreadable, or outside its queue's limits."""
    if not all(field is None or isinstance(field, int | float) for field in edits.values()):
        allowed = rights.may_act_as_owner(step.pool, caller, job)
        rights.require(allowed, "a job's owner or a manager", "set anything but its numbers")
    trial = replace(job)
    for name, field in edits.items():
        trial.edit(name, field)
    admission.check_description(JobAd(trial))
    if any(name.lower() in queues.MEASURED for name in edits) and not rights.is_manager(step.pool, caller):
        queues.check_limits(step.pool, JobAd(job).text("JobQueue"), trial)


def edit(step: Step, job: Job, edits: dict[str, Field], *, evaluate: bool = False) -> Result:
    ad, journal = JobAd(job), Journal(step, job)
    if job.attempt is not None and not ad.flag("Rerunnable", True):
        job.attempt.outlasts_lease = True
    for name, field in edits.items():
        value, old = read_field(name, field), ad.lookup(name.lower())
        if evaluate and isinstance(value, Expr):
            value = value.evaluate(ad)
        if name.lower() == "arraylimit":
            _limit_array(step, job.submission, value if isinstance(value, int) and value > 0 else None)
        else:
            job.edit(name, to_wire(value))
        if name.lower() == "jobprio":
            journal.write(
                Changed, "JobPrio", unparse(UNDEFINED if old is None else old, old=True), unparse(value, old=True)
            )
    if any(name.lower() in _LIMITS for name in edits):
        lifecycle.tell(step, job, lambda task: Relimit(task, verdicts.limits_of(ad)))
    policy.enrol(step.pool, job.submission, [job])
    lifecycle.recall(step, job)
    lifecycle.advance(step, job)
    return "done"


def _limit_array(step: Step, submission: Submission, limit: int | None) -> None:
    if limit != submission.progress.max_running:
        submission.progress.max_running = limit
        step.wake(submission)


def move(step: Step, caller: Caller, job: Job, name: str) -> Result:
    """A manager's move skips the limits of the queue, as in Torque."""
    if job.attempt is not None or job.outcome is not None:
        return "wrong_state"
    if not rights.is_manager(step.pool, caller) or step.pool.queue_named(name).routes is not None:
        name = queues.route(step.pool, caller, name, [job], 1)
    return edit(step, job, queues.defaults(step.pool, name, job) | {"JobQueue": name})


def swap(step: Step, one: Job, other: Job) -> Result:
    if one.attempt or other.attempt or one.outcome or other.outcome:
        return "wrong_state"
    first, second = place_in_queue(JobAd(one)), place_in_queue(JobAd(other))
    edit(step, one, {"QueueOrder": to_wire(list(second))})
    return edit(step, other, {"QueueOrder": to_wire(list(first))})


def place_in_queue(ad: JobAd) -> tuple[int, int]:
    """What orders jobs of equal priority: their ids, unless they have swapped places."""
    match ad.get("QueueOrder"):
        case [int(cluster), int(ordinal)]:
            return cluster, ordinal
    return ad.job.submission.cluster, ad.job.ordinal


def depend(step: Step, submission: Submission, after: list[Dependency], past: Past) -> Result:
    if any(job.attempt for job in submission.jobs.values()):
        return "wrong_state"
    hopeless = dependencies.settle(step.pool, after, past)
    dependencies.refuse_cycle(step.pool, {submission.cluster}, after)
    submission.progress.waits_on, submission.progress.expected = after, 0
    dependencies.register(step.pool, submission)
    step.submissions[submission.cluster] = submission
    step.wake(submission)
    if hopeless is not None:
        lifecycle.doom(step, submission, hopeless)
    return "done"


def _is_running(job: Job) -> bool:
    return job.status in (Status.RUNNING, Status.SUSPENDED) and job.attempt is not None and job.attempt.live

"""A job's life, in one function.

Everything else in the core only records a fact on a job (a hold, a removal, a report from a worker) and then calls
`advance`, which looks at the job as it now is and takes it as far as it can go:

    idle -> placed -> started -> ended -> outputs delivered -> judged -> finished -> gone
     ^                                                           |
     +------------------ queued again, or held ------------------+

Because it reads state and not events, the order in which facts arrive does not matter, and neither does a repeat.
"""

from collections.abc import Callable

from roost.core import births, dependencies, verdicts
from roost.core.ad import JobAd
from roost.core.description import Dependency
from roost.core.effects import Deliver, DiscardFolder, DropCheckpoint, DropSpooled, Tell
from roost.core.job import Attempt, Hold, HoldKind, Job, Stopping, Submission
from roost.core.journal import Journal, mail
from roost.core.notes import Aborted, Held, Released, Transfer
from roost.core.orders import Order, Recall, Stop
from roost.core.pool import Pool, Step
from roost.core.reports import TaskId

DEFAULT_GRACE_S = 10


def advance(step: Step, job: Job) -> None:
    attempt = job.attempt
    if attempt is not None and not attempt.live and _deliver(step, job, attempt):
        verdicts.judge(step, job, attempt)
        job.attempt = None
        job.entered_at = step.now if attempt.started else job.entered_at
    if job.attempt is None or not job.attempt.live:
        _log_holds(step, job)
    if job.attempt is None and job.outcome is not None:
        if job.finished_at is None:
            _finish(step, job)
        job.gone = job.forced or not JobAd(job).flag("LeaveJobInQueue")
        if not job.gone:
            step.pool.policed.add(job.submission.cluster)
    step.save(job)
    if job.gone:
        _leave(step, job)
    elif job.wants_to_run:
        step.waiting.append((job.submission, job.ordinal, job.ordinal + 1))


def follow_up(step: Step) -> None:
    """What one job's change means for others. Call it before scheduling, and before the step is stored."""
    while step.doomed or step.removed_managers:
        if step.doomed:
            doom(step, *step.doomed.pop())
        else:
            _remove_managed(step, *step.removed_managers.pop())
    for submission in [*step.submissions.values(), *step.pool.overdue.values()]:
        if submission.progress.born < submission.progress.size:
            births.give_birth(step, submission)


def hold(step: Step, job: Job, hold: Hold, kind: HoldKind = "user") -> None:
    job.add_hold(hold, kind)
    if hold.lets_run:
        recall(step, job)
    else:
        stop(step, job, stopping(step, job, hold.reason, code=hold.code, subcode=hold.subcode))
    advance(step, job)


def release(step: Step, job: Job, reason: str, kinds: list[HoldKind]) -> None:
    _log_holds(step, job)
    assert job.holds is not None
    for kind in kinds:
        job.last_hold = job.holds.pop(kind, job.last_hold)
    if not job.holds:
        job.holds, job.release_reason = None, reason
        Journal(step, job).write(Released, reason)
    advance(step, job)


def remove(step: Step, job: Job, reason: str, *, collect: bool = False, grace_s: float | None = None) -> None:
    if job.outcome is None:
        job.mark_removed(reason)
        order = stopping(step, job, reason, grace_s=grace_s)
        order.collect, order.checkpoint = collect, False
        stop(step, job, order)
        _take_managed_along(step, job)
    elif job.outcome == "completed":
        job.dismissed = True
    advance(step, job)


def doom(step: Step, submission: Submission, dependency: Dependency) -> None:
    """Remove the jobs of a submission whose dependency can no longer be met."""
    abandon_unborn(step, submission)
    reason = f"it waited for job {dependencies.name_of(dependency)} to have {dependency.until}, which can no longer be"
    for job in submission.queued():
        if job.outcome is None:
            job.failed_dependency = dependency
            remove(step, job, reason)


def abandon_unborn(step: Step, submission: Submission) -> None:
    submission.progress.size = submission.progress.born
    step.submissions[submission.cluster] = submission
    step.pool.overdue.pop(submission.cluster, None)
    step.doomed += dependencies.review_unborn(step, submission)
    close_if_over(step.pool, submission)


def stopping(
    step: Step, job: Job, reason: str, *, code: int = 0, subcode: int = 0, grace_s: float | None = None
) -> Stopping:
    """The way in which the job asks to be stopped."""
    ad = JobAd(job)
    checkpoint = ad.text("WhenToTransferOutput").upper() == "ON_EXIT_OR_EVICT"
    return Stopping(
        step.now, reason, grace_of(ad) if grace_s is None else grace_s, code, subcode, checkpoint=checkpoint
    )


def grace_of(ad: JobAd) -> float:
    seconds = ad.number("JobMaxVacateTime")
    return DEFAULT_GRACE_S if seconds is None else seconds


def stop(step: Step, job: Job, order: Stopping) -> None:
    """End the job's attempt, if it has a live one."""
    if job.attempt is not None and job.attempt.live:
        job.attempt.stopping = order
        tell(step, job, lambda task: stop_order(task, order))


def stop_order(task: TaskId, order: Stopping) -> Stop:
    return Stop(task, order.grace_s, order.delay_s, order.collect, order.checkpoint)


def recall(step: Step, job: Job) -> None:
    """Ask for a job back if it is only held ready. It may turn out to have started."""
    if job.attempt is not None and job.attempt.ready and not job.attempt.recalled:
        job.attempt.recalled = True
        step.save(job)
        tell(step, job, Recall)


def tell(step: Step, job: Job, order: Callable[[TaskId], Order]) -> None:
    """Give an order to every live task of the job."""
    for rank, share in enumerate(job.attempt.shares if job.attempt else ()):
        if share.live:
            step.effects.append(Tell(share.node, order(job.task(rank))))


def drop_outputs(step: Step, job: Job, rank: int) -> None:
    assert job.attempt is not None
    share = job.attempt.shares[rank]
    if share.spooled:
        step.effects.append(DropSpooled(job.task(rank)))
    share.archive, share.spooled = None, False


def _deliver(step: Step, job: Job, attempt: Attempt) -> bool:
    """See to the outputs of an attempt that has ended. True when it is ready to be judged."""
    assert attempt.end is not None
    if attempt.delivering:
        return False
    if job.is_stopped_by_hold and attempt.end.cause in verdicts.OWN_ENDS:
        return False  # It had ended before the hold reached it, or its outputs could not be delivered. Keep the result.
    pending = [rank for rank, share in enumerate(attempt.shares) if share.undelivered]
    if pending:
        attempt.delivering = True
        step.effects += [Deliver(job, job.task(rank)) for rank in pending]
        Journal(step, job).write(Transfer, False, False)
    return not pending


def _log_holds(step: Step, job: Job) -> None:
    for hold in (job.holds or {}).values():
        if not hold.logged:
            hold.logged = True
            Journal(step, job).write(Held, hold.reason, hold.code, hold.subcode)
            mail(step, job, "hold")


def _take_managed_along(step: Step, job: Job) -> None:
    if clusters := step.pool.managed.pop(job.submission.cluster, None):
        step.removed_managers.append((job, clusters))


def _remove_managed(step: Step, manager: Job, clusters: set[int]) -> None:
    for submission in filter(None, map(step.pool.submissions.get, sorted(clusters))):
        abandon_unborn(step, submission)
        for job in submission.queued():
            if job.outcome is None:
                remove(step, job, f"job {manager.label}, which manages it, was removed")


def _finish(step: Step, job: Job) -> None:
    """Record the job's one outcome."""
    job.finished_at = step.now
    job.holds = None
    progress = job.submission.progress
    if job.succeeded:
        progress.succeeded += 1
    else:
        progress.failed += 1
    if job.outcome == "removed":
        Journal(step, job).write(Aborted, job.remove_reason)
        _take_managed_along(step, job)  # Those that it submitted while it was being stopped.
    within_limits = job.outcome == "completed" and job.last is not None and job.last.cause == "exited"
    mail(step, job, "end" if within_limits else "abort")
    if job.has_checkpoint:
        job.has_checkpoint = False
        step.effects.append(DropCheckpoint(job.submission.cluster, job.index))
    step.doomed += dependencies.review(step, job)


def _leave(step: Step, job: Job) -> None:
    submission, ad = job.submission, JobAd(job)
    job.dismissed = False  # History tells how it really ended.
    if ad.flag("DiscardIwd"):
        step.effects.append(DiscardFolder(submission.origin.node, submission.origin.owner, ad.text("Iwd")))
    close_if_over(step.pool, submission)


def close_if_over(pool: Pool, submission: Submission) -> None:
    if submission.is_over and submission.cluster in pool.submissions:
        del pool.submissions[submission.cluster]
        pool.policed.discard(submission.cluster)
        if pool.managed:
            pool.managed.pop(submission.cluster, None)
            pool.managed.get(submission.origin.description.manager or 0, set()).discard(submission.cluster)
        pool.dependents.pop(submission.cluster, None)

"""One run of a job, from its placement to the delivery of its outputs.

Every report names its attempt. Workers repeat a report until it is acknowledged, and a frozen worker may report long
after its job has gone elsewhere, so a report on anything but a live task of the current attempt changes nothing.
"""

from msgspec.structs import astuple, replace

from roost.core import charging, dependencies, lifecycle, limits, verdicts
from roost.core.ad import JobAd
from roost.core.effects import Begin, DropSpooled, Tell
from roost.core.job import Attempt, Job, LastRun, Share, Stopping
from roost.core.journal import Journal, mail
from roost.core.notes import Executing, Grew, Transfer
from roost.core.orders import Acknowledge, Relimit
from roost.core.pool import Pool, Step
from roost.core.reports import Ended, Started, TaskId, Trouble, Usage

PARALLEL_UNIVERSE = 11
PAUSE_S = 60  # How long a node that could not start a job is left alone.
STRAGGLER_S = 5  # How long the other programs of a parallel job may outlive the first.


def on_placed(step: Step, job: Job, shares: list[Share], *, ready: bool = False) -> None:
    """The scheduler has found the job a place."""
    job.attempts += 1
    job.attempt = Attempt(shares, step.now, ready, concurrency=limits.concurrency_of(JobAd(job)))
    occupy(step.pool, job, step)
    step.effects += [Begin(job, job.task(rank)) for rank in reversed(range(len(shares)))]
    step.save(job)


def occupy(pool: Pool, job: Job, step: Step | None = None) -> None:
    """Book what the job's attempt holds. There is no step when the pool is being loaded."""
    attempt = job.attempt
    if attempt is not None and attempt.live:
        pool.use(limits.limits_of(job, attempt.concurrency), +1)
        for rank, share in enumerate(attempt.shares):
            if share.live:
                lane = pool.nodes[share.node].take(share, job.task(rank), job)
                if len(lane.tasks) == 1:
                    charging.open_lane(pool, lane, job, step)


def on_started(step: Step, node: str, report: Started) -> None:
    if not (job := step.pool.running(report.task, node)):
        return
    if _start(step, job, report):
        step.save(job)
    if (attempt := job.attempt) and len(attempt.shares) > 1:
        attempt.shares[report.task[3]].begun = True
        _stop_the_others(step, job, attempt)
        step.save(job)


def on_measured(step: Step, node: str, task: TaskId, usage: Usage) -> None:
    """Not stored: the figures would be stale after a restart, and the next ones are on their way."""
    job = step.pool.running(task, node)
    if not (job and job.last and job.attempt and job.attempt.started):
        return
    if len(shares := job.attempt.shares) > 1:
        shares[task[3]].usage = usage
        usage = _total(shares)
        if task[3] > 0 and shares[0].live and (allowed := verdicts.limits_of(JobAd(job))).cpu_s is not None:
            others = _total(shares[1:])
            allowed = replace(allowed, others_cpu_s=others.user_s + others.system_s)
            step.effects.append(Tell(shares[0].node, Relimit(job.task(0), allowed)))
    before, job.last.usage = job.last.usage, usage
    if usage.memory_kb > before.memory_kb * 1.1:
        Journal(step, job).write(Grew, usage)


def on_checkpointed(step: Step, job: Job) -> None:
    job.has_checkpoint = True
    step.save(job)


def on_ended(step: Step, node: str, report: Ended) -> None:
    step.effects.append(Tell(node, Acknowledge(report.task)))
    if job := step.pool.running(report.task, node):
        end_task(step, job, report)


def end_task(step: Step, job: Job, report: Ended) -> None:
    """A live task is over, by its worker's report or because the server has given it up."""
    attempt, rank = job.attempt, report.task[3]
    assert attempt is not None
    if report.started is not None:
        _start(step, job, report.started)
    share = attempt.shares[rank]
    share.live, share.archive, share.spooled = False, report.archive, report.uploaded
    if report.cause != "exited" and not report.uploaded:
        step.effects.append(DropSpooled(report.task))  # It may have been cut off just after uploading its outputs.
    node = step.pool.nodes[share.node]
    lane = node.lanes[share.lane]
    lane.stalled = report.cause == "recalled" and not attempt.recalled
    node.give_back(share, report.task)
    if not lane.tasks:
        charging.close_lane(step, lane)
    if report.trouble is not None and report.trouble.step == "node":
        node.pause = (report.trouble.text, step.uptime_s + PAUSE_S)

    if attempt.end is None and (rank == 0 or report.cause not in ("exited", "stopped")):
        attempt.end = replace(report, started=None, archive=None)
    _stop_the_others(step, job, attempt)
    if len(attempt.shares) > 1 and report.usage.wall_s:
        share.usage = report.usage
    if not attempt.live:
        step.pool.use(limits.limits_of(job, attempt.concurrency), -1)
        _add_up(step, job, attempt)
    lifecycle.advance(step, job)


def on_delivered(step: Step, node: str, task: TaskId, trouble: Trouble | None) -> None:
    cluster, index, number, rank = task
    job = step.pool.find(cluster, index)
    attempt = job.attempt if job and job.attempts == number and job.submission.origin.node == node else None
    if job is None or attempt is None or not attempt.delivering or not 0 <= rank < len(attempt.shares):
        return
    if trouble is None or job.outcome is not None:
        lifecycle.drop_outputs(step, job, rank)
    else:
        attempt.delivering = False
        job.add_hold(verdicts.hold_for(job, attempt, trouble, delivering=True))
    if not any(share.undelivered for share in attempt.shares):
        attempt.delivering = False
        Journal(step, job).write(Transfer, False, True)
    lifecycle.advance(step, job)


def _start(step: Step, job: Job, report: Started) -> bool:
    attempt = job.attempt
    assert attempt is not None
    if attempt.started is not None or report.task[3] != 0:
        return False
    share = attempt.shares[0]
    allocation = [(it.node, it.cores) for it in attempt.shares]
    placed_at = report.fetch_began_at or report.at if attempt.ready else min(attempt.at, report.at)
    job.last = LastRun(share.where if share.slot_name else "", allocation, placed_at, report.at, report.pid)
    attempt.started, attempt.ready = report, False
    job.starts += 1
    job.bytes_in += report.bytes_in
    if journal := Journal(step, job):
        if report.fetch_began_at is not None:
            journal.write(Transfer, True, False, at=report.fetch_began_at)
            journal.write(Transfer, True, True, at=report.at)
        journal.write(Executing, share.node, job.last.slot, report.scratch, share.resources, at=report.at)
    mail(step, job, "begin")
    if job.first_started_at is None:
        job.first_started_at = placed_at
        job.submission.progress.started += 1
        step.doomed += dependencies.review(step, job)
    return True


def _stop_the_others(step: Step, job: Job, attempt: Attempt) -> None:
    if (report := attempt.end) is None or not attempt.live or attempt.stopping is not None:
        return
    ad, node = JobAd(job), attempt.shares[report.task[3]].node
    if report.cause not in verdicts.OWN_ENDS:
        lifecycle.stop(step, job, lifecycle.stopping(step, job, f"the job's part on {node} could not go on"))
    elif ad.integer("JobUniverse") != PARALLEL_UNIVERSE:
        lifecycle.stop(step, job, Stopping(step.now, "the job has ended", grace_s=1))
    elif any(share.live and not share.begun for share in attempt.shares):
        return  # A quick first program must not cheat a slower node of its run.
    elif ad.text("ParallelShutdownPolicy").upper() != "WAIT_FOR_ALL":
        order = lifecycle.stopping(step, job, "the job has ended")
        order.collect, order.checkpoint, order.delay_s = True, False, STRAGGLER_S
        lifecycle.stop(step, job, order)


def _total(shares: list[Share]) -> Usage:
    """What these shares have used together, in the running time of the first."""
    figures = [astuple(share.usage or Usage()) for share in shares]
    return replace(Usage(*map(sum, zip(*figures, strict=True))), wall_s=(shares[0].usage or Usage()).wall_s)


def _add_up(step: Step, job: Job, attempt: Attempt) -> None:
    """The attempt's last task is over. Add the run to the job's totals."""
    end, last = attempt.end, job.last
    assert end is not None
    if attempt.frozen_at is not None:
        job.frozen_s += step.now - attempt.frozen_at
        attempt.frozen_at = None
    if attempt.started is None or last is None:
        return
    if len(attempt.shares) > 1:
        end.usage = _total(attempt.shares)
    elif end.usage.wall_s == 0:  # The report is not the keeper's own, so its last figures stand.
        end.usage = last.usage
    last.usage, last.cause, last.exit_code, last.signal = end.usage, end.cause, end.exit_code, end.signal
    job.wall_s += max(0.0, end.at - last.started_at)
    job.user_s += end.usage.user_s
    job.system_s += end.usage.system_s
    job.bytes_out += end.bytes_out
    step.spells.append(charging.spell_of(job, end.at, end.usage.user_s + end.usage.system_s))
    if end.cause == "exited":
        job.completions += 1
        job.submission.pace.note(max(0.0, end.at - (attempt.started.fetch_began_at or last.started_at)))

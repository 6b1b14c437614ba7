"""What the end of an attempt means for its job: finished, held, removed, or to be run again.

Judgement comes after the outputs are delivered, so whoever reads event 005 finds the files in place.
"""

from roost.classad import UNDEFINED, Expr, is_true, unparse
from roost.classad.types import Scope
from roost.core.ad import JobAd, as_number
from roost.core.job import Attempt, Hold, HoldCode, Job
from roost.core.journal import Journal
from roost.core.notes import CouldNotRun, Evicted, Run, Terminated
from roost.core.orders import Limits
from roost.core.pool import Pool, Step
from roost.core.reports import MEMORY_STEP_MB, Ended, Trouble

# The ends that the job brought on itself. Their results are worth keeping.
OWN_ENDS = frozenset({"exited", "walltime", "cputime", "memory"})

_TROUBLE_CODES = {
    "execute": HoldCode.EXECUTE,
    "directory": HoldCode.DIRECTORY,
    "stdin": HoldCode.STDIN,
    "stdout": HoldCode.STDOUT,
    "input": HoldCode.INPUT,
    "output": HoldCode.OUTPUT,
}

TIME_LIMITS = ("WallTimeLimit", "AllowedExecuteDuration")  # The first ends a job, and the second holds it.


def limits_of(ad: JobAd) -> Limits:
    """What the keeper is to enforce."""
    return Limits(time_limit_s(ad), ad.number("CpuTimeLimit"), _memory_limit(ad))


def time_limit_s(ad: JobAd) -> float | None:
    return min((limit for name in TIME_LIMITS if (limit := ad.number(name)) is not None), default=None)


def _memory_limit(ad: JobAd) -> int | None:
    """Only an amount that the user chose is a limit. As in HTCondor, a job may fill what it was handed."""
    if isinstance(ad.get("RetryRequestMemory"), list):
        return ad.integer("RequestMemory")
    if ad.flag("HoldOverMemory") and (asked_mb := ad.integer("RequestMemory")):
        return -(-asked_mb // MEMORY_STEP_MB) * MEMORY_STEP_MB
    return ad.integer("MemoryLimit") or None


def judge(step: Step, job: Job, attempt: Attempt) -> None:
    end, journal = attempt.end, Journal(step, job)
    assert end is not None
    if end.trouble is not None and end.trouble.step != "node" and job.outcome is None:
        hold = hold_for(job, attempt, end.trouble)
        if end.cause == "trouble":
            journal.write(CouldNotRun, attempt.where, end.trouble.text, hold.code, hold.subcode)
        if attempt.started is not None:
            journal.write(Evicted, _run(job, attempt, end), hold.reason, False, hold.code, hold.subcode)
        if end.trouble.step == "veto":
            job.mark_removed(hold.reason)
        else:
            job.add_hold(hold)
    elif end.cause in OWN_ENDS and attempt.started is not None and job.outcome is None:
        _judge_own_end(step.pool, job, attempt, end, journal)
    else:
        order = attempt.stopping
        reason = order.reason if order else f"the job was interrupted on {attempt.shares[end.task[3]].node}"
        if attempt.started is not None:
            codes = (order.code, order.subcode) if order else (0, 0)
            journal.write(Evicted, _run(job, attempt, end), reason, False, *codes)
        if end.cause == "interrupted" and job.outcome is None and not JobAd(job).flag("Rerunnable", True):
            job.mark_removed(f"{reason}, and it is not rerunnable")


def hold_for(job: Job, attempt: Attempt, trouble: Trouble, *, delivering: bool = False) -> Hold:
    """In HTCondor's words, which scripts look for."""
    there, here = f"execution point {attempt.where}", f"access point {job.submission.origin.node}"
    if delivering:
        reason = f"Transfer output files failure at {here} while receiving files from {there}. Details: {trouble.text}"
        reason += ". The outputs are kept: put this right and release the job, and they arrive without a rerun"
    elif trouble.step == "input":
        reason = f"Transfer input files failure at {here} while sending files to {there}. Details: {trouble.text}"
    elif trouble.step == "output":
        reason = f"Transfer output files failure at {there} while sending files to {here}. Details: {trouble.text}"
        if job.last is not None and (job.last.exit_code or job.last.signal):
            how = f"exit code {job.last.exit_code}" if job.last.signal is None else f"signal {job.last.signal}"
            reason = f"The job failed with {how}. {reason}"
    else:
        reason = f"Error from {attempt.where}: {trouble.text}"
    return Hold(reason, _TROUBLE_CODES.get(trouble.step, HoldCode.OUTPUT), trouble.errno)


def fired(ad: JobAd, name: str, source: Scope | None = None) -> Hold | None:
    """If a policy expression is true, the hold that it would cause. It is the job's own unless `source` has it."""
    scope = source or ad

    def value(attribute: str) -> object:
        found = scope.lookup(attribute.lower())
        return found.evaluate(ad) if isinstance(found, Expr) else found

    if not is_true(value(name)):
        return None
    reason, subcode = value(f"{name}Reason"), value(f"{name}SubCode")
    if not (isinstance(reason, str) and reason):
        subject = f"system macro SYSTEM_PERIODIC_{name[8:].upper()}" if source else f"job attribute {name}"
        reason = _evaluated(scope, name, subject, "TRUE")
    code = HoldCode.SYSTEM_POLICY if source else HoldCode.POLICY
    return Hold(reason, code, int(subcode) if isinstance(subcode, int) else 0)


def fired_for(pool: Pool, ad: JobAd, name: str) -> Hold | None:
    """The job's own periodic expression, or else the site's."""
    return fired(ad, name) or (fired(ad, name, pool.site.policy) if pool.site.policy else None)


def overran(kind: str, limit_s: float, code: HoldCode) -> Hold:
    minutes, seconds = divmod(int(limit_s), 60)
    duration = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes:02}:{seconds:02}"
    return Hold(f"The job exceeded allowed {kind} duration of {duration}", code)


def _evaluated(scope: Scope, name: str, subject: str, result: str) -> str:
    expression = scope.lookup(name.lower())
    text = unparse(UNDEFINED if expression is None else expression, old=True)
    return f"The {subject} expression '{text}' evaluated to {result}"


def _judge_own_end(pool: Pool, job: Job, attempt: Attempt, end: Ended, journal: Journal) -> None:
    ad, run = JobAd(job), _run(job, attempt, end)
    if end.cause == "memory" and (larger := _larger_memory(ad)) is not None:
        journal.write(Evicted, run, f"It needs more memory, and will be tried again with {larger} MB")
        job.edit("RequestMemory", larger)
    elif hold := _hold_for_limit(ad, end, run):
        journal.write(Evicted, run, hold.reason, False, hold.code, hold.subcode)
        job.add_hold(hold)
    elif end.cause == "exited" and (verdict := _exit_policy(pool, ad)):
        journal.write(Evicted, run, verdict.reason if isinstance(verdict, Hold) else verdict, True)
        if isinstance(verdict, Hold):
            job.add_hold(verdict)
    else:
        journal.write(Terminated, run)
        job.outcome, job.holds = "completed", None


def _exit_policy(pool: Pool, ad: JobAd) -> Hold | str | None:
    """What keeps a job that has exited in the queue: a hold, or the reason to run it again.

    As in HTCondor, the periodic expressions come first, and a removal at this moment lets the job complete.
    """
    if pool.site.policy or ad.job.submission.cluster in pool.policed:
        if hold := fired_for(pool, ad, "PeriodicHold"):
            return hold
        if fired_for(pool, ad, "PeriodicRemove"):
            return None
    if hold := fired(ad, "OnExitHold"):
        return hold
    if ad.flag("OnExitRemove", True):
        return None
    return _evaluated(ad, "OnExitRemove", "job attribute OnExitRemove", "FALSE")


def _larger_memory(ad: JobAd) -> int | None:
    steps = ad.get("RetryRequestMemory")
    sizes = [size for it in steps if (size := as_number(it))] if isinstance(steps, list) else []
    return min((int(size) for size in sizes if size > (ad.number("RequestMemory") or 0)), default=None)


def enough_memory_mb(used_mb: int) -> int:
    """For a job that was stopped at this much, and so before its peak."""
    return -(-used_mb * 3 // 2 // MEMORY_STEP_MB) * MEMORY_STEP_MB


def _hold_for_memory(ad: JobAd, end: Ended, asked_mb: int) -> Hold | None:
    """None if it has passed a limit that ends it."""
    used_mb, label = -(-end.usage.memory_kb // 1024), ad.job.label
    if ad.flag("HoldOverMemory") or isinstance(ad.get("RetryRequestMemory"), list):
        cause = f"The job used {used_mb} MB of memory, more than the {asked_mb} MB it asked for"
    elif ad.integer("MemoryLimit"):
        return None
    else:
        cause = f"Its node was running out of memory, and the job used {used_mb} MB where {asked_mb} MB were booked"
    fix = f"condor_qedit {label} RequestMemory {enough_memory_mb(used_mb)} && condor_release {label}"
    return Hold(f"{cause}. To give it more, run: {fix}", HoldCode.MEMORY, 102)


def _hold_for_limit(ad: JobAd, end: Ended, run: Run) -> Hold | None:
    if end.cause == "memory":
        return _hold_for_memory(ad, end, run.requested.get("memory", 0))
    if end.cause == "walltime" and (limit_s := ad.number("AllowedExecuteDuration")) == limits_of(ad).wall_s:
        return None if limit_s is None else overran("execute", limit_s, HoldCode.EXECUTE_DURATION)
    return None


def _run(job: Job, attempt: Attempt, end: Ended) -> Run:
    share = attempt.shares[0]
    return Run(
        end.usage,
        job.user_s,
        job.system_s,
        attempt.started.bytes_in if attempt.started else 0,
        end.bytes_out,
        job.bytes_in,
        job.bytes_out,
        share.requested or share.resources,
        share.resources,
        max(0.0, end.at - (job.last.placed_at if job.last else attempt.at)),
        end.exit_code,
        end.signal,
        end.core_dumped,
    )

"""Why a job that does not wait is as it is: running, held, or ended in one way or another. Its record tells all."""

import signal

from roost.core import dependencies, verdicts
from roost.core.ad import JobAd
from roost.core.job import Hold, HoldCode, Job, LastRun, Status
from roost.scheduling.reasons import Facts, Reason, Remedy, counted, moment, span

SHELL_SIGNALS = 128  # A shell reports a program's death by signal N as this plus N.

_EXIT_CODES = {
    126: "From a shell, 126 means that a command could not be executed: does it lack its execute bit?",
    127: "From a shell, 127 means that a command or a library was not found",
}
_SIGNALS = {
    signal.SIGKILL: "SIGKILL most often comes from the kernel, when the machine runs out of memory",
    signal.SIGSEGV: "SIGSEGV means that the program crashed, by touching memory that was not its own",
    signal.SIGABRT: "SIGABRT means that the program gave up by itself, as on a failed assertion",
    signal.SIGILL: "SIGILL most often means that the program was built for a newer processor than this machine's",
    signal.SIGBUS: "SIGBUS often means that a file changed or a disk filled up under the program",
    signal.SIGFPE: "SIGFPE means an error in arithmetic, such as a division by zero",
}
_ASKED_FOR = (HoldCode.USER, HoldCode.SUBMITTED)
_AFTER_A_RUN = (
    HoldCode.OUTPUT, HoldCode.POLICY, HoldCode.SYSTEM_POLICY, HoldCode.MEMORY, HoldCode.JOB_DURATION,
    HoldCode.EXECUTE_DURATION,
)  # fmt: skip


def why_so(job: Job, now: float) -> Reason:
    if job.outcome is not None:
        return _why_removed(job) if job.outcome == "removed" else _why_ended(job)
    if job.status == Status.HELD and job.holds:
        return _why_held(job, list(job.holds.values()))
    return _why_running(job, now)


def state_of(job: Job) -> str:
    if job.outcome is not None:
        return "removed" if job.outcome == "removed" else "succeeded" if job.succeeded else "failed"
    return {Status.IDLE: "waiting", Status.HELD: "held", Status.SUSPENDED: "suspended"}.get(job.status, "running")


def left_errors(job: Job) -> bool:
    """Whether the job's stderr may say what went wrong."""
    if job.last is None or job.last.cause is None or job.succeeded:
        return False
    return job.outcome is not None or any(hold.code in _AFTER_A_RUN for hold in (job.holds or {}).values())


def _why_running(job: Job, now: float) -> Reason:
    attempt = job.attempt
    assert attempt is not None
    node = attempt.shares[0].node
    if attempt.frozen_at is not None:
        who = "the machine's own policy" if attempt.frozen_by_machine else "a command"
        cause = f"It was suspended on {node} by {who}, {span(now - attempt.frozen_at)} ago"
        return Reason("suspended", cause, remedies=[] if attempt.frozen_by_machine else [Remedy("continue")])
    if attempt.stopping is not None:
        return Reason("running", f"It is being stopped on {node}: {attempt.stopping.reason}")
    if attempt.end is not None:
        cause = f"It has ended on {node}, and its outputs are on their way to {job.submission.origin.node}"
        return Reason("running", cause, remedies=[Remedy("pool")])
    if attempt.started is None:
        return Reason("running", f"It is starting on {node}, or fetching its inputs")
    reason = Reason("running", f"It has been running on {node} for {span(now - attempt.started.at)}")
    if (wall_s := verdicts.limits_of(JobAd(job)).wall_s) is not None:
        reason.evidence.append(f"Its time limit ends at {moment(attempt.started.at + wall_s)}")
    reason.evidence += [f"It has been started {job.starts} times"] if job.starts > 1 else []
    reason.remedies.append(Remedy("tail"))
    return reason


def _why_held(job: Job, holds: list[Hold]) -> Reason:
    """A hold's own reason comes first, and then what is known of the run before it."""
    hold, ad = holds[-1], JobAd(job)
    text, _, details = hold.reason.partition(". Details: ")
    if details:  # HTCondor's preamble to a failed transfer says less than what follows it.
        what = "an input could not be sent" if hold.code == HoldCode.INPUT else "an output could not be brought back"
        failed = f"it {_how_it_ended(job.last)}, and " if job.last and text.startswith("The job failed") else ""
        reason = Reason("held", f"It is held because {failed}{what}", details.split(". "))
    else:
        cause, *rest = hold.reason.split(". ")
        reason = Reason("held", f"It is held: {cause}", [it for it in rest if hold.code != HoldCode.MEMORY])
    reason.evidence += [f"It has another hold too: {other.reason}" for other in holds[:-1]]
    if job.last is not None and job.last.cause is not None and hold.code in _AFTER_A_RUN:
        reason.evidence += _facts_of_run(job, job.last, with_end=not details)
    reason.evidence.append(f"It has been held since {moment(job.entered_at)}, with hold code {int(hold.code)}")
    if ad.states("PeriodicRelease"):
        reason.evidence.append("It has a periodic_release, which has not been true yet")

    kinds: Facts = {"holds": "".join(kind[0] for kind in job.holds or ())}
    if hold.code == HoldCode.MEMORY:
        reason.remedies.append(Remedy("more memory", {"amount": _enough_mb(ad), **kinds}))
    else:
        reason.remedies.append(Remedy("release" if hold.code in _ASKED_FOR else "mend and release", kinds))
    reason.remedies += [] if hold.code in _ASKED_FOR else [Remedy("remove")]
    return reason


def _why_removed(job: Job) -> Reason:
    if failed := job.failed_dependency:
        other = dependencies.name_of(failed)
        cause = f"It was removed, because it waited for job {other} to have {failed.until}, which can no longer happen"
        return Reason("removed", cause, remedies=[Remedy("why", {"other": other})])
    reason = Reason("removed", f"It was removed: {job.remove_reason or 'no reason was given'}")
    if job.last_hold is not None:
        reason.evidence.append(f"Before that it had been held: {job.last_hold.reason}")
    if job.finished_at is None:
        reason.evidence.append("Its processes are still being stopped")
    elif job.last is None:
        reason.evidence.append("It never started")
    else:
        reason.evidence += _facts_of_run(job, job.last, with_end=False)
    return reason


def _why_ended(job: Job) -> Reason:
    ad, run = JobAd(job), job.last
    if run is None or job.succeeded:
        return Reason("succeeded", "It succeeded, with exit code 0", _facts_of_run(job, run) if run else [])
    limits, evidence = verdicts.limits_of(ad), _facts_of_run(job, run)
    if run.cause == "walltime":
        cause = f"It was stopped because it ran past its time limit of {span(limits.wall_s or 0)}"
        return Reason("failed", cause, evidence, [Remedy("again with time", {"amount": int(2 * (limits.wall_s or 0))})])
    if run.cause == "cputime":
        cause = f"It was stopped because it used more than its {span(ad.number('CpuTimeLimit') or 0)} of CPU time"
        return Reason("failed", cause, evidence)
    if run.cause == "memory":
        cause = f"It was stopped because it used {ad.integer('MemoryUsage')} MB of memory"
        cause += f", more than the {ad.integer('RequestMemory')} MB it asked for"
        return Reason("failed", cause, evidence, [Remedy("again with memory", {"amount": _enough_mb(ad)})])
    number = run.signal or (run.exit_code or 0) - SHELL_SIGNALS
    meanings = [_EXIT_CODES.get(run.exit_code or 0, "")]
    if number in signal.Signals.__members__.values():
        name = signal.Signals(number).name
        meanings += ["" if run.signal else f"From a shell, {run.exit_code} means that a program was killed by {name}"]
        meanings += [_SIGNALS.get(signal.Signals(number), "")]
    return Reason("failed", f"It {_how_it_ended(run)}", [*filter(None, meanings), *evidence])


def _how_it_ended(run: LastRun) -> str:
    if run.signal is None:
        return f"failed with exit code {run.exit_code}" if run.exit_code else "exited with code 0"
    known = run.signal in signal.Signals.__members__.values()
    return f"was killed by signal {run.signal}" + (f" ({signal.Signals(run.signal).name})" if known else "")


def _facts_of_run(job: Job, run: LastRun, *, with_end: bool = False) -> list[str]:
    node = run.allocation[0][0] if run.allocation else job.submission.origin.node
    sentence = f"It ran on {node} for {span(run.usage.wall_s)}, from {moment(run.started_at)}"
    sentence += f", and {_how_it_ended(run)}" if with_end and run.cause == "exited" else ""
    facts = [sentence]
    if run.usage.memory_kb:
        facts.append(f"At its peak it used {JobAd(job).integer('MemoryUsage')} MB of memory")
    return facts + ([f"That was the last of {counted(job.starts, 'run')}"] if job.starts > 1 else [])


def _enough_mb(ad: JobAd) -> int:
    return verdicts.enough_memory_mb(ad.integer("MemoryUsage") or 0)

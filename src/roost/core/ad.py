"""A job seen as a ClassAd. Nothing is copied: each attribute is looked up when an expression asks for it.

What Roost keeps up to date comes first, then the job's edits, then its submission's template, then the defaults.
"""

import math
from collections.abc import Callable, Iterable, Iterator

from roost.classad import ERROR, UNDEFINED, Ad, Expr, display, is_true
from roost.classad.types import Scope, Value
from roost.classad.wire import from_wire
from roost.core import cron
from roost.core.job import Hold, HoldCode, Job, LastRun
from roost.core.reach import reach
from roost.core.reports import Usage

Reader = Callable[[Job], Value | Expr | None]

# The live attributes that a submission may give a first value.
ESTIMABLE = frozenset({"memoryusage", "imagesize", "diskusage"})

_HOLD_LABELS: dict[int, str] = {
    HoldCode.USER: "UserRequest",
    HoldCode.POLICY: "JobPolicy",
    HoldCode.EXECUTE: "FailedToCreateProcess",
    HoldCode.STDOUT: "UnableToOpenOutput",
    HoldCode.STDIN: "UnableToOpenInput",
    HoldCode.OUTPUT: "TransferOutputError",
    HoldCode.INPUT: "TransferInputError",
    HoldCode.DIRECTORY: "IwdError",
    HoldCode.MISSED_START: "MissedDeferredExecutionTime",
    HoldCode.SYSTEM_POLICY: "SystemPolicy",
    HoldCode.MEMORY: "JobOutOfResources",
    HoldCode.JOB_DURATION: "JobDurationExceeded",
    HoldCode.EXECUTE_DURATION: "JobExecuteExceeded",
}


def _holds_by_reason(job: Job) -> Ad | None:
    counts = job.hold_counts
    return Ad((_HOLD_LABELS.get(code, "Unspecified"), count) for code, count in counts.items()) if counts else None


def _next_cron_time(job: Job) -> int | None:
    ad = JobAd(job)
    return int(at) if job.wants_to_run and ad.schedule() and math.isfinite(at := ad.not_before()) else None


def _of_hold(read: Callable[[Hold], Value]) -> Reader:
    return lambda job: read(next(reversed(job.holds.values()))) if job.holds else None


def _of_last_hold(read: Callable[[Hold], Value]) -> Reader:
    return lambda job: read(job.last_hold) if job.last_hold else None


def _of_run(read: Callable[[LastRun], Value | None], before_any: Value | None = None) -> Reader:
    return lambda job: read(job.last) if job.last else before_any


def _size(name: str, read: Callable[[Usage], int], default: int | None = None) -> Reader:
    """Until a run has been measured, the submitter's estimate stands."""

    def reader(job: Job) -> Value | Expr | None:
        measured = read(job.last.usage) if job.last else default
        estimate = None if measured else job.layer.lookup(name, job.ordinal)
        return measured if estimate is None else estimate

    return reader


def _date(at: float | None) -> int | None:
    return None if at is None else int(at)


def _remote_host(job: Job) -> str | None:
    attempt = job.attempt
    if attempt is None or attempt.ready or not attempt.shares[0].slot_name:
        return None
    return attempt.where


def _allocation(job: Job) -> Value | None:
    if job.attempt is not None and not job.attempt.ready:
        return [[share.node, list(share.cores)] for share in job.attempt.shares]
    return [[node, list(cores)] for node, cores in job.last.allocation] if job.last else None


def _assigned_gpus(job: Job) -> str | None:
    attempt = job.attempt
    return ",".join(attempt.shares[0].gpus) or None if attempt and not attempt.ready else None


def _exiting(job: Job) -> bool:
    attempt = job.attempt
    return attempt is not None and not attempt.ready and (attempt.stopping is not None or attempt.end is not None)


def _vacates(job: Job) -> int:
    """Runs that ended other than by the program's own exit."""
    running = job.last is not None and job.last.cause is None
    return job.starts - job.completions - running


def _cores_used(run: LastRun) -> float | None:
    usage = run.usage
    return (usage.user_s + usage.system_s) / usage.wall_s if usage.wall_s else None


def _total(job: Job, name: str) -> int:
    """Of nodes or cores, over the job's chunks."""
    ad = JobAd(job)
    if chunks := ad.chunks():
        return sum(chunk.count * (1 if name == "nodes" else chunk.amount("Cpus", 1)) for chunk in chunks)
    return 1 if name == "nodes" else math.ceil(ad.number("RequestCpus") or 1)


LIVE: dict[str, Reader] = {
    "ClusterId": lambda job: job.submission.cluster,
    "ProcId": lambda job: job.index,
    "GlobalJobId": lambda job: f"{job.submission.origin.server}#{job.label}#{int(job.submission.origin.at)}",
    "TotalSubmitProcs": lambda job: job.submission.template.size,
    "Owner": lambda job: job.submission.origin.owner,
    "User": lambda job: f"{job.submission.origin.owner}@{job.submission.origin.uid_domain}",
    "OwnerGroup": lambda job: job.submission.origin.group,
    "SubmitHost": lambda job: job.submission.origin.node,
    "ServerName": lambda job: job.submission.origin.server,
    "SubmitQueue": lambda job: job.submission.origin.queue,
    "QDate": lambda job: int(job.submission.origin.at),
    "ArrayLimit": lambda job: job.submission.progress.max_running,
    "MyType": lambda job: "Job",
    "TargetType": lambda job: "Machine",
    "JobStatus": lambda job: int(job.status),
    "EnteredCurrentStatus": lambda job: int(job.entered_at),
    "Exiting": lambda job: _exiting(job) or None,
    "Holds": lambda job: ",".join(job.holds) if job.holds else None,
    "HoldReason": _of_hold(lambda hold: hold.reason),
    "HoldReasonCode": _of_hold(lambda hold: int(hold.code)),
    "HoldReasonSubCode": _of_hold(lambda hold: hold.subcode),
    "NumHolds": lambda job: sum(job.hold_counts.values()) if job.hold_counts else None,
    "NumHoldsByReason": _holds_by_reason,
    "LastHoldReason": _of_last_hold(lambda hold: hold.reason),
    "LastHoldReasonCode": _of_last_hold(lambda hold: int(hold.code)),
    "LastHoldReasonSubCode": _of_last_hold(lambda hold: hold.subcode),
    "ReleaseReason": lambda job: job.release_reason,
    "RemoveReason": lambda job: job.remove_reason,
    "NumJobStarts": lambda job: job.starts,
    "NumJobCompletions": lambda job: job.completions,
    "NumShadowStarts": lambda job: job.starts or None,
    "NumJobMatches": lambda job: job.starts or None,
    "NumVacates": lambda job: _vacates(job) or None,
    "LastMatchTime": _of_run(lambda run: int(run.placed_at)),
    "JobRunCount": lambda job: job.starts or None,
    "JobStartDate": lambda job: _date(job.first_started_at),
    "JobCurrentStartDate": _of_run(lambda run: int(run.placed_at)),
    "JobCurrentStartExecutingDate": _of_run(lambda run: int(run.started_at)),
    "CompletionDate": lambda job: _date(job.finished_at) if job.outcome == "completed" else None,
    "FinishedAt": lambda job: _date(job.finished_at),
    "RemoteHost": _remote_host,
    "LastRemoteHost": _of_run(lambda run: run.slot if run.cause and run.slot else None),
    "JobPid": _of_run(lambda run: run.pid or None),
    "Allocation": _allocation,
    "AssignedGPUs": _assigned_gpus,
    "NumNodes": lambda job: _total(job, "nodes"),
    "NumCpus": lambda job: _total(job, "cpus"),
    "ExitCode": _of_run(lambda run: run.exit_code),
    "ExitBySignal": _of_run(lambda run: run.signal is not None, False),
    "ExitSignal": _of_run(lambda run: run.signal),
    "ExitStatus": lambda job: 0,
    "EndCause": _of_run(lambda run: run.cause),
    "RemoteWallClockTime": lambda job: float(job.wall_s),
    "LastRemoteWallClockTime": _of_run(lambda run: float(run.usage.wall_s) if run.cause else None),
    "CommittedTime": _of_run(lambda run: round(run.usage.wall_s) if run.cause == "exited" else 0, 0),
    "CumulativeSuspensionTime": lambda job: int(job.frozen_s),
    "RunTime": _of_run(lambda run: float(run.usage.wall_s)),
    "RemoteUserCpu": _of_run(lambda run: float(run.usage.user_s), 0.0),
    "RemoteSysCpu": _of_run(lambda run: float(run.usage.system_s), 0.0),
    "CumulativeRemoteUserCpu": lambda job: float(job.user_s),
    "CumulativeRemoteSysCpu": lambda job: float(job.system_s),
    "CpusUsage": _of_run(_cores_used),
    "MemoryUsage": _size("memoryusage", lambda usage: -(-usage.memory_kb // 1024)),
    "ResidentSetSize": _of_run(lambda run: run.usage.memory_kb),
    "ImageSize": _size("imagesize", lambda usage: usage.memory_kb, 0),
    "VirtualSize": _of_run(lambda run: run.usage.virtual_kb),
    "DiskUsage": _size("diskusage", lambda usage: usage.disk_kb, 0),
    "BytesRecvd": lambda job: float(job.bytes_in),
    "BytesSent": lambda job: float(job.bytes_out),
}

DEFAULTS: dict[str, Reader] = {
    "FileSystemDomain": lambda job: job.submission.origin.filesystem_domain,
    "DeferralTime": _next_cron_time,
    "IsArray": lambda job: job.submission.template.size > 1,
    "JobUniverse": lambda job: 5,
    "JobPrio": lambda job: 0,
    "RequestCpus": lambda job: 1,
    "RequestMemory": lambda job: 128,
    "RequestDisk": lambda job: 1024,
}

_LIVE = {name.lower(): read for name, read in LIVE.items()}
_DEFAULTS = {name.lower(): read for name, read in DEFAULTS.items()}
_SPELT = {name.lower(): name for name in (*DEFAULTS, *LIVE)}

# The live attributes that tell apart two jobs to which nothing has happened yet.
IDENTITY = frozenset({"procid", "globaljobid"})


def is_live(name: str) -> bool:
    return name.lower() in _LIVE


class JobAd:
    """The typed readers give their default for an attribute that is absent or of the wrong type."""

    __slots__ = ("job",)

    def __init__(self, job: Job) -> None:
        self.job = job

    def lookup(self, name: str) -> Value | Expr | None:
        job = self.job
        if name in _LIVE:
            return _LIVE[name](job)
        if job.edits and name in job.edits:
            field = job.edits[name][1]
            value = None if field is None else from_wire(field)
        else:
            value = job.layer.lookup(name, job.ordinal)
        return _DEFAULTS[name](job) if value is None and name in _DEFAULTS else value

    def described(self) -> Iterator[str]:
        """The names that the submitter and later edits gave. Some may be repeated, or have been deleted."""
        yield from self.job.submission.template.names(self.job.layer)
        yield from (name for name, _ in (self.job.edits or {}).values())

    def items(self) -> Iterator[tuple[str, Value | Expr]]:
        for key, name in ({name.lower(): name for name in self.described()} | _SPELT).items():
            if (value := self.lookup(key)) is not None:
                yield name, value

    def states(self, name: str) -> bool:
        """Whether the attribute was given, and is not a default."""
        key, edits = name.lower(), self.job.edits
        return edits[key][1] is not None if edits and key in edits else self.job.layer.has(key)

    def varies(self, names: Iterable[str]) -> bool:
        """Whether these attributes may differ among the untouched jobs of this one's layer."""
        reached = reach(self, names).mine
        return not (IDENTITY.isdisjoint(reached) and self.job.layer.varying.keys().isdisjoint(reached))

    def get(self, name: str, target: Scope | None = None) -> Value:
        value = self.lookup(name.lower())
        if value is None:
            return UNDEFINED
        return value.evaluate(self, target) if isinstance(value, Expr) else value

    def text(self, name: str, default: str = "") -> str:
        value = self.get(name)
        return value if isinstance(value, str) else default

    def number(self, name: str, target: Scope | None = None) -> float | None:
        return as_number(self.get(name, target))

    def integer(self, name: str) -> int | None:
        value = self.number(name)
        return None if value is None else int(value)

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.get(name)
        return default if value is UNDEFINED or value is ERROR else is_true(value)

    def chunks(self) -> list["Chunk"]:
        value = self.get("Chunks")
        return [Chunk(self, it) for it in value if isinstance(it, Ad)] if isinstance(value, list) else []

    def schedule(self) -> dict[str, str]:
        return {name: display(value) for name in cron.FIELDS if (value := self.get(name)) is not UNDEFINED}

    def not_before(self) -> float:
        if schedule := self.schedule():
            try:
                return cron.next_time(schedule, self.job.entered_at)
            except ValueError:  # Submission refuses such a schedule, but an edit may bring one.
                return math.inf
        return (self.number("DeferralTime") or 0) if self.states("DeferralTime") else 0


class Chunk:
    """One kind of node that a job asks for. Its expressions see the job's attributes behind its own."""

    __slots__ = ("_ad", "_job")

    def __init__(self, job: JobAd, ad: Ad) -> None:
        self._job = job
        self._ad = ad

    def own(self, name: str) -> Value | Expr | None:
        return self._ad.lookup(name.lower())

    def lookup(self, name: str) -> Value | Expr | None:
        value = self._ad.lookup(name)
        return self._job.lookup(name) if value is None else value

    def without(self, name: str) -> Ad:
        return Ad((key, value) for key, value in self._ad.items() if key.lower() != name.lower())

    def amount(self, name: str, default: int) -> int:
        value = self.own(name)
        number = as_number(value.evaluate(self) if isinstance(value, Expr) else value)
        return default if number is None else max(0, math.ceil(number))

    @property
    def count(self) -> int:
        return max(1, self.amount("Count", 1))


def as_number(value: Value | None) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None

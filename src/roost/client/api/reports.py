"""What the pool says of a job, a batch or a node at one moment, in plain words and values."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from roost.client.statuses import HELD, IDLE, RUNNING, SUSPENDED
from roost.core.words import split_words
from roost.errors import RoostError

if TYPE_CHECKING:
    from roost.client.api.jobs import Batch, Job

State = Literal["waiting", "running", "held", "suspended", "succeeded", "failed", "removed"]

# What the server is asked for, to make a Status.
COLUMNS = [
    "JobStatus", "CompletionDate", "EndCause", "ExitCode", "ExitSignal", "FailedDependency =!= undefined",
    "RemoveReason ?: HoldReason ?: WaitReason", "RemoteHost ?: LastRemoteHost", "RunTime", "MemoryUsage",
    "Cmd", "Arguments ?: Args", "Iwd", "Out", "Err",
]  # fmt: skip
FAILED = 'FinishedAt =!= undefined && (CompletionDate =?= undefined || ExitCode =!= 0 || EndCause =!= "exited")'

_QUEUED: dict[int, State] = {IDLE: "waiting", RUNNING: "running", HELD: "held", SUSPENDED: "suspended"}
_LIMITS = {"walltime": "time", "cputime": "CPU time", "memory": "memory"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """One job. `reason` says why it waits, is held, failed or was removed, and is otherwise empty."""

    job: "Job"
    state: State
    reason: str
    exit_code: int | None
    signal: int | None
    command: tuple[str, ...]
    node: str | None
    run_s: float | None
    memory_mb: int | None
    stdout_path: Path | None
    stderr_path: Path | None

    @property
    def ok(self) -> bool:
        return self.state == "succeeded"

    def stdout(self) -> str:
        """What the job has written so far."""
        return self._read(self.stdout_path)

    def stderr(self) -> str:
        return self._read(self.stderr_path)

    def _read(self, path: Path | None) -> str:
        if path is None:
            raise RoostError(f"job {self.job.id} keeps no such output")
        try:
            return os.fsdecode(path.read_bytes())
        except FileNotFoundError:
            if self.state in ("succeeded", "failed") and self.run_s is not None:
                raise
            return ""


def status_of(job: "Job", values: Sequence[Any]) -> Status:
    number, completed_at, cause, code, signal, doomed, reason, slot, run_s, memory_mb, *rest = values
    program, arguments, folder, *streams = (it if isinstance(it, str) else "" for it in rest)
    state: State
    if number in _QUEUED:
        state = _QUEUED[number]
    elif cause in _LIMITS:
        state, reason = "failed", f"it went over its {_LIMITS[cause]} limit"
    elif completed_at is None:
        state = "failed" if doomed else "removed"
    elif code == 0 and cause == "exited":
        state, reason = "succeeded", ""
    else:
        state, reason = "failed", f"it was killed by signal {signal}" if signal else f"it exited with status {code}"
    stdout, stderr = (None if it in ("", os.devnull) else Path(folder, os.path.expanduser(it)) for it in streams)
    return Status(
        job=job,
        state=state,
        reason=reason or "",
        exit_code=code,
        signal=signal,
        command=(program, *split_words(arguments, strict=False)),
        node=slot and slot.rpartition("@")[2],
        run_s=run_s,
        memory_mb=memory_mb,
        stdout_path=stdout,
        stderr_path=stderr,
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    """A batch's jobs, counted. `failed` includes those that were removed, and `running` those that are suspended."""

    batch: "Batch"
    size: int
    waiting: int
    running: int
    held: int
    succeeded: int
    failed: int

    @property
    def ok(self) -> bool:
        return 0 < self.succeeded == self.size


def progress_of(batch: "Batch", tally: Mapping[str, Any]) -> Progress:
    """`tally` is the answer to `Wait`, or a row of `Batches`."""
    counts = {int(status): count for status, count in tally["counts"].items()}
    size, succeeded, failed = tally["size"], tally["succeeded"], tally["failed"]
    running, held = counts.get(RUNNING, 0) + counts.get(SUSPENDED, 0), counts.get(HELD, 0)
    waiting = size - succeeded - failed - running - held
    return Progress(
        batch=batch, size=size, waiting=waiting, running=running, held=held, succeeded=succeeded, failed=failed
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    """A machine that runs jobs."""

    name: str
    up: bool
    cpus: int
    memory_mb: int
    gpus: int
    free_cpus: int
    free_memory_mb: int
    free_gpus: int

    @classmethod
    def _of(cls, row: Mapping[str, Any]) -> Self:
        names = {"cpus": "cpus", "memory_mb": "memory", "gpus": "gpus"}
        whole = {name: row["resources"].get(key, 0) for name, key in names.items()}
        free = {f"free_{name}": row["free"].get(key, 0) for name, key in names.items()}
        return cls(name=row["name"], up=row["state"] == "up", **whole, **free)

"""Python functions as jobs, behind the interface of `concurrent.futures`.

Each call is a job that runs `call`. One thread follows them all, and lives only while there are any, so a program
waits for its calls at exit as it does with the standard executors.
"""

import concurrent.futures
import contextlib
import itertools
import os
import pickle
import shutil
import sys
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, Unpack, cast

import cloudpickle

from roost.client.api.describing import describe
from roost.client.api.jobs import Job
from roost.client.api.options import Needs, Options, check_names
from roost.client.api.pool import Pool, connect
from roost.client.api.reports import COLUMNS, Status, status_of
from roost.client.api.waiting import STRANDED, Deadline, changes
from roost.client.statuses import IDLE, RUNNING
from roost.errors import RoostError

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class RemoteTraceback(Exception):
    """The cause of an exception that was raised on a node."""


class _Call(Future[Any]):
    def __init__(self, job: Job, files: Path, withdraw: Callable[["_Call"], bool]) -> None:
        super().__init__()
        self.job = job
        self.files = files
        self.withdrawn = False
        self.fault = ""  # Why the pool held it.
        self._withdraw = withdraw

    def cancel(self) -> bool:
        return self._withdraw(self) and super().cancel()


class Executor(concurrent.futures.Executor):
    """Runs each call as a job of `pool`, or of the pool that `connect` finds.

    `python` is the interpreter on the nodes, if its path is not this one's. It needs Roost, and the same minor version.
    """

    def __init__(self, pool: Pool | None = None, *, python: str | None = None, **needs: Unpack[Needs]) -> None:
        check_names(needs, Needs.__optional_keys__)
        self._session = (pool or connect())._session
        self._own_python = python is None
        self._sends_inputs = needs.get("inputs") is not None
        self._key = os.urandom(8).hex()
        options = cast("Options", {**needs, "inputs": needs.get("inputs") or (), "output": None})
        self._description = describe([sys.executable, "-P", "-m", "roost.client.api.call"], options)
        self._description["ad"] |= {"Cmd": python or sys.executable, "TransferOutput": "", "ExecutorKey": self._key}
        self._cursor: int = self._session.call("follow", select={"ids": [(0, None)]}, cursor=None)["cursor"]
        self._folder = Path(tempfile.mkdtemp(prefix="roost-calls-"))
        self._clear_up = weakref.finalize(self, _remove_folder, self._folder, os.getpid())
        self._numbers = itertools.count()
        self._lock = threading.RLock()  # Also held during a submit, so that no job's news comes before its future.
        self._calls: dict[int, _Call] = {}  # By cluster.
        self._watcher: threading.Thread | None = None
        self._is_shut = False

    def submit(
        self, fn: Callable[Arguments, Value], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Value]:
        search = [os.path.abspath(it) for it in (sys.path if self._own_python else sys.path[:1])]
        folder = "" if self._sends_inputs else os.getcwd()
        message = (sys.version_info[:2], folder, search, cloudpickle.dumps((fn, args, kwargs)))
        with self._lock:
            if self._is_shut:
                raise RuntimeError("cannot schedule new futures after shutdown")
            files = self._folder / str(next(self._numbers))
            files.with_suffix(".in").write_bytes(pickle.dumps(message))
            streams = {name: f"{files}.{name.lower()}" for name in ("In", "Out", "Err")}
            description = self._description | {"ad": self._description["ad"] | streams}
            answer = self._session.call("submit", description=description)
            call = _Call(Job(self._session, (answer["cluster"], 0)), files, self._withdraw)
            self._calls[answer["cluster"]] = call
            if self._watcher is None:
                self._watcher = threading.Thread(target=self._watch, name="roost-executor", daemon=False)
                self._watcher.start()
        for hint in answer["hints"] if files.name == "0" else ():
            warnings.warn(hint, stacklevel=2)
        return call

    def map(
        self,
        fn: Callable[..., Value],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        **more: Any,
    ) -> Iterator[Value]:
        """With `chunksize`, each job makes that many calls, which suits calls that are shorter than Python's start."""
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        rows = zip(*iterables, strict=False)
        chunks = iter(lambda: list(itertools.islice(rows, chunksize)), [])
        results = super().map(lambda chunk: [fn(*row) for row in chunk], chunks, timeout=timeout, **more)
        return (value for chunk in results for value in chunk)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_shut = True
            calls, watcher = list(self._calls.values()), self._watcher
        for call in reversed(calls) if cancel_futures else ():  # From the back, so that none starts meanwhile.
            call.cancel()
        if watcher is None:
            self._clear_up()
        elif wait and watcher is not threading.current_thread():
            watcher.join()

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        """Ctrl-C does not reach jobs as it would reach child processes, so it is passed on."""
        try:
            if kind is KeyboardInterrupt:
                self._interrupt()
            self.shutdown()
        except KeyboardInterrupt:
            self._interrupt()
            raise

    def _interrupt(self) -> None:
        self._session.call("act", action="remove", select=self._selection("true"), reason="its caller was interrupted")

    def _selection(self, condition: str) -> dict[str, Any]:
        return {"mine": True, "constraint": f'ExecutorKey == "{self._key}" && ({condition})'}

    def _withdraw(self, call: _Call) -> bool:
        with self._lock:
            if not (call.withdrawn or call.running() or call.done()):
                select = {"ids": [call.job._key], "constraint": "NumJobStarts == 0"}
                (result,) = self._session.call("act", action="remove", select=select, reason="cancelled")["results"]
                call.withdrawn = bool(result.get("done"))
            return call.withdrawn

    def _watch(self) -> None:
        select, show = self._selection(f"JobStatus != {IDLE}"), [STRANDED, *COLUMNS]
        try:
            for rows, self._cursor in changes(self._session, Deadline(None), self._cursor, select=select, show=show):  # noqa: B020
                for row in rows:
                    self._note(row)
                if self._retire_if_idle():
                    return
        except Exception as error:  # The pool has gone for good, so nothing else would end these futures.
            while not self._retire_if_idle():
                self._finish(next(iter(self._calls)), error)

    def _retire_if_idle(self) -> bool:
        with self._lock:
            if not self._calls:
                self._watcher = None
                if self._is_shut:
                    self._clear_up()
            return not self._calls

    def _note(self, row: dict[str, Any]) -> None:
        with self._lock:
            if (call := self._calls.get(row["cluster"])) is None:
                return
            if row["status"] == RUNNING and not (call.withdrawn or call.running()):
                call.set_running_or_notify_cancel()
        is_stranded, *values = row["values"]
        status = status_of(call.job, values)
        if row["ended"]:
            self._finish(row["cluster"], status)
        elif is_stranded is True:
            call.fault = status.reason
            call.job.remove(status.reason)

    def _finish(self, cluster: int, end: Status | Exception) -> None:
        with self._lock:
            call = self._calls.pop(cluster)
            if not (call.withdrawn or call.running()):
                call.set_running_or_notify_cancel()
        if call.withdrawn:
            call.cancel()
            call.set_running_or_notify_cancel()  # Only this wakes `wait` and `as_completed`.
        elif isinstance(end, Exception):
            call.set_exception(end)
        else:
            _deliver(call, end)
        for suffix in (".in", ".out", ".err"):
            call.files.with_suffix(suffix).unlink(missing_ok=True)


def _deliver(call: _Call, status: Status) -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.write(call.files.with_suffix(".err").read_text(errors="replace"))
    try:
        payload, story = pickle.loads(call.files.with_suffix(".out").read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError, ValueError):
        why = call.fault or status.reason or "it left early"
        call.set_exception(RoostError(f"job {call.job.id} gave no result: {why}"))
        return
    try:
        value = pickle.loads(payload)
    except Exception as error:
        if story is None:
            call.set_exception(error)
            return
        value = RoostError(f"job {call.job.id} raised what cannot be pickled: {story.strip().splitlines()[-1]}")
    if story is None:
        call.set_result(value)
    else:
        value.__cause__ = RemoteTraceback(f"in job {call.job.id} on {status.node}\n{story.rstrip()}")
        call.set_exception(value)


def _remove_folder(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # And not a forked child that exits.
        shutil.rmtree(folder, ignore_errors=True)

"""Running PRE, POST and HOLD scripts beside the manager, a few of each kind at a time."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

from roost.condor.dag.flow import JOB, POST, PRE, REMOVED, SKIPPED, Flow, Result, State
from roost.condor.dag.graph import Node

HOLD = "HOLD"
CANNOT_START = 127
TAIL_BYTES = 1000
# When a machine goes down, a script may be killed just before its manager. That must not count as its result.
SECOND_THOUGHT_S = 2.0


class Ended(NamedTuple):
    node: Node
    step: str
    result: Result
    complaint: str  # The end of its standard error.
    number: int


class Scripts:
    """`tell` is called from other threads. Hand what it gets to `forget`."""

    def __init__(self, flow: Flow, cluster: int, limits: dict[str, int], tell: Callable[[Ended], None]) -> None:
        self.counts: Counter[str] = Counter()  # Of those that are running.
        self._flow = flow
        self._cluster = cluster
        self._limits = limits
        self._tell = tell
        self._waiting: dict[str, deque[Node]] = {step: deque() for step in limits}
        self._running: dict[int, subprocess.Popen[bytes] | None] = {}
        self._started = 0

    def add(self, node: Node, step: str) -> None:
        self._waiting[step].append(node)

    def start_some(self) -> None:
        for step, nodes in self._waiting.items():
            while nodes and not 0 < self._limits[step] <= self.counts[step]:
                self._start(nodes.popleft(), step)

    def forget(self, ended: Ended) -> bool:
        """False if it was killed by `kill_all`."""
        if ended.number not in self._running:
            return False
        del self._running[ended.number]
        self.counts[ended.step] -= 1
        return True

    def kill_all(self) -> None:
        for process in filter(None, self._running.values()):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        self._running.clear()
        self.counts.clear()
        for nodes in self._waiting.values():
            nodes.clear()

    def _start(self, node: Node, step: str) -> None:
        script, folder = node.scripts[step], os.path.abspath(node.folder)
        macros = self._macros(node, step)
        command = [str(macros.get(word.upper(), word)) for word in script.words]
        nearby = os.path.join(folder, command[0])
        self._started += 1
        self.counts[step] += 1
        self._running[self._started] = None
        if step == PRE:
            self._flow.set_state(node, State.PRERUN)
        debug = script.debug and (os.path.join(folder, script.debug[0]), script.debug[1])
        try:
            output, error = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115 - `wait` closes them.
            process = self._running[self._started] = subprocess.Popen(
                [nearby if os.path.exists(nearby) else command[0], *command[1:]],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output if debug else subprocess.DEVNULL,
                stderr=error,
                process_group=0,
            )
        except OSError as trouble:
            why = f"{trouble.filename or command[0]}: {trouble.strerror}"
            self._tell(Ended(node, step, Result(CANNOT_START, why), "", self._started))
            return

        def wait(number: int) -> None:
            code = process.wait()
            if code in (-signal.SIGKILL, -signal.SIGTERM):
                time.sleep(SECOND_THOUGHT_S)
            with output, error:
                error.seek(max(0, error.seek(0, os.SEEK_END) - TAIL_BYTES))
                complaint = os.fsdecode(error.read(TAIL_BYTES)).strip()
                if debug:
                    ending = f"Signal={-code}" if code < 0 else f"ExitCode={code}"
                    banner = f"*** Node={node.name} Type={step} {ending} Completion={int(time.time())}"
                    streams = {"STDOUT": [output], "STDERR": [error], "ALL": [output, error]}[debug[1]]
                    complaint += _append(debug[0], f"{banner} Cmd='{' '.join(command)}'\n", streams)
            self._tell(Ended(node, step, Result(code), complaint, number))

        threading.Thread(target=wait, args=[self._started], daemon=True).start()

    def _macros(self, node: Node, step: str) -> dict[str, object]:
        flow = self._flow
        macros: dict[str, object] = {
            "$NODE": node.name,
            "$JOB": node.name,
            "$RETRY": flow.tries[node],
            "$MAX_RETRIES": node.retries,
            "$DAGID": self._cluster,
            "$DAG_STATUS": int(flow.verdict),
            "$NODE_COUNT": len(flow.states),
            "$QUEUED_COUNT": flow.counts[State.SUBMITTED],
            "$DONE_COUNT": flow.counts[State.DONE],
            "$FAILED_COUNT": flow.counts[State.ERROR],
            "$FUTILE_COUNT": flow.counts[State.FUTILE],
        }
        if step != POST:
            return macros
        pre = flow.results.get(flow.key(node, PRE))
        jobs = flow.results.get(flow.key(node, JOB)) or Result(SKIPPED if pre and pre.code else 0)
        counts = sorted(Counter(it for it in jobs.codes if it != REMOVED).items())
        return macros | {
            "$RETURN": jobs.code,
            "$PRE_SCRIPT_RETURN": pre.code if pre else -1,
            "$SUCCESS": jobs.code == 0,
            "$CLUSTERID": jobs.cluster,
            "$JOBID": f"{jobs.cluster}.{len(jobs.codes) - 1}",
            "$JOB_COUNT": len(jobs.codes),
            "$JOB_ABORT_COUNT": jobs.codes.count(REMOVED),
            "$EXIT_CODES": ",".join(str(code) for code, _ in counts),
            "$EXIT_CODE_COUNTS": ",".join(f"{code}:{count}" for code, count in counts),
            "$EXIT_CODE_LIST": ",".join("" if it == REMOVED else str(it) for it in jobs.codes),
        }


_appending = threading.Lock()


def _append(path: str, banner: str, streams: Iterable[IO[bytes]]) -> str:
    """Returns what went wrong, if anything."""
    try:
        with _appending, open(path, "ab") as file:
            file.write(os.fsencode(banner))
            for stream in streams:
                stream.seek(0)
                shutil.copyfileobj(stream, file)
    except OSError as error:
        return f" (cannot write {path}: {error.strerror})"
    return ""

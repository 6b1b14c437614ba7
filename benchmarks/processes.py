"""Run, time and weigh processes, and leave none behind.

Each gets a session of its own, so that Ctrl-C reaches only the benchmark, which then stops them in good order.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from benchmarks.results import BenchmarkError

Words = Sequence[str | Path]

PATIENCE_S = 900
GRACE_S = 10
PROGRAMS = Path(__file__).parent / "programs"
MB = 1e6


def environment(**more: str | Path) -> dict[str, str]:
    """This Python's commands come first, bytecode is kept, and no setting of the caller's takes part."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"
    return {"PATH": path, "LANG": "C.UTF-8", **{name: str(value) for name, value in more.items()}}


def program(name: str, *arguments: object, python: str | Path = sys.executable) -> list[str]:
    return [str(python), str(PROGRAMS / f"{name}.py"), *map(str, arguments)]


@dataclass
class Shell:
    """Commands that share a folder and an environment, and perhaps words that go before each."""

    folder: Path
    variables: Mapping[str, str]
    prefix: Words = ()

    def run(self, *words: str | Path, stdin: str = "") -> str:
        """Its output. A command that fails or hangs is an error."""
        with self.start(*words, stderr=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(stdin, timeout=PATIENCE_S)
            except subprocess.TimeoutExpired:
                raise BenchmarkError(f"{words[0]} did not end in {PATIENCE_S} s") from None
        if process.returncode:
            raise BenchmarkError(f"{words[0]} exited with {process.returncode}: {(errors or output)[-2000:]}")
        return str(output)

    @contextlib.contextmanager
    def start(self, *words: str | Path, stderr: IO[bytes] | int | None = None) -> Iterator[subprocess.Popen[str]]:
        """A process with pipes to and from it. If it is still there at the end, it and its descendants are stopped."""
        with subprocess.Popen(
            [*self.prefix, *words],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    _stop(process)


def _stop(process: subprocess.Popen[str]) -> None:
    descendants = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGTERM)
    if process.stdin:
        process.stdin.close()  # For those that read until the end, and ignore the signal.
    try:
        process.wait(GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
    for descendant in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            descendant.kill()


def hear(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    if line := process.stdout.readline():
        return str(line).strip()
    raise BenchmarkError(f"{process.args!r:.200} ended early, with status {process.wait()}")


def ask(process: subprocess.Popen[str], question: str) -> str:
    assert process.stdin
    with contextlib.suppress(BrokenPipeError):  # `hear` says how it ended.
        os.write(process.stdin.fileno(), f"{question}\n".encode())
    return hear(process)


@dataclass
class Watch:
    seconds: float = 0  # Set at the end of the block.


@contextlib.contextmanager
def stopwatch() -> Iterator[Watch]:
    watch, began = Watch(), time.perf_counter()
    yield watch
    watch.seconds = time.perf_counter() - began


def seconds(action: Callable[[], object]) -> float:
    with stopwatch() as watch:
        action()
    return watch.seconds


def wait_until(
    what: str, condition: Callable[[], object], pause_s: float = 0.02, patience_s: float = PATIENCE_S
) -> None:
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"gave up waiting for {what} after {patience_s:g} s")
        time.sleep(pause_s)


def cpu_s(pid: int) -> float:
    """Of all its threads, to the nanosecond: /proc counts only in ticks. The clock is clock_getcpuclockid(3)'s."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid: int, *, peak: bool = False) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024 / MB

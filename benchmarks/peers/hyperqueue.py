"""HyperQueue, from its wheel, in a network namespace. `programs/hyperqueue_driver.py` is its client."""

import contextlib
import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.bench import temporary_folder
from benchmarks.peers.namespace import isolated_shell, no_namespace
from benchmarks.peers.peer import Runner, Scheduler
from benchmarks.processes import Shell, ask, environment, program

# Runs a command so many times, with its output in a file or nowhere. Gives when it was submitted and when all had
# succeeded, in seconds since the epoch.
Driver = Callable[[Sequence[str], int, Path | None], list[float]]

VERSION = "import importlib.metadata as m; print(m.version('hyperqueue'))"


class HyperQueue(Scheduler):
    name = "HyperQueue"

    def __init__(self, python: Path) -> None:
        self._python = python.absolute()

    def most_jobs(self, slots: int) -> int:
        return 2_000

    def missing(self) -> str | None:
        with contextlib.suppress(OSError):
            if subprocess.run([self._python, "-c", VERSION], capture_output=True, check=False).returncode == 0:
                return no_namespace()
        return "python -m venv DIR && DIR/bin/pip install hyperqueue, then give --hyperqueue DIR/bin/python"

    def settings(self) -> str:
        version = Shell(Path(), environment()).run(self._python, "-c", VERSION).strip()
        return (
            f"{version}, the wheel's LocalCluster with one worker, one job of many tasks over an open connection, no "
            "output files and no journal on disk; the wheel's worker forks from a Python process, which slows it"
        )

    @contextlib.contextmanager
    def start(self, slots: int) -> Iterator[Runner]:
        def run(command: Sequence[str], jobs: int) -> float:
            began, ended = drive(command, jobs, None)
            return ended - began

        with self.driver(slots) as drive:
            yield run

    @contextlib.contextmanager
    def driver(self, slots: int) -> Iterator[Driver]:
        def drive(command: Sequence[str], jobs: int, output: Path | None) -> list[float]:
            return [float(word) for word in ask(process, json.dumps([command, jobs, output], default=str)).split()]

        with (
            temporary_folder() as folder,
            isolated_shell(folder, environment(HOME=folder, TMPDIR=folder, RUST_LOG="error")) as shell,
            shell.start(*program("hyperqueue_driver", slots, python=self._python)) as process,
        ):
            yield drive

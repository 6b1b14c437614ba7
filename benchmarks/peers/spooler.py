"""task-spooler: a queue in memory, with a waiting process for each job."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench import temporary_folder
from benchmarks.peers.peer import Runner, Scheduler, find
from benchmarks.processes import Shell, environment, stopwatch, wait_until
from benchmarks.results import expect


class Spooler(Scheduler):
    name = "task-spooler"

    def most_jobs(self, slots: int) -> int:
        return 960  # It holds, and remembers, only about a thousand.

    def missing(self) -> str | None:
        return None if find("tsp") else "apt install task-spooler"

    def settings(self) -> str:
        version = Shell(Path(), environment()).run("tsp", "-V").split()[2]
        return f"{version}, `tsp -n` for each job from a shell loop, no output files; its queue is not on disk"

    @contextlib.contextmanager
    def start(self, slots: int) -> Iterator[Runner]:
        def rows() -> list[list[str]]:
            return [line.split() for line in shell.run("tsp", "-l").splitlines()[1:]]

        def run(command: Sequence[str], jobs: int) -> float:
            shell.run("tsp", "-C")
            with stopwatch() as watch:
                shell.run("sh", "-ec", f"for _ in $(seq {jobs}); do tsp -n {shlex.join(command)}; done >/dev/null 2>&1")
                shell.run("tsp", "-w")
                wait_until("task-spooler's jobs", lambda: all(row[1] == "finished" for row in rows()), pause_s=0.002)
            expect("task-spooler's exit codes", [row[3] for row in rows()], ["0"] * jobs)
            return watch.seconds

        with temporary_folder() as folder:
            shell = Shell(folder, environment(TS_SOCKET=folder / "socket", TMPDIR=folder))
            try:
                shell.run("tsp", "-S", str(slots))
                yield run
            finally:
                shell.run("tsp", "-K")

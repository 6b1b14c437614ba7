"""HTCondor and Torque: a pool that you have started yourself, reached through the folder of its commands.

The commands get your environment. Give the pool two cores of this machine, and no other work.
"""

import contextlib
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from benchmarks.bench import temporary_folder
from benchmarks.peers.peer import Runner, Scheduler
from benchmarks.processes import Shell, stopwatch, wait_until
from benchmarks.results import expect


class Existing(Scheduler):
    own_slots = True
    commands: ClassVar[tuple[str, ...]]

    def __init__(self, folder: Path | None) -> None:
        self._commands = folder.absolute() if folder else None

    def most_jobs(self, slots: int) -> int:
        return 100

    def missing(self) -> str | None:
        if self._commands and all((self._commands / command).exists() for command in self.commands):
            return None
        return f"start a pool on two cores, and give --{self.name.lower()} the folder of {', '.join(self.commands)}"

    @contextlib.contextmanager
    def _shell(self) -> Iterator[Shell]:
        with temporary_folder() as folder:
            yield Shell(folder, {**os.environ, "PATH": f"{self._commands}:{os.environ['PATH']}"})


class HTCondor(Existing):
    name = "HTCondor"
    commands = ("condor_submit", "condor_wait", "condor_rm")

    def settings(self) -> str:
        return f"the pool behind {self._commands}, as configured; one submission with a user log, and no file transfer"

    @contextlib.contextmanager
    def start(self, slots: int) -> Iterator[Runner]:
        def run(command: Sequence[str], jobs: int) -> float:
            text = f"executable = {command[0]}\narguments = {' '.join(command[1:])}\nlog = jobs.log\n"
            (shell.folder / "jobs.sub").write_text(f"{text}should_transfer_files = NO\nqueue {jobs}\n")
            with stopwatch() as watch:
                cluster = shell.run("condor_submit", "-terse", "jobs.sub").partition(".")[0]
                with _undone_on_error(shell, "condor_rm", cluster):
                    shell.run("condor_wait", "jobs.log")
            expect("HTCondor's successes", (shell.folder / "jobs.log").read_text().count("(return value 0)"), jobs)
            (shell.folder / "jobs.log").unlink()
            return watch.seconds

        with self._shell() as shell:
            yield run


class Torque(Existing):
    name = "Torque"
    commands = ("qsub", "qdel")

    def settings(self) -> str:
        return f"the pool behind {self._commands}, as configured; one array, whose jobs each add a byte to one file"

    @contextlib.contextmanager
    def start(self, slots: int) -> Iterator[Runner]:
        def run(command: Sequence[str], jobs: int) -> float:
            (marks := shell.folder / "marks").write_text("")
            script = f"{shlex.join(command)}\nprintf %.1s $? >> {shlex.quote(str(marks))}\n"
            with stopwatch() as watch:
                array = shell.run("qsub", "-t", f"1-{jobs}", "-o", "/dev/null", "-e", "/dev/null", stdin=script).strip()
                with _undone_on_error(shell, "qdel", array):
                    wait_until("Torque's jobs", lambda: marks.stat().st_size >= jobs)
            expect("Torque's exit codes", marks.read_text(), "0" * jobs)
            return watch.seconds

        with self._shell() as shell:
            yield run


@contextlib.contextmanager
def _undone_on_error(shell: Shell, *removal: str) -> Iterator[None]:
    try:
        yield
    except BaseException:
        shell.run(*removal)
        raise

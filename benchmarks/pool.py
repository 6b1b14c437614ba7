"""A real Roost pool with default settings, in a temporary folder, driven by the commands that a user would type."""

import contextlib
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from benchmarks.bench import CORES, temporary_folder
from benchmarks.processes import Shell, ask, cpu_s, environment, program, seconds, wait_until
from benchmarks.results import BenchmarkError, expect
from roost.client.connection import Connection
from roost.condor.submit.submission import Submission
from roost.home import Home

SERVER = "head"
LOG = "jobs.log"
TRUE = f"executable = /bin/true\nlog = {LOG}\n"
NO_WORKER = "--no-worker"
LISTEN = "--listen=127.0.0.1:0"
EVENTS = {"submitted": b"\n000 (", "started": b"\n001 (", "succeeded": b"(return value 0)", "removed": b"\n009 ("}
ROLES = {
    "roost-keeper": "keepers",
    "roost-files": "file helper",
    "roost-nursery": "nursery",
    "roost-server": "server",
    "roost-worker": "worker",
    "roost-relay": "relay",
    "roost-supervisor": "supervisor",
}


def cores(count: int) -> tuple[str, ...]:
    return f"--cpus={count}", f"--memory={count * 1024}"


class Pool:
    def __init__(self, root: Path, cleanup: contextlib.ExitStack) -> None:
        self._root, self._cleanup = root, cleanup
        self._nodes: list[str] = []
        self.folder = root / "work"
        self.folder.mkdir()
        self.shell = self._shell(SERVER)
        self.run = self.shell.run

    def _shell(self, node: str) -> Shell:
        return Shell(self.folder, environment(HOME=self.folder, ROOST_HOME=self._root / node))

    def add_node(self, node: str, *command: str) -> None:
        """With `roost up` or `roost join`."""
        self._nodes.append(node)
        self._cleanup.callback(self._take_down, node)
        self._shell(node).run("roost", *command, "--name", node)

    def _take_down(self, node: str) -> None:
        self._shell(node).run("roost", "down")
        for log in (self._root / node).glob("logs/*"):
            if "Traceback" in (text := log.read_text(errors="replace")):
                raise BenchmarkError(f"{node} left this in {log.name}:\n{text[text.rindex('Traceback') :][:3000]}")

    def invite(self) -> str:
        return self.run("roost", "invite").strip()

    def connect(self) -> Connection:
        return Connection(Home(self._root / SERVER), start=False)

    def info(self) -> dict[str, Any]:
        with self.connect() as connection:
            return connection.call("info")

    @property
    def server_pid(self) -> int:
        return int(self.info()["pid"])

    def write(self, text: str) -> Path:
        (path := self.folder / "jobs.sub").write_text(f"initialdir = {self.folder}\n{text}\n")
        return path

    def describe(self, text: str) -> dict[str, Any]:
        """What `condor_submit` would send for this file, for submitting over an open connection."""
        submission = Submission(path := str(self.write(text)), lambda: 1)
        submission.read_all(path)
        return submission.description()

    def submit(self, text: str) -> int:
        """Gives the cluster."""
        return int(self.run("condor_submit", "-terse", self.write(text)).partition(".")[0])

    def run_jobs(self, text: str, jobs: int) -> float:
        """The seconds from `condor_submit` to the return of `condor_wait`."""
        path = self.write(f"{text}\nqueue {jobs}")
        taken_s = seconds(lambda: (self.run("condor_submit", path), self.run("condor_wait", LOG)))
        self.check_success(jobs)
        return taken_s

    def check_success(self, jobs: int) -> None:
        self.check_log(submitted=jobs, started=jobs, succeeded=jobs)

    def check_log(self, **wanted: int) -> None:
        """The user log has just these events. It is then deleted."""
        text = b"\n" + (self.folder / LOG).read_bytes()
        found = {event: count for event, mark in EVENTS.items() if (count := text.count(mark))}
        expect("events in the user log", found, wanted)
        (self.folder / LOG).unlink()

    def await_events(self, event: str, count: int) -> None:
        """Unlike `condor_wait`, this reads a huge log in next to no time."""
        mark, seen, tail = EVENTS[event], 0, b"\n"

        def enough() -> bool:
            nonlocal seen, tail
            while block := log.read(1 << 20):
                seen += (tail + block).count(mark)
                tail = (tail + block)[1 - len(mark) :]
            return seen >= count

        with open(self.folder / LOG, "rb") as log:
            wait_until(f"{count} jobs to be logged as {event}", enough)

    def totals(self, *flags: str) -> dict[str, int]:
        """The last line of `condor_q`: "jobs", "idle", "running" and so on."""
        line = self.run("condor_q", *flags).strip().splitlines()[-1]
        return {word: int(count) for count, word in re.findall(r"(\d+) (\w+)", line)}

    def cpu_s(self) -> defaultdict[str, float]:
        """What the living processes of all nodes have used so far, by role, and the jobs that their keepers ran."""
        used: defaultdict[str, float] = defaultdict(float)
        for node in self._nodes:
            supervisor = psutil.Process(int((self._root / node / "run/supervisor.pid").read_text().split()[0]))
            for process in (supervisor, *supervisor.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess, OSError):
                    if role := next(filter(None, map(ROLES.get, (process.name(), *process.cmdline()))), None):
                        used[role] += cpu_s(process.pid)
                    if role == "keepers":
                        times = process.cpu_times()
                        used["the jobs themselves"] += times.children_user + times.children_system
        return used

    def add_stand_ins(self, workers: int, cpus: int, *, finish: bool) -> "StandIns":
        """Returns when all are in the pool. With `finish` their jobs end at once, and without it never."""
        command = program("stand_ins", workers, cpus, "finish" if finish else "keep")
        process = self._cleanup.enter_context(self.shell.start(*command))
        expect("the stand-in workers", ask(process, self.invite()), "ready")
        return StandIns(process)


class StandIns:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def tasks_started(self) -> int:
        return int(ask(self._process, "count"))


@contextlib.contextmanager
def running_pool(*flags: str) -> Iterator[Pool]:
    with temporary_folder() as root, contextlib.ExitStack() as cleanup:
        pool = Pool(root, cleanup)
        pool.add_node(SERVER, "up", *(flags or cores(CORES)))
        yield pool

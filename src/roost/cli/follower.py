"""Following a submission to its end, and showing what its jobs wrote.

The jobs' output goes to stdout, and all else to stderr. It never hangs without a word: a wait is explained, and
when only a person can end it, it says so and returns, leaving the jobs in the queue.
"""

import os
import sys
from collections.abc import Iterator
from typing import Any

from roost.cli.progress import Tally, tally_batch
from roost.cli.why import failures
from roost.client.connection import Connection
from roost.client.statuses import COMPLETED, HELD, IDLE, REMOVED, RUNNING
from roost.condor.dag.family import IS_MANAGER
from roost.condor.text import one_line

TICK_S = 0.5
PATIENT_TICKS = 3  # With nothing running and nothing ending, before we ask why.
SAMPLE = 100
SMALL_RUN = 20  # Jobs. A larger run's output is left in its files.
OUTPUT_LIMIT = 16 * 1024  # For each file.
SUBJECT = 'strcat("Job ", ClusterId, ".", ProcId, isString(DAGNodeName) ? strcat(" of node ", DAGNodeName) : "")'
HAS_RUN = f"JobStatus == {COMPLETED} || (JobStatus == {REMOVED} && NumJobStarts > 0)"
OUTPUTS = ["Iwd", "Out", "Err"]


class Follower:
    def __init__(self, connection: Connection, cluster: int) -> None:
        self.cluster = cluster
        self.progress = "its jobs in the queue"
        self._connection = connection
        self._told: set[str] = set()
        self._erase = "\r\033[K" if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else ""

    def say(self, text: str) -> None:
        sys.stdout.flush()
        print(self._erase + one_line(text), file=sys.stderr)

    def follow(self) -> int:
        tally = self._wait(0)
        self.say(f"Submitted {tally.whole} as batch {self.cluster}.")
        still = 0
        while not tally.over:
            before, tally = tally, self._wait(TICK_S)
            still = still + 1 if tally == before and not tally.count(RUNNING) else 0
            if self._erase:
                print(f"{self._erase}{self.progress}", end="", file=sys.stderr, flush=True)
            elif before.tenths < tally.tenths < 10:
                self.say(self.progress)
            if tally.count(HELD) != before.count(HELD):
                self._explain_holds()
            if still and still % PATIENT_TICKS == 0 and self._is_stuck():
                break
        if tally.size <= SMALL_RUN:
            self._show_output()
        self._show_failures(tally)
        self.say(f"Batch {self.cluster}: {self.progress}.")
        if not tally.over:
            self.say(f"The rest stay in the queue. `roost cancel {self.cluster}` removes them.")
        return 0 if tally.ok else 1

    def _tally(self, timeout_s: float) -> Tally:
        return tally_batch(self._connection, self.cluster, timeout_s)

    def _ids(self) -> list[tuple[int, None]]:
        return [(self.cluster, None)]

    def _wait(self, timeout_s: float) -> Tally:
        tally = self._tally(timeout_s)
        self.progress = str(tally)
        return tally

    def _jobs(self, constraint: str, show: list[str], *, scope: str = "queue", limit: int = SAMPLE) -> list[Any]:
        select = {"ids": self._ids(), "constraint": constraint}
        rows: list[Any] = self._connection.call("jobs", select=select, scope=scope, show=show, limit=limit)["rows"]
        return rows

    def _tell(self, job: str, verb: str, reason: str) -> None:
        if reason not in self._told and len(self._told) < SMALL_RUN:
            self._told.add(reason)
            self.say(f"{job} {verb}: {reason}")

    def _explain_holds(self) -> bool:
        """Also says whether any may be released with nobody's help."""
        held = self._jobs(f"JobStatus == {HELD}", [SUBJECT, "HoldReason", "unparse(PeriodicRelease)"])
        for job, reason, _ in held:
            self._tell(job, "is held", reason)
        return any(release not in (None, "", "false", "undefined") for *_, release in held)

    def _is_stuck(self) -> bool:
        """Explain the wait, and say whether only a person can end it."""
        may_release = self._explain_holds()
        jobs = self._jobs(
            f"JobStatus != {HELD} && !(JobStatus == {RUNNING} && {IS_MANAGER})",
            [SUBJECT, "JobStatus", "WaitingFor", "WaitReason"],
        )
        for job, status, waiting_for, reason in jobs:
            if status == IDLE and waiting_for != "start":
                self._tell(job, "is waiting", reason)
        waits = {
            waiting_for if status == IDLE else "start" for _, status, waiting_for, _ in jobs if status != COMPLETED
        }
        if "match" in waits and self._machines_may_change():
            return False
        return not may_release and waits <= {"match"} and not self._wait(0).over

    def _machines_may_change(self) -> bool:
        """Whether a machine is away, or turns the jobs down only for now."""
        nodes = self._connection.call("nodes")["rows"]
        verdicts = self._connection.call("explain", select={"ids": self._ids()}, limit=SAMPLE)["rows"]
        return (
            not any(node["slots"] for node in nodes)
            or any(node["state"] != "up" for node in nodes)
            or any(verdict["unwilling"] or verdict["offline"] for verdict in verdicts if verdict["status"] == IDLE)
        )

    def _outputs(self) -> list[Any]:
        """The values of OUTPUTS, for each job that has run."""
        return self._jobs(HAS_RUN, OUTPUTS, scope="all")

    def _show_output(self) -> None:
        shown = set()
        for folder, *names in self._outputs():
            for name, stream in zip(names, (sys.stdout, sys.stderr), strict=True):
                path = os.path.join(folder, os.path.expanduser(name or os.devnull))
                if path not in shown and os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path):
                    shown.add(path)
                    self.say(f"--- {path.removeprefix(os.getcwd() + '/')}")
                    stream.writelines(self._tail(path))

    def _tail(self, path: str) -> Iterator[str]:
        with open(path, "rb") as file:
            skipped = file.seek(max(0, os.path.getsize(path) - OUTPUT_LIMIT))
            data = file.read(OUTPUT_LIMIT)
        if b"\0" in data:
            self.say("(not text)")
            return
        if skipped:
            self.say(f"(only the last {OUTPUT_LIMIT // 1024} KB)")
        yield os.fsdecode(data.removesuffix(b"\n")) + "\n"

    def _show_failures(self, tally: Tally) -> None:
        if tally.failed:
            for line in failures(self._connection, self.cluster, tails=tally.size > SMALL_RUN):
                self.say(line)

"""`roost logs`: what a job has written, its output on stdout and its errors on stderr.

While the job runs, that comes from its node through a visit. Afterwards it comes from the node that has the files. We
count the bytes of each stream, so either source carries on where the other stopped, and nothing is lost or repeated.
"""

import json
import sys
import time
from argparse import Namespace
from typing import Any

from roost.cli.bell import Bell
from roost.client.api.jobs import Job
from roost.client.api.pool import numbers_of
from roost.client.api.reports import COLUMNS, Status, status_of
from roost.client.api.session import Session
from roost.client.command import hint
from roost.client.connection import Connection
from roost.client.visiting import Visit, converse, raise_on_signals, show
from roost.condor.text import one_line
from roost.errors import InputError, RefusedError, RoostError, UnreachableError
from roost.protocol.visit import BLOCK, STDERR, STDOUT

AGAIN_S = 0.1  # For a job that is between being placed and having started, or between its exit and its delivery.
LONGEST_PAUSE_S = 0.5
PATIENCE_S = 10
STREAMS = {STDOUT: "Out", STDERR: "Err"}


class Reader:
    def __init__(self, connection: Connection, job: Job, lines: int | None, *, follow: bool) -> None:
        self._connection, self._job, self._lines, self._follow = connection, job, lines, follow
        self._place = {"cluster": int(job.batch.id), "index": job.index}
        self._select = {"ids": [list(self._place.values())]}
        self._offsets: dict[bytes, int] = {}
        self._run = 0  # Whose output the offsets are in.
        self._said = ""
        self._printed = False

    def read(self) -> int:
        bell, began = Bell(self._connection.home, self._select) if self._follow else None, time.monotonic()
        while True:
            status, runs, finished = self._look()
            if runs > self._run > 0:
                self._say("has started again")
                self._offsets, self._lines = {}, None
            self._run = runs
            if not (status.stdout_path or status.stderr_path):
                fix = "give its submit file `output` and `error`, or qsub a file other than /dev/null"
                raise RoostError(f"job {self._job.id} keeps neither its output nor its errors", fix=fix)
            if status.state in ("running", "suspended"):
                trouble = self._from_node()
                if not bell and not trouble:
                    return self._conclude(status)
                if not bell and trouble and time.monotonic() - began > PATIENCE_S:
                    raise trouble
                if trouble:
                    time.sleep(min(AGAIN_S + (time.monotonic() - began) / 100, LONGEST_PAUSE_S))
                    continue
            elif finished or not bell:
                if runs and (status.state != "removed" or not self._offsets):  # Else nothing was delivered.
                    self._from_files(status)
                return self._conclude(status)
            elif status.state in ("waiting", "held") and not status.reason.startswith("It is about to start"):
                self._say(f"is {status.state}", status.reason)
            if bell:
                bell.wait()

    def _look(self) -> tuple[Status, int, bool]:
        show = ["NumJobStarts ?: 0", "FinishedAt =!= undefined", *COLUMNS]
        rows = self._connection.call("jobs", select=self._select, scope="all", show=show)["rows"]
        if not rows:
            raise RefusedError("unknown_job", f"there is no job {self._job.id}", fix="`roost jobs` lists yours")
        runs, finished, *values = rows[0]
        return status_of(self._job, values), runs, finished

    def _from_node(self) -> RoostError | None:
        """Gives why it could not get to the end, if that may pass."""
        offsets = [self._offsets.get(kind) for kind in STREAMS]
        wish = {"kind": "output", "offsets": offsets, "lines": self._lines, "follow": self._follow}
        visit = Visit(self._connection.home, self._place | {"run": self._run}, wish, patience_s=0)
        visit.output = self._print
        try:
            self._offsets |= {kind.encode(): offset for kind, offset in visit.open()["offsets"].items()}
            converse(visit, stdin=False)
        except RoostError as error:
            passing = isinstance(error, RefusedError) and error.code != "denied"
            if not (passing or visit.ready or isinstance(error, UnreachableError)):
                raise
            return error
        finally:
            visit.leave()
        return None

    def _from_files(self, status: Status) -> None:
        paths = {STDOUT: status.stdout_path, STDERR: status.stderr_path}
        for kind, stream in STREAMS.items():
            if paths[kind] is None or (kind == STDERR and paths[STDOUT] == paths[STDERR]):
                continue
            asked: dict[str, Any] = {"stream": stream, "offset": self._offsets.get(kind), "lines": self._lines}
            where, sock = self._connection.stream("readoutput", **self._place, **asked)
            with sock, sock.makefile("rb") as source:
                answer = json.loads(source.readline() or b'{"error": "the connection was cut"}')
                left = answer.get("bytes", 0)
                while left and (data := source.read1(min(left, BLOCK))):
                    self._print(kind, data)
                    left -= len(data)
            error = "the connection was cut" if left else answer.get("error")
            was_delivered = status.state in ("succeeded", "failed")
            if error and (left or (was_delivered and kind not in self._offsets) or not answer.get("missing")):
                raise RoostError(one_line(f"cannot read {where['path']} on {where['node']}: {error}"))

    def _print(self, kind: bytes, data: bytes) -> None:
        show(kind, data)
        self._offsets[kind] = self._offsets.get(kind, 0) + len(data)
        self._printed = True

    def _conclude(self, status: Status) -> int:
        if status.state in ("waiting", "held", "failed", "removed"):
            verb = {"failed": "failed", "removed": "was removed"}.get(status.state, f"is {status.state}")
            self._say(verb, status.reason)
        elif not self._printed and self._lines != 0:
            hint(f"roost: job {self._job.id} has written nothing")
        return 0

    def _say(self, verb: str, reason: str = "") -> None:
        if verb != self._said or not reason:
            self._said = verb
            print(one_line(f"roost: job {self._job.id} {verb}{reason and ': '}{reason}"), file=sys.stderr, flush=True)


def logs(arguments: Namespace) -> int:
    raise_on_signals()
    session, (cluster, index) = Session(), numbers_of(arguments.id)
    with Connection(session.home, start=session.home.used) as connection:
        if index is None:
            index = _only_index(connection, cluster)
        return Reader(connection, Job(session, (cluster, index)), arguments.lines, follow=arguments.follow).read()


def _only_index(connection: Connection, cluster: int) -> int:
    rows = connection.call("jobs", select={"ids": [[cluster, None]]}, scope="all", show=["ProcId"], limit=2)["rows"]
    if len(rows) > 1:
        raise InputError(f"{cluster} is a batch of several jobs", fix=f"name one, such as {cluster}.{rows[0][0]}")
    return int(rows[0][0]) if rows else 0

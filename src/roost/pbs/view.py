"""A job's ad as PBS sees it: its id, name, state and exit status, whichever dialect submitted it.

Each display asks the server only for the attributes that it shows. A whole array is one `Job`, read from the server's
counts and its first element, so it costs nothing for each element.
"""

from __future__ import annotations

from roost.client.statuses import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED
from roost.pbs.ids import format_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from roost.client.connection import Connection
    from roost.pbs.ids import JobId

DELETED_STATUS = 271

# The attributes behind `Job.id` and `Job.state`, which are always read; behind `Job.name`; and behind `exit_status`.
BASIC = ("ClusterId", "ProcId", "IsArray", "JobStatus", "FinishedAt", "Exiting", "WaitingFor")
NAMING = ("JobName", "JobBatchName", "Cmd", "PbsArrayOption")
ENDING = ("EndCause", "ExitCode", "ExitSignal", "ExitBySignal")

_WAITING_STATES = {"dependency": "H", "array_limit": "H", "time": "W"}
_STATES = {RUNNING: "R", REMOVED: "E", COMPLETED: "C", HELD: "H", SUSPENDED: "S"}
_POSSIBLE_STATES = {IDLE: "QHW", RUNNING: "RE", REMOVED: "EC", COMPLETED: "C", HELD: "H", SUSPENDED: "S"}
LIMIT_STATUSES = {"memory": (-10, -27), "walltime": (-11, -29), "cputime": (-12, -28)}  # Torque's, PBS Pro's.


class Job:
    """A job, or if `counts` is not None a whole array. An attribute that has no plain value is None."""

    def __init__(self, values: dict[str, Any], server: str, counts: dict[int, int] | None = None) -> None:
        self.values = values
        self.server = server
        self.counts = counts

    def __getitem__(self, name: str) -> Any:
        value = self.values[name]
        return None if isinstance(value, dict) else value

    def number(self, name: str) -> int | None:
        """Users can put anything in some attributes, so this is None for whatever is not a number."""
        return int(self[name]) if isinstance(self[name], (int, float)) else None

    def text(self, name: str) -> str:
        return self[name] if isinstance(self[name], str) else ""

    def entries(self, name: str) -> list[Any]:
        """An attribute that is a list, with None for what is undefined in it."""
        if not isinstance(self.values[name], dict) or self.values[name]["expr"].replace(" ", "") == "{}":
            return []
        from roost.classad import UNDEFINED, parse

        def plain(value: object) -> Any:
            return [plain(item) for item in value] if isinstance(value, list) else None if value is UNDEFINED else value

        found = plain(parse(self.values[name]["expr"]).evaluate())
        return found if isinstance(found, list) else []

    @property
    def is_element(self) -> bool:
        return bool(self["IsArray"]) and self.counts is None

    @property
    def id(self) -> str:
        index = self["ProcId"] if self.is_element else None
        return format_id(self["ClusterId"], index, bool(self["IsArray"]), self.server)

    @property
    def base_name(self) -> str:
        return str(self["JobName"] or self["JobBatchName"] or str(self["Cmd"] or "").rpartition("/")[2] or "STDIN")

    @property
    def name(self) -> str:
        numbered = self.is_element and self["PbsArrayOption"] != "J"
        return f"{self.base_name}-{self['ProcId']}" if numbered else self.base_name

    @property
    def statuses(self) -> list[int]:
        return [self["JobStatus"]] if self.counts is None else [status for status, n in self.counts.items() if n]

    @property
    def state(self) -> str:
        if self.counts is not None:
            if self.counts.get(RUNNING) or self.counts.get(SUSPENDED):
                return "R"
            if self.counts.get(IDLE) or self.counts.get(HELD):
                return "Q"
            return "E" if self.counts.get(REMOVED) else "C"
        if self["FinishedAt"] is not None:
            return "C"
        if self["JobStatus"] == RUNNING and self["Exiting"]:
            return "E"
        return _STATES.get(self["JobStatus"]) or _WAITING_STATES.get(self["WaitingFor"], "Q")

    @property
    def has_run(self) -> bool:
        """Whether the job is in a run, or has ended after one. A job that waits for another run shows none."""
        return self.counts is None and self["JobCurrentStartDate"] is not None and self.state in "RSEC"

    @property
    def cpu_s(self) -> float:
        return float((self["RemoteUserCpu"] or 0) + (self["RemoteSysCpu"] or 0))

    def letter(self, pro: bool) -> str:
        """The state, in which PBS Pro has its own letters for a finished job and an array that has begun."""
        state = self.state
        return {"C": "F", "R": "R" if self.counts is None else "B"}.get(state, state) if pro else state


def exit_status(job: Job, *, pro: bool = False) -> int | None:
    if job.counts is not None or job.state != "C":
        return None
    if job["EndCause"] in LIMIT_STATUSES:
        return LIMIT_STATUSES[job["EndCause"]][pro]
    if job["JobStatus"] == REMOVED:
        return DELETED_STATUS
    # A script that dies of a signal is reported by its login shell, as an exit with 128 + N.
    return 256 + (job.number("ExitSignal") or 0) if job["ExitBySignal"] else job.number("ExitCode")


class Reader:
    """Reads these attributes of the jobs in a scope. After a read, `server` is the server's name."""

    def __init__(self, connection: Connection, attributes: Iterable[str], scope: str = "recent") -> None:
        self.connection = connection
        self.show = list(dict.fromkeys([*BASIC, *attributes]))
        self.scope = scope
        self.server = ""

    def jobs(self, select: dict[str, Any]) -> Iterator[Job]:
        """Every job and element, as they arrive."""
        self.server = self.server or self.connection.call("info")["name"]
        for row in self.connection.rows("jobs", select=select, scope=self.scope, show=self.show):
            yield Job(dict(zip(self.show, row, strict=True)), self.server)

    def submissions(self, select: dict[str, Any]) -> list[Job]:
        """Every job that is not in an array, and every array as a whole."""
        answer = self.connection.call("batches", select=select, scope=self.scope, show=self.show)
        self.server = answer["name"]
        jobs = []
        for row in answer["rows"]:
            job = Job(dict(zip(self.show, row["values"], strict=True)), self.server)
            if job["IsArray"]:
                job.counts = {int(status): count for status, count in row["counts"].items()}
                job.counts[IDLE] = job.counts.get(IDLE, 0) + row["unborn"]
                if row["gone"] == row["size"]:  # Its removed elements have all left the queue.
                    job.counts[COMPLETED] = job.counts.get(COMPLETED, 0) + job.counts.pop(REMOVED, 0)
            jobs.append(job)
        return jobs

    def in_states(self, select: dict[str, Any], states: set[str], *, expand: bool) -> Iterator[Job]:
        """The selected jobs that are in these states. An array is opened only if its counts allow for one."""
        statuses = {status for status, possible in _POSSIBLE_STATES.items() if not states.isdisjoint(possible)}
        found: Iterable[Job] = self.submissions(select | {"constraint": None} if expand else select)
        if expand:
            ids = [[job["ClusterId"], None] for job in found if not statuses.isdisjoint(job.statuses)]
            found = self.jobs({"ids": ids, "constraint": select.get("constraint")}) if ids else []
        return (job for job in found if job.state in states)

    def named(self, ids: list[JobId], *, expand: bool) -> list[list[Job]]:
        """What each id names, which is nothing if it is unknown. With `expand`, an array is its elements."""
        found: dict[tuple[int, int | None], list[Job]] = {}
        if single := [job.key for job in ids if expand or job.index is not None]:
            for job in self.jobs({"ids": single}):
                found[job["ClusterId"], job["ProcId"]] = [job]
                if expand:
                    found.setdefault((job["ClusterId"], None), []).append(job)
        if whole := [job.key for job in ids if not expand and job.index is None]:
            found |= {(job["ClusterId"], None): [job] for job in self.submissions({"ids": whole})}
        return [found.get((job.cluster, job.index), []) if job.belongs_to(self.server) else [] for job in ids]

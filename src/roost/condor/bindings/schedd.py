"""`Schedd`: the queue, as condor_submit, condor_q, condor_history, condor_rm and condor_qedit reach it."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from roost.classad.wire import to_wire
from roost.client.api.session import Session
from roost.condor.acting import TOTALS
from roost.condor.bindings.ads import ClassAd, ExprTree, from_row
from roost.condor.bindings.enums import JobAction
from roost.condor.bindings.exceptions import HTCondorValueError, translated
from roost.condor.bindings.submit import ItemData, Submit, read_jobs, statement_for
from roost.condor.pool_names import check_pool_name
from roost.condor.selection import expression, id_condition, job_id
from roost.condor.submit import send
from roost.condor.submit.submission import Submission

Constraint = str | ExprTree | bool | None
JobSpec = list[str] | str | ExprTree | int

_ACTIONS: dict[JobAction, dict[str, Any]] = {
    JobAction.Hold: {"action": "hold"},
    JobAction.Release: {"action": "release"},
    JobAction.Remove: {"action": "remove"},
    JobAction.RemoveX: {"action": "force"},
    JobAction.Vacate: {"action": "vacate"},
    JobAction.VacateFast: {"action": "vacate", "grace_s": 0},
    JobAction.Suspend: {"action": "suspend"},
    JobAction.Continue: {"action": "continue"},
}


class SubmitResult:
    def __init__(self, session: Session, cluster: int, count: int) -> None:
        self._session = session
        self._cluster = cluster
        self._count = count

    def cluster(self) -> int:
        return self._cluster

    __int__ = cluster

    def first_proc(self) -> int:
        return 0

    def num_procs(self) -> int:
        return self._count

    def clusterad(self) -> ClassAd:
        select = {"ids": [(self._cluster, None)]}
        with translated():
            rows = self._session.call("jobs", select=select, scope="all", limit=1)["rows"]
        ad = from_row(rows[0]) if rows else ClassAd()
        ad.pop("ProcId", None)
        return ad

    def __repr__(self) -> str:
        return f"SubmitResult(cluster={self._cluster}, num_procs={self.num_procs()})"


class Schedd:
    def __init__(self, location: Mapping[str, Any] | None = None) -> None:
        self._session = Session()
        if location is not None:
            with translated(), self._session.connection() as connection:
                check_pool_name(connection, location.get("Name") or location["MyAddress"])

    def submit(
        self,
        description: Submit,
        count: int = 0,
        spool: bool = False,
        itemdata: ItemData | None = None,
        queue: str | None = None,
    ) -> SubmitResult:
        if spool:
            raise HTCondorValueError("Roost's bindings do not spool; leave that out, or run condor_submit -spool")
        if queue is not None and (count or itemdata is not None):
            raise ValueError("queue and count/itemdata are mutually exclusive")
        statement = Submit(queue=queue).getQArgs() if queue is not None else None
        if itemdata is not None:
            statement = statement_for(itemdata)
        with translated():
            return self._send(read_jobs(description, self._reserve, count, statement))

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        """Jobs are queued when the block ends, and not if it raises."""
        transaction = Transaction(self._reserve)
        yield transaction
        with translated():
            for submission in transaction.submissions:
                self._send(submission)

    def query(
        self,
        constraint: Constraint = None,
        projection: Sequence[str] = (),
        callback: Callable[[ClassAd], Any] | None = None,
        limit: int = -1,
    ) -> list[Any]:
        ads = self._ads(constraint, projection, limit, scope="queue")
        return ads if callback is None else [kept for kept in map(callback, ads) if kept is not None]

    def xquery(
        self, constraint: Constraint = None, projection: Sequence[str] = (), limit: int = -1, *, requirements: str = ""
    ) -> Iterator[ClassAd]:
        return iter(self._ads(requirements or constraint, projection, limit, scope="queue"))

    def history(
        self,
        constraint: Constraint = None,
        projection: Sequence[str] = (),
        match: int = -1,
        since: int | str | ExprTree | None = None,
    ) -> list[ClassAd]:
        job = job_id(str(since))
        until = id_condition(job) if job else condition(since)
        return self._ads(constraint, projection, match, scope="history", until=until)

    def act(self, action: JobAction, job_spec: JobSpec, reason: str | tuple[str, int] | None = None) -> ClassAd:
        text, subcode = reason if isinstance(reason, tuple) else (reason or "Python-initiated action", 0)
        counts = self._act(job_spec, reason=text, subcode=subcode, **_ACTIONS[action])
        totals = {name: sum(counts[key] for key in keys) for name, keys in TOTALS.items()}
        changed = int(counts["done"] > 0)
        return ClassAd({"TotalError": 0, **totals, "TotalJobAds": counts.total(), "TotalChangedAds": changed})

    def edit(self, job_spec: JobSpec, attr: str, value: Any) -> int:
        """`value` is an expression, so text needs quotes. Gives the number of jobs."""
        field = ClassAd({attr: ExprTree(condition(value if isinstance(value, ExprTree) else str(value)))}).fields[attr]
        counts = self._act(job_spec, action="edit", edits={attr: to_wire(field)})
        if counts["denied"]:
            raise HTCondorValueError(f"{counts['denied']} of these jobs are not yours, and were not changed")
        return counts["done"]

    def reschedule(self) -> None:
        """Jobs are scheduled as they come."""

    def _reserve(self) -> int:
        return int(self._session.call("reserve")["cluster"])

    def _send(self, submission: Submission) -> SubmitResult:
        with self._session.connection() as connection:
            cluster = send(connection, submission)["cluster"]
        for warning in submission.remarks.warnings:
            warnings.warn(warning, stacklevel=3)
        return SubmitResult(self._session, cluster, submission.count)

    def _ads(self, constraint: Constraint, projection: Sequence[str], limit: int, **fields: Any) -> list[ClassAd]:
        fields |= {"select": {"constraint": condition(constraint)}, "limit": None if limit < 0 else limit}
        with translated():
            rows = self._session.call("jobs", show=list(projection) or None, raw=True, **fields)["rows"]
        return [from_row(row) for row in rows]

    def _act(self, job_spec: JobSpec, **fields: Any) -> Counter[str]:
        counts: Counter[str] = Counter()
        if job_spec == []:  # To the server, no ids means all jobs.
            return counts
        selection = _selection(job_spec)
        with translated():
            for result in self._session.call("act", select=selection, **fields)["results"]:
                counts.update(result or {"missing": int("ids" in selection)})
        return counts


class Transaction:
    def __init__(self, reserve: Callable[[], int]) -> None:
        self._reserve = reserve
        self.submissions: list[Submission] = []

    def add(self, description: Submit, count: int) -> int:
        with translated():
            submission = read_jobs(description, self._reserve, count)
            submission.cluster = submission.cluster or self._reserve()
        self.submissions.append(submission)
        return submission.cluster


def condition(constraint: Constraint | int) -> str | None:
    """What the server reads. Text is in the old syntax, as on a command line."""
    if isinstance(constraint, ExprTree):
        return str(constraint.tree)
    with translated():
        return None if constraint is None or constraint == "" else expression(str(constraint), "constraint")


def _selection(job_spec: JobSpec) -> dict[str, Any]:
    if not isinstance(job_spec, list | str | int | ExprTree):
        raise TypeError("The job_spec must be list of strings, a string, an int, or an ExprTree.")
    words = [str(it) for it in (job_spec if isinstance(job_spec, list) else [job_spec])]
    if all(re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,15})?", word) for word in words):
        return {"ids": [job_id(word) for word in words]}
    if isinstance(job_spec, list) or not words[0]:
        raise ValueError("a job_spec is a constraint, or strings of the form clusterID[.procID]")
    return {"constraint": condition(job_spec)}

"""condor_q's default view: a row for each submission, each DAG, or all of an owner's that share a batch name.

It is made from the server's counts for each submission, so it costs nothing per job.
"""

from __future__ import annotations

from roost.condor.dag.family import ancestry
from roost.condor.query.job_tables import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED
from roost.condor.query.table import Column, lay_out
from roost.condor.query.values import cell, date, number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from roost.condor.query.sources import Source

    Submission = dict[str, Any]  # A row of the server's answer to `Batches`.

SHOW = ["Owner", "JobBatchName", "JobName", "QDate", "DAGManJobId", "DAG_NodesTotal", "DAG_NodesDone"]
MANAGER, NODES, NODES_DONE = 4, 5, 6  # Places in SHOW.
COLUMNS = [
    Column("OWNER", -8),
    Column("BATCH_NAME", -12),
    Column("  SUBMITTED", -11),
    *(Column(heading, 6) for heading in ("DONE", "RUN ", "IDLE", "HOLD", "TOTAL")),
    Column("JOB_IDS", 0),
]
HOLD_COLUMN = 6


def sum_counts(submissions: Iterable[Submission]) -> dict[str, int]:
    total: dict[str, int] = {}
    for submission in submissions:
        for status, count in submission["counts"].items():
            total[status] = total.get(status, 0) + count
    return total


def label(submission: Submission) -> str:
    _, batch_name, job_name, *_ = submission["values"]
    return cell(batch_name or job_name or f"ID: {submission['cluster']}")


def is_manager(submission: Submission) -> bool:
    return submission["values"][NODES] is not None


def grouped(submissions: list[Submission]) -> list[list[Submission]]:
    managers = {it["cluster"]: it["values"][MANAGER] for it in submissions}
    dags = {it["cluster"] for it in submissions if is_manager(it)}
    batches: dict[tuple[str, str | int], list[Submission]] = {}
    for submission in submissions:
        owner, name, *_ = submission["values"]
        top = ancestry(submission["cluster"], managers)[0]
        key = top if top in dags else cell(name) if name else submission["cluster"]
        batches.setdefault((cell(owner), key), []).append(submission)
    return list(batches.values())


def id_range(batch: list[Submission]) -> str:
    first, last = batch[0], batch[-1]
    start = f"{first['cluster']}.{first['first']}"
    if first is not last:
        return f"{start} ... {last['cluster']}.{last['last']}"
    return start if first["first"] == first["last"] else f"{start}-{first['last']}"


def batch_table(batches: list[list[Submission]]) -> Iterator[str]:
    """The HOLD column is left out if there are jobs and none is held."""
    columns, rows = list(COLUMNS), [_row(batch) for batch in batches]
    if rows and all(row[HOLD_COLUMN] == "_" for row in rows):
        del columns[HOLD_COLUMN]
        for row in rows:
            del row[HOLD_COLUMN]
    return lay_out(columns, rows)


def _row(batch: list[Submission]) -> list[str]:
    """For a DAG, DONE and TOTAL count nodes. Its managers count as jobs only when they are held."""
    owner, _, _, submitted_at, *_ = batch[0]["values"]
    managers, jobs = [it for it in batch if is_manager(it)], [it for it in batch if not is_manager(it)]
    count = sum_counts(jobs).get
    if managers:
        done, total = (sum(int(number(it["values"][at])) for it in managers) for at in (NODES_DONE, NODES))
    else:
        done = sum(it["gone"] for it in jobs) + count(COMPLETED, 0) + count(REMOVED, 0)
        total = sum(it["size"] for it in jobs)
    figures = (done, count(RUNNING, 0) + count(SUSPENDED, 0), count(IDLE), sum_counts(batch).get(HELD), total)
    ids = id_range(jobs or managers)
    return [cell(owner), label(batch[0]), date(submitted_at), *(str(n or "_") for n in figures), ids]


def count_jobs(jobs: Source) -> list[Submission]:
    """What the server would say of these jobs, for those that come from a file."""
    submissions: dict[str, Submission] = {}
    for cluster, index, status, size, *values in jobs.values(
        ["ClusterId", "ProcId", "JobStatus", "TotalSubmitProcs", *SHOW]
    ):
        new = {"cluster": int(number(cluster)), "first": cell(index), "counts": {}, "values": values}
        submission = submissions.setdefault(cell(cluster), new)
        counts = submission["counts"]
        counts[cell(status)] = counts.get(cell(status), 0) + 1
        present = sum(counts.values())
        whole = max(int(number(size)), present)
        submission.update(last=cell(index), size=whole, gone=whole - present)
    return list(submissions.values())

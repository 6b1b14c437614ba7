"""condor_q: list the jobs in the queue."""

from __future__ import annotations

import gc
import os

from roost.client.command import complain, hint, run
from roost.client.connection import Connection
from roost.condor.dag.family import node_clusters
from roost.condor.flags import ABSENT, ADDRESS, ANY_POOL, DEBUG, DIFFERENT, NO_EFFECT, Command, Flag
from roost.condor.pool_names import abroad, pool_named
from roost.condor.query import batches, custom, job_tables
from roost.condor.query.sources import Asked, read_ads
from roost.condor.query.table import cells, lay_out, needs, print_lines, screen_width
from roost.condor.query.values import cell
from roost.condor.selection import constraint_of, select
from roost.errors import InputError, RefusedError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from roost.condor.flags import Line
    from roost.condor.query.batches import Submission
    from roost.condor.query.sources import Source

OWN_VERDICT = "The analysis is the scheduler's own verdict on the whole pool; condor_status -constraint tests machines."
COMMAND = Command(
    "condor_q",
    "[flags] [CLUSTER | CLUSTER.PROC | OWNER]...",
    "List your jobs in the queue, or those that are named.",
    (
        Flag("c|onstraint", "EXPR", "Only jobs for which this is true."),
        Flag("al|lusers all-|users", "", "Everyone's jobs, not only yours."),
        Flag("s|ubmitter", "OWNER", "This user's jobs."),
        Flag("g|lobal", "", "This pool's queue, and then everyone's jobs in each pool that it flocks with."),
        Flag("lim|it", "N", "At most this many rows."),
        Flag("ba|tch pro|gress", "", "A row for each submission, DAG or batch name; the default."),
        Flag("nob|atch", "", "A row for each job."),
        Flag("r|un", "", "Running jobs, with their slots."),
        Flag("idl|e", "", "Idle jobs, with their requests."),
        Flag("ho|ld hel|d", "", "Held jobs, with the reasons."),
        Flag("hold-c|odes holdc|odes", "", "A row for each owner and hold code, with the job held longest."),
        Flag("io", "", "The bytes transferred for each job, in progress or not.", DIFFERENT),
        Flag("da|g", "", "With -nobatch, list a DAG's jobs under its manager, by the names of their nodes."),
        Flag("to|tals", "", "Only the totals."),
        Flag("cp|utime", "", "With -nobatch or -run, show CPU time in place of run time."),
        Flag("cur|rentrun", "", "Run time is that of the current or last run; the default."),
        Flag("cum|ulative-time", "", "Run time is that of all runs."),
        Flag("be|tter-analyze better-analyse", "", "Say why jobs wait; :summary gives one line each.", modifiers=True),
        Flag("an|alyze analyse", "", "The same, without the jobs' requirements in full.", modifiers=True),
        *custom.FLAGS,
        Flag("j|obads", "FILE", "Read jobs from a file that -long or -json wrote.", modifiers=True),
        Flag("st|ream-results", "", "Print rows as they arrive; the default."),
        Flag("e|xpert", "", "Errors are always short.", NO_EFFECT),
        Flag("verb|ose", "", "The analysis always says all that it knows.", NO_EFFECT),
        Flag("nouserp|rios", "", "The analysis does not depend on users' priorities.", NO_EFFECT),
        Flag("sched|d-constraint", "EXPR", "A pool has one queue.", NO_EFFECT),
        Flag("n|ame", "SCHEDD", "The same as -pool, since a pool has one queue.", DIFFERENT),
        ANY_POOL,
        ADDRESS,
        DEBUG,
        Flag("u|serlog", "FILE", "condor_watch_q -files reads user logs.", ABSENT),
        Flag("fact|ory", "", "The TOTAL column counts the jobs that are not yet in the queue too.", ABSENT),
        Flag("jobse|t", "", "Give submissions one batch name to see them as one row.", ABSENT),
        Flag("au|tocluster", "", "Use -af to list the jobs' requests.", ABSENT),
        Flag("gro|up-by", "", "Use -af with sort and uniq -c.", ABSENT),
        Flag("gri|d", "", "There is no grid universe.", ABSENT),
        Flag("unmat|chable", "", "Use -constraint 'WaitingFor == \"match\"'.", ABSENT),
        Flag("rev|erse-analyze", "", OWN_VERDICT, ABSENT),
        Flag("ma|chine", "NAME", OWN_VERDICT, ABSENT),
        Flag("mc|onstraint slotc|onstraint", "EXPR", OWN_VERDICT, ABSENT),
        Flag("sl|otads", "FILE", OWN_VERDICT, ABSENT),
        Flag("userp|rios", "FILE", OWN_VERDICT, ABSENT),
    ),
)

FILTERS = {
    "run": job_tables.ON_A_MACHINE,
    "idle": "JobStatus == 1",
    "hold": "JobStatus == 5",
    "hold-codes": "JobStatus == 5",
}
WITHOUT_TOTALS = ("run", "idle")
ANALYZED_JOBS = 100


class Queue:
    """The selected jobs of the pool."""

    def __init__(self, connection: Connection, selection: dict[str, Any], limit: int | None) -> None:
        self._connection = connection
        self._selection = selection
        self.jobs: Source = Asked(connection, "jobs", select=selection, limit=limit)

    def submissions(self) -> list[Submission]:
        rows: list[Submission] = self._connection.call("batches", select=self._selection, show=batches.SHOW)["rows"]
        return rows

    def counts(self) -> dict[str, int]:
        if any(self._selection.get(it) for it in ("ids", "owners", "constraint")):
            return batches.sum_counts(self.submissions())
        totals: dict[str, int] = self._connection.call("info")["my_counts" if self._selection["mine"] else "counts"]
        return totals

    def title(self) -> str:
        info = self._connection.result or self._connection.call("info")
        return f"Schedd: {info['name']} : <{info['address']}>"

    def wider_totals(self) -> Iterator[str]:
        info = self._connection.result
        if info["shared"]:
            yield job_tables.total(info["user"], info["my_counts"])
        yield job_tables.total("all users", info["counts"])


class SavedQueue:
    """The selected jobs of a file."""

    def __init__(self, path: str, selection: dict[str, Any], limit: int | None) -> None:
        self._path = path
        self.jobs: Source = read_ads(path).selected(selection).first(limit)

    def submissions(self) -> list[Submission]:
        return batches.count_jobs(self.jobs)

    def counts(self) -> dict[str, int]:
        return batches.sum_counts(self.submissions())

    def title(self) -> str:
        return f"Jobads: {cell(self._path)}"

    def wider_totals(self) -> Iterator[str]:
        return iter(())


def condor_q(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    given = line.value("name") or line.value("pool")
    status = _show(line, pool_named(given))
    if "global" in line and given is None:
        with Connection() as connection:
            partners = connection.call("partners")["pools"]
        for name in partners:
            try:
                _show(line, abroad(name))
            except RefusedError as error:  # One that is away must not hide the rest.
                complain("condor_q", error)
                status = 1
    return status


def _show(line: Line, connection: Connection) -> int:
    selection, limit = _selection(line), line.integer("limit", minimum=-1)
    selection["mine"] &= type(connection) is Connection  # Nothing in another pool is ours.
    limit = None if limit == -1 else limit
    output = custom.chosen_output(line)
    with connection:
        if line.last("better-analyze", "analyze"):
            return _analyze(line, connection, selection, limit)
        path = line.value("jobads")
        if path is None and ("dag" in line or not (output or _table_for_each_job(line))):
            whole = [cluster for cluster, index in selection.get("ids", ()) if not index]
            selection["ids"] = [*selection.get("ids", ()), *((it, None) for it in node_clusters(connection, whole))]
        queue = Queue(connection, selection, limit) if path is None else SavedQueue(path, selection, limit)
        if output:
            output.print(queue.jobs)
        elif "totals" in line:
            counts = queue.counts()
            print(job_tables.banner(queue.title()))
            _print_totals(queue, counts)
        elif "hold-codes" in line:
            _print_hold_codes(line, queue)
        elif view := _table_for_each_job(line):
            _print_jobs(line, queue, view)
        else:
            _print_batches(line, queue, limit)
    return 0


def _selection(line: Line) -> dict[str, Any]:
    states = " || ".join(condition for flag, condition in FILTERS.items() if flag in line)
    named = line.operands + line.values("submitter")
    # Root sees everyone's jobs, as HTCondor's queue superuser does.
    everyones = named or "allusers" in line or os.getuid() == 0 or not _configured("CONDOR_Q_ONLY_MY_JOBS")
    return {**select(named, constraint_of(line.values("constraint"), states)), "mine": not everyones}


def _configured(switch: str) -> bool:
    """These switches are on unless HTCondor's configuration turns them off."""
    from roost.condor.config import lookup

    return (lookup(switch) or "").strip().lower() not in ("false", "f", "no", "0")


def _table_for_each_job(line: Line) -> str | None:
    """The name of the table to print, or None for the batch view."""
    choice = line.last("batch", "nobatch")
    if choice and choice.name == "batch":
        if "aaf" in line:
            raise InputError("-aaf adds to a table of jobs, not of batches", fix="leave out -batch")
        return None
    if view := line.last("run", "idle", "hold", "io"):
        return view.name
    return "nobatch" if choice or "aaf" in line or not _configured("CONDOR_Q_DASH_BATCH_IS_DEFAULT") else None


def _print_batches(line: Line, queue: Queue | SavedQueue, limit: int | None) -> None:
    if unused := line.last("cputime", "cumulative-time"):
        hint(f"condor_q: -{unused.name} has no effect without -nobatch")
    gc.disable()  # All the rows are kept, so looking for garbage among them would only take time.
    submissions = queue.submissions()
    table = batches.batch_table(batches.grouped(submissions)[:limit])
    print(job_tables.banner(queue.title()))
    print_lines(table, screen_width(line))
    print()
    _print_totals(queue, batches.sum_counts(submissions))


def _print_jobs(line: Line, queue: Queue | SavedQueue, view: str) -> None:
    swaps = {job_tables.OWNER: job_tables.OWNER_OR_NODE} if "dag" in line else {}
    if clock := line.last("cputime", "cumulative-time"):
        swaps[job_tables.RUN_TIME] = job_tables.CPU_TIME if clock.name == "cputime" else job_tables.ALL_RUNS_TIME
    columns = [swaps.get(column, column) for column in job_tables.TABLES[view]] + custom.added_columns(line)
    show = [*needs(columns), "JobStatus"]
    counts: dict[str, int] = {}

    def counted(rows: Iterable[list[Any]]) -> Iterator[list[Any]]:
        for row in rows:
            status = str(row[len(show) - 1])
            counts[status] = counts.get(status, 0) + 1
            yield row

    title, width = queue.title(), screen_width(line)
    rows = (
        job_tables.under_managers(queue.jobs.values(show + job_tables.LINEAGE))
        if "dag" in line
        else queue.jobs.values(show)
    )
    table = lay_out(columns, cells(columns, counted(rows)))
    print(job_tables.banner(title))
    print_lines(table, width)
    if view not in WITHOUT_TOTALS:
        print()
        _print_totals(queue, counts)


def _print_hold_codes(line: Line, queue: Queue | SavedQueue) -> None:
    table = job_tables.hold_codes_table(queue.jobs)
    print(job_tables.banner(queue.title()))
    print_lines(table, screen_width(line))


def _print_totals(queue: Queue | SavedQueue, counts: dict[str, int]) -> None:
    print_lines([job_tables.total("query", counts), *queue.wider_totals(), ""])


def _analyze(line: Line, connection: Connection, selection: dict[str, Any], limit: int | None) -> int:
    from roost.condor.query import analysis

    if other := line.last("jobads", "af", "aaf", "format", "long", "json", "jsonl", "xml"):
        raise InputError(f"-{other.name} cannot be used with an analysis", fix=OWN_VERDICT * (other.name == "jobads"))
    asked = line.last("better-analyze", "analyze")
    assert asked
    if asked.modifiers and not "summary".startswith(asked.modifiers):
        raise InputError(f"-{asked.name} {quote(':' + asked.modifiers)} is not supported by Roost", fix=OWN_VERDICT)
    title = Queue(connection, selection, limit).title()
    verdicts = connection.call("explain", select=selection, limit=limit or ANALYZED_JOBS)["rows"]
    print(f"\n\n-- {title}")
    if asked.modifiers:
        print_lines(analysis.summary(verdicts), screen_width(line))
    else:
        for verdict in verdicts:
            print_lines(analysis.report(verdict, detailed=asked.name == "better-analyze"))
    if not verdicts:
        hint("No such job is in the queue. `roost why JOB` says what became of one that has left it.")
    elif len(verdicts) == ANALYZED_JOBS and not limit:
        print(f"Only the first {ANALYZED_JOBS} jobs were analyzed; -limit sets another number.")
    return 0


def main() -> int:
    return run("condor_q", condor_q)

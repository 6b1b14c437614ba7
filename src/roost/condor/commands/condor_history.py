"""condor_history: list the jobs that have left the queue, newest first."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.condor.flags import ABSENT, ANY_POOL, DEBUG, DIFFERENT, NAME, Command, Flag
from roost.condor.pool_names import pool_named
from roost.condor.query import custom
from roost.condor.query.job_tables import HISTORY
from roost.condor.query.sources import Asked, read_ads
from roost.condor.query.table import cells, lay_out, needs, print_lines, screen_width
from roost.condor.selection import constraint_of, expression, id_condition, job_id, select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.flags import Line
    from roost.condor.query.sources import Source

ONE_RECORD = "History has one record for each job; the user log has one for each run and transfer."
COMMAND = Command(
    "condor_history",
    "[flags] [CLUSTER | CLUSTER.PROC | OWNER]...",
    "List the jobs that have left the queue, newest first.",
    (
        Flag("c|onstraint", "EXPR", "Only jobs for which this is true."),
        Flag("lim|it m|atch", "N", "At most this many jobs."),
        Flag("scan|limit", "N", "History is indexed, so this counts the jobs that match, as -limit does.", DIFFERENT),
        Flag("sinc|e", "ID|EXPR", "Stop at this job, or at the first for which this is true."),
        Flag("com|pletedsince", "TIME", "Stop at the first job that ended at or before this Unix time."),
        Flag("b|ackwards", "", "Newest first; the default."),
        Flag("forw|ards nob|ackwards", "", "Oldest first."),
        *custom.FLAGS,
        Flag("fi|le", "FILE", "Read jobs from one of HTCondor's history files, or a file that -long or -json wrote."),
        Flag("sch|edd loc|al", "", "The queue's own history; the default."),
        Flag("stream|-results", "", "Print rows as they arrive; the default."),
        NAME,
        ANY_POOL,
        DEBUG,
        Flag("u|serlog", "FILE", "condor_watch_q -files reads user logs.", ABSENT),
        Flag("sta|rtd", "", "Use -constraint on LastRemoteHost.", ABSENT),
        Flag("ep|ochs", "", ONE_RECORD, ABSENT),
        Flag("tr|ansfer-history", "", ONE_RECORD, ABSENT),
        Flag("ty|pe", "TYPE", ONE_RECORD, ABSENT),
        Flag("dae|mon", "", "Only jobs have a history.", ABSENT),
        Flag("sea|rch", "PATH", "Use -file for each file.", ABSENT),
        Flag("dir|ectory", "", "Use -file for each file.", ABSENT),
        Flag("diag|nostic inherit no-librarian", "", "They concern HTCondor's history helper.", ABSENT),
        Flag("ex|tract", "FILE", "Save the output of -long, which -file can read.", ABSENT),
    ),
)


def condor_history(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    output = custom.chosen_output(line)
    with pool_named(line.value("name") or line.value("pool")) as connection:
        jobs = _jobs(line, connection)
        if output:
            output.print(jobs)
        else:
            columns = HISTORY + custom.added_columns(line)
            print_lines(lay_out(columns, cells(columns, jobs.values(needs(columns)))), screen_width(line))
    return 0


def _jobs(line: Line, connection: Connection) -> Source:
    selection = select(line.operands, constraint_of(line.values("constraint")))
    limits = [line.integer(flag, minimum=-1) for flag in ("limit", "scanlimit")]
    limit = min((limit for limit in limits if limit is not None and limit >= 0), default=None)
    order = line.last("forwards", "backwards")
    oldest_first = order is not None and order.name == "forwards"
    until = _until(line)
    if (path := line.value("file")) is not None:
        saved = read_ads(path)
        if not oldest_first:
            saved.held.reverse()
        return saved.until(until).selected(selection).first(limit)
    return Asked(
        connection, "jobs", select=selection, scope="history", limit=limit, oldest_first=oldest_first, until=until
    )


def _until(line: Line) -> str | None:
    stops = [id_condition(job) if (job := job_id(text)) else expression(text) for text in line.values("since")]
    for text in line.values("completedsince"):
        stops.append(f"(FinishedAt ?: CompletionDate) <= ({expression(text)})")
    return " || ".join(f"({stop})" for stop in stops) or None


def main() -> int:
    return run("condor_history", condor_history)

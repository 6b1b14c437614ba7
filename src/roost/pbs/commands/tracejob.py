"""tracejob: a job's story, in the form of Torque's logs. It is told from the job's record, which history keeps."""

from __future__ import annotations

import time

from roost.client.command import complain, run
from roost.client.connection import Connection
from roost.client.statuses import HELD, IDLE, REMOVED
from roost.errors import RoostError
from roost.pbs import full, view
from roost.pbs.ids import parse_id
from roost.pbs.options import ABSENT, DIFFERENT, NO_MEANING, Option, Syntax
from roost.pbs.records import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.pbs.view import Job

SYNTAX = Syntax(
    "tracejob",
    "job ...",
    (
        Option("a", "", "Leave out the accounting lines."),
        Option("c", "count", "No line is repeated, so there are none to leave out.", NO_MEANING),
        Option("f", "type", "Lines have no types to filter by; use grep.", ABSENT),
        Option("l", "", "Leave out the scheduler's line, which says why a job waits."),
        Option("m", "", "Leave out the nodes' lines; there are none.", NO_MEANING),
        Option("n", "days", "A job is found however old it is.", DIFFERENT),
        Option("p", "path", "Roost reads its own history, not a folder of logs.", ABSENT),
        Option("q", "", "Say nothing about a job that is not found."),
        Option("s", "", "Leave out the server's lines."),
        Option("v", "", "All lines are shown anyway.", NO_MEANING),
        Option("w", "width", "Lines are never wrapped.", NO_MEANING),
        Option("z", "", "No line is repeated, so there are none to leave out.", NO_MEANING),
    ),
)
_HIDES = {"A": "a", "L": "l", "S": "s"}


def main() -> int:
    return run("tracejob", tracejob)


def tracejob(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    if not given.operands:
        raise SYNTAX.error("no job is named")
    ids = [parse_id(operand) for operand in given.operands]
    with Connection() as connection:
        reader = view.Reader(connection, (*full.RECORD, "JobStartDate", "ServerTime"), "all")
        named = reader.named(ids, expand=True)
    for asked, jobs in zip(ids, named, strict=True):
        if not jobs and "q" not in given:
            complain("tracejob", RoostError(f"Couldn't find Job Id {asked.full(reader.server)} in logs"))
        for job in jobs:
            print(f"\nJob: {job.id}\n")
            for at, source, text in _story(job):
                if _HIDES[source] not in given:
                    print(f"{time.strftime('%m/%d/%Y %H:%M:%S', time.localtime(at))}  {source}    {one_line(text)}")
    return 0 if all(named) else 1


def _story(job: Job) -> Iterator[tuple[float, str, str]]:
    record = full.record(job)

    def pairs(*prefixes: str) -> str:
        shown = {name: value for name, value in record.items() if name.startswith(prefixes)}
        return " ".join(f"{name}={int(value) if isinstance(value, int) else value}" for name, value in shown.items())

    owner, queue, changed_at = record["Job_Owner"], job["JobQueue"], job["EnteredCurrentStatus"]
    yield (
        job["QDate"],
        "S",
        f"Job Queued at request of {owner}, owner = {owner}, job name = {job.name}, queue = {queue}",
    )
    yield job["QDate"], "A", f"queue={job['SubmitQueue']}"
    began = job["JobCurrentStartDate"]
    account = f"user={job['Owner']} group={job['OwnerGroup']} jobname={job.name} queue={queue}"
    account += f" {pairs('ctime', 'qtime', 'etime')} start={began} owner={owner} {pairs('exec_host', 'Resource_List.')}"
    if began and (job["NumJobStarts"] or 0) > 1:
        yield job["JobStartDate"], "S", f"Job Run for the first of {job['NumJobStarts']} times"
    if began:
        yield began, "S", f"Job Run at request of Scheduler@{job.server}"
        yield began, "A", account
    if job["JobStatus"] in (HELD, REMOVED):
        yield changed_at, "S", f"Job {'held' if job['JobStatus'] == HELD else 'deleted'}: {full.comment(job)}"
    elif job["JobStatus"] == IDLE:
        yield job["ServerTime"] or time.time(), "L", f"Not Running: {full.comment(job)}"
    if job.state == "C":
        ended, ending = (
            record.get("comp_time", changed_at),
            f"Exit_status={record.get('exit_status')} {pairs('resources_used.')}",
        )
        yield ended, "S", ending.rstrip()
        if began:
            yield ended, "A", f"{account.rstrip()} end={int(ended)} {ending}"

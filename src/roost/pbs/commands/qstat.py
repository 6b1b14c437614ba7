"""qstat: jobs, queues and the server, as tables or records.

Torque and PBS Pro disagree on `-x`: XML in one, finished jobs in the other. It is Torque's, unless the call has PBS
Pro's own `-F` or `-H`, or the pool or the environment says "pro".
"""

from __future__ import annotations

import os

from roost.client.command import complain, run
from roost.client.connection import Connection
from roost.errors import InputError, RoostError, quote
from roost.pbs import records, refusals
from roost.pbs.ids import names_server, parse_id
from roost.pbs.options import DIFFERENT, NO_MEANING, Option, Syntax
from roost.pbs.tables import PlainTable, WideTable
from roost.pbs.view import Reader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from roost.pbs.options import Given
    from roost.pbs.view import Job

SYNTAX = Syntax(
    "qstat",
    "[job | queue | @server ...]",
    (
        Option("a", "", "Show what each job asked for."),
        Option("B", "", "Show the server."),
        Option("c", "", "Leave out completed jobs."),
        Option("C", "", "Torque's cheaper query; Roost asks only for what it shows anyway.", NO_MEANING),
        Option("e", "", "Only jobs in execution queues; no job stays in a routing queue.", NO_MEANING),
        Option("E", "extension", "For a site's own build of Torque.", NO_MEANING),
        Option("f", "", "Show full records."),
        Option("F", "json", "Show full records as PBS Pro's JSON, in which finished jobs need -x."),
        Option("G", "", "As -a, with sizes in gigabytes."),
        Option("H", "", "As -a, for finished jobs only, as in PBS Pro."),
        Option("i", "", "As -a, for jobs that are queued, held or waiting."),
        Option("J", "", "Only arrays, as in PBS Pro."),
        Option("l", "", "The same as -w; ids are never cut.", DIFFERENT),
        Option("M", "", "As -a, with sizes in megawords."),
        Option("n", "", "As -a, with each job's nodes."),
        Option("q", "", "Show queues with their limits."),
        Option("Q", "", "Show queues."),
        Option("r", "", "As -a, for running jobs."),
        Option("R", "", "As -a, with columns for Cray's disks, which are empty."),
        Option("s", "", "As -a, with each job's comment, which says why it waits."),
        Option("t", "", "Show each element of an array."),
        Option("T", "", "As -a. Unlike PBS Pro, Roost estimates no start times; -s says why a job waits.", DIFFERENT),
        Option("u", "users", "As -a, for these users' jobs."),
        Option("w", "", "Cut no names and fold no values, as in PBS Pro."),
        Option("W", "text", "For a site's own build of Torque.", NO_MEANING),
        Option("x", "", "Show full records as XML; in PBS Pro's dialect, include finished jobs."),
        Option("1", "", "Fold no values, and put what -n and -s add on the job's line."),
    ),
)
FINISHED = 35  # PBS Pro's status for a job that only -x shows.
_STATE_FILTERS = {"r": "RSE", "i": "QHW", "c": "QHWRSE", "H": "C"}


def main() -> int:
    return run("qstat", qstat)


def qstat(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    if given.get("F", "json").lower() != "json":
        raise SYNTAX.error(f"cannot write the format {quote(given['F'])}", fix="write -F json")
    with Connection() as connection:
        pro = "F" in given or "H" in given or ("x" in given and _dialect(connection) == "pro")
        style = _style(given, pro)
        if "Q" in given or "q" in given or "B" in given:
            from roost.pbs.admin.status import show_queues, show_server

            show = show_server if "B" in given else show_queues
            return show(connection, given.operands, style="short" if "q" in given and style == "table" else style)
        listing = Listing(connection, given, pro)
        if style == "table":
            listing.table()
        else:
            listing.records(style)
        return listing.status


def _dialect(connection: Connection) -> str:
    dialect = os.environ.get("ROOST_PBS_DIALECT", "").strip().lower()
    if dialect not in ("", "pro", "torque"):
        raise InputError(f"ROOST_PBS_DIALECT is {quote(dialect)}", fix="set it to torque or pro")
    return dialect or str(connection.call("queues")["rules"].get("labels", {}).get("qstat_dialect", "torque"))


def _style(given: Given, pro: bool) -> str:
    if "F" in given:
        return "json"
    if "x" in given and not pro:
        return "xml"
    if "f" in given:
        return "unfolded" if "1" in given or "w" in given else "full"
    return "table"


class Listing:
    """Prints the jobs that the operands name. A wrong operand sets `status`, and the others are still shown."""

    def __init__(self, connection: Connection, given: Given, pro: bool) -> None:
        self.connection = connection
        self.given = given
        self.pro = pro
        self.history = pro and ("x" in given or "H" in given)
        self.status = 0

    def table(self) -> None:
        wide = any(letter in self.given for letter in "aGHiMnrRsTu")
        table = (WideTable if wide else PlainTable)(self.given, self.pro)
        for number, job in enumerate(self._jobs(self._reader(table.attributes))):
            if number == 0:
                print(table.heading(job.server))
            print(table.row(job))

    def records(self, style: str) -> None:
        from roost.pbs import full

        reader = self._reader(full.RECORD)
        found = ((job, full.record(job, pro=self.pro)) for job in self._jobs(reader))
        if style == "json":
            jobs = {job.id: record | {"Variable_List": full.environment(job)} for job, record in found}
            print(records.format_json("Jobs", jobs, reader.server or self.connection.call("info")["name"]))
        elif style == "xml":
            elements = [records.format_xml("Job", {"Job_Id": job.id, **record}) for job, record in found]
            print(f"{records.XML_DECLARATION}\n<Data>{''.join(elements)}</Data>")
        else:
            for job, record in found:
                print(records.format_record(f"Job Id: {job.id}", record, fold=style == "full"))

    def _reader(self, attributes: Iterable[str]) -> Reader:
        return Reader(self.connection, attributes, "all" if self.history else "recent")

    def _jobs(self, reader: Reader) -> Iterator[Job]:
        ids, destinations = [], []
        for operand in self.given.operands:
            try:
                ids.append(parse_id(operand))
            except InputError as error:
                if operand.lstrip()[:1].isdigit() or not operand.strip():
                    self._fail(error)
                else:
                    destinations.append(operand)
        for asked, jobs in zip(ids, reader.named(ids, expand="t" in self.given), strict=True):
            if not jobs:
                cause = f"{refusals.message('unknown_job')} {asked.full(reader.server)}"
                self._fail(RoostError(cause, status=refusals.status("unknown_job")))
            elif self.pro and not self.history and all(job.state == "C" for job in jobs):
                cause = (
                    f"{asked.full(reader.server)} Job has finished, use -x or -H to obtain historical job information"
                )
                self._fail(RoostError(cause, status=FINISHED))
            else:
                yield from jobs
        for destination in destinations if self.given.operands else [""]:
            if not destination or self._exists(destination):
                yield from self._in_queue(reader, destination.partition("@")[0])

    def _in_queue(self, reader: Reader, queue: str) -> Iterator[Job]:
        given = self.given
        select: dict[str, Any] = {}
        if "u" in given:
            select["owners"] = [user.partition("@")[0].strip() for user in given["u"].split(",")]
        states = set("QHWRSE" if self.pro and not self.history else "QHWRSEC")
        states = states.intersection(*(kept for letter, kept in _STATE_FILTERS.items() if letter in given))
        # A constraint makes the server look at every element, so the queue is compared here.
        for job in reader.in_states(select, states, expand="t" in given):
            if queue in ("", job["JobQueue"]) and (job["IsArray"] or "J" not in given):
                yield job

    def _exists(self, destination: str) -> bool:
        queue, _, server = destination.partition("@")
        pool = self.connection.call("queues")
        queues = [row["name"] for row in pool["rows"]]
        if queue in ("", *queues) and names_server(server, pool["name"]):
            return True
        fix = f"the server is {pool['name']}, and its queues are: {', '.join(queues)}"
        cause = f"Unknown queue destination {records.one_line(destination)}"
        self._fail(RoostError(cause, fix=fix, status=refusals.status("unknown_queue")))
        return False

    def _fail(self, error: RoostError) -> None:
        complain("qstat", error)
        self.status = error.status

"""qselect: print the ids of the jobs that meet every condition."""

from __future__ import annotations

import re
import time

from roost.client.command import run
from roost.client.connection import Connection
from roost.errors import InputError, RoostError, quote
from roost.pbs import full, refusals, resources, units, view
from roost.pbs.fields import literal
from roost.pbs.holds import holds_given
from roost.pbs.joboptions import parse_priority
from roost.pbs.options import DIFFERENT, NO_MEANING, Option, Syntax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SYNTAX = Syntax(
    "qselect",
    "",
    (
        Option("a", "[op]date_time", "By the time given to -a. An op is .eq., .ne., .lt., .le., .gt. or .ge."),
        Option("A", "account", "By account."),
        Option("c", "[op]checkpoint", "By the value given to -c, with .eq. or .ne. only.", DIFFERENT),
        Option("e", "", "Only jobs in execution queues; no job stays in a routing queue.", NO_MEANING),
        Option("h", "holds", "Jobs with exactly these holds (u, o, s), or with none (n)."),
        Option("H", "", "Only finished jobs, from all of history, as in PBS Pro."),
        Option("J", "", "Only arrays, as in PBS Pro; with -T, their elements."),
        Option("l", "resources", "By resources, as in walltime.gt.1:00:00,ncpus.eq.4."),
        Option("N", "name", "By name."),
        Option("p", "[op]priority", "By priority."),
        Option("P", "project", "By project."),
        Option("q", "queue", "By queue."),
        Option("r", "y|n", "By whether they are rerunnable."),
        Option("s", "states", "Jobs in any of these states: Q, H, W, R, S, E and C (or F)."),
        Option("T", "", "List the elements of arrays, as qselect does unless given -J."),
        Option("u", "users", "By owner."),
        Option("x", "", "Include all of history, as in PBS Pro."),
    ),
)
_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_COUNTS = {"nodes": "NumNodes", "cpus": "NumCpus"}


def main() -> int:
    return run("qselect", qselect)


def qselect(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    if given.operands:
        raise SYNTAX.error(f"{quote(given.operands[0])} is not an option")
    clauses = []
    for letter, value in given.pairs:
        try:
            clauses.append(_CONDITIONS[letter](value) if letter in _CONDITIONS else "")
        except InputError as error:
            raise SYNTAX.error(f"illegal -{letter} value", fix=refusals.explained(error)) from None
    select: dict[str, Any] = {"constraint": " && ".join(f"({clause})" for clause in clauses if clause) or None}
    if "u" in given:
        select["owners"] = [user.partition("@")[0].strip() for user in given["u"].split(",")]
    states = given.get("s", "QHWRSEC").upper().replace("F", "C").replace("B", "R")
    if not states or set(states) - set("QHWRSECT"):
        raise SYNTAX.error("illegal -s value", fix="write any of Q, H, W, R, S, E and C")
    holds = "".join(hold[0] for hold in holds_given(SYNTAX, given, or_none=True)) or "n"

    with Connection() as connection:
        queue = given.get("q").partition("@")[0]
        if queue and queue not in (row["name"] for row in connection.call("queues")["rows"]):
            cause = f"{refusals.message('unknown_queue')} {quote(queue)}"
            raise RoostError(cause, fix="`qstat -Q` lists the queues", status=refusals.status("unknown_queue"))
        reader = view.Reader(connection, (*view.NAMING, "Holds"), "all" if "x" in given or "H" in given else "recent")
        wanted = set(states) & {"C"} if "H" in given else set(states)
        for job in reader.in_states(select, wanted, expand="J" not in given or "T" in given):
            if given.get("N", job.name) in (job.name, job.base_name) and (
                "h" not in given or full.hold_types(job) == holds
            ):
                print(job.id)
    return 0


def _split(text: str) -> tuple[str, str]:
    """`.ge.5` is the operator and the value. With no operator it is equality."""
    match = re.match(r"\.(eq|ne|lt|le|gt|ge)\.", text.lower())
    return (_OPERATORS[match[1]], text[match.end() :]) if match else ("==", text)


def _number(attribute: str, text: str, read: Callable[[str], int]) -> str:
    operator, value = _split(text)
    return f"{attribute} {operator} {read(value)}"


def _text(attribute: str, text: str) -> str:
    operator, value = _split(text)
    if operator not in ("==", "!="):
        raise InputError(f"{quote(value)} has no order", fix="compare it with .eq. or .ne.")
    return f"{attribute} {'is' if operator == '==' else 'isnt'} {literal(value)}"


def _resource(text: str) -> str:
    match = re.fullmatch(r"(\w+)(?:=|(?=\.[a-zA-Z]{2}\.))(.+)", text.strip())
    row = resources.RESOURCES.get(match[1].lower()) if match else None
    if match is None or row is None:
        raise InputError(
            f"cannot read {quote(text)} as a condition on a resource", fix="write, for example, mem.gt.1gb"
        )
    attribute = row.attribute or _COUNTS.get(row.measure)
    if attribute and (row.kind != "nodes" or units.is_number(_split(match[2])[1])):
        return _number(attribute, match[2], lambda value: resources.amount(row.name, value))
    return _text(row.spelling, match[2])


_CONDITIONS: dict[str, Callable[[str], str]] = {
    "a": lambda text: _number("DeferralTime", text, lambda value: units.parse_date(value, time.time())),
    "A": lambda text: f"AcctGroup is {literal(text)}",
    "c": lambda text: _text('(PbsCheckpoint ?: "u")', text),
    "J": lambda _: "IsArray",
    "l": lambda text: " && ".join(map(_resource, text.split(","))),
    "p": lambda text: _number("(JobPrio ?: 0)", text, parse_priority),
    "P": lambda text: f"PbsProject is {literal(text)}",
    "q": lambda text: f"JobQueue is {literal(text.partition('@')[0])}" if text.partition("@")[0] else "",
    "r": lambda text: f"Rerunnable {'isnt' if units.parse_truth(text) else 'is'} false",
}

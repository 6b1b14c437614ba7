"""qrerun: stop running jobs and queue them again."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.pbs.control import Control
from roost.pbs.options import DIFFERENT, Option, Syntax

SYNTAX = Syntax(
    "qrerun",
    "job ...",
    (
        Option("f", "", "Even if the job is not rerunnable. A node that is down is never waited for.", DIFFERENT),
        Option("m", "message", "Say why, in the job's log."),
    ),
)
_BAD_STATE = "{message} MSG=job {id} is in a bad state {id}"


def main() -> int:
    return run("qrerun", qrerun)


def qrerun(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    with Connection() as connection:
        control = Control(SYNTAX, connection, given.operands, {"wrong_state": _BAD_STATE, "finished": _BAD_STATE})
        control.act("vacate" if "f" in given else "rerun", fine=(), reason=given.get("m") or "via qrerun")
        return control.status

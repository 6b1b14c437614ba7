"""qrun: start jobs now, whatever holds, queues and limits say."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.pbs.control import Control
from roost.pbs.options import DIFFERENT, NO_MEANING, Option, Syntax

SYNTAX = Syntax(
    "qrun",
    "job ...",
    (
        Option("a", "", "Do not wait for the node to answer; qrun never does.", NO_MEANING),
        Option("H", "node", "Start on this node. A node without room is refused, never overfilled.", DIFFERENT),
    ),
)


def main() -> int:
    return run("qrun", qrun)


def qrun(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    with Connection() as connection:
        control = Control(SYNTAX, connection, given.operands)
        for job in list(control.ids):  # One by one, so that those for which there is room do start.
            control.ids = [job]
            control.act("run", fine=(), node=given.get("H"))
        return control.status

"""qhold: keep jobs from starting. As in Torque, a running job gets the hold and runs on."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.pbs.control import ELEMENTS, Control
from roost.pbs.holds import HOLDS, holds_given
from roost.pbs.options import Syntax

SYNTAX = Syntax("qhold", "job ...", (HOLDS, ELEMENTS))


def main() -> int:
    return run("qhold", qhold)


def qhold(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    holds = holds_given(SYNTAX, given)
    with Connection() as connection:
        control = Control(SYNTAX, connection, given.operands, {"unknown": ""})  # Torque is silent there.
        control.narrow(given)
        control.act("hold", holds=holds, let_run=True, reason="via qhold")
        return control.status

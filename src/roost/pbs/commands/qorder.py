"""qorder: exchange the places of two waiting jobs."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.pbs.control import Control
from roost.pbs.options import Syntax

SYNTAX = Syntax("qorder", "job job", ())


def main() -> int:
    return run("qorder", qorder)


def qorder(arguments: list[str]) -> int:
    operands = SYNTAX.parse(arguments).operands
    if len(operands) != 2:
        raise SYNTAX.error("name exactly two jobs")
    with Connection() as connection:
        control = Control(SYNTAX, connection, operands)
        if not control.status:
            control.act("swap")
        return control.status

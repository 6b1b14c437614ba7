"""qorder: exchange the places of two waiting jobs."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.pbs.control import Control
from roost.pbs.options import Syntax
from roost.pbs.view import Reader

SYNTAX = Syntax("qorder", "job job", ())


def main() -> int:
    return run("qorder", qorder)


def qorder(arguments: list[str]) -> int:
    operands = SYNTAX.parse(arguments).operands
    if len(operands) != 2:
        raise SYNTAX.error("name exactly two jobs")
    with Connection() as connection:
        control = Control(SYNTAX, connection, operands)
        for job, found in zip(control.ids, Reader(connection, ()).named(control.ids, expand=False), strict=True):
            if not found or found[0].state == "C":
                control.fail(job, "finished" if found else "unknown")
        if not control.status:
            control.act("swap")
        return control.status

"""qmove: send waiting jobs to another queue."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.pbs.control import Control
from roost.pbs.ids import names_server
from roost.pbs.options import Syntax

SYNTAX = Syntax("qmove", "queue job ...", ())


def main() -> int:
    return run("qmove", qmove)


def qmove(arguments: list[str]) -> int:
    destination, *operands = SYNTAX.parse(arguments).operands or [""]
    queue, _, server = destination.partition("@")
    with Connection() as connection:
        control = Control(SYNTAX, connection, operands)
        if names_server(server, control.server):
            control.act("move", queue=queue or connection.call("queues")["rules"].get("default_queue") or "")
        else:
            for job in control.ids:
                control.refuse(job, "unknown_queue", fix=f"a job cannot leave its server, {control.server}")
        return control.status

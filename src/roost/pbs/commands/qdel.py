"""qdel: delete jobs. A running job is stopped, and what it has printed is delivered."""

from __future__ import annotations

from roost.client.command import run
from roost.pbs import units
from roost.pbs.control import ELEMENTS, Control, connect
from roost.pbs.options import NO_MEANING, Option, Syntax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SYNTAX = Syntax(
    "qdel",
    "job ... | all",
    (
        Option("a", "", "Do not wait for a running job to stop; qdel never does.", NO_MEANING),
        Option("b", "seconds", "How long to keep trying while the server is away; negative means for ever."),
        Option("c", "", "Clear jobs that Moab has not been told of; there are none.", NO_MEANING),
        Option("m", "message", "Say why, in the job's comment and mail."),
        Option("p", "", "Also drop the job from qstat at once, finished or not."),
        ELEMENTS,
        Option("W", "seconds|force", "The time between SIGTERM and SIGKILL; PBS Pro's `force` waits for no node."),
        Option("x", "", "The same as -p, as in PBS Pro."),
    ),
)


def main() -> int:
    return run("qdel", qdel)


def qdel(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    purge, force = "p" in given or "x" in given, given.get("W") == "force"
    fields: dict[str, Any] = {"reason": given.get("m") or "Job deleted by qdel", "collect": True}
    if "W" in given:
        if not (force or units.is_number(given["W"])):
            raise SYNTAX.error("illegal -W value", fix="write a number of seconds, or force")
        fields["grace_s"] = 0 if force else int(given["W"])
    if "c" in given and not given.operands:
        return 0
    with connect(given.get("b")) as connection:
        operands = [operand for operand in given.operands if operand.lower() != "all"]
        if operands != given.operands:
            mine = connection.call("batches", select={"mine": True}, scope="recent" if purge else "queue")["rows"]
            operands += [str(row["cluster"]) for row in mine]
            if not operands:
                return 0
        control = Control(SYNTAX, connection, operands, {"unknown": "nonexistent job id: {text}"})
        control.narrow(given)
        # A job may end by itself between being listed for `all` and being deleted.
        fine = ("already", "finished") if operands != given.operands else ("already",)
        control.act("purge" if purge else "remove", fine=fine, **fields)
        if force and control.ids:
            select = {"ids": [job.key for job in control.ids], "constraint": control.constraint}
            connection.call("act", action="force", select=select)
        return control.status

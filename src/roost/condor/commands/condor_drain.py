"""condor_drain: give a machine no more jobs, and move those that it has elsewhere."""

from __future__ import annotations

from roost.classad import is_true, unparse
from roost.client.command import hint, run
from roost.client.connection import Connection
from roost.condor.config.control import machine_called
from roost.condor.connecting import own_pool
from roost.condor.flags import ABSENT, DEBUG, DIFFERENT, NO_EFFECT, POOL, Command, Flag
from roost.condor.query.values import number
from roost.condor.selection import expression
from roost.errors import RoostError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.condor.flags import Line

ONE_REQUEST = "A machine is draining or it is not, so requests have no ids."
COMMAND = Command(
    "condor_drain",
    "[flags] MACHINE",
    "Give a machine no more jobs, and put those that it runs back in the queue. Jobs that cannot be rerun go on.",
    (
        Flag("c|ancel", "", "Let the machine take jobs again."),
        Flag(
            "g|raceful",
            "",
            "Jobs still within the machine's MaxJobRetirementTime run to their end; the default.",
            DIFFERENT,
        ),
        Flag("q|uick", "", "Stop the jobs now, and give them time to clean up."),
        Flag("f|ast", "", "Kill the jobs at once."),
        Flag("rea|son", "TEXT", "Show this as the DrainReason, and as the node's note in pbsnodes."),
        Flag("r|esume-on-completion", "", "Take jobs again once the last has gone."),
        Flag("ch|eck", "EXPR", "Do nothing unless this is true of all the machine's slots."),
        Flag("req|uest-id", "ID", ONE_REQUEST, NO_EFFECT),
        Flag("verb|ose", "", ONE_REQUEST, NO_EFFECT),
        POOL,
        DEBUG,
        Flag("ex|it-on-completion", "", "Drain the machine, and then run condor_off on it.", ABSENT),
        Flag("rest|art-on-completion", "", "A restart does not disturb jobs: run condor_restart now.", ABSENT),
        Flag("rec|onfig-on-completion", "", "Drain the machine, and then run condor_reconfig on it.", ABSENT),
        Flag("start", "EXPR", "A draining machine takes no jobs; set START in its configuration instead.", ABSENT),
    ),
)

# A job that is not rerunnable would be lost, and one in the local or scheduler universe would only start there again.
MOVABLE = "Rerunnable =!= false && JobUniverse != 7 && JobUniverse != 12"


def condor_drain(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    if len(line.operands) != 1:
        raise COMMAND.misuse("must specify one target machine")
    other = line.last("graceful", "quick", "fast", "reason", "resume-on-completion", "check")
    if "cancel" in line and other:
        raise COMMAND.misuse(f"cannot use -{other.name} with -cancel")
    with own_pool(line) as connection:
        name = _find(connection, line.operands[0])["name"]
        if "cancel" in line:
            rules = {"offline": False, "until_drained": False, "note": ""}
            connection.call("configure", kind="node", name=name, values=rules)
            print(f"Sent request to cancel draining on {name}")
        else:
            _drain(connection, line, name)
            print(f"Sent request to drain the startd <{name}> with {name}.")
    return 0


def _drain(connection: Connection, line: Line, name: str) -> None:
    show = ["MaxJobRetirementTime", *map(expression, line.values("check"))]
    slots = connection.call("slots", constraint=f"Machine =?= {unparse(name)}", show=show)["rows"]
    if not all(is_true(value) for _, *checks in slots for value in checks):
        raise RoostError(f"the -check expression is not true of all the slots of {name}, so it was not drained")

    reason = line.value("reason") or f"by {connection.call('info')['user']}"
    rules = {"offline": True, "until_drained": "resume-on-completion" in line, "note": reason}
    connection.call("configure", kind="node", name=name, values=rules)

    ids = [job[:2] for job in _find(connection, name)["jobs"]]
    if not ids:
        return
    speed = line.last("graceful", "quick", "fast")
    retirement_s = 0 if speed and speed.name != "graceful" else max((number(slot[0]) for slot in slots), default=0)
    selection = {"ids": ids, "constraint": f"{MOVABLE} && (RunTime ?: 0) >= {retirement_s}"}
    grace_s = 0 if speed and speed.name == "fast" else None
    answer = connection.call("act", action="vacate", select=selection, reason="via condor_drain", grace_s=grace_s)
    if staying := sum(not result for result in answer["results"]):
        hint(f"condor_drain: {staying} job(s) will run to their end there; condor_q -run -allusers lists them")


def _find(connection: Connection, typed: str) -> dict[str, Any]:
    nodes: dict[str, dict[str, Any]] = {row["name"]: row for row in connection.call("nodes")["rows"]}
    return nodes[machine_called(typed, list(nodes))]


def main() -> int:
    return run("condor_drain", condor_drain)

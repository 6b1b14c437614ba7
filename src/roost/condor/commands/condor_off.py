"""condor_off: stop this node, or take machines' workers out of service until condor_on."""

from roost.client.command import hint, run
from roost.client.connection import Connection
from roost.condor.commands.condor_drain import MOVABLE
from roost.condor.config import control
from roost.condor.flags import ABSENT, DIFFERENT, Command, Flag, Line
from roost.errors import RoostError

COMMAND = Command(
    "condor_off",
    "[flags] [MACHINE...]",
    "Stop this node, as `roost down` does. Machines that are named, or -startd, only run no jobs until condor_on.",
    (
        *control.TARGETS,
        Flag("g|raceful fo|rce-graceful", "", "Put running jobs back in the queue; the default."),
        Flag("fa|st", "", "The same; if the daemons stay, jobs get no time to clean up.", DIFFERENT),
        Flag("pe|aceful dr|ain", "", "Let running jobs finish, and start no more. The daemons stay.", DIFFERENT),
        Flag("ex|ec", "NAME", "Run the program yourself.", ABSENT),
        Flag("rea|son req|uest-id ch|eck start", "VALUE", "Use condor_drain.", ABSENT),
    ),
)


def condor_off(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    daemon, named = control.daemon_of(line), control.names_machines(line)
    speed = given.name if (given := line.last("graceful", "fast", "peaceful")) else "graceful"
    if daemon not in ("", "master", "startd"):
        raise RoostError(
            f"the {daemon} cannot stop by itself", fix="take it out of DAEMON_LIST, and run condor_reconfig"
        )
    if daemon == "startd" or speed == "peaceful" or (named and not daemon):
        _take_out_of_service(line, speed)
        return 0
    return control.on_this_node(COMMAND.name, "Kill-All-Daemons", line, "down")


def _take_out_of_service(line: Line, speed: str) -> None:
    with Connection(start=False) as connection:
        _, meant = control.machines(connection, line)
        for name in meant:
            connection.call("configure", kind="node", name=name, values={"offline": True, "note": control.OFF_NOTE})
            control.sent("Kill-Daemon", line, name if control.names_machines(line) else "")
        if speed != "peaceful":
            _evict(connection, meant, grace_s=0 if speed == "fast" else None)
    hint("condor_off: the daemons stay, and start no jobs there until condor_on")


def _evict(connection: Connection, names: list[str], *, grace_s: int | None) -> None:
    ids = [job[:2] for node in connection.call("nodes")["rows"] if node["name"] in names for job in node["jobs"]]
    if ids:
        selection = {"ids": ids, "constraint": MOVABLE}
        connection.call("act", action="vacate", select=selection, reason="via condor_off", grace_s=grace_s)


def main() -> int:
    return run("condor_off", condor_off)

"""condor_on: undo condor_off."""

from roost.client.command import run
from roost.client.connection import Connection
from roost.condor.config import control
from roost.condor.flags import Command
from roost.errors import RoostError
from roost.home import Home

COMMAND = Command(
    "condor_on",
    "[flags] [MACHINE...]",
    "Start this node if it is stopped, and let machines that condor_off took out of service run jobs again.",
    control.TARGETS,
)


def condor_on(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    control.daemon_of(line)
    named, home = control.names_machines(line), Home.current()
    if (home.taken_down or not (named or home.used)) and (status := control.roost("up")):
        return status
    with Connection() as connection:
        _, meant = control.machines(connection, line)
        nodes = {row["name"]: row for row in connection.call("nodes")["rows"]}
        for name in meant:
            if nodes[name]["rules"].get("note") == control.OFF_NOTE:  # Not if it is offline for another reason.
                connection.call("configure", kind="node", name=name, values={"offline": False, "note": ""})
            if nodes[name]["state"] == "up":
                control.sent("Spawn-All-Daemons", line, name if named else "")
    if down := [name for name in meant if nodes[name]["state"] != "up"]:
        raise RoostError(f"cannot start {', '.join(down)} from here", fix="run condor_on there")
    return 0


def main() -> int:
    return run("condor_on", condor_on)

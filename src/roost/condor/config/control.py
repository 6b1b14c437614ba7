"""What condor_on, condor_off, condor_restart and condor_reconfig share: their targets, and the way to `roost`.

Nothing dials a node, so its daemons are started, stopped and reconfigured only on the node itself. From afar, a
manager can take its worker out of service and put it back.
"""

from __future__ import annotations

import subprocess

from roost.client.connection import Connection
from roost.client.starting import PYTHON
from roost.condor.flags import ABSENT, DEBUG, DIFFERENT, POOL, Flag, Line
from roost.condor.selection import expression
from roost.core.names import nodes_called
from roost.errors import RoostError, quote

OFF_NOTE = "by condor_off"
_DAEMONS = ("master", "startd", "schedd", "collector", "negotiator")

TARGETS = (
    Flag("n|ame", "MACHINE", "This machine; a bare name does the same. With none, the one that you are on."),
    Flag("al|l", "", "All machines."),
    Flag("const|raint", "EXPR", "The machines with a slot for which this is true."),
    Flag("dae|mon sub|system", "NAME", "startd means the worker; any other daemon, the whole node.", DIFFERENT),
    *(Flag(f"{name[:3]}|{name[3:]}", "", f"As -daemon {name}.") for name in _DAEMONS),
    POOL,
    DEBUG,
    Flag("ad|dr", "ADDRESS", "Name the machine instead.", ABSENT),
    Flag("an|nex", "NAME", "Roost has no annexes.", ABSENT),
)


def daemon_of(line: Line) -> str:
    given = line.last("daemon", *_DAEMONS)
    name = (given.values[0] if given.values else given.name).lower() if given else ""
    if name and name not in _DAEMONS:
        raise RoostError(f"Roost has no daemon {quote(name)}", fix=f"name one of {', '.join(_DAEMONS)}")
    return name


def names_machines(line: Line) -> bool:
    return bool(line.operands or line.last("name", "all", "constraint"))


def machine_called(typed: str, known: list[str]) -> str:
    """A slot's name stands for its machine."""
    found = nodes_called(typed.rpartition("@")[2], known)
    if len(found) != 1:
        cause = "more than one machine is" if found else "no machine is"
        raise RoostError(f"{cause} called {quote(typed)}", fix="`roost status` lists their names")
    return found[0]


def machines(connection: Connection, line: Line) -> tuple[str, list[str]]:
    """The name of this node, and those of the nodes that are meant."""
    nodes = connection.call("nodes")
    known: list[str] = [row["name"] for row in nodes["rows"]]
    meant = known.copy() if "all" in line else [] if names_machines(line) else [nodes["node"]]
    meant += [machine_called(typed, known) for typed in (*line.operands, *line.values("name"))]
    for text in line.values("constraint"):
        meant += [row[0] for row in connection.call("slots", constraint=expression(text), show=["Machine"])["rows"]]
    if not meant:
        raise RoostError("no machine matches the constraint")
    return nodes["node"], list(dict.fromkeys(meant))


def roost(*arguments: str, quiet: bool = True) -> int:
    """Daemons are managed a layer above the dialects, so this runs the `roost` command."""
    command = [*PYTHON, "-m", "roost.cli", *arguments]
    return subprocess.run(command, stdout=subprocess.DEVNULL if quiet else None, check=False).returncode


def sent(verb: str, line: Line, machine: str = "") -> None:
    daemon = daemon_of(line) or "master"
    print(f'Sent "{verb}" command to ' + (f"{daemon} {machine}" if machine else f"local {daemon}"))


def on_this_node(command: str, verb: str, line: Line, *steps: str) -> int:
    """Run `roost` subcommands if this node is meant, and say which machines are out of reach."""
    daemon_of(line)
    own, meant = "", [""]
    if names_machines(line):
        with Connection(start=False) as connection:
            own, meant = machines(connection, line)
    if own in meant:
        if status := next(filter(None, map(roost, steps)), 0):
            return status
        sent(verb, line, own)
    if others := [name for name in meant if name != own]:
        raise RoostError(f"cannot reach the daemons of {', '.join(others)} from here", fix=f"run {command} there")
    return 0

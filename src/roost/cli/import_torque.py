"""`roost import torque`: make an old server's nodes in this pool, and say how each one joins.

A node is created ahead, and is down until a machine joins under its name. One that the pool has already, the
server's own for instance, is changed instead, so the command can be repeated. Properties are only ever added.
"""

import os
from argparse import Namespace
from pathlib import Path

from roost.cli.up import reconfigure
from roost.client.connection import Connection
from roost.errors import InputError
from roost.home import Home, write_atomically
from roost.pbs.admin.survey import Item, Survey
from roost.pbs.admin.torque_home import TorqueHome
from roost.pbs.ids import names_server
from roost.pbs.records import one_line


def import_torque(arguments: Namespace) -> int:
    old = TorqueHome(arguments.folder)
    with Connection() as connection:
        survey = Survey(connection)
        known = _known_nodes(survey, old)
        print(f"Nodes of {old.server or 'the Torque server'}, now in the pool of {survey.info['name']}:")
        for name, settings in old.nodes.items():
            assignments = [(key, "+=" if key == "properties" else "=", text) for key, text in settings.items()]
            node = known.get(name)
            old.unused += survey.change(node, assignments) if node else survey.create("node", name, assignments)
            print(f"  {node.name if node else name}", *(f"{key}={text}" for key, text in settings.items()))
        absent = {known[name].name if name in known else name: it["np"] for name, it in old.nodes.items()}
        for node in known.values():
            if node.row["pid"] or node.row["attributes"]:  # It has joined before, and needs only `roost up`.
                del absent[node.name]
        _say_how_to_join(connection, survey, absent)
        if not names_server(old.server, survey.info["name"]):
            cause = f"job ids end in .{survey.info['name']}; `roost up --name` changes that"
            old.unused.append(f"the server's name, {old.server} ({cause})")
    _adopt_scripts(Home.current(), old)
    print("\nNot used:")
    for line in old.unused:
        print(f"  {one_line(line)}")
    print("  queues and server settings: run `qmgr -c 'print server' > dump` on Torque, and `qmgr < dump` here")
    return 0


def _adopt_scripts(home: Home, old: TorqueHome) -> None:
    """They run with a node's own rights, so nothing but its admin can put them on another node."""
    adopted = []
    for name, content in old.scripts.items():
        path = Path(home.path, name)
        if os.stat(home.path).st_uid != os.geteuid():
            old.unused.append(f"the {name}: only the owner of {home.path} can copy it there")
        elif path.exists() and path.read_bytes() != content:
            old.unused.append(f"the {name}: there is another at {path}")
        else:
            write_atomically(str(path), content, 0o700)
            adopted.append(name)
    if adopted:
        reconfigure(home)
        print(f"\nCopied to {home.path}, for the jobs on this node: {', '.join(adopted)}.")
        print("Put a copy in the home of each other node too, and run `roost reconfig` there.")


def _known_nodes(survey: Survey, old: TorqueHome) -> dict[str, Item]:
    """The pool's nodes, by their names in the file."""
    known: dict[str, Item] = {}
    claims: dict[str, str] = {}
    for name in old.nodes:
        found = survey.nodes_like(name)
        fix = "give the node in the file the full name that `pbsnodes` shows"
        if len(found) > 1:
            raise InputError(f"{name} could be any of {', '.join(it.name for it in found)}", fix=fix)
        for node in found:
            if claims.setdefault(node.name, name) != name:
                raise InputError(f"both {claims[node.name]} and {name} could be the pool's {node.name}", fix=fix)
            known[name] = node
    return known


def _say_how_to_join(connection: Connection, survey: Survey, cores: dict[str, str]) -> None:
    if not cores:
        return
    if survey.info["listening"]:
        token = connection.call("invite")["token"]
        print("\nOn each machine, install Roost and run its line. The token lets anyone join for a week.")
    else:
        token = "TOKEN"
        print("\nThis pool does not listen for other machines yet. Run `roost up --listen 0.0.0.0:7667` here.")
        print("Then, on each machine, install Roost and run its line, with the TOKEN that `roost invite` prints.")
    for name, count in cores.items():
        print(f"  echo {token} | roost join - --name {name} --cpus {count}")

"""`roost drain`: give nodes no more jobs. It sets the one flag that `pbsnodes -o` and `condor_drain` set."""

from argparse import Namespace

from roost.client.connection import Connection
from roost.condor.config.control import machine_called
from roost.errors import InputError
from roost.home import Home


def drain(arguments: Namespace) -> int:
    if arguments.undo and arguments.note is not None:
        raise InputError("give either --undo or --note", fix="--undo also clears the note")
    rules: dict[str, bool | str] = {"offline": not arguments.undo, "until_drained": False}
    if arguments.undo or arguments.note is not None:
        rules["note"] = arguments.note or ""
    with Connection(home := Home.current(), start=home.used) as connection:
        known = [row["name"] for row in connection.call("nodes")["rows"]]
        names = dict.fromkeys(machine_called(typed, known) for typed in arguments.nodes)
        for name in names:
            connection.call("configure", kind="node", name=name, values=rules)
        rows = [row for row in connection.call("nodes")["rows"] if row["name"] in names]
    for row in rows:
        if arguments.undo:
            print(f"{row['name']} is back in service.")
        elif row["jobs"]:
            print(f"{row['name']} gets no more jobs. Still running there: {len(row['jobs'])}.")
        else:
            print(f"{row['name']} gets no more jobs, and runs none.")
    return 0

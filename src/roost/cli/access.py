"""`roost access` and `roost revoke`: see who may come through the pool's port, and shut them out."""

import json
import re
import time
from argparse import Namespace

from roost.client.connection import Connection
from roost.errors import InputError
from roost.home import Home


def access(arguments: Namespace) -> int:
    with Connection(home := Home.current(), start=home.used) as connection:
        answer = connection.call("access")
    invitations, nodes = answer["invitations"], answer["nodes"]
    if arguments.json:
        print(json.dumps({"invitations": invitations, "nodes": nodes}, indent=2))
        return 0
    rows = [
        (it["id"], it["state"], it["made_by"], _when(it["made_at"]), _when(it["expires_at"]), it["speaks_for"])
        for it in invitations
    ]
    print_table([("Invitation", "State", "Made by", "Made", "Expires", "Speaks for"), *rows])
    print()
    rows = [
        (it["name"], it["state"], it["invitation"], _when(it["joined_at"]), it["address"], it["speaks_for"])
        for it in nodes
    ]
    print_table([("Node", "State", "Invitation", "Joined", "From", "Speaks for"), *rows])
    return 0


def revoke(arguments: Namespace) -> int:
    if re.fullmatch(r"roost[0-9]+_\S{60,}", arguments.name.strip()):
        raise InputError("give the invitation's id, and not its token", fix="`roost access` lists the ids")
    with Connection(home := Home.current(), start=home.used) as connection:
        answer = connection.call("revoke", name=arguments.name)
    if answer["node"]:
        print(f"Revoked the node {answer['node']}. Jobs taken off it: {answer['tasks']}.")
    print(f"Revoked the invitation {answer['invitation']}. Other nodes that joined with it stay in the pool.")
    return 0


def _when(moment: float | None) -> str:
    return "never" if moment is None else time.strftime("%F %R", time.localtime(moment))


def print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())

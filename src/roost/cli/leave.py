"""`roost leave`: retire a joined node, so that neither it nor its pool remembers the other.

It talks to the server itself, and not through the relay, since the last word is said after the node has stopped. Every
step can be repeated, so a leave that was interrupted is finished by running it again.
"""

import asyncio
import contextlib
import json
import os
import socket
import time
from argparse import Namespace

from roost.cli import node, service
from roost.errors import InputError, RefusedError, RoostError
from roost.home import Home
from roost.protocol import VERSION
from roost.protocol.dial import Dialler
from roost.protocol.token import Membership, load_membership
from roost.protocol.tunnel import carry

ASK_EVERY_S = 2


def leave(arguments: Namespace) -> int:
    home = Home.current()
    if os.path.isdir(home.path):
        home.check_owner()
    if not home.joined:
        raise InputError("this node has not joined another's pool", fix="to stop a pool of its own, run `roost down`")
    membership = load_membership(home)
    if (jobs := _ask(home, membership, final=False)) and not arguments.now:
        print(f"Waiting for the jobs that run here: {jobs}. `roost leave --now` hands them back instead.", flush=True)
        while _ask(home, membership, final=False):
            time.sleep(ASK_EVERY_S)
    service.remove_for(home)  # At the next boot it would start a pool of its own here.
    with node.in_charge(home, to_stop=True):
        node.stop(home)
        _ask(home, membership, final=True)
        if home.shared:
            home.set_shared(False)
        for path in (home.settings, home.published, home.flags, home.key, home.membership):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
    print(f"{membership.name} has left its pool. Its logs are still in {home.logs}.")
    return 0


def _ask(home: Home, membership: Membership, *, final: bool) -> int:
    """Gives the number of jobs that the node still runs."""
    try:
        line = asyncio.run(_exchange(membership, {"op": "leave", "version": VERSION, "final": final}))
    except RefusedError as refusal:
        if refusal.code in ("denied", "revoked"):  # The door does not know us, so there is nothing left to drop.
            return 0
        raise
    except RoostError as error:
        error.fix = f"try again when it is back; if it is gone for good, run `roost down` and delete {home.path}"
        raise
    answer = json.loads(line)
    if error_said := answer.get("error"):
        raise RoostError(error_said["cause"], fix=error_said["fix"])
    return int(answer["ok"]["jobs"])


async def _exchange(membership: Membership, request: dict[str, object]) -> bytes:
    dialler = Dialler(membership)
    try:
        websocket = await dialler.tunnel(is_worker=True)
        ours, theirs = socket.socketpair()
        carrying = asyncio.create_task(carry(theirs, websocket))
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        with contextlib.closing(writer):
            writer.write(json.dumps(request).encode() + b"\n")
            line = await reader.readline()
        await carrying
    finally:
        await dialler.close()
    if not line.endswith(b"\n"):
        raise RoostError("the server hung up")
    return line

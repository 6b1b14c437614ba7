"""`roost leave`: retire a joined node, so that neither it nor its pool remembers the other.

It talks to the server itself, and not through the relay, since the last word is said after the node has stopped. Every
step can be repeated, so a leave that was interrupted is finished by running it again.
"""

import asyncio
import contextlib
import os
import time
from argparse import Namespace

from roost.cli import node, service
from roost.errors import InputError, RefusedError, RoostError
from roost.home import Home
from roost.protocol import errand
from roost.protocol.token import load_membership

ASK_EVERY_S = 1


def leave(arguments: Namespace) -> int:
    home = Home.current()
    if os.path.isdir(home.path):
        home.check_owner()
    if not home.joined:
        raise InputError("this node has not joined another's pool", fix="to stop a pool of its own, run `roost down`")
    name = load_membership(home).name
    drain(home, now=arguments.now)
    service.remove_for(home)  # At the next boot it would start a pool of its own here.
    with node.in_charge(home, to_stop=True):
        node.stop(home)
        sign_off(home)
        if home.shared:
            home.set_shared(False)
        for path in (home.settings, home.published, home.flags, home.key, home.membership):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
    print(f"{name} has left its pool. Its logs are still in {home.logs}.")
    return 0


def drain(home: Home, *, now: bool) -> None:
    """Have the pool give the node no more jobs, and unless `now` wait for those that it runs."""
    if (jobs := _ask(home, final=False)) and not now:
        print(f"Waiting for the jobs that run here: {jobs}. With --now they are handed back instead.", flush=True)
        while _ask(home, final=False):
            time.sleep(ASK_EVERY_S)


def sign_off(home: Home) -> None:
    """Once the node has stopped."""
    _ask(home, final=True)


def _ask(home: Home, *, final: bool) -> int:
    """Gives the number of jobs that the node still runs."""
    try:
        return int(asyncio.run(errand.ask(load_membership(home), "leave", final=final))["jobs"])
    except RefusedError as refusal:
        if refusal.code in ("denied", "revoked"):  # The door does not know us, so there is nothing left to drop.
            return 0
        raise
    except RoostError as error:
        error.fix = f"try again when it is back; if it is gone for good, run `roost down` and delete {home.path}"
        raise

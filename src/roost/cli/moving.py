"""What a node owes its old pool before it joins another. This is how two pools become one.

A worker finishes its jobs or hands them back. A server has nobody to hand them to, so it goes last, once its queue is
empty. Its store stays where it is.
"""

import time

from roost.cli import leave, node
from roost.cli.processes import wait_until
from roost.cli.up import warn
from roost.client.connection import Connection
from roost.client.starting import is_supervised
from roost.errors import InputError, RefusedError, RoostError
from roost.home import Home
from roost.protocol.token import Token
from roost.scheduling.reasons import some_of
from roost.server.credentials import invitation_id

GIVE_BACK_S = 60


def check_may_move(home: Home, token: Token, *, now: bool) -> None:
    if home.joined or not is_supervised(home):
        return
    nodes = node.await_ready(home)
    with Connection(home, start=False) as connection:
        if any(it["id"] == invitation_id(token.secret) for it in connection.call("access")["invitations"]):
            raise InputError(
                "the token is of this home's own pool", fix="use it on another machine, or in another home"
            )
    servers = [it["name"] for it in nodes["failover"]["servers"]] if nodes["failover"] else [nodes["node"]]
    joined = (it for it in nodes["rows"] if it["name"] not in servers and "BorrowedFrom" not in it["attributes"])
    if others := [it["name"] for it in joined if it["state"] == "up"]:
        cause = f"this home runs the server of a pool that is in use by {some_of(others, 10)}"
        raise InputError(cause, fix="run the same `roost join` there first, and here last")
    if now and any(nodes["counts"].values()):
        cause = "this home runs the server of a pool that is in use, and its jobs cannot move to another queue"
        raise InputError(cause, fix="leave out --now to wait for them, or remove them")


def wind_up(home: Home, *, now: bool) -> None:
    """Return when the old pool has no more need of this node. It may take days, so the home is not locked."""
    if home.joined:
        _drain(home, now=now)
    elif is_supervised(home):
        with Connection(home, start=False) as connection:
            _close_pool(connection)


def _close_pool(connection: Connection) -> None:
    """Guests go first, as their workers are in the queue. What is borrowed goes last, as it helps to empty that."""
    for guest in connection.call("lenders")["guests"]:
        connection.call("endflocking", pool=guest["name"])
    if jobs := _queued(connection.home):
        print(f"Waiting for the jobs in this pool's queue: {jobs}. `condor_rm -all` removes them.", flush=True)
    while _queued(connection.home):
        time.sleep(leave.ASK_EVERY_S)
    for lender in (it for it in connection.call("lenders")["lenders"] if not it["ending"]):
        if lender["provider"] == "flock":
            connection.call("endflocking", pool=lender["name"])
        else:
            connection.call("endgrowing", name=lender["name"], now=True)
    if not wait_until(lambda: not connection.call("lenders")["lenders"], GIVE_BACK_S):
        warn("some borrowed workers could not be given back; they go when they find this pool gone")


def depart(home: Home) -> None:
    """The caller is in charge of the home."""
    if not home.joined and is_supervised(home) and _queued(home):
        raise InputError("this home runs the server of a pool that is in use", fix="`roost join` waits for its jobs")
    was_running = node.stop(home)
    if home.joined:
        try:
            leave.sign_off(home)
        except RoostError as error:
            warn(f"the old pool still lists this node: {error.cause}")
    elif was_running:
        warn("stopped the empty pool that was running in this home")


def _queued(home: Home) -> int:
    with Connection(home, start=False) as connection:
        return sum(connection.call("info")["counts"].values())


def _drain(home: Home, *, now: bool) -> None:
    told = False
    while True:
        try:
            return leave.drain(home, now=now or not is_supervised(home))
        except RefusedError as refusal:
            if refusal.code != "busy" or now or not is_supervised(home):
                raise
            if not told:
                print(f"Waiting, because {refusal.cause}.", flush=True)
            told = True
            time.sleep(leave.ASK_EVERY_S)
        except RoostError as error:
            if is_supervised(home) and not now:
                error.fix = "that is the old pool's; try again when it is back, or give --now to move all the same"
                raise
            return None

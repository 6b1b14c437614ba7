"""The program that a provider starts on a borrowed machine: a node in a temporary home, for as long as it is wanted.

    python -m roost.cli.borrowed [END | tied]

END is when the allocation ends, in seconds since 1970. With `tied`, it stops when its standard input ends. It also
stops when it is told to, when the pool has forgotten it, and when the pool has been out of reach for too long.
"""

import asyncio
import contextlib
import os
import select
import shutil
import signal
import sys
import tempfile
import time

import msgspec

from roost.cli import node
from roost.cli.join import enter
from roost.client.command import run
from roost.client.starting import is_supervised
from roost.core.loans import ENDS_AT
from roost.errors import RefusedError, RoostError
from roost.home import Home, write_atomically
from roost.protocol import errand
from roost.protocol.borrowing import ORDER_VARIABLE, UNREACHABLE, Order
from roost.protocol.token import load_membership, parse_token

LOOK_EVERY_S = 1.0
LEAVE_EARLY_S = 10  # So that jobs are handed back in order, and not killed with the allocation.
STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def serve(words: list[str]) -> int:
    order = msgspec.json.decode(os.environ.pop(ORDER_VARIABLE), type=Order)
    ends = [float(it) for it in words if it.isdecimal()] + ([time.time() + order.time_s] if order.time_s else [])
    ends_at = min(ends) - LEAVE_EARLY_S if ends else None
    home = Home(tempfile.mkdtemp(prefix="roost-borrowed-"))
    if order.foreign:  # Guests have no business in the host's own.
        os.environ["HOME"] = tempfile.mkdtemp(dir=home.path)
    lifeline, sweeper = _start_sweeper(home)
    for number in STOPS:
        signal.signal(number, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            if not _join(home, order, ends_at):
                return UNREACHABLE
            _stay(home, order, ends_at, tied="tied" in words)
        return 0
    finally:
        for number in STOPS:
            signal.signal(number, signal.SIG_IGN)
        os.close(lifeline)
        os.waitpid(sweeper, 0)


def _start_sweeper(home: Home) -> tuple[int, int]:
    """A process that takes the node down when a pipe closes, and so even if this one is killed. Gives both."""
    watched, lifeline = os.pipe()
    if sweeper := os.fork():
        os.close(watched)
        return lifeline, sweeper
    try:
        os.setsid()
        os.close(lifeline)
        for number in STOPS:
            signal.signal(number, signal.SIG_IGN)
        os.read(watched, 1)
        with node.in_charge(home, to_stop=True):
            node.stop(home)
        shutil.rmtree(home.path, ignore_errors=True)
    finally:
        os._exit(0)


def _join(home: Home, order: Order, ends_at: float | None) -> bool:
    token, size = parse_token(order.token), order.size
    settings = [
        *([] if size.gpus else ["gpus = []"]),
        *([f'filesystem_domain = "{order.name}"'] if order.foreign else []),
        *([f'attributes = {{ {ENDS_AT} = "{int(ends_at)}" }}'] if ends_at else []),
        "pin_cores = false",  # Which cores are ours is known only to the lender.
    ]
    write_atomically(home.config, "\n".join(settings).encode())
    with node.in_charge(home):
        try:
            enter(home, {"name": order.name, "cpus": size.cpus, "memory_mb": size.memory_mb}, token, token.addresses)
        except RoostError as error:
            if home.joined or isinstance(error, RefusedError):
                raise
            print(error.cause, file=sys.stderr)
            return False
    return True


def _stay(home: Home, order: Order, ends_at: float | None, *, tied: bool) -> None:
    reached_at = time.monotonic()
    while is_supervised(home) and (ends_at is None or time.time() < ends_at):
        if select.select([0] if tied else [], [], [], LOOK_EVERY_S)[0]:
            return
        if not os.path.exists(home.trouble):
            reached_at = time.monotonic()
        elif _is_forgotten(home):
            return
        elif time.monotonic() - reached_at > order.patience_s:
            raise RoostError(f"the pool has been out of reach for {order.patience_s:.0f} s")


def _is_forgotten(home: Home) -> bool:
    try:
        asyncio.run(errand.ask(load_membership(home), "info"))
    except RoostError as error:
        return isinstance(error, RefusedError) and error.code == "denied"
    return False


if __name__ == "__main__":
    sys.exit(run("roost", serve))

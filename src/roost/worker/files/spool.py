"""Connections of their own to the server, for bulk data. They block, and they outlast an absence of any length."""

import errno
import itertools
import json
import os
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, TypeVar

from roost.client.connection import Connection
from roost.errors import RefusedError, RoostError
from roost.home import Home
from roost.worker.files.archive import in_blocks
from roost.worker.trouble import Step, TroubleError

T = TypeVar("T")

LONGEST_PAUSE_S = 2.0
STALE = ("wrong_state", "unknown_job")
PASSING = ("unreachable_node", "busy", "version", "no_room")


def connect(home: Home, op: str, **fields: Any) -> socket.socket:
    with Connection(home, start=False, patience_s=0) as connection:
        return connection.stream(op, **fields)[1]


def reading(sock: socket.socket) -> BinaryIO:
    return sock.makefile("rb")


def persist(home: Home, step: Step, use: Callable[[socket.socket], T], op: str, **fields: Any) -> T | None:
    """Make the request and `use` its connection, from the start again after every cut. None: the task is stale."""
    for tries in itertools.count():
        try:
            with connect(home, op, **fields) as sock:
                return use(sock)
        except RefusedError as error:
            if error.code in STALE:
                break
            if error.code not in PASSING:
                raise TroubleError(step, errno.EIO, f"the server refused the transfer: {error.cause}") from None
        except (RoostError, OSError, EOFError):
            pass
        time.sleep(min(0.02 * (tries + 1) ** 2, LONGEST_PAUSE_S))
    return None


def send_archive(sock: socket.socket, pieces: Iterable[bytes]) -> int:
    """The body of an `Upload`. Return its size once the server has it on disk."""
    size = 0
    try:
        for block in in_blocks(pieces):
            sock.sendall(b"%d\n%b" % (len(block), block))
            size += len(block)
        sock.sendall(b"0\n")
    except ConnectionError:
        pass  # The server may have said why it hung up.
    with reading(sock) as answers:
        line = answers.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    if error := json.loads(os.fsdecode(line)).get("error"):
        raise RefusedError(error["code"], error["cause"])
    return size

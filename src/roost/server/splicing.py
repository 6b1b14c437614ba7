"""Pouring two connections into each other, inside the kernel.

Every transferred input passes through here, and copying it in and out took a quarter of the server's time. splice(2)
needs a pipe in between. One serves all connections, because it is empty again before anything is awaited.
"""

import asyncio
import contextlib
import fcntl
import os
import socket
from collections.abc import Callable
from functools import cache

from roost.server.peer import CHUNK, Peer


async def splice(one: Peer, other: Peer) -> None:
    """Until both have finished sending. If one stops listening, what it has sent still arrives."""
    async with one.bare() as (first, from_first), other.bare() as (second, from_second):
        pouring = [
            asyncio.create_task(_pour(*it)) for it in ((first, second, from_first), (second, first, from_second))
        ]
        try:
            for ending in asyncio.as_completed(pouring):
                if not await ending:
                    break
        finally:
            for task in pouring:
                task.cancel()
            await asyncio.wait(pouring)


async def _pour(source: socket.socket, sink: socket.socket, rest: bytes) -> bool:
    """False if the source has hung up on bytes that it was sent, so that there is no more to do either way."""
    loop = asyncio.get_running_loop()
    out_of_pipe, into_pipe = _pipe()
    with contextlib.suppress(ConnectionError):
        sink.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, CHUNK)  # The kernel doubles it.
        while True:
            if rest:
                await loop.sock_sendall(sink, rest)
            await _until(source, loop.add_reader, loop.remove_reader)
            await _until(sink, loop.add_writer, loop.remove_writer)
            try:
                left = os.splice(source.fileno(), into_pipe, CHUNK)
            except ConnectionError:
                return False
            if not left:
                break
            try:
                with contextlib.suppress(BlockingIOError):
                    left -= os.splice(out_of_pipe, sink.fileno(), left)
            finally:
                rest = os.read(out_of_pipe, left) if left else b""
        sink.shutdown(socket.SHUT_WR)
    return True


async def _until(
    sock: socket.socket, watch: Callable[[int, Callable[[], None]], object], stop: Callable[[int], object]
) -> None:
    ready = asyncio.Event()
    watch(sock.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        stop(sock.fileno())


@cache
def _pipe() -> tuple[int, int]:
    ends = os.pipe()
    with contextlib.suppress(OSError):  # The user has used up their room for pipes. A small one is only slower.
        fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, CHUNK)
    return ends

"""On the leader's own node, the relay passes each caller's socket to the server, and carries nothing.

It keeps a copy for as long as the server has its own. If the server freezes and another takes over, that copy is how
the caller is cut loose, to try again.
"""

import array
import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable

from roost.home import connect_unix


class Handover:
    """The relay's side. Raises OSError if the server here does not lead."""

    def __init__(self, path: str, caller: socket.socket) -> None:
        self._caller = caller
        with contextlib.ExitStack() as unless_sent:
            self._line = unless_sent.enter_context(connect_unix(path))
            socket.send_fds(self._line, [b"."], [caller.fileno()])
            unless_sent.pop_all()

    async def wait(self) -> None:
        """Until the server has done with the caller. To cancel this is to cut the caller off."""
        with self._line, contextlib.suppress(OSError):
            self._line.setblocking(False)
            try:
                await asyncio.get_running_loop().sock_recv(self._line, 1)
            except asyncio.CancelledError:
                with contextlib.suppress(OSError):
                    self._caller.shutdown(socket.SHUT_RDWR)
                raise


async def take_callers(listener: socket.socket, serve: Callable[[socket.socket], Awaitable[None]]) -> None:
    """The server's side."""
    listener.setblocking(False)
    callers = set()
    with listener:
        while True:
            try:
                line, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # Out of descriptors, most likely. Callers wait in the backlog.
                await asyncio.sleep(1)
            else:
                callers.add(task := asyncio.create_task(_take(line, serve)))
                task.add_done_callback(callers.discard)


async def _take(line: socket.socket, serve: Callable[[socket.socket], Awaitable[None]]) -> None:
    loop, readable, numbers = asyncio.get_running_loop(), asyncio.Event(), array.array("i")
    with line, contextlib.suppress(ConnectionError):
        loop.add_reader(line.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(line.fileno())
        # Not `socket.recv_fds`, which ignores its flags. A caller must not outlive this server in the next one.
        for _, _, data in line.recvmsg(1, socket.CMSG_LEN(numbers.itemsize), socket.MSG_CMSG_CLOEXEC)[1]:
            numbers.frombytes(data)
            await serve(socket.socket(fileno=numbers[0]))

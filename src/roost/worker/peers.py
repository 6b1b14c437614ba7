"""The worker's ends of its connections: to the server, keepers and file helpers, and to the nursery."""

import asyncio
import contextlib
import logging
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, cast

import psutil

from roost.core.codec import encode
from roost.home import Home, connect_unix
from roost.worker.wire import KEEPER_TITLE, Birth, Inbox

T = TypeVar("T")
log = logging.getLogger("worker")

NURSERY_EXITS_WITHIN_S = 3.0


class Peer(asyncio.Protocol, Generic[T]):
    """One connection that carries lines of messages. It can be written to before it is served."""

    def __init__(self, kind: Any, receive: Callable[[list[T]], None]) -> None:
        self._inbox: Inbox[T] = Inbox(kind)
        self._receive = receive
        self._transport: asyncio.Transport | None = None
        self._early: list[bytes] = []
        self._closed = asyncio.Event()

    async def serve(self, sock: socket.socket) -> None:
        """Return when the connection has closed."""
        try:
            await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=sock)
            await self._closed.wait()
        finally:
            self.close()

    def send(self, messages: Sequence[object]) -> None:
        if not self._transport:
            self._early.append(encode(messages) + b"\n")
        elif not self._transport.is_closing():
            self._transport.write(encode(messages) + b"\n")

    def close(self) -> None:
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(b"".join(self._early))
        self._early.clear()

    def data_received(self, data: bytes) -> None:
        try:
            messages = self._inbox.feed(data)
        except ValueError as error:
            log.error("dropping a connection that sent an unreadable message: %s", error)
            self.close()
        else:
            self._receive(messages)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()


def kill_keeper(path: str) -> None:
    """For one that does not answer. The kernel knows who last listened on its socket; its nursery ends its job."""
    with contextlib.suppress(OSError, psutil.Error), connect_unix(path) as sock:
        keeper = psutil.Process(sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED))  # The pid comes first.
        if keeper.name() == KEEPER_TITLE:
            log.warning("killing the keeper %d, which does not answer; a file system may be hung", keeper.pid)
            keeper.send_signal(signal.SIGKILL)


class NurseryHandle:
    """Starts the nursery, and another if that dies."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._start()

    def _start(self) -> None:
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-X",
                    "utf8",
                    "-m",
                    "roost.worker.nursery",
                    self._home.path,
                    str(theirs.fileno()),
                ],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                start_new_session=True,
            )

    def fork(self, birth: Birth, sock: socket.socket) -> None:
        try:
            socket.send_fds(self._control, [encode(birth)], [sock.fileno()])
        except ConnectionError:
            log.warning("the nursery has died; starting another")
            self.close()
            self._start()
            socket.send_fds(self._control, [encode(birth)], [sock.fileno()])

    def close(self) -> None:
        """It exits once its children have."""
        self._control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(NURSERY_EXITS_WITHIN_S)

"""Where a TCP connection stands until it shows a credential: briefly, and among a bounded number of others.

When the porch is full, the address with the most connections loses its oldest. So whoever floods the port turns away
only their own connections, and a worker, which needs a moment, gets through.
"""

import asyncio
import contextlib
import logging
import socket
import ssl
from collections.abc import Callable

from roost.protocol.limits import MAX_STRANGER_S, MAX_STRANGERS
from roost.server.crowd import affordable

log = logging.getLogger(__name__)

Stay = asyncio.Task[None]


class Porch:
    def __init__(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext) -> None:
        self._listener = listener
        self._protocol = protocol
        self._tls = tls
        self._room = affordable(MAX_STRANGERS)
        self._stays: dict[Stay, str] = {}  # With each one's address.
        self._by_address: dict[str, dict[Stay, None]] = {}
        self._admissions: dict[asyncio.Protocol, asyncio.Event] = {}
        listener.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())

    def admit(self, protocol: asyncio.Protocol) -> None:
        """The connection has proved itself, and may stay for as long as it likes."""
        if admission := self._admissions.get(protocol):
            admission.set()

    async def close(self) -> None:
        tasks = [self._accepting, *self._stays]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        self._listener.close()

    async def _accept(self) -> None:
        while True:
            try:
                sock, (address, *_) = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError as error:  # Out of descriptors, most likely. Callers wait in the backlog.
                log.warning("cannot take a connection: %s", error.strerror)
                await asyncio.sleep(1)
                continue
            if len(self._stays) >= self._room:
                busiest = max(self._by_address.values(), key=len)
                oldest = next(iter(busiest))
                self._forget(oldest)
                oldest.cancel()
            stay = asyncio.create_task(self._stay(sock))
            self._stays[stay] = address
            self._by_address.setdefault(address, {})[stay] = None
            stay.add_done_callback(self._forget)
            await asyncio.sleep(0)  # A flood must not keep this loop from ever waiting.

    async def _stay(self, sock: socket.socket) -> None:
        loop, protocol, transport = asyncio.get_running_loop(), self._protocol(), None
        admission = self._admissions[protocol] = asyncio.Event()
        try:
            with contextlib.suppress(OSError):  # Which a timeout is, and so is a failed handshake.
                async with asyncio.timeout(MAX_STRANGER_S):
                    transport, _ = await loop.connect_accepted_socket(lambda: protocol, sock, ssl=self._tls)
                    await admission.wait()
        finally:
            del self._admissions[protocol]
            if transport is not None and not admission.is_set():
                transport.abort()

    def _forget(self, stay: Stay) -> None:
        if (address := self._stays.pop(stay, None)) is not None:
            del self._by_address[address][stay]
            if not self._by_address[address]:
                del self._by_address[address]

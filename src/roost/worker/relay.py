"""The relay: on a joined node, it serves the home's socket as if the server were here.

Each local connection gets a WebSocket of its own to the server's door, marked with who is calling, and the relay
never looks inside. If the server cannot be reached, it hangs up, so that the caller retries, and leaves the reason for
the caller to show.

In a pool with standbys every node has a relay, the servers' too. It watches the leader, and when another has taken over
it cuts all connections to the last one, which may be frozen. Their callers then try again, as after any restart.
"""

import asyncio
import contextlib
import json
import os
import resource
import signal
import socket
import sys
import time
from collections.abc import Awaitable
from typing import Any

import uvloop

from roost.errors import RefusedError, RoostError
from roost.home import Home, leave_error, listen_unix
from roost.protocol.dial import Dialler
from roost.protocol.handover import Handover
from roost.protocol.login import login_of
from roost.protocol.title import set_title
from roost.protocol.token import load_membership, remember_servers
from roost.protocol.tunnel import carry, hang_up
from roost.settings import load_settings
from roost.store.address import shown

WATCH_AGAIN_S = 0.2


class Relay:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._membership = load_membership(home)
        self._dialler = Dialler(self._membership)
        self._dialler.on_news = self._on_news
        self._trouble: str | None = None
        self._epochs: dict[asyncio.Task[Any], int] = {}  # Of the leader at the end of each connection.
        self._news = asyncio.Event()

    async def serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        try:
            async with asyncio.TaskGroup() as connections:
                connections.create_task(self._watch())
                while True:
                    try:
                        sock, _ = await asyncio.get_running_loop().sock_accept(listener)
                    except OSError as error:  # Out of descriptors, most likely. Callers wait in the backlog.
                        self._report(RoostError(f"the relay cannot take a connection: {error.strerror}"))
                        await asyncio.sleep(1)
                    else:
                        connections.create_task(self._relay(sock))
        finally:
            await self._dialler.close()

    async def _relay(self, sock: socket.socket) -> None:
        with sock:
            try:
                serving = self._hand_over(sock) or await self._dial(sock)
            except RoostError as error:
                self._on_failure(error)
            else:
                await self._until_superseded(serving)

    async def _dial(self, sock: socket.socket) -> Awaitable[None]:
        login = await login_of(sock)
        websocket = await self._dialler.tunnel(is_worker=login.is_worker, user=login.name, groups=login.groups)
        if serving := self._hand_over(sock):  # Only now do we know that the leader is here.
            await hang_up(websocket, 0)
        return serving or carry(sock, websocket)

    def _hand_over(self, sock: socket.socket) -> Awaitable[None] | None:
        with contextlib.suppress(OSError):
            if self._dialler.leader == self._membership.name:
                return Handover(self._home.leader_socket, sock).wait()
        return None

    async def _until_superseded(self, serving: Awaitable[None]) -> None:
        self._report(None)
        task = asyncio.current_task()
        assert task
        self._epochs[task] = self._dialler.epoch
        try:
            await serving
        finally:
            self._epochs.pop(task, None)

    async def _watch(self) -> None:
        while True:
            while not self._dialler.epoch:
                self._news.clear()
                await self._news.wait()
            try:
                await self._dialler.watch()
            except RoostError as error:
                self._on_failure(error)
            await asyncio.sleep(WATCH_AGAIN_S)

    def _on_news(self) -> None:
        dialler = self._dialler
        self._news.set()
        for task in [task for task, epoch in self._epochs.items() if epoch != dialler.epoch]:
            del self._epochs[task]
            task.cancel()
        with contextlib.suppress(OSError, ValueError):
            remember_servers(self._home, self._membership.credential, dialler.servers, dialler.epoch)
            print(time.strftime("%F %T"), f"{dialler.leader or 'one server'} leads, epoch {dialler.epoch}", flush=True)

    def _on_failure(self, error: RoostError) -> None:
        with contextlib.suppress(OSError, RoostError):
            seat, ours = load_membership(self._home), self._membership
            if self._home.may_fail_over and (seat.addresses, seat.credential) != (ours.addresses, ours.credential):
                os._exit(0)  # Our server has another address or store now, and the next relay will know it.
        self._report(error)
        if isinstance(error, RefusedError) and error.code == "revoked":
            os._exit(os.EX_NOPERM)  # The supervisor then stops our jobs, which are starting elsewhere.

    def _report(self, error: RoostError | None) -> None:
        """Note each change in how the server answers."""
        if (trouble := error.cause if error else "") == self._trouble:
            return
        self._trouble = trouble
        with contextlib.suppress(OSError):
            print(time.strftime("%F %T"), trouble or "reached the server", flush=True)
            if error:
                leave_error(self._home.trouble, error)
            else:
                os.unlink(self._home.trouble)


async def run(home: Home) -> None:
    serving = asyncio.create_task(Relay(home).serve(listen_unix(home.socket, home.socket_mode)))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await serving


def _has_seat(home: Home) -> bool:
    """The server makes it, on its first start with this name and store. The last one may still open a door."""
    with contextlib.suppress(FileNotFoundError, ValueError), open(home.seat, "rb") as file:
        seat, settings = json.load(file), load_settings(home)
        return (seat["name"], seat["store"]) == (settings.name, shown(settings.store))
    return False


def main(home: Home) -> int:
    set_title("roost-relay", home.path)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # It has no settings.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        while home.may_fail_over and not _has_seat(home):
            time.sleep(0.02)
        uvloop.run(run(home))
    except RoostError as error:
        print(error, file=sys.stderr)
        return os.EX_CONFIG
    return 0


if __name__ == "__main__":
    sys.exit(main(Home(sys.argv[1])))

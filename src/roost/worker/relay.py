"""The relay: on a joined node, it serves the home's socket as if the server were here.

Each local connection gets a WebSocket of its own to the server's door, marked with who is calling, and the relay
never looks inside. If the server cannot be reached, it hangs up, so that the caller retries, and leaves the reason for
the caller to show.
"""

import asyncio
import contextlib
import os
import resource
import signal
import socket
import sys
import time

import uvloop

from roost.errors import RefusedError, RoostError
from roost.home import Home, leave_error, listen_unix
from roost.protocol.dial import Dialler
from roost.protocol.login import login_of
from roost.protocol.title import set_title
from roost.protocol.token import load_membership
from roost.protocol.tunnel import carry


class Relay:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._dialler = Dialler(load_membership(home))
        self._trouble: str | None = None

    async def serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        try:
            async with asyncio.TaskGroup() as connections:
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
            login = await login_of(sock)
            try:
                websocket = await self._dialler.tunnel(is_worker=login.is_worker, user=login.name, groups=login.groups)
            except RoostError as error:
                self._report(error)
                if isinstance(error, RefusedError) and error.code == "revoked":
                    os._exit(os.EX_NOPERM)  # The supervisor then stops our jobs, which are starting elsewhere.
            else:
                self._report(None)
                await carry(sock, websocket)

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


def main(home: Home) -> int:
    set_title("roost-relay", home.path)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # It has no settings.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        uvloop.run(run(home))
    except RoostError as error:
        print(error, file=sys.stderr)
        return os.EX_CONFIG
    return 0


if __name__ == "__main__":
    sys.exit(main(Home(sys.argv[1])))

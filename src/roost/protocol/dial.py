"""Reach a pool's door from another machine, and say exactly why if that fails.

The server is known by its pinned certificate, which aiohttp checks before a byte of ours is sent. So it is safe to
try every address that the token lists: whoever else answers at one learns nothing.
"""

import asyncio
import errno
import json
import socket
from collections.abc import Awaitable, Callable
from typing import TypeVar

import aiohttp

from roost import __version__
from roost.errors import RefusedError, RoostError
from roost.protocol import VERSION
from roost.protocol.token import Membership
from roost.protocol.tunnel import MESSAGE_LIMIT

T = TypeVar("T")

JOIN_PATH = "/roost/join"
TUNNEL_PATH = "/roost/tunnel"
VERSION_HEADER = "Roost-Version"
NODE_HEADER = "Roost-Node"
WORKER_HEADER = "Roost-Worker"  # The caller is the relay's own user.
USER_HEADER = "Roost-User"  # A JSON list: the caller's name, and then their groups.
INVITATION_HEADER = "Roost-Invitation"
HOST_HEADER = "Roost-Host"
# A refusal travels in headers, since the body of a refused WebSocket handshake cannot be read.
CODE_HEADER = "Roost-Code"
CAUSE_HEADER = "Roost-Cause"
FIX_HEADER = "Roost-Fix"

USER_HEADER_LIMIT = 8000  # What aiohttp takes, less the name.
DIAL_S = 6.0
HEAD_START_S = 0.25  # For each address, before the next is tried as well.


class Dialler:
    def __init__(self, membership: Membership) -> None:
        self.addresses = list(membership.addresses)  # The one that last worked comes first.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=aiohttp.Fingerprint(membership.fingerprint), limit=0, force_close=True, use_dns_cache=False
            ),
            timeout=aiohttp.ClientTimeout(total=None),
            headers={
                "Authorization": f"Bearer {membership.credential}",
                NODE_HEADER: membership.name,
                VERSION_HEADER: f"{VERSION} {__version__}",
            },
        )

    async def close(self) -> None:
        await self._session.close()

    async def enrol(self, secret: bytes) -> None:
        """Have the door accept our credential for our name. Repeating it is harmless."""
        headers = {INVITATION_HEADER: secret.hex(), HOST_HEADER: ascii(socket.gethostname())[1:-1]}
        response = await self._race(
            lambda url: self._session.post(
                url + JOIN_PATH, headers=headers, raise_for_status=True, allow_redirects=False
            )
        )
        response.release()

    async def tunnel(
        self, *, is_worker: bool, user: str = "", groups: tuple[str, ...] = ()
    ) -> aiohttp.ClientWebSocketResponse:
        while len(names := json.dumps([user, *groups])) > USER_HEADER_LIMIT:
            groups = groups[: len(groups) * 9 // 10]  # Groups matter only to the access lists of queues.
        headers = {USER_HEADER: names} | ({WORKER_HEADER: "yes"} if is_worker else {})
        return await self._race(
            lambda url: self._session.ws_connect(url + TUNNEL_PATH, headers=headers, max_msg_size=MESSAGE_LIMIT)
        )

    async def _race(self, request: Callable[[str], Awaitable[T]]) -> T:
        async def attempt(address: str, delay_s: float) -> T:
            await asyncio.sleep(delay_s)
            return await request(f"https://{address}")

        stagger_s = min(HEAD_START_S, DIAL_S / 2 / len(self.addresses))
        attempts = {
            asyncio.create_task(attempt(address, place * stagger_s)): address
            for place, address in enumerate(self.addresses)
        }
        failures: dict[str, BaseException] = dict.fromkeys(self.addresses, TimeoutError())
        pending, deadline = set(attempts), asyncio.get_running_loop().time() + DIAL_S
        try:
            while pending and (left_s := deadline - asyncio.get_running_loop().time()) > 0:
                done, pending = await asyncio.wait(pending, timeout=left_s, return_when=asyncio.FIRST_COMPLETED)
                for task, error in [(task, task.exception()) for task in done]:
                    if error is None:
                        self.addresses.sort(key=attempts[task].__ne__)
                        return task.result()
                    if (
                        isinstance(error, aiohttp.ClientResponseError)
                        and error.headers
                        and CAUSE_HEADER in error.headers
                    ):
                        said = error.headers
                        raise RefusedError(said[CODE_HEADER], said[CAUSE_HEADER], fix=said[FIX_HEADER])
                    failures[attempts[task]] = error
        finally:
            for task in pending:
                task.cancel()
        raise _unreachable(failures)


def _unreachable(failures: dict[str, BaseException]) -> RoostError:
    reasons = {address: _reason(error) for address, error in failures.items()}
    causes = "; ".join(f"at {address}: {cause}" for address, (cause, _) in reasons.items())
    fixes = dict.fromkeys(fix for _, fix in reasons.values())
    return RoostError(f"cannot reach the server {causes}", fix="\n".join(fixes))


def _reason(error: BaseException) -> tuple[str, str]:
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(error, aiohttp.ServerFingerprintMismatch):
        return "what answers has another key than the token names", "run `roost invite` on the server, and join again"
    if isinstance(cause, socket.gaierror):
        return "the host name does not resolve", "join with --via and an address that works from here"
    if isinstance(cause, TimeoutError):
        return "the connection timed out", "check that the server is up, and that no firewall drops its port"
    if isinstance(cause, OSError) and cause.errno == errno.ECONNREFUSED:
        return "the connection was refused", "check that `roost up --listen` is running there, and the port is open"
    if isinstance(cause, OSError) and cause.errno in (errno.ENETUNREACH, errno.EHOSTUNREACH):
        return "there is no route to it", "check the network, or join with --via and an address that works from here"
    if isinstance(error, aiohttp.ClientError | OSError):
        return "what answers hung up, or is not a Roost server", "check the address and the port"
    raise error

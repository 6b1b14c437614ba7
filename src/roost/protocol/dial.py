"""Reach a pool's door from another machine, and say exactly why if that fails.

The server is known by its pinned certificate, which aiohttp checks before a byte of ours is sent. So it is safe to
try every address that the token lists: whoever else answers at one learns nothing. A pool's standbys have the
same certificate, so finding its leader is only more of the same.
"""

import asyncio
import contextlib
import errno
import json
import socket
from collections.abc import Awaitable, Callable
from typing import TypeVar

import aiohttp
import msgspec

from roost import __version__
from roost.errors import RefusedError, RoostError
from roost.protocol import VERSION
from roost.protocol.bulletin import BULLETIN_S, Bulletin
from roost.protocol.token import Membership
from roost.protocol.tunnel import MESSAGE_LIMIT, hang_up
from roost.settings import ADDRESS

T = TypeVar("T")

JOIN_PATH = "/roost/join"
TUNNEL_PATH = "/roost/tunnel"
WATCH_PATH = "/roost/watch"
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
SERVERS_HEADER = "Roost-Servers"  # With these two codes: the addresses of the pool's servers.
STANDING_BY, NO_DATABASE = "standing_by", "no_database"

USER_HEADER_LIMIT = 8000  # What aiohttp takes, less the name.
DIAL_S = 6.0
HEAD_START_S = 0.25  # For each address, before the next is tried as well.
ASK_AGAIN_S = 0.4
WATCHED_SILENCE_S = 2.5 * BULLETIN_S


class _SupersededError(Exception):
    pass


class Dialler:
    def __init__(self, membership: Membership) -> None:
        self._given, self.servers = list(membership.addresses), membership.servers
        self.addresses = list(dict.fromkeys(self._given + self.servers))  # The one that last worked comes first.
        self.epoch, self.leader = membership.epoch, ""
        self.on_news: Callable[[], None] = lambda: None  # A bulletin has changed the servers, epoch or leader.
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

        async def post(url: str) -> None:
            async with self._session.post(
                url + JOIN_PATH, headers=headers, raise_for_status=True, allow_redirects=False
            ):
                pass

        await self._race(post)

    async def tunnel(
        self, *, is_worker: bool, user: str = "", groups: tuple[str, ...] = ()
    ) -> aiohttp.ClientWebSocketResponse:
        """To the leader of `self.epoch`."""
        while len(names := json.dumps([user, *groups])) > USER_HEADER_LIMIT:
            groups = groups[: len(groups) * 9 // 10]  # Groups matter only to the access lists of queues.
        return await self._open(TUNNEL_PATH, {USER_HEADER: names} | ({WORKER_HEADER: "yes"} if is_worker else {}))

    async def watch(self) -> None:
        """Find the leader, and take in its bulletins until it falls silent."""
        websocket = await self._open(WATCH_PATH, {})
        try:
            with contextlib.suppress(OSError):
                while self._take_in(await _next_bulletin(websocket, WATCHED_SILENCE_S)):
                    pass
        finally:
            await hang_up(websocket, 0)

    async def _open(self, path: str, headers: dict[str, str]) -> aiohttp.ClientWebSocketResponse:
        async def connect(url: str) -> tuple[aiohttp.ClientWebSocketResponse, Bulletin]:
            websocket = await self._session.ws_connect(url + path, headers=headers, max_msg_size=MESSAGE_LIMIT)
            try:
                if self._is_stale(bulletin := await _next_bulletin(websocket, DIAL_S)):
                    raise _SupersededError
            except BaseException:
                await hang_up(websocket, 0)
                raise
            return websocket, bulletin

        while True:
            websocket, bulletin = await self._race(connect)
            if self._take_in(bulletin):
                return websocket
            await hang_up(websocket, 0)  # Another call has just heard of a later leader.

    def _is_stale(self, bulletin: Bulletin) -> bool:
        return 0 < bulletin.epoch < self.epoch

    def _take_in(self, bulletin: Bulletin) -> bool:
        if self._is_stale(bulletin):
            return False
        servers = bulletin.addresses or self.servers
        if (self.epoch, self.leader, self.servers) != (bulletin.epoch, bulletin.leader, servers):
            self.epoch, self.leader, self.servers = bulletin.epoch, bulletin.leader, servers
            known = dict.fromkeys(self._given + servers)
            self.addresses = list(dict.fromkeys([*self.addresses[:1], *known]))
            self.on_news()
        return True

    async def _race(self, request: Callable[[str], Awaitable[T]]) -> T:
        """While any address is silent, as a frozen leader's is, a standby is asked again: it may have taken over."""
        attempts: dict[asyncio.Task[T], str] = {}
        failures: dict[str, BaseException] = {}

        def begin(address: str, delay_s: float) -> None:
            async def attempt() -> T:
                await asyncio.sleep(delay_s)
                return await request(f"https://{address}")

            attempts[asyncio.create_task(attempt())] = address

        addresses, loop = list(self.addresses), asyncio.get_running_loop()
        for place, address in enumerate(addresses):
            begin(address, place * min(HEAD_START_S, DIAL_S / 2 / len(addresses)))
        deadline = loop.time() + DIAL_S
        try:
            while len(failures) < len(addresses) and (left_s := deadline - loop.time()) > 0:
                done, _ = await asyncio.wait(attempts, timeout=left_s, return_when=asyncio.FIRST_COMPLETED)
                for task, error in [(task, task.exception()) for task in done]:
                    address = attempts.pop(task)
                    if error is None:
                        self.addresses = list(dict.fromkeys([address, *self.addresses]))
                        return task.result()
                    failures[address], others = _refusal(error)
                    if self.epoch or others:
                        begin(address, ASK_AGAIN_S)
                    for other in (it for it in others if it not in addresses):
                        addresses.append(other)
                        begin(other, 0)
        finally:
            for task in attempts:
                task.cancel()
        raise _unreachable({it: failures.get(it, TimeoutError()) for it in addresses})


async def _next_bulletin(websocket: aiohttp.ClientWebSocketResponse, patience_s: float) -> Bulletin:
    message = await websocket.receive(patience_s)
    with contextlib.suppress(ValueError):
        if message.type is aiohttp.WSMsgType.TEXT:
            bulletin = msgspec.json.decode(message.data, type=Bulletin)
            if all(map(ADDRESS.fullmatch, bulletin.addresses)):
                return bulletin
    raise ConnectionResetError


def _refusal(error: BaseException) -> tuple[BaseException, list[str]]:
    """Raises it if it is the pool's last word. A server that does not lead also says where the others are."""
    if not (isinstance(error, aiohttp.ClientResponseError) and (said := error.headers) and CAUSE_HEADER in said):
        return error, []
    refusal = RefusedError(said[CODE_HEADER], said[CAUSE_HEADER], fix=said[FIX_HEADER])
    if refusal.code not in (STANDING_BY, NO_DATABASE):
        raise refusal
    return refusal, list(filter(ADDRESS.fullmatch, said.get(SERVERS_HEADER, "").split()))


def _unreachable(failures: dict[str, BaseException]) -> RoostError:
    for error in failures.values():
        if isinstance(error, RefusedError) and error.code == NO_DATABASE:
            return RoostError(error.cause, fix=error.fix)
    reasons = {address: _reason(error) for address, error in failures.items()}
    causes = "; ".join(f"at {address}: {cause}" for address, (cause, _) in reasons.items())
    fixes = dict.fromkeys(fix for _, fix in reasons.values())
    return RoostError(f"cannot reach the server {causes}", fix="\n".join(fixes))


def _reason(error: BaseException) -> tuple[str, str]:
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(error, RefusedError):
        return error.cause, error.fix
    if isinstance(error, _SupersededError):
        return "another server has taken over from it", "if there is no other any more, run `roost join` again"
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

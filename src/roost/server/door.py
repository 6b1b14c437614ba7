"""The door: the pool's one TCP port, through which other machines join and their relays call.

`credentials` says who may pass. Each tunnel reaches the server as one end of a socket pair, so nothing else in the
server knows about TCP.
"""

import asyncio
import contextlib
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

import msgspec
import psutil
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from roost.errors import RefusedError
from roost.home import Home
from roost.protocol import dial, version_gap
from roost.protocol.bulletin import Bulletin
from roost.protocol.listening import listen_tcp
from roost.protocol.login import Login, is_name
from roost.protocol.requests import Grant
from roost.protocol.token import Token
from roost.protocol.tunnel import MESSAGE_LIMIT, carry
from roost.server import door_key
from roost.server.credentials import Credentials, Invitation, Member
from roost.server.door_rules import broken_rule
from roost.server.porch import Porch
from roost.server.seat import is_server
from roost.server.term import Term
from roost.settings import ADDRESS, NAME, Settings, join_address, split_address
from roost.store.vault import DOOR_KEY, DOOR_PORT, Vault

Accept = Callable[[socket.socket, Member, Login], Awaitable[None]]

MAX_ADDRESSES = 8

# A standby may speak for anyone: it has the store, and could be the leader.
_AS_A_SERVER = Invitation("server", "", 0, None, grant=Grant(all_users=True, manager=True))

log = logging.getLogger(__name__)
# Port scanners are routine, and their garbage is not our bug.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class Door:
    def __init__(self, settings: Settings, vault: Vault, accept: Accept, term: Term | None = None) -> None:
        self.address = ""
        self._term = term
        self.credentials = Credentials(vault)
        self._settings = settings
        self._vault = vault
        self._accept = accept
        self._tunnels: dict[asyncio.Task[Any], str] = {}  # With the name of each one's node.
        self._served: set[asyncio.Future[None]] = set()
        if (key := vault.get(DOOR_KEY)) is None:
            vault.put(DOOR_KEY, key := door_key.make_key())
        self._key = key
        app = web.Application(middlewares=[_refusals])
        app.add_routes([web.post(dial.JOIN_PATH, self._join), web.get(dial.TUNNEL_PATH, self._tunnel)])
        app.add_routes([web.get(dial.WATCH_PATH, self._watch)])
        self._runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=1)

    async def open(self, listen: str, listener: socket.socket | None = None) -> None:
        """A server that has been standing by brings its `listener`."""
        host, asked = split_address(listen)
        if listener is None:
            listener = listen_tcp(host, asked or int(self._vault.get(DOOR_PORT) or 0), kept=not asked)
            picked = b"%d" % listener.getsockname()[1]
            if not asked and self._vault.get(DOOR_PORT) != picked:  # A full disk must not stop a restart.
                self._vault.put(DOOR_PORT, picked)
        self._listener = listener
        self.address = join_address(host, listener.getsockname()[1])
        await self._runner.setup()
        assert self._runner.server
        self._porch = Porch(listener, self._runner.server, door_key.tls_context(self._key))

    def token(self, secret: bytes, *, shared: bool = False) -> str:
        own = addresses_of(self._listener, split_address(self.address)[0])
        addresses = list(dict.fromkeys(own + self._bulletin.addresses))
        return str(Token(addresses, door_key.fingerprint(self._key), secret, shared))

    @property
    def _bulletin(self) -> Bulletin:
        return self._term.bulletin if self._term else Bulletin()

    def cut_off(self, node_name: str) -> None:
        for tunnel, name in self._tunnels.items():
            if name == node_name:
                tunnel.cancel()

    def reconfigure(self, settings: Settings) -> None:
        """A new address needs a new door; `roost up` restarts the server for that."""
        self._settings = settings

    async def close(self) -> None:
        await self._porch.close()
        for tunnel in self._tunnels:
            tunnel.cancel()
        await self._runner.cleanup()

    async def _join(self, request: web.Request) -> web.Response:
        name, credential = _identify(request)
        secret = request.headers.get(dial.INVITATION_HEADER, "")
        if (held := self.credentials.holder(name, credential)) and not held.revoked:
            # A boot script repeats its join long after the token has expired. A newer token may change the grant.
            with contextlib.suppress(RefusedError):
                if (newer := self.credentials.invitation(secret)).made_at > held.invitation.made_at:
                    self.credentials.enrol(name, credential, newer, held.address)
                    self.cut_off(held.name)
            return web.Response(status=204)
        rules = {} if self.credentials.invitation(secret).grant.is_outsider else self._settings.allow_join
        address, host = request.remote or "", request.headers.get(dial.HOST_HEADER, "")
        address = address.removeprefix("::ffff:")  # An IPv4 caller, seen through an IPv6 socket.
        if rule := await broken_rule(rules, address, host):
            raise _refusal(
                f"the pool's rule {ascii(rule)[1:-1]} does not let this machine ({address}) join",
                "change that rule on the server, and run `roost reconfig` there",
            )
        invitation = self.credentials.invitation(secret)  # Again: it may have been revoked during the look-up.
        other = None if self.credentials.holder(name, credential) else self.credentials.member(name)
        is_a_server = name.lower() == self._settings.name.lower() or (self._term and self._term.has_server(name))
        if is_a_server or (other and not other.revoked):
            raise _refusal(
                f"the pool already has a node named {name}",
                f"choose another with --name or, if that node is gone for good, run `roost revoke {name}`",
            )
        self.credentials.enrol(name, credential, invitation, address)
        log.info("%s has joined from %s, with the invitation %s", name, address, invitation.id)
        return web.Response(status=204)

    async def _tunnel(self, request: web.Request) -> web.WebSocketResponse:
        async with self._admitted(request) as (member, websocket):
            ours, theirs = socket.socketpair()
            served = asyncio.ensure_future(self._accept(theirs, member, _login(request)))
            self._served.add(served)
            served.add_done_callback(self._served.discard)
            await carry(ours, websocket)
        return websocket

    async def _watch(self, request: web.Request) -> web.WebSocketResponse:
        async with self._admitted(request) as (_, websocket):
            with contextlib.suppress(ConnectionError):
                while self._term:
                    await self._term.renewal()
                    await self._announce(websocket)
        return websocket

    @contextlib.asynccontextmanager
    async def _admitted(self, request: web.Request) -> AsyncIterator[tuple[Member, web.WebSocketResponse]]:
        member = self._member(*_identify(request))
        self._porch.admit(request.protocol)
        websocket = web.WebSocketResponse(compress=False, max_msg_size=MESSAGE_LIMIT)
        tunnel = asyncio.current_task()
        assert tunnel
        self._tunnels[tunnel] = member.name
        try:
            await websocket.prepare(request)
            await self._announce(websocket)
            yield member, websocket
        except ConnectionError:  # The relay gave up first.
            raise web.HTTPServiceUnavailable from None
        finally:
            del self._tunnels[tunnel]

    def _member(self, name: str, credential: str) -> Member:
        if self._term and is_server(self._key, name, credential):
            return Member(name, "", _AS_A_SERVER, "", 0)
        return self.credentials.admit(name, credential)

    async def _announce(self, websocket: web.WebSocketResponse) -> None:
        await websocket.send_str(msgspec.json.encode(self._bulletin).decode())


def addresses_of(listener: socket.socket, host: str) -> list[str]:
    """Where others may find a listener that was asked for at `host`."""
    bound, port = listener.getsockname()[:2]
    ip = ipaddress.ip_address(bound)
    hosts = _own_hosts(ipv6=ip.version == 6) if ip.is_unspecified else [bound, host]
    return [address for host in dict.fromkeys(hosts) if ADDRESS.fullmatch(address := join_address(host, port))]


def turned_away(error: RefusedError, servers: Sequence[str] = ()) -> web.HTTPForbidden:
    headers = {dial.CODE_HEADER: error.code, dial.CAUSE_HEADER: error.cause, dial.FIX_HEADER: error.fix}
    return web.HTTPForbidden(headers=headers | {dial.SERVERS_HEADER: " ".join(servers)}, text=f"{error}\n")


async def open_door(home: Home, settings: Settings, vault: Vault, accept: Accept) -> Door:
    """Raises RoostError if the address cannot be had."""
    assert settings.listen
    door = Door(settings, vault, accept)
    await door.open(settings.listen)
    return door


def _identify(request: web.Request) -> tuple[str, str]:
    """The name that the caller claims, and its credential."""
    name, credential = request.headers.get(dial.NODE_HEADER, ""), request.headers.get("Authorization", "")
    if not (NAME.fullmatch(name) and credential):
        raise _refusal("this port serves the nodes of a Roost pool", "run `roost invite` on the server to add one")
    version, _, release = request.headers.get(dial.VERSION_HEADER, "").partition(" ")
    spoken = int(version) if version.isascii() and version.isdigit() and len(version) < 9 else -1
    if gap := version_gap(spoken, f"this machine (Roost {ascii(release[:20])[1:-1]})"):
        raise gap
    return name, credential


def _login(request: web.Request) -> Login:
    """Who the relay says is calling. A name that cannot be a user's is that of nobody in particular."""
    is_worker = dial.WORKER_HEADER in request.headers
    with contextlib.suppress(ValueError):
        name, *groups = msgspec.json.decode(request.headers.get(dial.USER_HEADER, ""), type=list[str])
        if all(map(is_name, (name, *groups))):
            return Login(name, tuple(groups), is_worker)
    return Login("?", (), is_worker)


def _refusal(cause: str, fix: str) -> RefusedError:
    return RefusedError("denied", cause, fix=fix)


@web.middleware
async def _refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusedError as error:
        raise turned_away(error) from None


def _own_hosts(*, ipv6: bool) -> list[str]:
    """How others may reach a server that listens everywhere. Its name outlasts a change of address."""
    families = (socket.AF_INET, socket.AF_INET6) if ipv6 else (socket.AF_INET,)
    addresses = [
        ipaddress.ip_address(entry.address)
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family in families
    ]
    outward = [str(address) for address in addresses if not (address.is_loopback or address.is_link_local)]
    return [*outward[:MAX_ADDRESSES], socket.gethostname()] if outward else ["127.0.0.1", socket.gethostname()]

"""Arrangements between two pools, by which the *guest* borrows the *host's* idle machines.

The guest enrols at the host's door with an invitation, and hands over one of its own. Neither credential speaks for
anybody: each lets the other side look at the queue and the machines, and the guest's lets it ask for workers. Either
side ends the arrangement by forgetting the other's credential, and tells it so if it can.
"""

import asyncio
import contextlib
import logging
import os
import socket
from typing import NoReturn

import msgspec
from msgspec import Struct

from roost.core import rights
from roost.core.loans import Terms
from roost.core.pool import Caller
from roost.errors import RefusedError, RoostError, quote
from roost.protocol import requests
from roost.protocol.borrowing import Source
from roost.protocol.requests import Grant
from roost.protocol.token import Membership, Token, parse_token
from roost.server.borrowing import Borrowing
from roost.server.credentials import GUEST_PREFIX, invitation_id
from roost.server.door_rules import broken_rule
from roost.server.engine import Engine
from roost.server.lending import QUEUE, Lending
from roost.server.peer import Peer
from roost.server.queries import Result
from roost.settings import Settings, check_name

GUESTS = "flocking/guest/"
INTRODUCTION_S = 600
FAREWELL_S = 3.0

log = logging.getLogger(__name__)


class Guest(Struct):
    name: str
    account: str
    membership: Membership  # By which it knows us.
    host: str  # Its own word for its machine.
    by_rule: bool  # It came with an ordinary invitation, which only FLOCK_FROM makes enough.


class Flocking:
    def __init__(self, engine: Engine, borrowing: Borrowing, settings: Settings) -> None:
        self.settings = settings
        self._engine, self._borrowing, self._vault = engine, borrowing, engine.store.vault

    # As a guest

    async def flock(self, caller: Caller, request: requests.Flock) -> Result:
        self._require_manager(caller)
        if request.pool is not None:
            if request.pool in self.others().keys() - self.hosts().keys():
                fix = f"terms are the guest's to set; limit it here with: qmgr -c 'set queue {QUEUE} max_running = N'"
                raise RefusedError("invalid", f"{request.pool} flocks here, and not this pool there", fix=fix)
            source = self.hosts().get(request.pool) or self._unknown(request.pool)
            self._borrowing.add(msgspec.structs.replace(source, terms=request.terms))
            return {"name": source.name}
        try:
            return {"name": await self.begin(parse_token(request.token), request.terms)}
        except RoostError as error:
            raise RefusedError("invalid", error.cause, fix=error.fix) from None

    async def begin(self, token: Token, terms: Terms, configured: str | None = None) -> str:
        from roost.protocol import errand

        door, site = self._borrowing.door, self._engine.pool.site
        if token.fingerprint == parse_token(door.token(b"")).fingerprint:
            raise RoostError("this token is the pool's own", fix="run `roost invite --flock` on the other pool")
        for source in self.hosts().values():
            if source.membership and source.membership.fingerprint == token.fingerprint:
                if await _is_known(source.membership):
                    raise RoostError(f"this pool flocks to {source.name} already")
                self._borrowing.borrowers[source.name].close(now=True)
        membership = Membership(
            GUEST_PREFIX + os.urandom(4).hex(), token.addresses, token.fingerprint, os.urandom(32).hex()
        )
        visitor = f"flock-host-{os.urandom(4).hex()}"
        secret = door.credentials.invite(site.owner, INTRODUCTION_S, Grant(only=visitor))
        try:
            await errand.enrol(membership, token.secret)
            fields = {"name": site.name, "host": socket.gethostname(), "token": door.token(secret), "member": visitor}
            answer = await errand.ask(membership, "introduce", **fields)
            name = self._name_for(check_name(str(answer.get("name"))), token.fingerprint)
            source = Source(name=name, provider="flock", terms=terms, membership=membership, visitor=visitor)
            self._borrowing.add(msgspec.structs.replace(source, configured=configured))
        except RoostError:
            door.credentials.forget(visitor)
            raise
        finally:
            door.credentials.forget_invitation(invitation_id(secret))
        log.info("flocking to %s", name)
        return name

    def hosts(self) -> dict[str, Source]:
        borrowers = self._borrowing.borrowers.items()
        return {name: it.record.source for name, it in borrowers if it.lender.foreign and not it.record.closing}

    # As a host

    async def introduce(self, caller: Caller, request: requests.Introduce) -> Result:
        from roost.protocol import errand

        credentials, site = self._borrowing.door.credentials, self._engine.pool.site
        member = credentials.member(caller.node)
        if (
            member is None
            or member.invitation.grant.only
            or caller.node in self._engine.pool.nodes.keys() | self.guests()
        ):
            raise RefusedError("denied", "only a pool that has just been invited may ask to flock here")
        grant, rule = member.invitation.grant, self.settings.flock_from
        try:
            if not (grant.flock or rule):
                fix = "have the other pool run `roost invite --flock`, or set FLOCK_FROM there"
                raise RefusedError("denied", "this token is for machines that join, and not for flocking", fix=fix)
            if not await self._is_welcome(member.address, request.host):
                cause = f"the other pool's FLOCK_FROM does not let this machine ({member.address}) flock"
                raise RefusedError("denied", cause, fix="have it added there, and ask for a new token")
            token = parse_token(request.token)
            membership = Membership(request.member, token.addresses, token.fingerprint, os.urandom(32).hex())
            await errand.enrol(membership, token.secret)
        except RoostError as error:
            credentials.forget(member.name)
            if isinstance(error, RefusedError):
                raise
            cause = f"the other pool's machines must reach this one's port, and its server {error.cause}"
            raise RefusedError("unreachable_node", cause, fix=error.fix) from None
        account = (grant.user or self.settings.fallback_user) if site.shared else site.owner
        credentials.restrict(member, Grant(flock=True, user=account))
        for other, guest in self.guests().items():
            if guest.membership.fingerprint == token.fingerprint:  # It has forgotten us, and come again.
                self._dismiss(other, guest)
        guest = Guest(
            self._name_for(request.name, token.fingerprint), account, membership, request.host, not grant.flock
        )
        self._vault.put(GUESTS + member.name, msgspec.json.encode(guest))
        self._lending(member.name, guest).open_queue()
        log.info("%s flocks here, as %s", guest.name, account)
        return {"name": site.name}

    async def lend(self, caller: Caller, request: requests.Lend) -> Result:
        if request.start and (guest := self.guests().get(caller.node)):
            await self._engine.neighbours.introduce(guest.account)
        if (guest := self.guests().get(caller.node)) is None:
            raise RefusedError("denied", "that pool has ended the arrangement")
        lending = self._lending(caller.node, guest)
        try:
            if request.start:
                lending.start(request.start)
        except RefusedError as error:
            raise RefusedError("busy", error.cause, fix=error.fix) from None  # "denied" would end the arrangement.
        if request.stop:
            lending.stop(request.stop)
        self._engine.commit()
        return dict(msgspec.to_builtins(lending.look(request.look)))

    def guests(self) -> dict[str, Guest]:
        """By the name under which each has enrolled."""
        stored = self._vault.under(GUESTS).items()
        return {key.removeprefix(GUESTS): msgspec.json.decode(it, type=Guest) for key, it in stored}

    async def review_guests(self) -> None:
        """FLOCK_FROM may have changed, or a guest's credential been revoked."""
        for name, guest in self.guests().items():
            member = self._borrowing.door.credentials.member(name)
            is_unruled = guest.by_rule and not self.settings.flock_from
            if not member or member.revoked or is_unruled or not await self._is_welcome(member.address, guest.host):
                await _take_leave(guest.membership)
                self._dismiss(name, guest)

    async def _is_welcome(self, address: str, host: str) -> bool:
        rule = self.settings.flock_from
        return not rule or not await broken_rule({"FLOCK_FROM": rule}, address, host)

    def _lending(self, member: str, guest: Guest) -> Lending:
        return Lending(self._engine, member, guest.name, guest.account)

    def _dismiss(self, member: str, guest: Guest) -> None:
        self._lending(member, guest).stop_all()
        self._engine.commit()
        self._borrowing.door.credentials.forget(member)
        self._vault.delete(GUESTS + member)
        asyncio.get_running_loop().call_later(FAREWELL_S, self._borrowing.door.cut_off, member)
        log.info("%s no longer flocks here", guest.name)

    # As either

    async def end(self, caller: Caller, request: requests.EndFlocking) -> Result:
        if request.pool is None:  # The other side says so.
            if guest := self.guests().get(caller.node):
                self._dismiss(caller.node, guest)
            for source in self.hosts().values():
                if source.visitor == caller.node:
                    self._borrowing.borrowers[source.name].close(now=True)
            return {}
        self._require_manager(caller)
        guests = {member: it for member, it in self.guests().items() if it.name == request.pool}
        if not guests and request.pool not in self.hosts():
            self._unknown(request.pool)
        for member, guest in guests.items():
            credentials = self._borrowing.door.credentials
            if guest.by_rule and (enrolled := credentials.member(member)):  # Or it would come back with that token.
                credentials.revoke_invitation(enrolled.invitation.id)
            self._dismiss(member, guest)
            await _take_leave(guest.membership)
        if host := self.hosts().get(request.pool):
            await self.leave(host)
        return {}

    async def leave(self, source: Source) -> None:
        assert source.membership
        self._borrowing.borrowers[source.name].close(now=True)
        await _take_leave(source.membership)

    def guest_rows(self) -> list[Result]:
        return [
            {"name": guest.name, "user": guest.account, "workers": len(self._lending(member, guest).jobs())}
            for member, guest in self.guests().items()
        ]

    def others(self) -> dict[str, Membership]:
        """The pools that can be looked at."""
        hosts = {name: it.membership for name, it in self.hosts().items() if it.membership}
        return {it.name: it.membership for it in self.guests().values()} | hosts

    async def go_abroad(self, peer: Peer, request: requests.Abroad) -> None:
        from roost.protocol.errand import dialling
        from roost.protocol.tunnel import carry

        membership = self.others().get(request.pool) or self._unknown(request.pool)
        async with dialling(membership) as dialler:
            try:
                websocket = await dialler.tunnel(is_worker=False, user=peer.caller.user)
            except RoostError as error:
                cause = f"the pool {request.pool}: {error.cause}"
                if getattr(error, "code", "") in ("denied", "revoked"):
                    cause = f"the pool {request.pool} has ended the arrangement"
                    self._drop(request.pool, membership)
                raise RefusedError("unreachable_node", cause) from None
            await peer.send({"ok": {}})
            async with peer.bare() as (sock, _):  # The caller says no more until it has our answer.
                await carry(sock, websocket)

    def _drop(self, name: str, refused: Membership) -> None:
        if (host := self.hosts().get(name)) and host.membership == refused:
            self._borrowing.borrowers[name].close(now=True)
        for member, guest in self.guests().items():
            if guest.membership == refused:
                self._dismiss(member, guest)

    def _name_for(self, name: str, fingerprint: bytes) -> str:
        """Two pools of one machine have the same name, unless their owners chose."""
        known = {it.fingerprint: known for known, it in self.others().items()}
        taken = {self._engine.pool.site.name, *self._borrowing.borrowers, *known.values()}
        if fingerprint in known and known[fingerprint] not in self._borrowing.borrowers.keys() - self.hosts().keys():
            return known[fingerprint]
        return f"{name[:60]}-{os.urandom(2).hex()}" if name[:60] in taken else name[:60]

    def _require_manager(self, caller: Caller) -> None:
        rights.require(rights.is_manager(self._engine.pool, caller), "a manager", "arrange flocking")

    def _unknown(self, name: str) -> NoReturn:
        fix = "`roost flock` lists those that it does; another takes a token from `roost invite --flock` there"
        raise RefusedError("invalid", f"this pool does not flock with {quote(name)}", fix=fix)


async def _is_known(membership: Membership) -> bool:
    from roost.protocol import errand

    try:
        await errand.ask(membership, "info")
    except RefusedError:
        return False
    return True


async def _take_leave(membership: Membership) -> None:
    """If it does not hear, it finds out when it is next refused."""
    from roost.protocol import errand

    with contextlib.suppress(RoostError, TimeoutError):
        async with asyncio.timeout(FAREWELL_S):
            await errand.ask(membership, "endflocking")

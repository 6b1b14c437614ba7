"""Standing by: every server of a PostgreSQL store begins here, and leaves only with the lease.

It holds its port meanwhile, and tells whoever calls why it does not serve and where the other servers are. It keeps no
copy of the queue: taking over is the same loading as any start.
"""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from aiohttp import web

from roost.errors import RefusedError, RoostError
from roost.home import Home, leave_error, this_machine
from roost.protocol import dial
from roost.protocol.listening import listen_tcp
from roost.server import door, door_key
from roost.server.credentials import Credentials
from roost.server.porch import Porch
from roost.server.seat import Seat, credential_of, is_server, load_seat, save_seat
from roost.server.term import TROUBLE, Term, addresses_of, digest, now_s, rules_of
from roost.settings import Settings, split_address
from roost.store.address import shown
from roost.store.lease import LEASE_S, Candidate, Lease, Standing
from roost.store.postgres import MEND, DatabaseError, NoPoolError, Postgres
from roost.store.vault import DOOR_KEY, DOOR_PORT, HEAD, Vault

T = TypeVar("T")

LOOK_EVERY_S = 0.5
DEFERENCE_S = 2.0  # A leader that has failed lets the others go first.
ANSWER_S = 3.0
LOCAL_ONLY = "127.0.0.1:0"
REFILL = "restore the database or, to begin an empty pool there, run `roost down` on each server and then `roost up`"

log = logging.getLogger(__name__)


class Turn(NamedTuple):
    term: Term
    listener: socket.socket
    database: Postgres


class Standby:
    def __init__(self, home: Home, settings: Settings, account: str) -> None:
        assert settings.store
        self._home, self._settings, self._account = home, settings, account
        self._url, self._name = settings.store, settings.name
        self._host, self._asked_port = split_address(settings.listen or LOCAL_ONLY)
        self._id = digest(os.fsencode(f"{this_machine()} {home.path}"))
        self._lease: Lease | None = None
        self._standing: Standing | None = None
        self._listener: socket.socket | None = None
        self._porch: Porch | None = None
        self._seat: Seat | None = None
        # A database that turns up empty under a running pool is about to be restored. A new pool would kill its jobs.
        self._may_create = TROUBLE not in os.environ
        self._trouble = os.environ.pop(TROUBLE, "")
        self._said = ""

    async def await_turn(self) -> Turn:
        """Raises RoostError if this server is not welcome, or has never reached the database and cannot now."""
        if (seat := load_seat(self._home)) and (seat.store, seat.name) == (shown(self._url), self._name):
            await self._sit(seat.key, seat.port)
        if self._trouble:  # It may be one that only a write meets, so callers get the time to hear of it.
            await asyncio.sleep(DEFERENCE_S)
        while True:
            try:
                if turn := await self._look():
                    return turn
            except DatabaseError as error:
                if self._seat is None:
                    raise
                self._may_create = False
                self._note(error.cause, REFILL if isinstance(error, NoPoolError) else MEND)
                if self._lease:
                    self._lease.close()
                self._lease = None
            await asyncio.sleep(LOOK_EVERY_S)

    async def withdraw(self) -> None:
        if self._lease:
            with contextlib.suppress(DatabaseError, TimeoutError):
                await asyncio.wait_for(asyncio.to_thread(self._lease.withdraw, self._name), LOOK_EVERY_S)

    async def _look(self) -> Turn | None:
        lease = self._lease or await self._enrol()
        standing = self._standing = await self._ask(lease.standing, self._name)
        was_ours = standing.holder == self._name
        if was_ours and standing.left_s > 0:  # It was our predecessor's, in this home.
            await self._ask(lease.give_up, standing.epoch)
            standing.left_s = 0
        if standing.left_s > (-DEFERENCE_S if was_ours and standing.present != [self._name] else 0):
            self._note("")
            return None
        asked_at = now_s()
        if (epoch := await self._ask(lease.take, self._name, standing.epoch)) is None:
            return None
        self._note("")
        log.info("leading, with the epoch %d", epoch)
        standing.epoch, standing.holder = epoch, self._name
        term = Term(self._url, lease, standing, rules_of(self._settings), asked_at, LEASE_S)
        try:
            database = Postgres(self._url, epoch, term.fail)
        except DatabaseError as error:
            term.fail(error)
        assert self._porch and self._listener
        await self._porch.close()
        return Turn(term, self._listener, database)

    async def _enrol(self) -> Lease:
        lease = self._lease = await self._ask(Lease, self._url, self._may_create)
        await self._ask(self._check_welcome, lease)
        key = await self._ask(lease.agree, DOOR_KEY, door_key.make_key())
        is_head = await self._ask(lease.agree, HEAD, self._name.encode()) == self._name.encode()
        assert key
        port = held.port if (held := load_seat(self._home)) and held.key == key else 0  # Under another name or URL.
        seat = await self._sit(key, int(await self._ask(lease.agree, DOOR_PORT) or port) if is_head else port)
        if is_head and not self._asked_port:
            await self._ask(lease.agree, DOOR_PORT, b"%d" % seat.port)
        candidate = Candidate(
            self._name, self._id, seat.addresses, os.getpid(), self._account, rules_of(self._settings)
        )
        if not await self._ask(lease.enrol, candidate):
            raise self._name_is_taken()
        save_seat(self._home, seat)
        return lease

    def _check_welcome(self, lease: Lease) -> None:
        standing = lease.standing()
        for other in (it for it in standing.servers if it.name in standing.present and it.home != self._id):
            if other.name.lower() == self._name.lower():
                raise self._name_is_taken()
            if other.account != self._account:
                raise RoostError(
                    f"{other.name} serves this store as {other.account}, and this would be {self._account}",
                    fix="start all of a pool's servers as the same user, and all or none with --shared",
                )
        with contextlib.closing(Postgres(self._url, 0)) as database:
            if (member := Credentials(Vault(database)).member(self._name)) and not member.revoked:
                raise self._name_is_taken()

    def _name_is_taken(self) -> RoostError:
        return RoostError(f"the pool already has a node named {self._name}", fix="choose another with --name")

    async def _sit(self, key: bytes, kept_port: int) -> Seat:
        if self._seat and self._seat.key == key:
            return self._seat
        if self._porch:
            await self._porch.close()
        self._listener = self._listener or listen_tcp(
            self._host, self._asked_port or kept_port, kept=not self._asked_port
        )
        server = web.Server(self._answer, access_log=None, logger=door.log)
        self._porch = Porch(self._listener.dup(), server, door_key.tls_context(key))
        self._seat = Seat(
            self._name,
            door.addresses_of(self._listener, self._host),
            door_key.fingerprint(key),
            credential_of(key, self._name),
            store=shown(self._url),
            key=key,
            port=self._listener.getsockname()[1],
        )
        return self._seat

    async def _ask(self, question: Callable[..., T], *arguments: object) -> T:
        """A frozen database neither answers nor hangs up."""
        asking = asyncio.ensure_future(asyncio.to_thread(question, *arguments))
        if (await asyncio.wait([asking], timeout=ANSWER_S))[1]:
            self._note(f"the database {shown(self._url)} does not answer")
        return await asking

    def _note(self, trouble: str, fix: str = MEND) -> None:
        self._trouble = trouble
        if self._said != (said := trouble or "standing by"):
            self._said = said
            log.info("%s", said)
            with contextlib.suppress(OSError):
                if trouble:
                    leave_error(self._home.store_trouble, RoostError(trouble, fix=fix))
                else:
                    os.unlink(self._home.store_trouble)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        assert self._seat
        name, authorization = request.headers.get(dial.NODE_HEADER, ""), request.headers.get("Authorization", "")
        if not self._trouble:
            error = RefusedError(dial.STANDING_BY, "it is standing by", fix="try again in a few seconds")
        else:
            cause = "the pool's database is down, so nothing can be submitted, changed or listed"
            if name.isascii() and is_server(self._seat.key, name, authorization):
                cause += f": {ascii(self._trouble)[1:-1]}"
            fix = "running jobs go on, and the pool resumes by itself once PostgreSQL is back"
            error = RefusedError(dial.NO_DATABASE, cause, fix=fix)
        raise door.turned_away(error, addresses_of(self._standing) if self._standing else [])

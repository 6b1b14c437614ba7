"""Answering requests: read one, find who handles it, and send back rows, a result or a refusal."""

import asyncio
import contextlib
import logging
import os
import re
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from roost import __version__
from roost.core import administration, admission, rights
from roost.core.codec import Decoder
from roost.core.pool import Caller
from roost.errors import RefusedError
from roost.protocol import requests, version_gap
from roost.protocol.limits import MAX_REQUEST_BYTES
from roost.server import access, accounting, acting, backups, queries, retrying, standstill, why, workers
from roost.server.borrowing import Borrowing
from roost.server.crowd import Crowd
from roost.server.engine import Engine
from roost.server.flock_settings import FlockSettings
from roost.server.flocking import Flocking
from roost.server.following import Following
from roost.server.peer import Peer
from roost.server.pulse import Pulse, owners
from roost.server.queries import NO_ROW, Result, Rows
from roost.server.searching import Search
from roost.server.streams import Streams
from roost.settings import Settings
from roost.store.trouble import damaged, is_damage, no_room

if TYPE_CHECKING:
    from roost.server.door import Door

ROWS_PER_LINE = 500
REMEMBERED_ACTS = 1000
LOG_LAG_S = 1.0

log = logging.getLogger(__name__)

_read = Decoder[requests.AnyRequest](requests.AnyRequest)

_LISTINGS: dict[type, Callable[[Engine, Caller, Any, Result], Rows]] = {
    requests.Jobs: queries.jobs,
    requests.Batches: queries.batches,
    requests.Explain: queries.explain,
    requests.Slots: queries.slots,
    requests.Nodes: queries.nodes,
    requests.Queues: queries.queue_rows,
    requests.Accounts: accounting.accounts,
    requests.Usage: accounting.usage,
    requests.Owners: owners,
}
# These stay for as long as the caller likes. A running task's own connections are bounded by the tasks.
_LASTING = {
    requests.Search,
    requests.Changes,
    requests.Wait,
    requests.Why,
    requests.Follow,
    requests.Attach,
    requests.ReadOutput,
    *_LISTINGS,
}

_ABOUT_OTHERS = (requests.Lenders, requests.Partners, requests.Abroad)


class Desk:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.door: Door | None = None
        self._borrowing = Borrowing(engine)
        self._flocking = Flocking(engine, self._borrowing, settings)
        self._flock_settings = FlockSettings(self._flocking)
        self._engine = engine
        self._acts: dict[tuple[str, str], asyncio.Task[Result]] = {}
        self._crowd = Crowd()
        self._search = Search(engine)
        self.pulse = Pulse(engine)
        self._streams = streams = Streams(engine)
        self._takeovers: dict[type, Callable[[Peer, Any], Awaitable[None]]] = {
            requests.Link: self._link,
            requests.Abroad: self._flocking.go_abroad,
            requests.Backup: partial(backups.keep_still, engine),
            requests.Attach: streams.attach,
            requests.ReadOutput: streams.read_output,
            requests.Answer: streams.answer,
            requests.FetchInputs: streams.fetch_inputs,
            requests.StreamOutput: streams.stream_output,
            requests.Upload: streams.upload,
            requests.Download: streams.download,
        }

    @property
    def settings(self) -> Settings:
        return self._flocking.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._flocking.settings = settings
        self._flock_settings.changed.set()

    def duties(self) -> list[Coroutine[None, None, None]]:
        """What is to run for as long as the server does, once the door is open."""
        return [*([self._borrowing.run(self.door)] if self.door else []), self._flock_settings.follow()]

    @property
    def address(self) -> str:
        return self.door.address if self.door else "127.0.0.1:0"

    async def serve(self, peer: Peer) -> None:
        with contextlib.closing(peer.writer), contextlib.suppress(ConnectionError):
            while await self._serve_one(peer):
                await asyncio.sleep(0)  # Requests that were sent in one go would otherwise be served in one go.

    async def _serve_one(self, peer: Peer) -> bool:
        """False when the connection is over."""
        takeover, share = None, self._crowd.share_of(peer.caller)
        try:
            if not (line := await share.next_request(peer)):
                return False
            request = _parse(line)
            del line
            if delay_s := share.delay_s():
                await asyncio.sleep(delay_s)
            self._engine.begin_slice()
            if isinstance(request, _ABOUT_OTHERS):
                rights.require(not self._borrowing.is_outsider(peer.caller.node), "its own users", "see its partners")
            if self._engine.standstill and not self._needs_no_room(request):
                raise no_room(self._engine.standstill)
            with share.lasting() if type(request) in _LASTING else contextlib.nullcontext():
                if takeover := self._takeovers.get(type(request)):
                    await takeover(peer, request)
                else:
                    await peer.send({"ok": await self._answer(peer, request)})
        except RefusedError as error:
            await peer.refuse(error)
            return takeover is None and error.code != "too_large"
        except ConnectionError:
            raise
        except Exception as error:
            if peer.writer.is_closing():
                return False
            if is_damage(error):
                damage = damaged(self._engine.store.path, error)
                await peer.refuse(RefusedError("fault", damage.cause, fix=damage.fix))
                return False
            log.exception("a request failed")
            fix = "this is a fault in Roost: the server's log has the details"
            await peer.refuse(RefusedError("fault", "the server could not do that", fix=fix))
            return False
        return takeover is None

    def _needs_no_room(self, request: requests.AnyRequest) -> bool:
        if isinstance(request, requests.Submit):  # A retry of one that was stored must not hear that it failed.
            return self._engine.store.history.cluster_with_key(request.key) is not None
        return type(request) in _LISTINGS or isinstance(request, (standstill.HARMLESS, _ABOUT_OTHERS))

    async def _answer(self, peer: Peer, request: requests.AnyRequest) -> Result:
        engine, caller = self._engine, peer.caller
        result: Result = {}
        match request:
            case requests.Submit():
                result = await acting.submit(engine, caller, request)
                await self._streams.copy_spooled(result["cluster"])
                return result
            case requests.Retry():
                return await retrying.retry(engine, caller, request)
            case requests.Info():
                return self._info(caller)
            case requests.Reserve():
                rights.check_may_submit(engine.pool, caller)
                result = {"cluster": admission.reserve(engine.step())}
            case requests.Act():
                result = await self._act(caller, request)
            case requests.Wait():
                result = await peer.unless_it_leaves(queries.wait(engine, request))
            case requests.Follow():
                following = Following(engine, caller, request)
                result = await peer.unless_it_leaves(following.run(partial(self._send_rows, peer)))
            case requests.Why():
                result = await peer.unless_it_leaves(why.Inquiry(engine, self._streams, caller).answer(request))
            case requests.Rehearse():
                result = why.rehearse(engine, caller, request)
            case requests.Search():
                await self._send_rows(peer, self._search.rows(caller, request, result))
            case requests.Changes():
                return await peer.unless_it_leaves(self.pulse.change(request))
            case requests.Levels():
                return self.pulse.levels(request)
            case requests.Configure():
                self._configure(caller, request)
            case requests.Adjust():
                accounting.adjust(engine, caller, request)
            case requests.Invite():
                result = access.invite(engine, self.door, caller, request)
            case requests.Access():
                result = access.listing(engine, caller)
            case requests.Leave():
                result = access.leave(engine, self.door, peer, request)
            case requests.Revoke():
                result = access.revoke(engine, self.door, caller, request)
                self._flock_settings.changed.set()
            case requests.Grow():
                result = await self._borrowing.grow(caller, request)
            case requests.EndGrowing():
                result = self._borrowing.end(caller, request)
            case requests.Lenders():
                guests, unmet = self._flocking.guest_rows(), self._flock_settings.unmet
                result = {"lenders": self._borrowing.rows(), "guests": guests, "unmet": unmet}
            case requests.Flock():
                result = await self._flocking.flock(caller, request)
            case requests.EndFlocking():
                result = await self._flocking.end(caller, request)
            case requests.Partners():
                result = {"pools": {name: it.addresses for name, it in self._flocking.others().items()}}
            case requests.Introduce():
                result = await self._flocking.introduce(caller, request)
            case requests.Lend():
                result = await self._flocking.lend(caller, request)
            case _:
                await self._send_rows(peer, _LISTINGS[type(request)](engine, caller, request, result))
                result |= self._info(caller)
        engine.commit()
        # A script that hears that a job has ended may read its log next.
        await engine.logs.caught_up(caller.user, LOG_LAG_S)
        return result

    async def _send_rows(self, peer: Peer, rows: Rows) -> None:
        page: list[object] = []
        for row in rows:
            if row is not NO_ROW:
                page.append(row)
            if len(page) >= ROWS_PER_LINE or self._engine.slice_is_over():
                if page:
                    await peer.send({"rows": page})
                page = []
                if self._engine.slice_is_over():
                    await self._engine.give_way()
                self._engine.commit()
                if peer.writer.is_closing():
                    raise ConnectionResetError
        if page:
            await peer.send({"rows": page})
        self._engine.commit()

    async def _act(self, caller: Caller, request: requests.Act) -> Result:
        key = (caller.user, request.key or os.urandom(16).hex())
        if key not in self._acts:
            self._acts[key] = asyncio.create_task(acting.Action(self._engine, caller, request).run())
            if len(self._acts) > REMEMBERED_ACTS and self._acts[oldest := next(iter(self._acts))].done():
                del self._acts[oldest]
        return await self._acts[key]

    def _configure(self, caller: Caller, request: requests.Configure) -> None:
        rights.require(rights.is_manager(self._engine.pool, caller), "a manager", "change the pool's rules")
        step = self._engine.step()
        if request.kind == "pool":
            administration.configure_pool(step, request.values)
        elif request.kind == "queue":
            administration.configure_queue(step, request.action, request.name, request.values)
        else:
            name = administration.configure_node(step, request.action, request.name, request.values)
            self._engine.commit()
            if request.action == "delete":
                access.forget(self._engine, self.door, name)

    def _info(self, caller: Caller) -> Result:
        pool, trouble = self._engine.pool, self._engine.standstill
        return {
            "name": pool.site.name,
            "title": self.settings.title,
            "address": self.address,
            "release": __version__,
            "pid": os.getpid(),
            "shared": pool.site.shared,
            "trouble": f"the disk under {self._engine.store.path} {trouble}" if trouble else None,
            "listening": self.door is not None,
            "failover": self._engine.failover(),
            "borrows": bool(pool.lenders),
            "user": caller.user,
            "node": caller.node,
            "manager": rights.is_manager(pool, caller),
            "counts": dict(pool.totals()),
            "my_counts": dict(pool.totals(caller.user)),
        }

    async def _link(self, peer: Peer, request: requests.Link) -> None:
        rights.require(peer.is_worker, "a node's own worker", "open a link")
        self._borrowing.check_may_work(peer.caller.node)
        await peer.send({"ok": {}})
        await workers.serve_link(self._engine, peer, self._borrowing.as_lent)


def _parse(line: bytes) -> requests.AnyRequest:
    try:
        request = _read(line)
    except ValueError as error:
        said = re.search(rb'"version": ?([0-9]{1,9})', line[:100])
        if said and (gap := version_gap(int(said[1]), "this command")):
            raise gap from None
        fix = f"if this command is not from Roost {__version__}, as the server is, run `roost restart` after upgrading"
        raise RefusedError("invalid", f"the server cannot read the request: {str(error)[:200]}", fix=fix) from None
    if len(line) > MAX_REQUEST_BYTES and not isinstance(request, requests.Submit):
        raise RefusedError("too_large", f"the request is larger than {MAX_REQUEST_BYTES >> 20} MB", fix="split it up")
    if gap := version_gap(request.version, "this command"):
        raise gap
    return request

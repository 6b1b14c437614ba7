"""Borrowing from one lender: ask for workers while jobs wait, and give each back when it is idle.

A loan is stored before it is asked for, and forgotten only after it has been stopped, so a server that restarts leaves
no allocation behind. With no loan and no job waiting, nothing here runs.
"""

import asyncio
import contextlib
import logging
import os
import time
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from roost.core import administration
from roost.core.loans import Lender, Size
from roost.core.machine import Node
from roost.errors import RefusedError, RoostError, shorten
from roost.protocol.borrowing import Order, Source, Standing
from roost.protocol.requests import Grant
from roost.scheduling import growth
from roost.server.access import drop_node
from roost.server.credentials import invitation_id
from roost.server.engine import Engine
from roost.server.provider_process import ProviderProcess

if TYPE_CHECKING:
    from roost.server.door import Door

PREFIX = "borrowing/"
PERIOD_S = 1.0
LONGEST_LOOK_S = 30.0  # Between looks at a lender where nothing changes.
FIRST_RETRY_S, LONGEST_RETRY_S = 5.0, 900.0
JOIN_S = 300.0  # From a worker's start.
PARTING_S = 20.0  # For a worker that is stopping to hand back its jobs.
FORSAKE_S = 3600.0  # For a lender to take the order to stop it.
MODEL_S = 3600.0  # Another pool's machines are unlike, so what was learnt of one is not believed for ever.
NEEDLESS_S = 10.0  # A place in the lender's queue is not given up for a lull.
INVITATION_S = 90 * 86400

log = logging.getLogger(__name__)


class Loan(Struct):
    size: Size
    invitation: str
    asked_at: float
    returning: bool = False


class Record(Struct):
    """What is stored."""

    source: Source
    loans: dict[str, Loan] = {}
    closing: bool = False  # It is forgotten with its last loan.


class Watch(Struct):
    """What has been seen of a loan since the server started. Times are monotonic."""

    wanted_at: float  # When it last had work, or before it joins when a job last needed it.
    standing: Standing
    has_come: bool = False  # It has joined, and been fit for jobs.
    running_since: float | None = None
    tasks_taken: int = 0
    parting_since: float | None = None
    is_stopped: bool = False  # The lender has taken the order.


class Borrower:
    def __init__(self, engine: Engine, door: "Door", record: Record) -> None:
        self.record = record
        self.watches = {
            it: Watch(time.monotonic(), Standing("waiting"), it in engine.pool.nodes) for it in record.loans
        }
        self._engine, self._door, self._pool = engine, door, engine.pool
        self._stirred = asyncio.Event()
        self._look_at = self._look_gap_s = self._failed_at = self._modelled_at = 0.0
        self._was_seen: object = None
        self._provider = ProviderProcess(record.source)
        self._adopt(record.source)

    def change(self, source: Source) -> None:
        """Workers that were asked for on the old terms are withdrawn, unless they have begun."""
        for name, loan in self.record.loans.items() if source != self.record.source else ():
            loan.returning |= not self.watches[name].has_come
        self.record.closing = False
        self._adopt(source)

    def _adopt(self, source: Source) -> None:
        self.record.source = source
        self.lender = Lender(name=source.name, terms=source.terms, foreign=source.provider == "flock")
        self._stale, self._provider = self._provider, ProviderProcess(source)
        if not self.record.closing:
            self._pool.lenders[source.name] = self.lender
        self._stirred.set()

    def close(self, *, now: bool) -> None:
        """Ask for no more, and give back each worker when its jobs have ended, or else at once."""
        self.record.closing = True
        self._pool.lenders.pop(self.lender.name, None)
        for name, loan in self.record.loans.items():
            loan.returning |= now
            self._take_offline(name)
        self.save()
        self._stirred.set()

    def save(self) -> None:
        self._engine.store.vault.put(PREFIX + self.lender.name, msgspec.json.encode(self.record))

    def stir(self) -> None:
        self._stirred.set()

    async def run(self) -> None:
        """Returns when it has closed."""
        try:
            while self.record.loans or not self.record.closing:
                await self._stirred.wait()
                await asyncio.sleep(PERIOD_S)
                self._stirred.clear()
                self._stale.close()
                try:
                    busy = await self._tend()
                except RoostError as error:
                    busy = True
                    self._on_failure(error.cause)
                    if self.lender.foreign and getattr(error, "code", "") in ("denied", "revoked"):
                        self.close(now=True)
                if busy:
                    self._stirred.set()
                else:
                    self._provider.close()
            self._engine.store.vault.delete(PREFIX + self.lender.name)
        finally:
            self._provider.close()

    async def _tend(self) -> bool:
        """Says whether there is reason to do so again."""
        lender, loans = self.lender, self.record.loans
        for name in list(loans):
            await self._see_to(name)
        if lender.foreign and not loans and time.monotonic() - self._modelled_at > MODEL_S:
            lender.models.clear()
        wanted = self._demand()
        self._count()
        if not (loans or wanted):
            lender.failures, self._look_at = 0, 0 if time.time() >= lender.retry_at else self._look_at
            return False
        has_looked = await self._look_if_due(wanted)
        awaited = self._awaited()
        plan = growth.plan(lender, self._demand() if has_looked else wanted, awaited)  # A look takes time.
        now = time.monotonic()
        for name in awaited:
            if name not in plan.needless or self._node(name):
                self.watches[name].wanted_at = now
            elif self.record.closing or now - self.watches[name].wanted_at > min(NEEDLESS_S, lender.terms.idle_s):
                self._give_back(name)
        self._give_back_idle(plan)
        if has_looked and time.time() >= lender.retry_at:
            for size in plan.orders[: (0 if awaited else 1) if lender.failures else None]:
                await self._ask_for(size)
        self._count()
        return True

    def _demand(self) -> list[tuple[Size, int]]:
        self._engine.commit()
        return [] if self.record.closing else growth.demand(self._engine.scheduler, self.lender, time.time())

    def _node(self, name: str) -> Node | None:
        return self._pool.nodes.get(name)

    def _count(self) -> None:
        self.lender.workers = len(self.record.loans)
        self.lender.awaited = [self.watches[name].standing.note for name in self._awaited()]

    def _awaited(self) -> dict[str, Size]:
        loans = self.record.loans.items()
        return {name: it.size for name, it in loans if not (it.returning or self.watches[name].has_come)}

    async def _look_if_due(self, wanted: list[tuple[Size, int]]) -> bool:
        """The lender is asked soon after anything changes here, and ever more rarely while nothing does."""
        loans, now = self.record.loans, time.monotonic()
        links = [(name, (node := self._node(name)) and node.connected, it.returning) for name, it in loans.items()]
        if self._was_seen != (seen := (links, {size for size, _ in wanted})):
            self._was_seen, self._look_at, self._look_gap_s = seen, 0, 0
        if now < self._look_at or (time.time() < self.lender.retry_at and not loans):
            return False
        self._look_gap_s = min(1.5 * self._look_gap_s + 0.5, LONGEST_LOOK_S)
        self._look_at = now + self._look_gap_s
        sight = await self._provider.look(list(loans))
        self.lender.room, self.lender.longest_s = sight.room, sight.longest_s
        for name, watch in self.watches.items():
            watch.standing = sight.workers.get(name) or Standing("ended", "it is no longer there")
            if watch.standing.state == "running":
                watch.running_since = watch.running_since or now
        return True

    async def _ask_for(self, size: Size) -> None:
        lender, site = self.lender, self._pool.site
        name = f"{lender.name[:60]}-{os.urandom(3).hex()}"
        secret = self._door.credentials.invite(lender.name, INVITATION_S, Grant(only=name))
        self.record.loans[name] = Loan(size, invitation_id(secret), time.time())
        self.watches[name] = Watch(time.monotonic(), Standing("waiting"))
        self.save()
        log.info("asking for %s, with %d cores", name, size.cpus)
        patience_s = max(site.lease_s, site.down_after_s) + PARTING_S
        token, time_s = self._door.token(secret), lender.time_s
        try:
            await self._provider.start(
                Order(name=name, token=token, size=size, foreign=lender.foreign, time_s=time_s, patience_s=patience_s)
            )
        except RoostError:
            self._give_back(name)  # The lender may have heard, even so.
            raise

    async def _see_to(self, name: str) -> None:
        self._engine.commit()
        loan, watch, node, now = self.record.loans[name], self.watches[name], self._node(name), time.monotonic()
        if node and node.record.offer and node.slots:
            self._learn_from(node, loan, watch)
        has_ended = watch.standing.state == "ended" or (node and node.down and not node.lanes)
        is_overdue = not watch.has_come and watch.running_since and now - watch.running_since > JOIN_S
        if not loan.returning and (has_ended or is_overdue):
            if has_ended and not watch.has_come:
                self._on_failure(f"a worker ended before it took jobs: {watch.standing.note}", loan)
            elif not has_ended:
                self._on_failure((node and node.paused) or f"a worker ran for {JOIN_S:.0f} s and did not join", loan)
            self._give_back(name)
        if loan.returning:
            await self._part_with(name, watch)

    def _learn_from(self, node: Node, loan: Loan, watch: Watch) -> None:
        assert node.record.offer
        lender, now = self.lender, time.monotonic()
        if not watch.has_come and (node.tasks_taken or not node.closed):
            watch.has_come, watch.wanted_at, lender.failures, lender.retry_at = True, now, 0, 0
            if not node.closed:
                growth.note_spurned(self._engine.scheduler, lender, node, time.time())
        lender.models[loan.size.gpus > 0], self._modelled_at = node.record.offer, now
        if node.lanes or node.tasks_taken != watch.tasks_taken:
            watch.wanted_at, watch.tasks_taken = now, node.tasks_taken

    async def _part_with(self, name: str, watch: Watch) -> None:
        """The node goes once it has handed back its jobs, and the loan once the lender has been told as well."""
        is_first, now = watch.parting_since is None, time.monotonic()
        watch.parting_since = watch.parting_since or now
        if not watch.is_stopped and (is_first or now >= self._look_at):
            with contextlib.suppress(RefusedError):
                await self._provider.stop(name)
                watch.is_stopped = True
        node, waited_s = self._node(name), now - watch.parting_since
        is_quiet = not node or (not node.connected and (not node.lanes or watch.standing.state == "ended"))
        if is_quiet or waited_s > PARTING_S:
            self._shut_out(name)
            is_over = self.lender.foreign and self.record.closing  # The host stops its guests itself.
            if watch.is_stopped or is_over or waited_s > FORSAKE_S:
                del self.record.loans[name], self.watches[name]
                self.save()
                log.info("%s has been given back", name)

    def _give_back_idle(self, plan: growth.Plan) -> None:
        """Without delay, if its place is needed for one that suits the waiting jobs."""
        patience_s = 0 if self.record.closing else 3 * PERIOD_S if plan.unserved else self.lender.terms.idle_s
        for name, loan in self.record.loans.items():
            node, watch = self._node(name), self.watches[name]
            if not node or node.lanes or loan.returning or node.tasks_taken != watch.tasks_taken:
                continue
            if (watch.has_come or self.record.closing) and time.monotonic() - watch.wanted_at >= patience_s:
                self._give_back(name)

    def _give_back(self, name: str) -> None:
        self.record.loans[name].returning = True
        self._take_offline(name)
        self.save()

    def _take_offline(self, name: str) -> None:
        if (node := self._node(name)) and not node.record.rules.offline:
            rules = {"offline": True, "note": "being given back"}
            administration.configure_node(self._engine.step(), "change", name, rules)
            self._engine.commit()

    def _shut_out(self, name: str) -> None:
        """A worker that is still there goes when it finds that it is no longer known."""
        credentials = self._door.credentials
        credentials.forget_invitation(self.record.loans[name].invitation)
        if credentials.member(name):
            credentials.forget(name)
        self._door.cut_off(name)
        if node := self._node(name):
            drop_node(self._engine, node, "has been lost")

    def _on_failure(self, cause: str, loan: Loan | None = None) -> None:
        """Workers that were asked for together count as one try."""
        lender, now = self.lender, time.time()
        if loan.asked_at > self._failed_at if loan else now >= lender.retry_at:
            lender.failures, self._failed_at = lender.failures + 1, now
            lender.retry_at = now + min(FIRST_RETRY_S * 2 ** min(lender.failures - 1, 20), LONGEST_RETRY_S)
            log.warning("cannot borrow from %s: %s", lender.name, cause)
        lender.trouble = cause.rstrip(".") if len(cause) < 600 else shorten(cause)

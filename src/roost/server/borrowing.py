"""All that the pool borrows: a `Borrower` for each lender, and the requests that add, list and end them."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from roost.core import loans, rights
from roost.core.pool import Caller
from roost.core.reports import Loan, Offer
from roost.errors import RefusedError, RoostError, quote
from roost.protocol import requests
from roost.protocol.borrowing import Source
from roost.server.access import listening
from roost.server.borrower import PREFIX, Borrower, Record
from roost.server.credentials import Credentials
from roost.server.engine import Engine
from roost.server.provider_process import ProviderProcess
from roost.server.queries import Result

if TYPE_CHECKING:
    from roost.server.door import Door

MOST_LENDERS = 32
AGAIN_S = 10

log = logging.getLogger(__name__)


@contextlib.contextmanager
def outliving(what: str) -> Iterator[None]:
    """The queue must not go down with its dealings abroad."""
    try:
        yield
    except Exception as error:
        log.warning("%s has failed: %s", what, error, exc_info=not isinstance(error, RoostError))


class Borrowing:
    def __init__(self, engine: Engine) -> None:
        self.borrowers: dict[str, Borrower] = {}
        self._engine = engine
        self._door: Door | None = None
        self._group = asyncio.TaskGroup()

    async def run(self, door: "Door") -> None:
        async with self._group:
            self._door = door
            for stored in self._engine.store.vault.under(PREFIX).values():
                self._begin(msgspec.json.decode(stored, type=Record))
            await asyncio.Future()

    @property
    def door(self) -> "Door":
        return listening(self._door)

    def _begin(self, record: Record) -> Borrower:
        borrower = self.borrowers[record.source.name] = Borrower(self._engine, self.door, record)
        self._group.create_task(self._attend(borrower))
        return borrower

    async def _attend(self, borrower: Borrower) -> None:
        scheduler = self._engine.scheduler

        def stir_if_jobs_wait() -> None:
            if scheduler.lines.all:
                borrower.stir()

        self._engine.after_commit.append(stir_if_jobs_wait)
        while True:
            with outliving(f"borrowing from {borrower.lender.name}"):
                await borrower.run()
                break
            await asyncio.sleep(AGAIN_S)
            borrower.stir()
        self._engine.after_commit.remove(stir_if_jobs_wait)
        del self.borrowers[borrower.lender.name]
        if visitor := borrower.record.source.visitor:
            self.door.credentials.forget(visitor)
            self.door.cut_off(visitor)

    async def grow(self, caller: Caller, request: requests.Grow) -> Result:
        site, source = self._engine.pool.site, request.source
        rights.require(caller.may_manage and caller.user == site.owner, "whoever runs the pool", "have it borrow")
        listening(self._door)
        if source.provider == "flock":
            raise RefusedError("invalid", "another pool lends only by invitation", fix="see `roost flock`")
        if site.shared and source.user in (None, site.owner):
            cause = "borrowed workers run everyone's jobs under one account, which cannot be root"
            raise RefusedError("invalid", cause, fix="name an account with --user")
        if not site.shared and source.user is not None:
            raise RefusedError("invalid", "a personal pool borrows as its owner", fix="leave out --user")
        provider = ProviderProcess(source)
        try:
            sight = await provider.look([])
        except RoostError as error:
            raise RefusedError("invalid", error.cause, fix=error.fix) from None
        finally:
            provider.close()
        lender = self.add(source).lender
        lender.room, lender.longest_s = sight.room, sight.longest_s
        return {"time_s": lender.time_s, "address": self.door.address}

    def add(self, source: Source) -> Borrower:
        """Or change the terms of one that is there."""
        if (borrower := self.borrowers.get(source.name)) is None:
            if len(self.borrowers) >= MOST_LENDERS:
                raise RefusedError("too_large", f"a pool may borrow from at most {MOST_LENDERS} places")
            borrower = self._begin(Record(source))
        else:
            old = borrower.record.source
            whence = [(it.provider, it.user, it.address) for it in (old, source)]
            if whence[0] != whence[1]:
                cause = f"the pool borrows from another {source.name} already"
                raise RefusedError("exists", cause, fix="choose another with --name, or end that one first")
            borrower.change(source)
        borrower.save()
        return borrower

    def end(self, caller: Caller, request: requests.EndGrowing) -> Result:
        rights.require(rights.is_manager(self._engine.pool, caller), "a manager", "end a pool's borrowing")
        borrower = self.borrowers.get(request.name)
        if borrower is None or borrower.lender.foreign:
            fix = "`roost grow` lists the clusters, and `roost flock` the pools"
            raise RefusedError("invalid", f"the pool borrows from no cluster named {quote(request.name)}", fix=fix)
        borrower.close(now=request.now)
        return {"workers": len(borrower.record.loans)}

    def rows(self) -> list[Result]:
        return [self._row(it) for it in self.borrowers.values()]

    def _row(self, borrower: Borrower) -> Result:
        lender, record, nodes = borrower.lender, borrower.record, self._engine.pool.nodes
        workers = [
            {
                "name": name,
                "state": "leaving" if loan.returning else "up" if name in nodes else "awaited",
                "jobs": len(nodes[name].lanes) if name in nodes else 0,
                **msgspec.to_builtins(loan.size),
            }
            for name, loan in record.loans.items()
        ]
        return {
            "name": lender.name,
            "provider": record.source.provider,
            "ending": record.closing,
            **msgspec.to_builtins(lender.terms),
            "workers": workers,
            "failures": lender.failures,
            "trouble": lender.trouble if lender.failures else None,
        }

    def check_may_work(self, node: str) -> None:
        """Of the outsiders, only those that were asked for may pose as machines."""
        may = not self.is_outsider(node) or self._lender_of(node) is not None
        rights.require(may, "a node of this pool", "run its jobs")

    def is_outsider(self, node: str) -> bool:
        member = Credentials(self._engine.store.vault).member(node)
        return member is not None and member.invitation.grant.is_outsider

    def _lender_of(self, node: str) -> loans.Lender | None:
        return next((it.lender for it in self.borrowers.values() if node in it.record.loans), None)

    def as_lent(self, node: str, offer: Offer) -> Offer:
        """The offer with what is true of every borrowed machine, whatever it says of itself."""
        if (lender := self._lender_of(node)) is None:
            return replace(offer, loan=None)
        ends_at = offer.attributes.get(loans.ENDS_AT)
        return replace(
            offer,
            loan=Loan(lender.name, lender.foreign, ends_at if isinstance(ends_at, int) else None),
            may_submit=False,
            hosting=offer.hosting and replace(offer.hosting, switches=False, lent=True),
            attributes=offer.attributes | {"BorrowedFrom": lender.name, "Rank": -1},  # The pool's own fill first.
        )

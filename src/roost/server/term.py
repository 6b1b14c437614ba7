"""One server's time as the leader: from taking the lease until it stops, or can no longer be sure that it has it.

A thread renews the lease, so that a long step or a long queue to load does not lose it. The server also times the lease
by its own clock, from before each renewal was sent, so it has always stopped acting before another can begin. However
the term ends, the process runs itself afresh and stands by: nothing in its memory is worth keeping.
"""

import asyncio
import contextlib
import hashlib
import logging
import os
import threading
import time
from typing import TYPE_CHECKING, NoReturn

import msgspec

from roost.errors import RoostError
from roost.protocol.bulletin import BULLETIN_S, Bulletin
from roost.server import standstill
from roost.settings import Settings, is_loopback
from roost.store.address import shown

if TYPE_CHECKING:
    from roost.store.lease import Lease, Standing

HUNG_AFTER_S = 60.0  # An event loop that has not turned for this long is no use as a leader.
TROUBLE = "ROOST_STEPPED_DOWN"  # Tells the next process what the database said.
POOL_RULES = (
    "allow_join", "allow_root_jobs", "concurrency_limits", "cores_per_gpu", "down_after_s", "half_life_s",
    "history_days", "lease_s", "preemption", "reserve_after_s", "system_policy", "title",
)  # fmt: skip

log = logging.getLogger(__name__)


def now_s() -> float:
    """Unlike the monotonic clock, this one runs on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def rules_of(settings: Settings) -> dict[str, str]:
    return {it: digest(msgspec.json.encode(getattr(settings, it), order="sorted")) for it in POOL_RULES}


def addresses_of(standing: "Standing") -> list[str]:
    return list(dict.fromkeys(address for server in standing.servers for address in server.addresses))


class Term:
    def __init__(
        self, url: str, lease: "Lease", standing: "Standing", rules: dict[str, str], asked_at: float, length_s: float
    ) -> None:
        self.epoch, self.name = standing.epoch, standing.holder
        self.standing, self.rules = standing, rules
        self._url, self._lease, self._length_s = url, lease, length_s
        self._ends_at = asked_at + length_s
        self._turned_at: float | None = None  # None until the queue has been loaded.
        self._renewed = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._over = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()
        threading.Thread(target=self._keep_time, daemon=True).start()

    @property
    def bulletin(self) -> Bulletin:
        return Bulletin(self.epoch, self.name, addresses_of(self.standing))

    def has_server(self, name: str) -> bool:
        return any(it.name.lower() == name.lower() for it in self.standing.servers)

    async def renewal(self) -> None:
        await self._renewed.wait()

    def confirm(self) -> None:
        """Return only if we still lead."""
        if now_s() >= self._ends_at:
            self._step_down("the lease was not renewed in time")

    def fail(self, error: RoostError) -> NoReturn:
        self._step_down(error.cause, error.cause)

    def resign(self) -> None:
        """So that a standby need not wait. All that we had to store is stored."""
        self._over.set()
        self._renewer.join(BULLETIN_S)

    def report(self) -> dict[str, object]:
        servers, present = self.standing.servers, self.standing.present
        local = [it.name for it in servers if all(map(is_loopback, it.addresses))]
        rows = [
            {
                "name": it.name,
                "role": "leader" if it.name == self.name else "standby" if it.name in present else "away",
                "pid": it.pid,
                "addresses": it.addresses,
                "hidden": it.name in local and len(local) < len(servers),  # From other machines, unlike the rest.
                "differs_in": [] if it.name == self.name else sorted(dict(self.rules.items() - it.rules.items())),
            }
            for it in servers
        ]
        return {"store": shown(self._url), "epoch": self.epoch, "leader": self.name, "servers": rows}

    def _renew(self) -> None:
        try:
            while not self._over.wait(BULLETIN_S):
                asked_at = now_s()
                if not self._lease.renew(self.epoch):
                    self._step_down("another server has taken over")
                self._ends_at = asked_at + self._length_s
                if self._turned_at is not None and asked_at - self._turned_at > HUNG_AFTER_S:
                    self._step_down(f"the server has been stuck for {HUNG_AFTER_S:.0f} s")
                self._loop.call_soon_threadsafe(self._announce, self._lease.standing(self.name))
        except RoostError as error:
            self.fail(error)
        with contextlib.suppress(RoostError):
            self._lease.withdraw(self.name)
            self._lease.give_up(self.epoch)

    def _announce(self, standing: "Standing") -> None:
        self.standing, self._turned_at = standing, now_s()
        self._renewed.set()
        self._renewed = asyncio.Event()

    def _keep_time(self) -> None:
        """The loop and the renewer may both be waiting for a database that is frozen."""
        while not self._over.wait(max(0, self._ends_at - now_s())):
            self.confirm()

    def _step_down(self, why: str, trouble: str = "") -> NoReturn:
        log.warning("no longer leading: %s", why)
        if self._over.is_set():
            os._exit(0)
        standstill.run_afresh({TROUBLE: trouble})

"""Store first, then act.

Events that arrive together go into one open step. `commit` lets the scheduler add to it, writes it with one fsync, and
only then carries out its effects. It runs on the event loop: whatever arrives meanwhile waits in the sockets and makes
up the next step, so the busier the pool, the more each fsync serves, and nobody ever reads what is not on disk.
"""

import asyncio
import contextlib
import logging
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

from roost.core import effects, leases
from roost.core.job import Origin
from roost.core.pool import Step
from roost.errors import RefusedError
from roost.protocol import link
from roost.scheduling.scheduler import Scheduler
from roost.server import mail, standstill
from roost.server.clock import Uptime
from roost.server.launching import Launcher
from roost.server.links import Links
from roost.server.neighbours import Neighbours
from roost.server.spool import Spool
from roost.server.term import Term
from roost.server.user_logs import UserLogs
from roost.store.store import Store
from roost.store.trouble import damaged, disk_trouble, is_damage

PRUNINGS_PER_TICK = 20
SLICE_S = 0.02  # A long request gives way to others this often.

log = logging.getLogger(__name__)


class Engine:
    def __init__(self, store: Store, spool: Spool) -> None:
        self.store = store
        self.pool = store.pool
        self.spool = spool
        self.scheduler = Scheduler(self.pool)
        self.links = Links()
        self.neighbours = Neighbours(self.pool, self.links)
        self.logs = UserLogs(store.outbox, self.links)
        self.launcher = Launcher(self.pool)
        self.after_commit: list[Callable[[], None]] = []
        self.followers: list[Callable[[Step], None]] = []  # Each hears of every step that is stored.
        self.standstill = standstill.trouble()  # If set, nothing is stored, and so no effect is carried out.
        self.postponed: list[effects.Effect] | None = None  # Deletions, during a backup.
        self.term: Term | None = None  # If other servers may take over.
        self._stopping = False
        self._loop = asyncio.get_running_loop()
        self._uptime = Uptime()
        self._step: Step | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._watchers: dict[int, list[asyncio.Future[None]]] = {}
        self._slice_ends = 0.0

    def step(self) -> Step:
        """The open step, with the time brought up to date. It is committed as soon as the caller yields."""
        if self._step is None:
            self._step = Step(self.pool, 0)
            self._loop.call_soon(self.commit)
        self._step.now = time.time()
        self._step.uptime_s = self._uptime.read(leases.heartbeat_s(self.pool.site))
        return self._step

    def commit(self, *, receipts_too: bool = False) -> None:
        if self._step is None:
            return
        if self.standstill:
            self._step = None
            self.logs.send()
            self.links.flush()
            return
        step = self.step()
        try:
            self.scheduler.run(step)
            self.logs.add(step.logs)
            self.store.commit(
                step, receipts_too=receipts_too, before_sync=lambda: self.launcher.anticipate(step.effects)
            )
        except Exception as error:
            self._give_up(error)
        if self.term:
            self.term.confirm()  # A step that wrote nothing has not met the fence, and has effects too.
        self._step = None
        for effect in step.effects:
            self._carry_out(effect)
        self.logs.send()
        self.links.flush()
        for cluster in step.submissions.keys() & self._watchers.keys():
            for watcher in self._watchers.pop(cluster):
                watcher.cancel()
        for follower in self.followers:
            follower(step)
        for callback in self.after_commit:
            callback()
        self._set_alarm(step.now)

    def failover(self) -> dict[str, object] | None:
        return self.term.report() if self.term else None

    def close(self) -> None:
        self._stopping = True
        self.step()
        self.commit(receipts_too=True)
        self.store.close()
        if self.term:
            self.term.resign()

    def _give_up(self, error: Exception) -> NoReturn:
        """Memory is ahead of the disk, and nobody has been told. The next server starts from what is true."""
        if is_damage(error):
            print(damaged(self.store.path, error), file=sys.stderr, flush=True)
            os._exit(os.EX_CONFIG)
        trouble = disk_trouble(error)
        if trouble and not self._stopping:
            standstill.begin(trouble)
        log.critical("cannot store a change, so starting afresh: %s", error, exc_info=not trouble)
        os._exit(1)

    @contextlib.contextmanager
    def deleting_nothing(self) -> Iterator[None]:
        self.postponed = []
        try:
            yield
        finally:
            due, self.postponed = self.postponed, None
            self.step().effects += due

    async def change_in(self, cluster: int, timeout_s: float | None = None) -> None:
        """Return once a change to the submission is stored, or after the time."""
        watcher = self._loop.create_future()
        self._watchers.setdefault(cluster, []).append(watcher)
        try:
            await asyncio.wait([watcher], timeout=timeout_s)
        finally:
            if not watcher.done():
                self._watchers[cluster].remove(watcher)
        self.commit()

    def slice_is_over(self) -> bool:
        return time.monotonic() > self._slice_ends

    def begin_slice(self) -> None:
        """From here until it yields, the caller sees only what is stored."""
        self.commit()
        self._slice_ends = time.monotonic() + SLICE_S

    async def give_way(self) -> None:
        self.commit()
        await asyncio.sleep(0.001)
        self.begin_slice()

    async def keep_time(self) -> None:
        if self.standstill:
            await standstill.end_when_able(self.store.path)
        while True:
            leases.on_tick(self.step())
            self.commit(receipts_too=True)
            await self._prune()
            await asyncio.sleep(leases.heartbeat_s(self.pool.site) / 2)

    async def _prune(self) -> None:
        try:
            for _ in range(PRUNINGS_PER_TICK):
                if not self.store.history.prune(time.time() - self.pool.site.history_s):
                    break
                await self.give_way()
        except RefusedError:
            pass  # On a full disk even forgetting has to wait.
        except sqlite3.Error as error:
            self._give_up(error)

    def _set_alarm(self, now: float) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        at = self.scheduler.alarm
        self._alarm = None if at is None else self._loop.call_later(min(max(at - now, 0.001), 3600), self.step)

    def _ask_for_inputs(self, origin: Origin, message: link.Start | link.Deliver) -> None:
        if isinstance(message, link.Start) and (inputs := message.launch.inputs) and inputs.has_files:
            self.links.post(origin.node, link.ListInputs(message.task, origin.owner, inputs))

    def _carry_out(self, effect: effects.Effect) -> None:
        match effect:
            case effects.DropSpooled() | effects.DropCheckpoint() | effects.DiscardFolder() if (
                self.postponed is not None
            ):
                self.postponed.append(effect)
            case effects.Tell(node, order):
                self.links.post(node, order)
            case effects.Begin() | effects.Deliver():
                if addressed := self.launcher.message(effect):
                    self.links.post(*addressed)
                    self._ask_for_inputs(effect.job.submission.origin, addressed[1])
            case effects.Notify(job, event):
                self.links.post(job.submission.origin.node, mail.compose(job, event))
            case effects.DropSpooled(task):
                self.spool.drop(self.spool.outputs(task))
            case effects.DropCheckpoint(cluster, index):
                self.spool.drop(self.spool.checkpoint(cluster, index))
            case effects.DiscardFolder(node, owner, path):
                self.links.post(node, link.Discard(owner, path))
                self.spool.drop(self.spool.inputs(node, owner, path))
            case effects.HangUp(node):
                self.links.hang_up(node)

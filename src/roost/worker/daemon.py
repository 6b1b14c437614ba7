"""The worker process: the sockets, signals and timers around the `Dispatcher`.

After anything arrives, the dispatcher decides and `_act` carries that out. What one read brings is passed on in one
write, so the batches that the server and the keepers make stay whole.
"""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import time
from collections.abc import Callable, Coroutine
from functools import partial

from msgspec.structs import replace

from roost import __version__
from roost.core.codec import encode
from roost.core.reports import Ended, Offer
from roost.errors import RoostError
from roost.home import Home, connect_unix, listen_unix
from roost.protocol import VERSION
from roost.protocol.link import Measured, Reoffer, ToWorker
from roost.settings import Settings, load_settings
from roost.worker import cgroups
from roost.worker.containers.runtimes import Runtimes
from roost.worker.dispatch import Dispatcher
from roost.worker.files import cache, spool
from roost.worker.gpus import Gpus
from roost.worker.health import UNCHECKED, Health
from roost.worker.identity import remove_keeper_folder
from roost.worker.machine import has_policy, make_offer
from roost.worker.peers import NurseryHandle, Peer, kill_keeper
from roost.worker.pressure import Pressure
from roost.worker.processes import allow_many_descriptors, kill_marked
from roost.worker.readings import Readings
from roost.worker.scripts import Scripts
from roost.worker.survey import Survey
from roost.worker.wire import (
    KEEPER_PREFIX,
    KEEPER_VARIABLE,
    Birth,
    ChoreResult,
    FromKeeper,
    RunScript,
    Shed,
    keeper_folder,
    keeper_socket,
)

log = logging.getLogger("worker")

LONGEST_REDIAL_PAUSE_S = 0.5
ADOPT_WITHIN_S = 20.0
FIRST_CHECKUP_WITHIN_S = 5.0
LINK_WITHIN_S = 30.0
POLICY_HEARTBEAT_S = 1.0
JOBS_END_WITHIN_S = 8.0
REPORTS_LEAVE_WITHIN_S = 3.0
QUIET_S = 0.05


class Worker:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._gpus = Gpus(home.path)
        settings, self._offer, execute = self._configure()
        self._runtimes = Runtimes(settings)
        self._node = Dispatcher(execute, lambda: os.urandom(4).hex())
        self._health = Health(settings, execute, self._on_health)
        self._pass_on_health()
        self._survey = Survey(home, settings, self._on_survey)
        self._offer = self._survey.complete(self._offer)
        self._readings = Readings()
        self._scripts = Scripts(settings)
        self._pressure = Pressure()
        self._nursery = NurseryHandle(home)
        allow_many_descriptors()  # After that, so that jobs do not inherit it.
        self._server: Peer[ToWorker] | None = None
        self._keepers: dict[str, Peer[FromKeeper | RunScript]] = {}
        self._unheard: set[str] = set()  # Keepers that have yet to greet us.
        self._helpers: dict[str, Peer[ChoreResult]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._ticker: asyncio.TimerHandle | None = None
        self._stirred = asyncio.Event()
        self._down = asyncio.Event()

    def _configure(self) -> tuple[Settings, Offer, str]:
        try:
            settings = load_settings(self._home)
        except (OSError, ValueError) as error:
            raise RoostError(f"cannot read {self._home.settings}: {error}", fix="`roost up` writes it") from None
        execute = os.path.realpath(settings.execute or self._home.execute)
        offer = make_offer(settings, execute, self._gpus)
        self._cgroups, offer.attributes["Containment"] = cgroups.find_subtree(settings.cgroup)
        return settings, offer, execute

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._down.set)
        loop.add_signal_handler(signal.SIGINT, self._down.set)
        loop.add_signal_handler(signal.SIGHUP, self._reconfigure)
        loop.add_signal_handler(signal.SIGUSR1, os._exit, 0)
        for entry in os.listdir(self._home.run):
            if entry.startswith(KEEPER_PREFIX):
                self._connect_keeper(entry.removeprefix(KEEPER_PREFIX))
        self._spawn(self._health.watch())
        self._spawn(self._survey.watch())
        self._spawn(self._gpus.watch(self._on_gpus))
        self._spawn(self._runtimes.watch(self._on_runtimes))
        await self._until(lambda: not self._unheard, ADOPT_WITHIN_S)
        for name in self._unheard:  # Our Hello will not list its job, which must then be dead before it is rerun.
            kill_keeper(keeper_socket(self._home, name))
        await self._until(lambda: not self._unheard and self._health.ailment != UNCHECKED, FIRST_CHECKUP_WITHIN_S)
        await self._until(lambda: self._runtimes.tried, FIRST_CHECKUP_WITHIN_S)
        self._spawn(self._stay_linked())
        await self._down.wait()
        await self._leave()

    async def _leave(self) -> None:
        node = self._node
        node.leave()
        self._act()
        await self._until(lambda: all(record.ended for record in node.tasks.values()), JOBS_END_WITHIN_S)
        await self._until(lambda: not (node.linked and node.tasks), REPORTS_LEAVE_WITHIN_S)
        await asyncio.sleep(QUIET_S)  # The server answers those ends with events for the user logs.
        await self._until(lambda: not node.busy_with_files, REPORTS_LEAVE_WITHIN_S)
        for helper in self._helpers.values():
            helper.close()
        for keeper in self._keepers.values():
            keeper.close()  # One that has been told to retire takes this as its leave.
        await self._until(lambda: not self._keepers and not self._helpers, REPORTS_LEAVE_WITHIN_S)
        self._nursery.close()

    async def _until(self, done: Callable[[], bool], patience_s: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                while not done():
                    self._stirred.clear()
                    await self._stirred.wait()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            log.critical("giving way to a fresh worker", exc_info=error)
            os._exit(1)

    def _reconfigure(self) -> None:
        try:
            settings, self._offer, self._node.execute = self._configure()
        except RoostError as error:
            log.error("keeping the old settings: %s", error)
            return
        self._health.reconfigure(settings, self._node.execute)
        self._survey.reconfigure(settings)
        self._scripts.settings = settings
        self._runtimes.reconfigure(settings)
        self._reoffer()

    def _on_health(self) -> None:
        log.info("health: %s", self._health.ailment or "good")
        if not self._health.ailment:
            with contextlib.suppress(RoostError):
                _, self._offer, _ = self._configure()  # The scratch disk may be another now, or have more room.
        self._reoffer()
        self._act()

    def _on_gpus(self) -> None:
        with contextlib.suppress(RoostError):
            _, self._offer, _ = self._configure()
        self._reoffer()

    def _on_runtimes(self) -> None:
        self._reoffer()
        self._stirred.set()

    def _on_survey(self, changed_accounts: list[str]) -> None:
        for owner in changed_accounts:
            self._node.on_account_changed(owner)
            if helper := self._helpers.get(owner):
                helper.close()
        self._reoffer()
        self._act()

    def _pass_on_health(self) -> None:
        self._offer = replace(self._offer, ailment=self._health.ailment)
        self._node.on_health(self._health.ailment, unmounted=self._health.unmounted)

    def _reoffer(self) -> None:
        self._pass_on_health()
        self._offer = self._runtimes.complete(self._survey.complete(self._offer))
        if self._server:
            self._server.send([Reoffer(self._offer)])
            self._set_ticker()

    def _act(self) -> None:
        out = self._node.take()
        for name, owner in out.births:
            self._start_keeper(name, owner)
        for name, messages in out.keepers.items():
            if keeper := self._keepers.get(name):
                keeper.send(messages)
        for owner, chores in out.helpers.items():
            self._helper(owner).send(chores)
        for name in out.kills:
            kill_keeper(keeper_socket(self._home, name))
        if out.inquiries:
            self._survey.inquire(out.inquiries)
        for ticket in out.declined:
            self._spawn(self._decline(ticket))
        if self._server and out.relink:
            self._server.close()
        elif self._server and out.server:
            self._server.send(out.server)
        self._stirred.set()

    # The server

    async def _stay_linked(self) -> None:
        pause_s, complaint = 0.0, ""
        while True:
            try:
                sock = await self._dial()
            except (OSError, RoostError) as error:
                if complaint != (complaint := str(error)):
                    log.info("waiting for the server: %s", complaint)
            else:
                linked_at = time.monotonic()
                await self._serve_link(sock)
                if time.monotonic() - linked_at > LONGEST_REDIAL_PAUSE_S:
                    pause_s, complaint = 0.0, ""
            pause_s = min(pause_s * 1.2 + 0.005, LONGEST_REDIAL_PAUSE_S)
            await asyncio.sleep(pause_s)

    async def _dial(self) -> socket.socket:
        """The server says nothing after its answer until it has our Hello, so we cannot read too far."""
        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as unless_linked:
            sock = unless_linked.enter_context(connect_unix(self._home.socket))
            sock.setblocking(False)
            await loop.sock_sendall(sock, encode({"op": "link", "version": VERSION}) + b"\n")
            answer = b""
            async with asyncio.timeout(LINK_WITHIN_S):
                while not answer.endswith(b"\n") and (more := await loop.sock_recv(sock, 4096)):
                    answer += more
            if not (answer.startswith(b'{"ok"') and answer.endswith(b"\n")):
                raise RoostError(os.fsdecode(answer).strip() or "it hung up")
            unless_linked.pop_all()
        return sock

    async def _serve_link(self, sock: socket.socket) -> None:
        self._server = Peer(ToWorker, self._on_server)
        now = time.monotonic()
        self._node.on_linked(now, os.getpid(), __version__, self._offer, self._readings.take(self._node.cores_busy))
        self._act()
        self._set_ticker()
        await self._server.serve(sock)
        log.info("lost the link to the server")
        self._server = None
        self._node.on_unlinked()
        self._act()

    def _on_server(self, messages: list[ToWorker]) -> None:
        welcome = self._node.welcome
        self._node.on_server(messages, time.monotonic(), time.time())
        self._act()
        if self._node.welcome is not welcome:
            log.info("in the pool, holding %d tasks", len(self._node.tasks))
            self._set_ticker()

    async def _decline(self, ticket: str) -> None:
        with contextlib.suppress(OSError, RoostError):
            (await asyncio.to_thread(spool.connect, self._home, "answer", ticket=ticket)).close()

    def _set_ticker(self) -> None:
        if self._ticker:
            self._ticker.cancel()
        period_s = self._node.welcome.heartbeat_s if self._node.welcome else LINK_WITHIN_S
        if has_policy(self._offer):
            period_s = min(period_s, POLICY_HEARTBEAT_S)
        self._ticker = asyncio.get_running_loop().call_later(period_s, self._tick)

    def _tick(self) -> None:
        self._set_ticker()
        self._node.on_tick(time.monotonic(), self._readings.take(self._node.cores_busy))
        self._act()

    # Keepers and file helpers

    def _start_keeper(self, name: str, owner: str) -> None:
        try:
            with listen_unix(keeper_socket(self._home, name)) as listener:
                group = cgroups.group_of(self._cgroups, name)
                self._nursery.fork(Birth(owner, name, self._node.execute, self._survey.switches, group), listener)
        except OSError as error:
            log.error("cannot start a keeper: %s", error)  # Connecting will fail, and its tasks be reported.
        self._connect_keeper(name)

    def _connect_keeper(self, name: str) -> None:
        self._keepers[name] = Peer(FromKeeper | RunScript, partial(self._on_keeper, name))
        self._unheard.add(name)
        self._spawn(self._follow_keeper(name))

    async def _follow_keeper(self, name: str) -> None:
        """Only a refusal proves that a keeper and its job are gone: see `nursery`."""
        path = keeper_socket(self._home, name)
        with contextlib.suppress(FileNotFoundError, ConnectionError):
            await self._keepers[name].serve(connect_unix(path))
        pause_s = 0.005
        while _is_listening(path):
            await asyncio.sleep(pause_s := min(pause_s * 1.5, 5.0))
        self._pressure.forget(name)
        if self._cgroups:
            await asyncio.to_thread(cgroups.remove, cgroups.group_of(self._cgroups, name))
        record = self._node.keepers.get(name)
        if not record or record.live:  # In case its nursery was killed as well.
            await asyncio.to_thread(kill_marked, KEEPER_VARIABLE, name)
        folder = keeper_folder(record.execute if record else self._node.execute, name)
        await asyncio.to_thread(remove_keeper_folder, folder)
        await asyncio.to_thread(cache.drop_abandoned, os.path.dirname(folder))
        with contextlib.suppress(OSError):
            os.unlink(path)
        del self._keepers[name]
        self._node.on_keeper_gone(name, time.time(), stillborn=name in self._unheard)
        self._unheard.discard(name)
        self._act()

    def _on_keeper(self, name: str, messages: list[FromKeeper | RunScript]) -> None:
        self._unheard.discard(name)
        plain: list[FromKeeper] = []
        for message in messages:
            if isinstance(message, Ended):
                self._pressure.forget(name)
            elif isinstance(message, Measured):
                self._relieve(name, message)
            if isinstance(message, RunScript):
                self._spawn(self._scripts.run(message, self._keepers[name].send))
            elif isinstance(message, Ended) and message.trouble and not message.started:
                self._health.apportion(message, partial(self._pass_on, name, [message]))
            else:
                plain.append(message)
        self._pass_on(name, plain)

    def _relieve(self, name: str, measured: Measured) -> None:
        offered_mb = sum(slot.resources["memory"] for slot in self._offer.slots)
        if self._pressure.note(name, measured, offered_mb):
            log.warning("memory is running out, so task %s is stopped", measured.task)
            self._keepers[name].send([Shed(measured.task)])

    def _pass_on(self, name: str, messages: list[FromKeeper]) -> None:
        self._node.on_keeper(name, messages, time.monotonic())
        self._act()

    def _helper(self, owner: str) -> Peer[ChoreResult]:
        if owner not in self._helpers:
            ours, theirs = socket.socketpair()
            with theirs:
                self._nursery.fork(Birth(owner, switches=self._survey.switches), theirs)
            self._helpers[owner] = Peer(ChoreResult, self._on_helper)
            self._spawn(self._follow_helper(owner, ours))
        return self._helpers[owner]

    async def _follow_helper(self, owner: str, sock: socket.socket) -> None:
        await self._helpers[owner].serve(sock)
        del self._helpers[owner]
        self._node.on_helper_gone(owner)
        self._act()

    def _on_helper(self, results: list[ChoreResult]) -> None:
        self._node.on_helper(results)
        self._act()


def _is_listening(path: str) -> bool:
    try:
        connect_unix(path).close()
    except (FileNotFoundError, ConnectionError):
        return False
    return True

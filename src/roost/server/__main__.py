"""The server process: `python -m roost.server HOME`."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import uvloop

from roost.classad import Ad, parse
from roost.condor.text import one_line
from roost.core import administration
from roost.core.pool import Caller, Site
from roost.errors import RefusedError, RoostError
from roost.home import BACKLOG, Home, listen_unix
from roost.protocol.handover import take_callers
from roost.protocol.login import Login, login_of, own_login
from roost.protocol.pinning import pin
from roost.protocol.title import set_title
from roost.server import callers, standstill
from roost.server.credentials import Member
from roost.server.desk import Desk
from roost.server.engine import Engine
from roost.server.patrol import patrol
from roost.server.peer import CHUNK, Peer
from roost.server.spool import Spool, StoredSpool
from roost.server.term import rules_of
from roost.settings import Settings, load_settings
from roost.store.address import is_postgres, require_driver
from roost.store.opening import store_path
from roost.store.store import Store
from roost.store.vault import HEAD

if TYPE_CHECKING:
    from roost.server.standby import Turn

CANNOT_START = 78  # EX_CONFIG, which tells the supervisor not to try again.


class Server:
    def __init__(self, home: Home, settings: Settings, turn: "Turn | None") -> None:
        self._home, self._settings, self._turn = home, settings, turn
        self._shared = _is_shared(home)
        gc.disable()  # Until `run`. Looking for garbage among a long queue would more than double the time to load it.
        self._store = Store(turn.database if turn else store_path(home, settings), _site(settings, self._shared))
        self._head = (self._store.vault.get(HEAD) or b"").decode()
        self._store.pool.site = _site(settings, self._shared, self._head)
        if os.geteuid() == 0 and not self._shared:
            _refuse_others_jobs(self._store)
        spool = StoredSpool(self._store.archives) if turn else Spool(home.archives)
        spool.take_in(self._store.archives)
        spool.tidy(self._store.pool)
        self._engine = Engine(self._store, spool)
        self._engine.term = turn.term if turn else None
        self._desk = Desk(self._engine, settings)

    async def run(self) -> None:
        engine, desk, loop = self._engine, self._desk, asyncio.get_running_loop()
        stop = asyncio.Event()
        loop.add_signal_handler(signal.SIGTERM, stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reconfigure)
        if self._turn:
            from roost.server.door import Door
            from roost.server.standby import LOCAL_ONLY

            desk.door = Door(self._settings, self._store.vault, self._accept_remote, self._turn.term)
            await desk.door.open(self._settings.listen or LOCAL_ONLY, self._turn.listener)
        elif self._settings.listen:
            from roost.server.door import open_door  # aiohttp takes longer to load than all the rest.

            desk.door = await open_door(self._home, self._settings, self._store.vault, self._accept_remote)
        engine.logs.address = desk.address
        gc.freeze()
        gc.set_threshold(20_000, 20, 100)
        gc.enable()
        async with asyncio.TaskGroup() as group:
            duties = [group.create_task(patrol(engine)), group.create_task(engine.keep_time())]
            duties += map(group.create_task, (*desk.duties(), self._take_local_callers()))
            await stop.wait()
            for duty in duties:
                duty.cancel()
        if desk.door is not None:
            await desk.door.close()
        engine.commit()
        desk.pulse.save()
        engine.close()

    async def _take_local_callers(self) -> None:
        if self._turn:
            await take_callers(listen_unix(self._home.leader_socket), self._accept_handed_over)
        else:
            sock = listen_unix(self._home.socket, self._home.socket_mode)
            listener = await asyncio.start_unix_server(self._accept_local, sock=sock, limit=CHUNK, backlog=BACKLOG)
            with contextlib.closing(listener):
                await asyncio.Future()

    def _reconfigure(self) -> None:
        self._settings = self._desk.settings = load_settings(self._home)
        self._engine.pool.site = _site(self._settings, self._shared, self._head)
        if self._turn:
            self._turn.term.rules = rules_of(self._settings)
        if self._desk.door is not None:
            self._desk.door.reconfigure(self._settings)
        administration.recall_ready(self._engine.step())

    async def _accept_local(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        login = await login_of(writer.get_extra_info("socket"))
        await self._serve(reader, writer, login, partial(callers.local, self._engine.pool.site))

    async def _accept_handed_over(self, sock: socket.socket) -> None:
        await self._accept_local(*await asyncio.open_unix_connection(sock=sock, limit=CHUNK))

    async def _accept_remote(self, sock: socket.socket, member: Member, login: Login) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=sock, limit=CHUNK)
        identify = partial(callers.relayed, self._engine.pool.site, own_login(), member.name, member.invitation.grant)
        await self._serve(reader, writer, login, identify)

    async def _serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, login: Login, who: Callable[[Login], Caller]
    ) -> None:
        try:
            caller = who(login)
        except RefusedError as error:
            with contextlib.closing(writer), contextlib.suppress(ConnectionError):
                await reader.read(CHUNK)
                await Peer(reader, writer, Caller("", ""), is_worker=False).refuse(error)
        else:
            await self._desk.serve(Peer(reader, writer, caller, login.is_worker, login.name))


def _refuse_others_jobs(store: Store) -> None:
    """A personal pool runs every job, and writes every log, as whoever started it."""
    owners = {it.origin.owner for it in store.pool.submissions.values()}
    owners.update(file.owner for _, file, _, _ in store.outbox.waiting())
    if others := sorted(owners - {own_login().name}):
        cause = f"the store holds jobs of {', '.join(others[:3])}, which a personal pool would run as root"
        raise RoostError(cause, fix="start it with `roost up --shared`")


def _is_shared(home: Home) -> bool:
    return home.shared and os.geteuid() == 0


def _site(settings: Settings, shared: bool, head: str = "") -> Site:
    return Site(
        name=(head or settings.name).partition(".")[0],
        node=settings.name,
        head=head,
        owner=own_login().name,
        shared=shared,
        allow_root_jobs=settings.allow_root_jobs,
        down_after_s=settings.down_after_s,
        lease_s=settings.lease_s,
        history_s=settings.history_days * 86400,
        policy=Ad({name: parse(text, old=True) for name, text in settings.system_policy.items()}),
        concurrency_limits=settings.concurrency_limits,
        half_life_s=settings.half_life_s,
        reserve_after_s=settings.reserve_after_s,
        cores_per_gpu=settings.cores_per_gpu,
        preemption=settings.preemption,
    )


async def _stand_by(home: Home, settings: Settings) -> "Turn":
    require_driver()
    from roost.server.standby import Standby

    standby = Standby(home, settings, "a shared pool" if _is_shared(home) else f"{own_login().name}'s own pool")
    loop, waiting = asyncio.get_running_loop(), asyncio.create_task(standby.await_turn())
    loop.add_signal_handler(signal.SIGTERM, waiting.cancel)
    loop.add_signal_handler(signal.SIGHUP, standstill.run_afresh, {})
    try:
        return await waiting
    except asyncio.CancelledError:
        await standby.withdraw()
        os._exit(0)


async def _serve(home: Home) -> None:
    try:
        settings = load_settings(home)
        turn = await _stand_by(home, settings) if is_postgres(settings.store) else None
        await Server(home, settings, turn).run()
    except RoostError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(CANNOT_START)
    os._exit(0)  # Open connections have nothing more to be told, and the store is closed.


class _OneLine(logging.Formatter):
    """Paths and reasons come from users and nodes, and must not be able to add an entry to the log."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return one_line(super().formatMessage(record))


def main() -> None:
    set_title("roost-server", sys.argv[1])
    logging.basicConfig(level=logging.INFO)
    logging.root.handlers[0].setFormatter(_OneLine("%(asctime)s %(message)s"))
    logging.raiseExceptions = False  # The log may be on a full disk.
    pin("server", "store", "scheduling", "protocol", "core", "classad", "pbs")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(_serve(Home(sys.argv[1])))


if __name__ == "__main__":
    main()

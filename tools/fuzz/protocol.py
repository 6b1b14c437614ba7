"""Targets that need a server: the real desk, core, scheduler and store, with no socket and no process."""

import asyncio
import contextlib
import io
import json
import logging
import os
from collections.abc import Iterator

from roost.client.connection import Connection
from roost.core.pool import Caller, Site
from roost.errors import RefusedError
from roost.pbs.admin.refusal import parse_options
from roost.pbs.commands.qmgr import SYNTAX, Session
from roost.server.desk import Desk
from roost.server.engine import Engine
from roost.server.peer import Peer
from roost.server.spool import Spool
from roost.settings import Settings
from roost.store.store import Store

TURNS = 8  # Of the event loop after each line. A request that takes more is left waiting.
HELLO = (
    b'[{"type":"Hello","pid":1,"release":"1","offer":{"slots":[{"resources":{"cpus":2,"memory":4096,"disk":99999}}],'
    b'"attributes":{"Start":{"expr":"LoadAvg < 9"},"OpSys":"LINUX"}},"readings":{"LoadAvg":0.5},'
    b'"waiting":[],"started":[],"ended":[]}]'
)


class _Writer(io.BytesIO):
    """As much of a StreamWriter as the server uses."""

    transport = property(lambda self: self)

    def is_closing(self) -> bool:
        return self.closed

    def get_write_buffer_size(self) -> int:
        return 0

    async def drain(self) -> None:
        pass


class _Server(logging.Handler):
    """The server logs its own faults and carries on, or exits. Here they are raised."""

    def __init__(self, runner: asyncio.Runner) -> None:
        super().__init__(logging.ERROR)
        self.site = Site(name="n1", node="n1", owner="owner")
        self.store = Store(":memory:", self.site)
        self.faults: list[BaseException] = []
        self._loop = runner.get_loop()
        self._loop.set_exception_handler(lambda _, context: self.faults.append(context["exception"]))
        self._desk = runner.run(self._open())
        self._serving: list[asyncio.Task[None]] = []
        self._link = self.connect()
        self.say(self._link, b'{"op":"link","version":1}')
        self.say(self._link, HELLO)

    async def _open(self) -> Desk:
        engine = Engine(self.store, Spool(os.getcwd()))
        engine.slice_is_over = lambda: False  # So that an input does the same however busy the machine is.
        return Desk(engine, Settings(name="n1"))

    def emit(self, record: logging.LogRecord) -> None:
        self.faults.append((record.exc_info and record.exc_info[1]) or AssertionError(record.getMessage()))
        raise self.faults[0]

    def connect(self) -> Peer:
        peer = Peer(asyncio.StreamReader(loop=self._loop), _Writer(), Caller("owner", "n1", ("lab",)), True)
        self._serving.append(self._loop.create_task(self._desk.serve(peer)))
        return peer

    def say(self, peer: Peer, line: bytes) -> None:
        peer.reader.feed_data(line + b"\n")
        for _ in range(TURNS):
            self._loop.run_until_complete(asyncio.sleep(0))
        if self.faults:
            raise self.faults[0]

    def ask(self, line: bytes) -> list[dict]:
        peer = self._link if line.startswith(b"[") else self.connect()
        self.say(peer, line)
        if peer is self._link or peer.writer.closed:
            return []
        return [json.loads(os.fsdecode(it)) for it in peer.writer.getvalue().splitlines()]


@contextlib.contextmanager
def _server() -> Iterator[_Server]:
    with asyncio.Runner() as runner:
        server = _Server(runner)
        logging.root.addHandler(server)
        try:
            yield server
            server.store.reload(server.site)  # Whatever was accepted, the next server must be able to start.
        finally:
            logging.root.removeHandler(server)
    server.store.close()


def messages(data: bytes) -> None:
    """Each line is a request, or if it is an array comes from the worker."""
    refusals = []
    with _server() as server:
        for line in [*data.splitlines(), b'{"op":"jobs","version":1,"scope":"all","limit":5}']:
            refusals += [it["error"] for it in server.ask(line) if "error" in it]
    if refusals:
        longest = max(refusals, key=lambda it: len(it["cause"]))
        raise RefusedError(longest["code"], longest["cause"], fix=longest["fix"])


class _Connection(Connection):
    def __init__(self, server: _Server) -> None:
        self._server = server

    def _exchange(self, request: bytes) -> Iterator[object]:
        self.result = {}
        for answer in self._server.ask(request.rstrip(b"\n")):
            if error := answer.get("error"):
                raise RefusedError(error["code"], error["cause"], fix=error["fix"], subject=error["subject"])
            yield from answer.get("rows", ())
            self.result = answer.get("ok", {})


def qmgr(data: bytes) -> None:
    with _server() as server, contextlib.redirect_stdout(io.StringIO()):
        Session(_Connection(server), parse_options(SYNTAX, ["-z"])).run_file(os.fsdecode(data))

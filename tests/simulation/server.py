"""The real server, from the bytes of a connection down to SQLite, on an event loop that runs in pretend time."""

import asyncio
import os
import sqlite3

from roost.core.pool import Caller
from roost.server import standstill
from roost.server.desk import Desk
from roost.server.engine import Engine
from roost.server.patrol import patrol
from roost.server.peer import Peer
from roost.server.spool import Spool
from roost.settings import Settings
from tests.simulation.invariants import ADDRESS
from tests.simulation.timeline import Pipe, Process


def stand_ins(world):
    return [
        (os, "_exit", lambda status: world.server.exit()),
        (os, "execve", lambda program, arguments, environment: world.server.exit(environment)),
        (os, "environ", {}),
        (standstill, "_began", 0),
        (standstill, "_has_room", lambda folder: not world.disk_is_full()),
    ]


class Crash(SystemExit):
    """Of a kind that no handler in the server or in asyncio takes for its own."""


class Loop(asyncio.AbstractEventLoop):
    def __init__(self, server):
        self._server = server
        self.tasks = {}

    def time(self):
        return self._server.timeline.now

    def call_soon(self, callback, *arguments, context=None):
        handle = asyncio.Handle(callback, arguments, self, context)
        self._server.soon(handle)
        return handle

    def call_later(self, delay, callback, *arguments, context=None):
        return self.call_at(self.time() + delay, callback, *arguments, context=context)

    def call_at(self, when, callback, *arguments, context=None):
        handle = asyncio.TimerHandle(when, callback, arguments, self, context)
        self._server.later(when - self.time(), self._server.run, handle)
        return handle

    def run_in_executor(self, executor, function, *arguments):
        future, result = self.create_future(), function(*arguments)
        self.call_later(0.005, lambda: future.done() or future.set_result(result))
        return future

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        task = asyncio.Task(coroutine, loop=self, **options)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    def call_exception_handler(self, context):
        if self._server.alive:
            self._server.world.fail(context.get("exception") or AssertionError(context["message"]))

    def get_debug(self):
        return False

    def _timer_handle_cancelled(self, handle):
        pass


class Server(Process):
    def __init__(self, world):
        super().__init__(world.timeline, world.machines["n1"])
        self.world = world
        self.fate = None  # The point of the next commit at which it will die.
        self._loop = Loop(self)
        self._ready = []
        self._writers = []
        self._loop.call_soon(self._start)

    def _start(self):
        world, store = self.world, self.world.store
        standstill._began = self.timeline.now
        store.reload(world.site)
        store.commit = self._commit
        spool = Spool(world.spool)
        spool.tidy(store.pool)
        self.engine = Engine(store, spool)
        self.engine.slice_is_over = lambda: world.happens("a request gives way", 0.05)
        self._desk = Desk(self.engine, Settings(name="n1"))
        self.engine.logs.address = ADDRESS
        self._spawn(patrol(self.engine))
        self._spawn(self.engine.keep_time())

    def _spawn(self, work):
        def check(task):
            if self.alive and not task.cancelled():
                task.result()

        self._loop.create_task(work).add_done_callback(check)

    def soon(self, handle):
        if not self._ready:
            self.later(0, self._run_ready)
        self._ready.append(handle)

    def _run_ready(self):
        while self._ready and self.alive:
            self.run(self._ready.pop(0))

    def run(self, handle):
        asyncio._set_running_loop(self._loop)
        try:
            if not handle.cancelled():
                handle._run()
        except Crash:
            pass
        finally:
            asyncio._set_running_loop(None)

    def _commit(self, step, **options):
        world, store = self.world, self.world.store
        fate = self.fate if step.submissions else None
        if not self.alive or fate == "before a commit":
            self._crash(fate)
        if fate == "within a commit":
            store.outbox.write = lambda: self._crash(fate)
        elif world.disk_is_full():
            store.outbox.write = self._find_disk_full
        try:
            type(store).commit(store, step, **options)
        finally:
            vars(store.outbox).pop("write", None)
        world.witness.on_commit(step)
        if fate == "after a commit":
            self._crash(fate)

    def _find_disk_full(self):
        self.world.counts["a commit fails on a full disk"] += 1
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode, error.sqlite_errorname = sqlite3.SQLITE_FULL, "SQLITE_FULL"
        raise error

    def _crash(self, when):
        if self.alive:
            self.world.counts[f"fault: the server dies {when}"] += 1
            self.die()
        raise Crash

    def exit(self, environment=None):
        """With an environment, it runs itself afresh."""
        self.die(environment)
        raise Crash

    def die(self, environment=None):
        if self.alive:
            self.alive = False
            self.say("dies")
            for writer in self._writers:
                writer.close()
            away_s = 0.3 if environment else self.world.random.choice([0.05, 0.05, 0.05, 2, 2, 30])
            self.world.nature.later(away_s, self._give_way, environment or {})

    def _give_way(self, environment):
        self.bury()
        os.environ = environment  # noqa: B003 - The world has put a plain dictionary in its place.
        self.world.server = Server(self.world)

    def bury(self):
        """Unwind a dead server's coroutines, which can no longer reach the disk or the network."""
        for task in list(self._loop.tasks):
            task.cancel()
        while self._ready:
            self.run(self._ready.pop(0))

    def accept(self, machine, user, answers, delay_s, on_data=lambda data: None):
        """Returns the pipe that leads here."""
        reader, writer = asyncio.StreamReader(loop=self._loop), Writer(answers)
        self._writers = [*(it for it in self._writers if not it.is_closing()), writer]
        peer = Peer(reader, writer, Caller(user, machine.name, ("lab",)), is_worker=True)
        served = False

        def receive(data):
            nonlocal served
            if not served:
                served = True
                self._spawn(self._desk.serve(peer))
            if writer.is_closing():
                return
            if data is None:
                reader.feed_eof()
            else:
                reader.feed_data(data)
                self.later(0, lambda: writer.is_closing() or on_data(data))  # What it hangs up on stays unread.

        writer.on_close = lambda: self.alive and reader.feed_eof()
        return Pipe(self, receive, delay_s)


class Writer:
    """Its own transport too."""

    def __init__(self, pipe):
        self.write, self.transport, self.abort = pipe.send, self, self.close
        self._closed = False

    async def drain(self):
        pass

    def get_write_buffer_size(self):
        return 0

    def is_closing(self):
        return self._closed

    def close(self):
        self._closed = True
        self.write(None)
        self.on_close()

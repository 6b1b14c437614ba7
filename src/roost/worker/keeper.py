"""A keeper runs the tasks of one lane, one at a time, and depends on the worker for nothing but new orders.

It listens on a socket of its own, so the next worker can adopt it. It holds each end until that is acknowledged, and
it holds the lease timer, so both outlast a worker's crash.

Short tasks are queued here ahead of time and start back to back. While more are ready, reports wait a moment to
travel together, so that one commit serves many. A task that ends within that time never reports its start.
"""

import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable

from roost import __version__
from roost.core.codec import encode
from roost.core.orders import Acknowledge, Order, Recall, Stop
from roost.core.reports import Ended, TaskId
from roost.home import Home
from roost.protocol.link import Attend, Dial, Listed, Start
from roost.worker.cgroups import Ceiling
from roost.worker.cores import Cores
from roost.worker.errands import Errands
from roost.worker.events import NEVER, Events
from roost.worker.files.cache import Cache
from roost.worker.processes import Family
from roost.worker.program import Programs
from roost.worker.scratch import Scratch
from roost.worker.task import Task
from roost.worker.wire import (
    LONGEST_READ,
    FromKeeper,
    Holding,
    Inbox,
    Lease,
    Retire,
    Retiring,
    RunScript,
    ScriptRan,
    Shed,
    ToKeeper,
    keeper_folder,
    keeper_socket,
)

HOLD_REPORTS_S = 0.025
SETTLE_S = 0.002  # The news of a start sets three processes working, which would take the cores from the program.
HAND_BACK_AFTER_S = 1.0
ORPHAN_CHECK_S = 5.0


class Keeper:
    def __init__(
        self, home: Home, name: str, owner: str, execute: str, listener: socket.socket, cgroup: str = ""
    ) -> None:
        self.home = home
        self.family = Family()
        self.events = Events({signal.SIGCHLD: self.family.reap, signal.SIGTERM: self._retire})
        self.errands = Errands(self.family, self.events)
        self.scratch = Scratch(keeper_folder(execute, name))
        self.programs = Programs(home, name, self.scratch)
        self.cache = Cache(execute, owner)
        self.cores, self.ceiling = Cores(), Ceiling(cgroup)
        self.lease_until = NEVER
        self._owner, self._execute, self._socket_path = owner, execute, keeper_socket(home, name)
        self._lane: int | None = None
        self._ready: dict[TaskId, tuple[Task, float]] = {}  # In order, each with the time to hand it back.
        self._task: Task | None = None
        self._ended: dict[TaskId, Ended] = {}
        self._reports: list[FromKeeper | RunScript] = []
        self._script: RunScript | ScriptRan | None = None  # What the task waits for, and then the answer.
        self._reports_due = self._start_due = NEVER
        self._retiring = False
        self._worker = WorkerEnd(self.events, listener, self._holding, self._obey)

    def serve(self) -> None:
        self._worker.accept()
        while self._needed():
            if self._ready:
                self._task, _ = self._ready.pop(next(iter(self._ready)))
                ended = self._task.run()
                self._task, self._start_due = None, NEVER
                self._end(ended)
            else:
                self.scratch.park()
                self.cores.hold(0)
                self.wait()
        self.scratch.destroy()
        self.cache.leave()

    def _needed(self) -> bool:
        if self._retiring:
            return self._worker.connected and bool(self._ended)
        return self._worker.connected or bool(self._ready or self._ended)

    def wait(self, until: float = NEVER) -> None:
        """Attend to the worker and to children until something happens, or at the latest until that time."""
        now = time.monotonic()
        if self._ready:
            until = min(until, self._hand_back_overdue(now))
        if self._start_due <= now:
            self._announce_start()
        if self._reports and (self._reports_due <= now or not self._ready):
            self._worker.send(self._reports)
            self._reports, self._reports_due = [], NEVER
        if not self._worker.connected:
            if self._can_be_found():
                until = min(until, now + ORPHAN_CHECK_S)
            elif not self._retiring:  # The home has been deleted, so no worker will ever come.
                self._retire()
                return
        self.events.wait(min(until, self._reports_due, self._start_due))

    def _can_be_found(self) -> bool:
        try:
            os.stat(self._socket_path)
        except OSError as error:
            return isinstance(error, PermissionError)  # In a shared home, the folder is root's.
        return True

    def report_start(self) -> None:
        self._start_due = time.monotonic() + (HOLD_REPORTS_S if self._ready else SETTLE_S)
        if not self._ready:
            os.sched_yield()  # The program may be on our core, and what is left to do here can wait.

    def report(self, message: FromKeeper | RunScript) -> None:
        if not self._reports:
            self._reports_due = time.monotonic() + HOLD_REPORTS_S
        self._reports.append(message)

    def run_script(self, wish: RunScript, give_up_at: Callable[[], float]) -> ScriptRan | None:
        self._script = wish
        self.report(wish)
        while self._script is wish and time.monotonic() < (until := give_up_at()):
            self.wait(until)
        answer, self._script = self._script, None
        return answer if isinstance(answer, ScriptRan) else None

    def _announce_start(self) -> None:
        if self._start_due != NEVER and self._task and self._task.started:
            self._reports.append(self._task.started)
            self._start_due, self._reports_due = NEVER, 0

    def _end(self, ended: Ended) -> None:
        self._ended[ended.task] = ended
        self.report(ended)

    def _hand_back_overdue(self, now: float) -> float:
        """Return when the next task will be overdue."""
        while self._ready:
            task_id = next(iter(self._ready))
            if (due := self._ready[task_id][1]) > now:
                return due
            self._hand_back(task_id)
        return NEVER

    def _hand_back(self, task_id: TaskId) -> None:
        del self._ready[task_id]
        self._end(Ended(task_id, time.time(), "recalled"))

    def _holding(self) -> Holding:
        self._reports, self._reports_due, self._start_due = [], NEVER, NEVER  # This says it all.
        if self._retiring:
            self.report(Retiring())
        if isinstance(self._script, RunScript):
            self.report(self._script)
        task = self._task
        waiting = [task.id] if task and not task.started else []
        started = [task.started] if task and task.started else []
        ended = list(self._ended.values())
        return Holding(self._owner, self._execute, self._lane, [*waiting, *self._ready], started, ended, __version__)

    def _obey(self, messages: list[ToKeeper]) -> None:
        hand_back_at = time.monotonic() + HAND_BACK_AFTER_S
        for message in messages:
            if isinstance(message, Acknowledge):
                self._ended.pop(message.task, None)
            elif isinstance(message, Start):
                self._lane = message.lane
                self._ready[message.task] = Task(self, message.task, message.launch), hand_back_at
                if self._retiring:
                    self._hand_back(message.task)
            elif isinstance(message, Listed):
                self._pass_on(message)
            elif isinstance(message, Lease):
                self.lease_until = message.until
            elif isinstance(message, Retire):
                self._retire()
            elif isinstance(message, Dial):
                self._visit(message)
            elif isinstance(message, ScriptRan):
                if self._script and (self._script.task, self._script.which) == (message.task, message.which):
                    self._script = message
            else:
                self._order(message)

    def _pass_on(self, listed: Listed) -> None:
        task = self._ready[listed.task][0] if listed.task in self._ready else self._task
        if task and task.id == listed.task:
            task.listed = listed

    def _visit(self, dial: Dial) -> None:
        task, purpose = self._task, dial.purpose
        assert isinstance(purpose, Attend)
        if not (task and task.id == purpose.task and task.receive(dial.ticket, purpose.wish)):
            self.report(dial)

    def _order(self, order: Order | Shed) -> None:
        if self._task and self._task.id == order.task:
            self._announce_start()
            self._task.obey(order)
        elif order.task in self._ready:
            if isinstance(order, Recall):
                self._hand_back(order.task)
            elif isinstance(order, Stop):
                del self._ready[order.task]
                self._end(Ended(order.task, time.time(), "stopped"))
            else:
                self._ready[order.task][0].obey(order)
        if self._reports:
            self._reports_due = 0  # A command may be waiting for the answer.

    def _retire(self) -> None:
        if not self._retiring:
            self._retiring = True
            self.report(Retiring())
        for task_id in list(self._ready):
            self._hand_back(task_id)
        if self._task:
            self._task.interrupt()


class WorkerEnd:
    """The connection to whichever worker came last. It never blocks: a stuck worker must not stop the lease timer."""

    def __init__(
        self,
        events: Events,
        listener: socket.socket,
        greet: Callable[[], Holding],
        obey: Callable[[list[ToKeeper]], None],
    ) -> None:
        self.connected = False
        self._events, self._listener, self._greet, self._obey = events, listener, greet, obey
        self._unsent = bytearray()
        self._backed_up = False
        listener.listen()  # Again, so that the socket names this process: see `kill_keeper`.
        events.watch(listener.fileno(), self.accept)

    def accept(self) -> None:
        self._hang_up()
        self._socket, _ = self._listener.accept()
        self._socket.setblocking(False)
        self._inbox: Inbox[ToKeeper] = Inbox(ToKeeper)
        self.connected = True
        self._events.watch(self._socket.fileno(), self._on_ready)
        self.send([self._greet()])

    def send(self, messages: list[FromKeeper | RunScript]) -> None:
        if self.connected:
            self._unsent += encode(messages) + b"\n"
            self._flush()

    def _flush(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):  # Reading will notice the second.
            del self._unsent[: self._socket.send(self._unsent)]
        if self._backed_up != bool(self._unsent):
            self._backed_up = bool(self._unsent)
            self._events.watch(self._socket.fileno(), self._on_ready, writable=self._backed_up)

    def _on_ready(self) -> None:
        if self._unsent:
            self._flush()
        try:
            data = self._socket.recv(LONGEST_READ)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if data:
            self._obey(self._inbox.feed(data))
        else:
            self._hang_up()

    def _hang_up(self) -> None:
        if self.connected:
            self._events.forget(self._socket.fileno())
            self._socket.close()
            self._unsent.clear()
            self.connected = self._backed_up = False

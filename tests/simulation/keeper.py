"""The real keeper and its real tasks, over a pretend operating system.

A keeper is written as a straight line that blocks. Here it runs in a greenlet, which it leaves whenever it would wait.
"""

import os
import signal
from types import SimpleNamespace

from greenlet import GreenletExit, greenlet

from roost.core.reports import Usage
from roost.home import Home
from roost.worker import keeper, transfers
from roost.worker.errands import Outcome
from roost.worker.events import NEVER
from roost.worker.trouble import TroubleError
from tests.simulation.timeline import Pipe, Process

DURATIONS_S = {
    "/bin/quick": [0.002] * 9 + [3],
    "/bin/short": [0.05, 0.3, 2],
    "/bin/long": [5, 15, 60],
    "/bin/endless": [200],
}


def stand_ins(timeline):
    """What is replaced while a simulation runs. Each leads to a part of whichever keeper is running."""
    return [
        (keeper, "Events", lambda handlers: timeline.process.catch(handlers)),  # noqa: PLW0108 - the process changes
        (keeper, "WorkerEnd", lambda _, __, greet, obey: WorkerEnd(timeline.process, greet, obey)),
        (keeper, "Family", lambda *_: timeline.process.family),
        (keeper, "Programs", lambda *_: timeline.process.family),
        (keeper, "Errands", lambda *_: SimpleNamespace(start=lambda work: work())),
        (keeper, "Scratch", lambda *_: Scratch(timeline.process)),
        (keeper, "Cores", lambda: SimpleNamespace(hold=lambda _: None)),
        (keeper, "keeper_socket", lambda *_: "/"),  # It exists.
        (transfers, "Sandbox", lambda _, task_id, *__: Sandbox(timeline.process, task_id)),
        (os, "kill", lambda _, number: timeline.process.family.signal(number)),
        (os, "killpg", lambda _, number: timeline.process.family.signal(number)),
    ]


class Keeper(Process):
    def __init__(self, machine, name, owner):
        super().__init__(machine.world.timeline, machine)
        self.world, self.name, self.owner = machine.world, name, owner
        self.family = Family(self)
        self.was_frozen = False
        self.end = self._handlers = None
        self._wake_at = NEVER
        self._line = greenlet(lambda: keeper.Keeper(Home("/home"), name, owner, "/execute", None).serve())
        self.later(0, self.resume)

    def catch(self, handlers):
        self._handlers = handlers
        return self

    def terminate(self):
        self._handlers[signal.SIGTERM]()
        self.resume()

    def wait(self, until=NEVER):
        if not self.alive:
            raise GreenletExit
        if until < self._wake_at:
            self._wake_at = until
            self.later(until - self.timeline.now + 1e-6, self._wake, until)
        self._line.parent.switch()

    def _wake(self, at):
        if at == self._wake_at:
            self._wake_at = NEVER
            self.resume()

    def resume(self):
        self._line.switch()
        if self._line.dead:
            self.die()

    def connect(self, reports):
        """A worker connects. Returns the pipe for its orders."""

        def receive(messages):
            self.end.on_message(reports, messages)
            self.resume()

        orders = Pipe(self, receive, self.world.local_delay_s)
        orders.send("connected")
        self.host.worker.on_death[self] = lambda: reports.send(None)
        return orders

    def die(self):
        if self.alive:
            self.alive = False
            self.family.signal(signal.SIGKILL)
            killer, self.timeline.process = self.timeline.process, self  # The stand-ins are used as it unwinds.
            self._line.throw()
            self.timeline.process = killer
            self.host.on_keeper_died(self)


class WorkerEnd:
    def __init__(self, process, greet, obey):
        process.end = self
        self._process, self._greet, self._obey = process, greet, obey
        self._reports = None

    @property
    def connected(self):
        return self._reports is not None

    def accept(self):
        self._process.wait()

    def send(self, messages):
        if self._reports:
            self._reports.send(messages)

    def on_message(self, reports, messages):
        if messages == "connected":
            self._reports = reports
            self.send([self._greet()])
        elif reports is self._reports and messages is None:
            self._reports = None
        elif reports is self._reports:
            self._obey(messages)


class Program:
    def __init__(self, process, task_id, launch):
        self.keeper, self.task, self.launch = process, task_id, launch
        self.left_s = process.world.random.choice(DURATIONS_S[launch.command])
        self.running_since = None
        self.status = None


class Family:
    """One keeper's programs. They run by themselves, whether or not the keeper can attend to them."""

    def __init__(self, process):
        self._keeper, self._world = process, process.world
        self._program = self._on_exit = None

    @property
    def childless(self):
        return self._program is None

    def members(self):
        return [] if self.childless else [1]

    def start(self, task_id, launch, box, **_):
        if self._world.happens("fault: a program cannot be started", 0.02):
            raise TroubleError(self._world.random.choice(["execute", "execute", "node"]), 13, "no")
        self._program = Program(self._keeper, task_id, launch)
        self._world.witness.on_started(self._program)
        self._world.tempt_fate("a program starts", self._keeper.host, 0.02 if launch.rerunnable else 0.2)
        self._run()
        return 1

    def watch(self, pid, on_exit):
        self._on_exit = on_exit

    def signal(self, number):
        program = self._program
        if program is None or program.status is not None:
            return
        if number == signal.SIGCONT:
            self._run()
        elif number == signal.SIGKILL or "stubborn" not in program.launch.arguments:
            self._end(number)
        else:
            self._world.tempt_fate("a program ignores a signal", self._keeper.host, 0.5)

    def freeze(self):
        program = self._program
        if program and program.running_since is not None:
            self._world.counts["a program is frozen"] += 1
            program.left_s -= self._world.timeline.now - program.running_since
            self._pause()

    def _run(self):
        program = self._program
        if program.running_since is None:
            since = program.running_since = self._world.timeline.now
            self._world.witness.on_running(program)
            self._world.nature.later(program.left_s, self._finish, program, since)

    def _pause(self):
        self._program.running_since = None
        self._world.witness.on_paused(self._program)

    def _finish(self, program, since):
        if program.running_since == since:
            self._end(self._world.random.choice([0, 0, 0, 1]) << 8)

    def _end(self, status):
        self._program.status = status
        self._pause()
        self._keeper.later(0, self.reap)

    def reap(self):
        program, self._program = self._program, None
        self._on_exit(program.status)
        self._keeper.resume()

    def usage(self, wall_s, *_):
        return Usage(wall_s, memory_kb=1000)

    def reset_usage(self):
        pass

    def measure(self, limit_mb):
        return 1000


class Scratch:
    path = "/scratch"

    def __init__(self, process):
        self._witness = process.world.witness

    def claim(self, task_id, files):
        self._witness.on_begun(task_id)

    def size_kb(self):
        return 0

    release = park = destroy = size_kb


class Errand(Process):
    """A transfer."""

    outcome = None

    def __init__(self, process):
        super().__init__(process.timeline, process.host)
        self._keeper = process

    def finish(self, size):
        self.alive = False
        self._keeper.later(0, self._report, size)

    def signal(self, number):
        if self.alive:
            self.finish(None)

    def _report(self, size):
        self.outcome = Outcome(size)
        self._keeper.resume()


class Sandbox:
    """Also the parcel of outputs. An archive holds the id of the task that made it."""

    size, trouble = 1, None

    def __init__(self, process, task_id):
        self._keeper, self._task = process, task_id
        self._archive = repr(task_id).encode()

    def fetch_quickly(self, inputs, listing):
        return listing and 1

    def fetch_inputs(self, inputs):
        errand = Errand(self._keeper)
        errand.later(self._keeper.world.random.choice([0.001, 0.1, 4]), errand.finish, 1)
        return errand

    def take_stock(self):
        pass

    def live_streams(self):
        return []

    def outputs(self, outputs, exit_code):
        return self

    def inline(self):
        return None if self._keeper.world.random.random() < 0.3 else self._archive

    def upload(self, kind):
        errand, process = Errand(self._keeper), self._keeper

        def on_answer(lines):
            if b'"wrong_state"' in lines[-1]:
                errand.finish(None)
            elif len(lines) == 2 and lines[1].startswith(b'{"ok"'):
                errand.finish(1)
            else:
                errand.later(1, send)

        def send():
            if process.alive:
                body = b"%d\n%s0\n" % (len(self._archive), self._archive)
                process.host.ask(errand, process.owner, "upload", on_answer, body, task=self._task, kind=kind)

        send()
        return errand

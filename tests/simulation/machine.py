"""A node: its cable, its disk, and the worker's real dispatcher, with what the daemon and file helper do around it."""

import os
from itertools import count

from msgspec.structs import replace

from roost.core.codec import Decoder, encode
from roost.core.orders import Order
from roost.core.reports import Ended, Started, Trouble
from roost.protocol import VERSION
from roost.protocol.link import AppendLog, Deliver, Delivered, Listed, ListInputs, LogWritten, Start, ToWorker
from roost.worker import daemon
from roost.worker.dispatch import Dispatcher
from roost.worker.files import logs
from tests.simulation.keeper import Keeper
from tests.simulation.timeline import Host, Pipe, Process
from tests.support.core import OWNER, offer

REDIAL_S = 0.7

_read = Decoder(list[ToWorker])


def request(op, **fields):
    return encode({"op": op, "version": VERSION, **fields}) + b"\n"


class Machine(Host):
    def __init__(self, world, name, cpus):
        self.world, self.name, self.cpus = world, name, cpus
        self.keepers = {}
        self.names = map(str, count())
        self.cut_off_until = 0.0
        self.cables = []  # Both pipes of each recent connection to the server.
        self.worker = Worker(self)

    def delay_s(self):
        world = self.world
        if (left_s := self.cut_off_until - world.timeline.now) > 0:
            return left_s + world.random.choice([0, 0.5, 5])  # Each connection resends in its own time.
        if world.happens("fault: a message is delayed", 0.03):
            return world.random.choice([0.1, 0.1, 1, 1, 4, 12, 35])
        return world.random.uniform(0.0001, 0.002)

    def connect(self, process, user, receive, *spy):
        """Returns the pipe to the server, or None if that cannot be reached."""
        if not self.world.server.alive or self.cut_off_until > self.world.timeline.now:
            return None
        answers = Pipe(process, receive, self.delay_s)
        questions = self.world.server.accept(self, user, answers, self.delay_s, *spy)
        self.cables = [*self.cables[-5:], (questions, answers)]
        return questions

    def ask(self, process, user, op, on_answer, body=b"", **fields):
        """One request on a connection of its own. `on_answer` gets all the lines that came back, or one empty one."""
        heard = []

        def receive(data):
            heard.append(data) if data else on_answer(b"".join(heard).splitlines() or [b""])

        if pipe := self.connect(process, user, receive):
            pipe.send(request(op, **fields) + body)
            pipe.send(None)
        else:
            process.later(REDIAL_S, on_answer, [b""])

    def on_keeper_died(self, keeper):
        del self.keepers[keeper.name]
        if tell := self.worker.on_death.pop(keeper, None):
            tell()

    def restart_worker(self, after_s):
        def start():
            if self.worker is dead:
                self.worker = Worker(self)

        dead = self.worker
        dead.die()
        self.world.nature.later(after_s, start)

    def path(self, path):
        return f"{self.world.folder}/{self.name}{path.replace('/', '-')}"


class Worker(Process):
    def __init__(self, machine):
        super().__init__(machine.world.timeline, machine)
        self.world = machine.world
        self.node = Dispatcher("/execute", machine.names.__next__)
        self.helper = Helper(self)
        self.on_death = {}  # For each keeper, how the worker learns of that.
        self._keepers = {}
        self._link = self._ticker = None
        self._said = []
        self._born_at = self.timeline.now
        self.later(0, self._start)

    def _start(self):
        for keeper in self.host.keepers.values():
            self.world.counts["a keeper is adopted"] += 1
            self._connect_keeper(keeper)
        self._await_keepers()

    def _await_keepers(self):
        waited_s = self.timeline.now - self._born_at
        if unheard := [name for name in self._keepers if name not in self.node.keepers]:
            for name in unheard if waited_s > daemon.ADOPT_WITHIN_S else ():
                self._kill_keeper(name)
            self.later(min(0.02 + waited_s, 2), self._await_keepers)
        else:
            self._dial()

    def die(self):
        self.alive = self.helper.alive = False
        for pipe in filter(None, [self._link, *self._keepers.values()]):
            pipe.send(None)

    def leave(self, back_after_s):
        """As on `roost down`."""

        def exit_when_done():
            if self.node.tasks and self.timeline.now < deadline:
                self.later(1, exit_when_done)
            else:
                self.host.restart_worker(back_after_s)

        deadline = self.timeline.now + daemon.JOBS_END_WITHIN_S
        self.node.leave()
        self.act()
        self.later(0.1, exit_when_done)

    def act(self):
        out = self.node.take()
        for name, owner in out.births:
            self.host.keepers[name] = Keeper(self.host, name, owner)
            self._connect_keeper(self.host.keepers[name])
        for name in out.kills:
            self._kill_keeper(name)
        for name, messages in out.keepers.items():
            if name in self._keepers:
                self._keepers[name].send(messages)
        for chores in out.helpers.values():
            self.helper.take(chores)
        if self._link and out.relink:
            self.world.counts["a worker drops its link"] += 1
            self._hang_up()
        elif self._link and out.server:
            self._said += [it for it in out.server if isinstance(it, Started | Ended | LogWritten)]
            if self._said and self.world.happens("fault: an old report is repeated", 0.05):
                out.server.append(self.world.random.choice(self._said[-8:]))
            self._link.send(encode(out.server) + b"\n")

    # The server

    def _dial(self):
        def receive(line):
            if self._link is not link:
                return
            if line is None:
                self._hang_up()
            elif self.node.linked:
                self._on_server(_read(line))
            else:
                self.world.tempt_fate("a worker says hello", self.host, 0.1)
                machine = offer(self.host.cpus, FileSystemDomain=self.host.name)
                self.node.on_linked(self.timeline.now, 1, "", machine, {})
                self.act()
                self._set_ticker()

        def give_up():
            if self._link is link and not self.node.linked:
                self._hang_up()

        link = self._link = self.host.connect(self, OWNER.user, receive, self.world.witness.listener(self.host))
        if link:
            link.send(request("link"))
            self.later(daemon.LINK_WITHIN_S, give_up)
        else:
            self.later(REDIAL_S, self._dial)

    def _hang_up(self):
        self._link.send(None)
        self._link = self._ticker = None
        self.node.on_unlinked()
        self.later(0.01, self._dial)

    def _on_server(self, messages):
        orders = [it for it in messages if isinstance(it, Start | Order | Deliver)]
        if orders and self.world.happens("fault: an order is repeated", 0.05):
            messages += orders
        welcome = self.node.welcome
        self.node.on_server(messages, self.timeline.now, self.timeline.date())
        self.act()
        if self._link and self.node.welcome is not welcome:
            self._set_ticker()

    def _set_ticker(self):
        def tick():
            if self._ticker is tick:
                self._set_ticker()
                self.node.on_tick(self.timeline.now, {})
                self.act()

        self._ticker = tick
        self.later(self.node.welcome.heartbeat_s if self.node.welcome else daemon.LINK_WITHIN_S, tick)

    # Keepers

    def _kill_keeper(self, name):
        if keeper := self.host.keepers.get(name):
            self.world.counts["a worker kills a silent keeper"] += 1
            self.world.nature.later(0, keeper.die)

    def _connect_keeper(self, keeper):
        def receive(messages):
            if messages is None:
                del self._keepers[keeper.name]
                self.node.on_keeper_gone(keeper.name, self.timeline.date())
            else:
                self.node.on_keeper(keeper.name, messages, self.timeline.now)
            self.act()

        self._keepers[keeper.name] = keeper.connect(Pipe(self, receive, self.world.local_delay_s))


class Helper(Process):
    """One for all owners. It appends to real files with the real code, and only imagines putting outputs in place."""

    def __init__(self, worker):
        super().__init__(worker.timeline, worker.host)
        self._worker, self._world = worker, worker.world
        self._results = Pipe(worker, self._on_result, worker.world.local_delay_s)
        self._appends = Pipe(self, self._append, self._disk_delay_s)
        self._owners = {}

    def take(self, chores):
        for chore in chores:
            self._owners[chore.owner] = None
            if isinstance(chore, AppendLog):
                self._appends.send(chore)
            elif isinstance(chore, ListInputs):
                self._results.send(Listed(chore.task, self._world.random.choice([b"small", b"small", None])))
            elif isinstance(chore, Deliver):
                self.later(self._disk_delay_s(), self._fetch, chore)

    def die(self):
        self.alive = False
        self._results.send(None)

    def _on_result(self, result):
        worker = self._worker
        if result is None:
            worker.helper = Helper(worker)
            for owner in self._owners:
                worker.node.on_helper_gone(owner)
        else:
            worker.node.on_helper([result])
        worker.act()

    def _disk_delay_s(self):
        return self._world.random.choice([0.5, 5]) if self._world.happens("fault: a disk is slow", 0.05) else 0.001

    def _append(self, chore):
        world, path = self._world, self.host.path(chore.path)
        world.counts["a log is searched for events in doubt"] += chore.written_after is not None
        before = os.path.getsize(path) if os.path.exists(path) else 0
        result = logs.append_log(replace(chore, path=path))
        if world.happens("fault: a write to a log is torn", 0.02):
            os.truncate(path, world.random.randint(before, os.path.getsize(path)))
            if world.random.random() < 0.5:
                self.die()
                return
            result = LogWritten(chore.batch, error="No space left on device")
        self._results.send(result)

    def _fetch(self, chore):
        def on_answer(lines):
            if b'"wrong_state"' in lines[0]:
                self._results.send(Delivered(chore.task, Trouble("output", 0, "the server no longer has them")))
            elif len(lines) == 2:
                self._world.counts["outputs pass through the spool"] += 1
                self._deliver(chore.task, lines[1])
            else:
                self.later(1, self._fetch, chore)

        if chore.archive is None:
            self.host.ask(self, chore.owner, "download", on_answer, task=chore.task, kind="outputs")
        else:
            self._deliver(chore.task, chore.archive)

    def _deliver(self, task, archive):
        if self._world.happens("fault: outputs cannot be written", 0.05):
            self._results.send(Delivered(task, Trouble("output", 28, "No space left on device")))
        else:
            self._world.witness.on_delivered(task, archive)
            self._world.tempt_fate("outputs are delivered", self.host, 0.03)
            self._results.send(Delivered(task))

"""A pretend node: the worker's real decisions, with keepers that only imagine their processes."""

from dataclasses import dataclass
from itertools import count

from roost.core.orders import Acknowledge, Freeze, Recall, Stop
from roost.core.reports import Ended, Started, Trouble, Usage
from roost.protocol.link import Deliver, Delivered, Start
from roost.worker.dispatch import Dispatcher
from roost.worker.wire import Holding, Lease


@dataclass
class Process:
    start: Start
    queued_at: float
    left_s: float
    started: Started | None = None
    stop: Stop | None = None
    frozen: bool = False


class Keeper:
    """Does what `roost.worker.keeper` promises. `reports` are lost with the worker; `holding` is not."""

    def __init__(self, machine):
        self.machine = machine
        self.lane = None
        self.queue = []
        self.ended = {}
        self.reports = []
        self.lease_until = float("inf")

    def holding(self):
        self.reports = []
        waiting = [it.start.task for it in self.queue if not it.started]
        started = [it.started for it in self.queue if it.started]
        return Holding("owner", "", self.lane, waiting, started, list(self.ended.values()))

    def obey(self, message, now):
        if isinstance(message, Start):
            self.lane = message.lane
            self.queue.append(Process(message, now, self.machine.world.duration_s(message.task)))
        elif isinstance(message, Lease):
            self.lease_until = message.until
        elif isinstance(message, Acknowledge):
            self.ended.pop(message.task, None)
        for process in [it for it in self.queue if it.start.task == getattr(message, "task", None)]:
            if isinstance(message, Stop | Recall) and not process.started:
                self._end(process, "recalled" if isinstance(message, Recall) else "stopped", now)
            elif isinstance(message, Stop) and message.grace_s == 0:
                self._end(process, "stopped", now)
            elif isinstance(message, Stop):
                process.stop = message
            elif isinstance(message, Freeze):
                process.frozen = message.frozen

    def active(self, now):
        """The process that is using the CPU, if any is."""
        process = self.queue[0] if self.queue else None
        expired = process and process.start.launch.rerunnable and self.lease_until <= now
        return process if process and process.started and not (process.frozen or expired) else None

    def work(self, seconds, now):
        world = self.machine.world
        for process in [it for it in self.queue[1:] if now - it.queued_at > 1]:
            self._end(process, "recalled", now)
        while self.queue:
            process = self.queue[0]
            if not process.started:
                if world.happens(0.02):
                    step = world.random.choice(["execute", "node"])
                    self._end(process, "trouble", now, trouble=Trouble(step, 13, "no"))
                    continue
                process.started = Started(process.start.task, now)
                self.reports.append(process.started)
                world.on_started(process.start.task)
            if process.stop:
                self._end(process, "stopped", now, signal=15)
            elif not (self.active(now) and process.start.launch.command):
                return
            elif process.left_s > seconds:
                process.left_s -= seconds
                return
            else:
                seconds -= process.left_s
                archive = repr(process.start.task).encode() if process.start.launch.outputs else None
                self._end(process, "exited", now, exit_code=world.random.choice([0, 0, 0, 1]), archive=archive)

    def _end(self, process, cause, now, **more):
        self.queue.remove(process)
        report = Ended(process.start.task, now, cause, process.started, usage=Usage(wall_s=1), **more)
        self.ended[report.task] = report
        self.reports.append(report)


class Machine:
    def __init__(self, world, name, offer):
        self.world = world
        self.name = name
        self.offer = offer
        self.keepers = {}
        self.cut_off = False
        self.greeted = False  # The server has had the Hello of the present link.
        self.inbound, self.outbound = [], []  # Lines on their way, in order.
        self._names = map(str, count())
        self._beat_at = 0
        self.restart_worker()

    def restart_worker(self):
        self.worker = Dispatcher("", self._names.__next__)
        self.hang_up()
        for name, keeper in self.keepers.items():
            self.worker.on_keeper(name, [keeper.holding()], self.world.now)

    def reboot(self):
        self.keepers = {}
        self.restart_worker()

    def kill_keeper(self, name):
        del self.keepers[name]
        self.worker.on_keeper_gone(name, self.world.now)
        self.act()

    def hang_up(self):
        self.worker.on_unlinked()
        self.inbound, self.outbound = [], []
        self.world.on_hung_up(self)

    def dial(self):
        if not (self.worker.linked or self.cut_off):
            self.worker.on_linked(self.world.now, 1, "", self.offer, {})
            self.act()

    def receive(self):
        if self.inbound and not self.cut_off:
            self.worker.on_server(self.inbound.pop(0), self.world.now, self.world.now)
            self.act()

    def work(self, seconds):
        now = self.world.now
        for keeper in self.keepers.values():
            keeper.work(seconds, now)
        if now >= self._beat_at:
            self._beat_at = now + self.world.heartbeat_s
            self.worker.on_tick(now, {})
        self.act()

    def act(self):
        now = self.world.now
        for name, keeper in self.keepers.items():
            reports, keeper.reports = keeper.reports, []
            self.worker.on_keeper(name, reports, now)
        out = self.worker.take()
        self.keepers |= {name: Keeper(self) for name, _ in out.births}
        for name, messages in out.keepers.items():
            for message in messages if name in self.keepers else ():
                self.keepers[name].obey(message, now)
        if out.relink:
            self.hang_up()
        elif out.server:
            self.outbound.append(out.server)
        for chore in (chore for chores in out.helpers.values() for chore in chores if isinstance(chore, Deliver)):
            trouble = Trouble("output", 28, "no room") if self.world.happens(0.1) else None
            self.world.on_delivery(chore, trouble)
            self.worker.on_helper([Delivered(chore.task, trouble)])

    def active(self):
        return [it.start for keeper in self.keepers.values() if (it := keeper.active(self.world.now))]

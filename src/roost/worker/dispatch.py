"""The worker's decisions: which keeper gets a task, what the server is told, and how long the lease runs.

There is no socket or clock here. Messages and the time come in through the `on_...` methods, and what is to be done
piles up in `out`, for the daemon (or a simulation) to carry out. All that is known here can be learnt again from
the keepers, which is why a worker may crash.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from roost import __version__
from roost.core.description import Field
from roost.core.orders import Acknowledge, Order, Recall, Stop
from roost.core.reports import Ended, Offer, Started, TaskId, Trouble
from roost.protocol.link import (
    AppendLog,
    Attend,
    Deliver,
    Delivered,
    Dial,
    FromWorker,
    Goodbye,
    Heartbeat,
    Hello,
    Inquire,
    Listed,
    LogWritten,
    Measured,
    Renew,
    Start,
    ToWorker,
    Welcome,
)
from roost.worker.wire import Chore, ChoreResult, FromKeeper, Holding, Lease, Retire, Retiring, ToKeeper

SILENT_HEARTBEATS = 3
SHORTEST_SILENCE_S = 2.0
WELCOME_WITHIN_S = 30.0
RETIRE_IDLE_AFTER_S = 60.0
STUCK_AFTER_S = 5.0
NO_KEEPER = Trouble("node", 0, "it cannot start the process that runs a job; see logs/worker.log in its home")
MOST_FALSE_STARTS = 5
REMEMBERED_FALSE_STARTS = 1000
FALSE_STARTS = Trouble("execute", 0, "the process that starts it has died each time; see logs/worker.log on that node")


@dataclass(slots=True)
class Out:
    server: list[FromWorker] = field(default_factory=list)
    births: list[tuple[str, str]] = field(default_factory=list)  # Keepers to start: name and owner.
    keepers: dict[str, list[ToKeeper]] = field(default_factory=dict)
    helpers: dict[str, list[Chore]] = field(default_factory=dict)  # By owner.
    declined: list[str] = field(default_factory=list)  # Tickets of visitors who must try again: answer, and hang up.
    kills: list[str] = field(default_factory=list)  # Keepers that hang on a file while starting a task.
    inquiries: list[str] = field(default_factory=list)  # Accounts to look up.
    relink: bool = False  # Drop the link, so that both sides start again from Hello.


@dataclass(slots=True, eq=False)
class KeeperRecord:
    name: str
    owner: str
    execute: str
    lane: int | None = None
    live: int = 0  # Tasks that have not ended.
    lease_until: float = 0  # What it was last told.
    idle_since: float = 0
    outdated: bool = False  # It gets no new task: it is retiring or of another release, or its account has changed.
    asked_at: float | None = None  # When it was asked to give up an unstarted task, if it has been silent since.


@dataclass(slots=True)
class TaskRecord:
    keeper: KeeperRecord | None
    started: Started | None = None
    ended: Ended | None = None
    stopped: bool = False  # Before it had started.
    cpu_s: float = 0
    wall_s: float = 0
    cores_busy: float = 0


class Dispatcher:
    def __init__(self, execute: str, new_name: Callable[[], str]) -> None:
        self.out = Out()
        self.execute = execute
        self.tasks: dict[TaskId, TaskRecord] = {}
        self.keepers: dict[str, KeeperRecord] = {}
        self.welcome: Welcome | None = None  # Of the present link.
        self.linked = self.leaving = False
        self._fresh = True
        self._new_name = new_name
        self._lanes: dict[int, KeeperRecord] = {}
        self._idle: list[KeeperRecord] = []  # The most recently used is last.
        self._unanswered: deque[float] = deque()  # When the Hello and each heartbeat were sent.
        self._heard_at = self._lease_until = 0.0
        self._deliveries: dict[TaskId, str] = {}  # Under way, with their owners.
        self._batches: set[int] = set()  # Of log events, under way for the present link.
        self._false_starts: Counter[tuple[int, int]] = Counter()  # By job: keepers that died while starting it.
        self._ailing = False
        self._unmounted = ""  # Why users' files are not to be touched now.
        self._put_off: list[Chore] = []

    def take(self) -> Out:
        out, self.out = self.out, Out()
        return out

    # The link

    def on_linked(self, now: float, pid: int, release: str, offer: Offer, readings: dict[str, Field]) -> None:
        self.linked, self._heard_at = True, now
        self._unanswered.append(now)
        live = {task: record for task, record in self.tasks.items() if not record.ended}
        waiting = [task for task, record in live.items() if not record.started]
        started = [record.started for record in live.values() if record.started]
        ended = [record.ended for record in self.tasks.values() if record.ended]
        self._tell(Hello(pid, release, offer, readings, waiting, started, ended, fresh=self._fresh))
        if self.leaving:
            self._tell(Goodbye())

    def on_unlinked(self) -> None:
        self.linked, self.welcome = False, None
        self._unanswered.clear()
        self._batches.clear()
        self._put_off.clear()
        self.out.server.clear()

    def on_tick(self, now: float, readings: dict[str, Field]) -> None:
        """Time for a heartbeat."""
        silence_s = WELCOME_WITHIN_S
        if self.welcome:
            silence_s = max(SILENT_HEARTBEATS * self.welcome.heartbeat_s, SHORTEST_SILENCE_S)
        if self._unanswered and now - max(self._unanswered[0], self._heard_at) >= silence_s:
            self.out.relink = True
        elif self.welcome:
            self._unanswered.append(now)
            self._tell(Heartbeat(readings))
        while len(self._idle) > 1 and now - self._idle[0].idle_since > RETIRE_IDLE_AFTER_S:
            self._send(self._idle.pop(0), Retire())
        for keeper in self.keepers.values():
            if keeper.asked_at is not None and now - keeper.asked_at > STUCK_AFTER_S:
                self.out.kills.append(keeper.name)

    def on_health(self, ailment: str, *, unmounted: bool) -> None:
        """What is written below a missing mount would be hidden when that returns, so files wait as well as jobs."""
        self._ailing, self._unmounted = bool(ailment), ailment if unmounted else ""
        chores, self._put_off = self._put_off, []
        for chore in chores:
            self._assign(chore)

    def on_server(self, messages: list[ToWorker], now: float, wall_time: float) -> None:
        self._heard_at = now
        for message in messages:
            if isinstance(message, Start):
                self._start(message, wall_time)
            elif isinstance(message, Order | Listed):
                self._order(message, wall_time)
            elif isinstance(message, Renew):
                self._renew()
            elif isinstance(message, Welcome):
                self._on_welcome(message)
            elif isinstance(message, Inquire):
                self.out.inquiries += message.users
            elif isinstance(message, Dial) and isinstance(message.purpose, Attend):
                self._visit(message, message.purpose.task)
            else:
                self._assign(message)

    def _tell(self, message: FromWorker) -> None:
        if self.linked:
            self.out.server.append(message)

    def _on_welcome(self, welcome: Welcome) -> None:
        self.welcome, keep = welcome, set(welcome.keep)
        for task, record in reversed(self.tasks.items()):  # From the back of each lane, so that none gets to start.
            if record.keeper and not record.ended and task not in keep:
                self._send(record.keeper, Stop(task, grace_s=0))
        self._renew()  # Only now, or the tasks that we have just killed would first thaw.

    def _renew(self) -> None:
        if self.welcome and self._unanswered:
            self._lease_until = self._unanswered.popleft() + self.welcome.lease_s
            for keeper in self.keepers.values():
                if keeper.live:
                    self._pass_on_lease(keeper)

    def _pass_on_lease(self, keeper: KeeperRecord) -> None:
        if keeper.lease_until != self._lease_until:
            keeper.lease_until = self._lease_until
            self._send(keeper, Lease(self._lease_until))

    def leave(self) -> None:
        self.leaving = True
        self._tell(Goodbye())
        self._idle.clear()
        for keeper in self.keepers.values():
            self._send(keeper, Retire())

    # Tasks

    def _start(self, start: Start, wall_time: float) -> None:
        self._fresh = False
        if start.task in self.tasks:
            return
        owner, keeper = start.launch.owner, self._lanes.get(start.lane)
        if self.leaving or self._ailing or (keeper and (keeper.owner != owner or keeper.outdated)):
            self._disown(start.task, wall_time)
            return
        if not keeper:
            keeper = self._lanes[start.lane] = self._free_keeper(owner)
            keeper.lane = start.lane
            self._pass_on_lease(keeper)
        keeper.live += 1
        self.tasks[start.task] = TaskRecord(keeper)
        self._send(keeper, start)

    def _free_keeper(self, owner: str) -> KeeperRecord:
        for keeper in reversed(self._idle):
            if keeper.owner == owner and keeper.execute == self.execute:
                self._idle.remove(keeper)
                return keeper
        name = self._new_name()
        self.out.births.append((name, owner))
        keeper = self.keepers[name] = KeeperRecord(name, owner, self.execute)
        return keeper

    def _order(self, order: Order | Listed, wall_time: float) -> None:
        if not (record := self.tasks.get(order.task)):
            if isinstance(order, Stop | Recall):
                self._disown(order.task, wall_time)
        elif isinstance(order, Acknowledge):
            if record.ended:
                del self.tasks[order.task]
                if record.keeper:
                    self._send(record.keeper, order)
                    self._retire_if_outdated(record.keeper)
        elif record.keeper and not record.ended:
            self._send(record.keeper, order)
            if isinstance(order, Stop | Recall) and not record.started:
                record.stopped |= isinstance(order, Stop)
                if record.keeper.asked_at is None:
                    record.keeper.asked_at = self._heard_at

    def _visit(self, dial: Dial, task: TaskId) -> None:
        if (record := self.tasks.get(task)) and record.keeper and not record.ended:
            self._send(record.keeper, dial)
        else:
            self.out.declined.append(dial.ticket)

    def _disown(self, task: TaskId, wall_time: float) -> None:
        ended = Ended(task, wall_time, "recalled")
        self.tasks[task] = TaskRecord(None, ended=ended)
        self._tell(ended)

    @property
    def cores_busy(self) -> float:
        return sum(record.cores_busy for record in self.tasks.values() if not record.ended)

    # Keepers

    def _send(self, keeper: KeeperRecord, message: ToKeeper) -> None:
        self.out.keepers.setdefault(keeper.name, []).append(message)

    def on_keeper(self, name: str, messages: list[FromKeeper], now: float) -> None:
        if name in self.keepers:
            self.keepers[name].asked_at = None
        for message in messages:
            if isinstance(message, Holding):
                if name not in self.keepers:
                    self._adopt(name, message, now)
            elif isinstance(message, Retiring):
                self._outdate(self.keepers[name])
            elif isinstance(message, Dial):
                self.out.declined.append(message.ticket)
            elif (record := self.tasks.get(message.task)) and not record.ended:
                self._tell(message)
                if isinstance(message, Ended):
                    record.ended = message
                    keeper = self.keepers[name]
                    keeper.live -= 1
                    if not keeper.live:
                        self._rest(keeper, now)
                elif isinstance(message, Measured):
                    _note_usage(record, message)
                else:
                    record.started = message

    def _adopt(self, name: str, holding: Holding, now: float) -> None:
        live = len(holding.waiting) + len(holding.started)
        keeper = self.keepers[name] = KeeperRecord(name, holding.owner, holding.execute, holding.lane, live)
        keeper.outdated = holding.release not in (None, __version__)
        self.tasks.update({started.task: TaskRecord(keeper, started) for started in holding.started})
        self.tasks.update({task: TaskRecord(keeper) for task in holding.waiting})
        self.tasks.update({ended.task: TaskRecord(keeper, ended=ended) for ended in holding.ended})
        if not live:
            self._rest(keeper, now)
        elif keeper.lane is not None:
            self._lanes[keeper.lane] = keeper
        if self.leaving:
            self._send(keeper, Retire())
        if self.linked and (live or holding.ended):
            self.out.relink = True  # It was too slow for our Hello.

    def _retire_if_outdated(self, keeper: KeeperRecord) -> None:
        """Not before its ends are stored: a retiring keeper does not wait for the next worker."""
        if keeper.outdated and not any(record.keeper is keeper for record in self.tasks.values()):
            self._send(keeper, Retire())

    def _leave_lane(self, keeper: KeeperRecord) -> None:
        if keeper.lane is not None and self._lanes.get(keeper.lane) is keeper:
            del self._lanes[keeper.lane]

    def _rest(self, keeper: KeeperRecord, now: float) -> None:
        self._leave_lane(keeper)
        keeper.idle_since = now
        if keeper.outdated:
            self._retire_if_outdated(keeper)
        elif not self.leaving:
            self._idle.append(keeper)

    def on_account_changed(self, owner: str) -> None:
        for keeper in self.keepers.values():
            if keeper.owner == owner:
                self._outdate(keeper)

    def _outdate(self, keeper: KeeperRecord) -> None:
        keeper.outdated = True
        if keeper in self._idle:
            self._idle.remove(keeper)
            self._retire_if_outdated(keeper)

    def on_keeper_gone(self, name: str, wall_time: float, *, stillborn: bool = False) -> None:
        """It has exited, and none of its processes is left. One that is `stillborn` never took a task."""
        if not (keeper := self.keepers.pop(name, None)):
            return
        self._leave_lane(keeper)
        if keeper in self._idle:
            self._idle.remove(keeper)
        current = next((task for task, it in self.tasks.items() if it.keeper is keeper and not it.ended), None)
        for task, record in self.tasks.items():
            if record.keeper is keeper:
                record.keeper = None
                if not record.ended:
                    record.ended = Ended(task, wall_time, "interrupted", record.started)
                    if stillborn:
                        record.ended.cause, record.ended.trouble = "trouble", NO_KEEPER
                    elif record.stopped and not record.started:
                        record.ended.cause = "stopped"
                    elif task == current and not record.started and self._fails_again_and_again(task):
                        record.ended.cause, record.ended.trouble = "trouble", FALSE_STARTS
                    self._tell(record.ended)

    def _fails_again_and_again(self, task: TaskId) -> bool:
        """Then it is held. It would otherwise come straight back, for ever."""
        if len(self._false_starts) > REMEMBERED_FALSE_STARTS:
            self._false_starts.clear()
        self._false_starts[task[:2]] += 1
        return self._false_starts[task[:2]] % MOST_FALSE_STARTS == 0

    # File helpers

    def _assign(self, chore: Chore) -> None:
        if self._unmounted and isinstance(chore, AppendLog):
            self._tell(LogWritten(chore.batch, error=self._unmounted))  # The server tries again, and nobody waits.
            return
        if self._unmounted and isinstance(chore, Deliver | Dial):
            self._put_off.append(chore)
            return
        if isinstance(chore, Deliver):
            if chore.task in self._deliveries:
                return
            self._deliveries[chore.task] = chore.owner
        elif isinstance(chore, AppendLog):
            self._batches.add(chore.batch)
        self.out.helpers.setdefault(chore.owner, []).append(chore)

    def on_helper(self, results: list[ChoreResult]) -> None:
        for result in results:
            if isinstance(result, Delivered):
                self._deliveries.pop(result.task, None)
            elif not isinstance(result, Listed):
                self._batches.discard(result.batch)
            # Our Hello makes the server ask again. Were this answer to cross that, the old outputs would be written a
            # second time, over whatever the job's end has set going.
            if self.welcome:
                self._tell(result)

    def on_helper_gone(self, owner: str) -> None:
        """The server repeats what is unanswered after every reconnection, so we have one."""
        self.out.relink |= self.busy_with_files
        self._deliveries = {task: whose for task, whose in self._deliveries.items() if whose != owner}

    @property
    def busy_with_files(self) -> bool:
        return bool(self._deliveries or self._batches)


def _note_usage(record: TaskRecord, measured: Measured) -> None:
    cpu_s, wall_s = measured.usage.user_s + measured.usage.system_s, measured.usage.wall_s
    if wall_s > record.wall_s:
        record.cores_busy = (cpu_s - record.cpu_s) / (wall_s - record.wall_s)
    record.cpu_s, record.wall_s = cpu_s, wall_s

"""Start whatever can start, best first. It runs after every event, and costs in proportion to the lines, not the jobs.

`ranking` says who is best. A job that does not fit holds up nobody behind it, until it earns a place in
`reservations` or, if the pool allows that, makes one by `preemption`. Last, `stocking` queues short jobs on workers.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from roost.core import attempts, lifecycle, limits, policy
from roost.core.ad import JobAd
from roost.core.job import Hold, HoldCode, Job, Share
from roost.core.machine import Node, Slot
from roost.core.pool import Limit, Pool, Step
from roost.core.reports import Resources
from roost.scheduling import placement, preemption
from roost.scheduling.lines import Entry, Line, Lines
from roost.scheduling.pacing import Pacer, Work, one_turn
from roost.scheduling.placement import Supply
from roost.scheduling.ranking import Contest
from roost.scheduling.reservations import REPLAN_S, RETRY_S, Reservations, deserves, is_owed, may_deserve
from roost.scheduling.shapes import Machines
from roost.scheduling.stocking import Stocker

MAX_STARTS = 256  # In one step. Filling a large pool at once would stall the server and swell its memory.
MAX_SLOTLESS = 200  # On one node at once.
LATE_S = 2  # How far past its window a deferred job may start, since nothing happens in no time.


class Scheduler:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.lines = Lines(pool, Machines(pool.nodes.values()))
        self.reservations = Reservations(pool)
        self.blocked: list[Line] = []  # Those that lacked only room when it last ran, best first.
        self._fickle: dict[Line, None] = {}  # Lines whose verdicts expire.
        self._stocker = Stocker()
        self._pacer = Pacer()
        self._loaded = False
        self._starts = 0

    @property
    def alarm(self) -> float | None:
        """When it next wants to run, if nothing happens before."""
        lines, resting = self.lines, self._pacer.resting
        unfinished = (it for cluster, it in lines.intakes.items() if cluster not in resting)
        if self.pool.overdue or self._starts >= MAX_STARTS or not all(map(lines.is_crowded, unfinished)):
            return 0
        times = [line.shape.expires_at for line in self._fickle if line.shape.expires_at is not None]
        return min([*times, *resting.values(), *(at for at, _ in self.lines.sleepers[:1])], default=None)

    def run(self, step: Step) -> None:
        self._pacer.begin_round(step.now)
        self._starts = 0
        lifecycle.follow_up(step)
        while True:
            self.catch_up(step)
            self._serve_reservations(step)
            self._serve_preferences(step)
            self._serve_lines(step)
            self._stocker.run(step, self.lines, self.blocked, self.reservations.by_slot)
            lifecycle.follow_up(step)
            if not step.waiting:
                break
        if ended := sum(submission.is_over for submission in step.submissions.values()):
            self.lines.tidy(ended)

    def catch_up(self, step: Step) -> None:
        """Bring the lines up to date with what the step has changed."""
        lines = self.lines
        if step.machines_changed or not self._loaded:
            machines = Machines(self.pool.nodes.values())
            if machines.meaning != lines.machines.meaning or not self._loaded:  # Shapes mean something else now.
                lines = self.lines = Lines(self.pool, machines)
                self._fickle.clear()
                step.waiting = [(it, 0, len(it.statuses)) for it in self.pool.submissions.values()]
            lines.machines = machines
            lines.hopeful = dict.fromkeys(lines.all.values())
            step.machines_changed, self._loaded = False, True
        waiting, step.waiting = step.waiting, []
        for submission, start, stop in waiting:
            lines.admit(submission, start, stop, step.now)
        lines.take_in(self._pacer, step.now)
        lines.wake(step.now)
        for line in [it for it in self._fickle if it.shape.is_stale(lines.machines, step.now)]:
            del self._fickle[line]
            lines.hopeful[line] = None

    def matched(self, line: Line, job: Job, now: float, advance: Callable[[Work], bool] = one_turn) -> Line:
        if line.shape.is_stale(self.lines.machines, now):
            line.shape.match(JobAd(job), self.lines.machines, now, advance)
            if line.shape.expires_at is not None and line.entries:
                self._fickle[line] = None
        return line

    def gate(self, line: Line) -> Limit | None:
        """The rule or limit that keeps the whole line waiting, if there is one."""
        pool = self.pool
        if not pool.ledger.rules.scheduling:
            return ("scheduling",)
        if not pool.ledger.queues[line.queue].started:
            return ("stopped", line.queue)
        for limit, amount in line.limits:
            room = limits.capacity(pool, limit)
            if room is not None and pool.in_use.get(limit, 0) + amount > room + 1e-9:
                return limit
        return None

    def plan(self, line: Line, node: Node | None = None, supply: Supply = placement.free_now) -> list[Share] | None:
        """Where the next job of a matched line could start now."""
        if line.shape.slotless:
            home = self.pool.nodes.get(line.submit_node)
            if home is None or not home.connected or home.leaving or home.paused:
                return None
            crowded = sum(lane.share.slot is None for lane in home.lanes.values()) >= MAX_SLOTLESS
            return None if crowded else [Share(home.name, home.vacancy(0)[0])]
        if not self.pool.roomy:
            return None
        choices = placement.choose(line.shape, placement.only_on(node, supply) if node else supply, self.pool.roomy)
        return placement.shares_of(line.shape, choices) if choices else None

    def offer(self, line: Line, now: float, node: Node | None = None) -> list[Share] | None:
        """Where it may start, which is not in the room that is kept for others."""
        return self.plan(line, node, self._supply(line, now))

    def _supply(self, line: Line, now: float) -> Supply:
        reservations = self.reservations
        per_gpu = 0 if line.wants_gpu or line in reservations.by_line else self.pool.site.cores_per_gpu
        if not (reservations.by_slot or per_gpu):
            return placement.free_now

        def unkept(slot: Slot) -> Resources | None:
            if (have := placement.free_now(slot)) is None:
                return None
            if reservation := reservations.binding(line, slot, now):
                have = reservation.spare(slot)
            if (
                per_gpu and slot.free["cpus"] < slot.total["cpus"]
            ):  # Or a job that wants the whole machine could never start.
                have = have | {"cpus": min(have["cpus"], slot.free["cpus"] - per_gpu * slot.free["gpus"])}
            return have

        return unkept

    def start_now(self, step: Step, job: Job, node: Node | None) -> bool:
        """Start an idle job, whatever queues, limits and reservations say."""
        self.catch_up(step)
        shares = self.plan(self.matched(self.lines.line_of(job), job, step.now), node)
        if shares:
            attempts.on_placed(step, job, shares)
        return shares is not None

    def _front(self, line: Line, now: float) -> Entry | None:
        """The line's first entry, unless the line has no chance at present."""
        entry = self.lines.first(line)
        if entry is None:
            return None
        if line.shape.is_stale(self.lines.machines, now):
            advance = partial(self._pacer.advance, entry.submission.cluster, now=now)
            if self.matched(line, entry.submission.job(entry.ordinal), now, advance).shape.is_being_matched:
                return None
        if line.shape.is_hopeless:
            self.lines.hopeful.pop(line, None)
            return None
        return None if self.gate(line) else entry

    def _serve_reservations(self, step: Step) -> None:
        """All are checked before any is served, because one that has lapsed may be in another's way."""
        reservations, fronts = self.reservations, []
        for line, reservation in list(reservations.by_line.items()):
            front = self._front(line, step.now) if self.lines.all.get(line.key) is line else None
            if front is None or not reservation.is_for(front):
                reservations.drop(line)
                continue
            if not 0 <= step.now - reservation.made_at < REPLAN_S or reservation.is_void:
                reservations.drop(line)
                reservations.reserve(front, step.now)
            fronts.append(front)
        for front in fronts:
            if not self.gate(front.line) and (shares := self.offer(front.line, step.now)):
                self._start(step, front, shares)

    def _serve_preferences(self, step: Step) -> None:
        """A slot with a RANK expression takes the jobs that it ranks above 0 before any others."""
        for slot in self.lines.machines.ranked:
            while placement.free_now(slot):
                liked: dict[float, list[Entry]] = {}
                for line in list(self.lines.hopeful):
                    if (front := self._front(line, step.now)) and line.shape.is_single:
                        fit = line.shape.wants[0].fits.get(slot)
                        liked.setdefault(fit.welcome if fit else 0, []).append(front)
                plans = (
                    (entry, self.offer(entry.line, step.now, slot.node))
                    for welcome in sorted((it for it in liked if it > 0), reverse=True)
                    for entry in Contest(self.pool, liked[welcome], step.now)
                )
                entry, shares = next((plan for plan in plans if plan[1]), (None, None))
                if entry is None or shares is None:
                    break
                self._start(step, entry, shares)

    def _serve_lines(self, step: Step) -> None:
        now = step.now
        fronts = {line: front for line in list(self.lines.hopeful) if (front := self._front(line, now))}
        contest = Contest(self.pool, fronts.values(), now)
        behind = {it: fronts[it] for it in self.blocked if it in fronts and may_deserve(self.pool, fronts[it], now)}
        self.blocked = []
        passed: list[Entry] = []
        may_preempt = preemption.is_possible(self.pool)
        for entry in contest:
            if self._starts >= MAX_STARTS:
                break
            line = entry.line
            behind.pop(line, None)
            if self.gate(line):
                continue
            shares = self.offer(line, now)
            while shares and (passed or behind) and self._reserve_against(line, shares, passed, behind.values(), now):
                shares = self.offer(line, now)
            if shares:
                self._start(step, entry, shares)
                if front := self._front(line, now):
                    contest.enter(front)
            elif not line.shape.slotless:
                self.blocked.append(line)
                if may_deserve(self.pool, entry, now):
                    passed.append(entry)
                if may_preempt and self.reservations.may_add(line):
                    self._preempt(step, entry)

    def _reserve_against(
        self, line: Line, shares: list[Share], passed: list[Entry], behind: Iterable[Entry], now: float
    ) -> bool:
        """A job is about to take these shares from blocked jobs that rank before it, and from those that rank behind.
        Reserve room for the best one that it may no longer pass, if there is one."""
        pool, reservations = self.pool, self.reservations
        taken = [pool.nodes[it.node].slots[it.slot] for it in shares if it.slot is not None]
        taken = [slot for slot in taken if slot not in reservations.by_slot]
        owed = (it for it in behind if is_owed(pool, it.line, line, now) and not self.offer(it.line, now))
        return bool(taken) and any(
            reservations.may_add(it.line) and deserves(pool, it, taken, now) and reservations.reserve(it, now)
            for it in chain(passed, owed)
        )

    def _preempt(self, step: Step, entry: Entry) -> None:
        """The room is reserved, so that the jobs which give it up do not take it again."""
        line = entry.line
        if 0 <= step.now - line.no_victims_at < RETRY_S:
            return
        if (room := preemption.room_by_force(self.pool, line, self.reservations.by_slot)) is None:
            line.no_victims_at = step.now
            return
        reason = f"it was preempted by job {entry.submission.job(entry.ordinal).label}"
        for lane in chain(room.awaited, preemption.yielding_to(self.pool, line)):
            for job in list(lane.tasks.values()):
                policy.vacate(step, job, reason)
        self.reservations.add(entry, room, step.now)

    def _start(self, step: Step, entry: Entry, shares: list[Share]) -> None:
        job = entry.submission.job(entry.ordinal)
        if _missed_its_time(step, job) or policy.bars_start(step, job):
            self.catch_up(step)  # Its entry must not come to the front again.
            return
        attempts.on_placed(step, job, shares)
        self._starts += 1
        self._stocker.on_started(step, entry, shares[0])
        if self.reservations.by_line:
            self.reservations.on_started(entry.line, shares, step.now)


def _missed_its_time(step: Step, job: Job) -> bool:
    """A job that is later than its window allows is held, or if it has a schedule waits for its next time."""
    ad = JobAd(job)
    if not (ad.states("DeferralWindow") or ad.states("CronWindow")) or not (due := ad.not_before()):
        return False
    if step.now <= due + (ad.number("CronWindow") or ad.number("DeferralWindow") or 0) + LATE_S:
        return False
    if ad.schedule():
        job.entered_at = step.now
        lifecycle.advance(step, job)
    else:
        reason = f"Job missed deferred execution time by {step.now - due:.0f} seconds"
        lifecycle.hold(step, job, Hold(f"{reason}. Change DeferralTime, and release it", HoldCode.MISSED_START))
    return True

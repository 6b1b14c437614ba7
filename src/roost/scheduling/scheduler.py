"""Start whatever can start, best first. It runs after every event, and costs in proportion to the lines, not the jobs.

A job that does not fit holds up nobody behind it. When the best job for a slot runs a program that has
been seen to be quick, some are queued in its lanes on the worker, so that a core never waits for a round trip.
"""

from heapq import heapify, heappop, heappush

from msgspec.structs import replace

from roost.core import attempts, lifecycle, limits, policy
from roost.core.ad import JobAd
from roost.core.job import Hold, HoldCode, Job, Share, Submission
from roost.core.machine import Lane, Node, Slot
from roost.core.pool import Limit, Pool, Step
from roost.scheduling import placement
from roost.scheduling.lines import Entry, Line, Lines, Turn, turn_of
from roost.scheduling.shapes import Machines

SHORT_S = 0.5  # Jobs that take longer are never held ready.
READY_S = 0.03  # A lane is given about this much work in advance,
MAX_READY = 32  # but no more jobs than this.
MAX_SLOTLESS = 200  # On one node at once.
LATE_S = 2  # How far past its window a deferred job may start, since nothing happens in no time.


class Scheduler:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.lines = Lines(pool, Machines(pool.nodes.values()))
        self._fickle: dict[Line, None] = {}  # Lines whose verdicts expire.
        # Lanes that may be given more, with the turn of the last job that they were given.
        self._quick: dict[Lane, Turn] = {}
        self._loaded = False

    @property
    def alarm(self) -> float | None:
        """When it next wants to run, if nothing happens before."""
        if self.pool.overdue:
            return 0
        times = [line.shape.expires_at for line in self._fickle if line.shape.expires_at is not None]
        return min([*times, *(at for at, _ in self.lines.sleepers[:1])], default=None)

    def run(self, step: Step) -> None:
        lifecycle.follow_up(step)
        while True:
            self.catch_up(step)
            self._serve_preferences(step)
            self._serve_lines(step)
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
            if machines.reads != lines.machines.reads or not self._loaded:  # Shapes mean something else now.
                lines = self.lines = Lines(self.pool, machines)
                self._fickle.clear()
                step.waiting = [(it, 0, len(it.statuses)) for it in self.pool.submissions.values()]
            lines.machines = machines
            lines.hopeful = dict.fromkeys(lines.all.values())
            step.machines_changed, self._loaded = False, True
        waiting, step.waiting = step.waiting, []
        for submission, start, stop in waiting:
            lines.admit(submission, start, stop, step.now)
        lines.wake(step.now)
        for line in [it for it in self._fickle if it.shape.is_stale(lines.machines, step.now)]:
            del self._fickle[line]
            lines.hopeful[line] = None

    def matched(self, line: Line, job: Job, now: float) -> Line:
        if line.shape.is_stale(self.lines.machines, now):
            line.shape.match(JobAd(job), self.lines.machines, now)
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

    def plan(self, line: Line, node: Node | None = None) -> list[Share] | None:
        """Where the next job of a matched line could start now."""
        if line.shape.slotless:
            home = self.pool.nodes.get(line.submit_node)
            if home is None or not home.connected or home.leaving:
                return None
            crowded = sum(lane.share.slot is None for lane in home.lanes.values()) >= MAX_SLOTLESS
            return None if crowded else [Share(home.name, home.vacancy(0)[0])]
        if not self.pool.roomy:
            return None
        supply = placement.only_on(node) if node else placement.free_now
        choices = placement.choose(line.shape, supply, self.pool.roomy)
        return placement.shares_of(line.shape, choices) if choices else None

    def start_now(self, step: Step, job: Job, node: Node | None) -> bool:
        """Start an idle job, whatever queues and limits say."""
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
            self.matched(line, entry.submission.job(entry.ordinal), now)
        if line.shape.is_hopeless:
            self.lines.hopeful.pop(line, None)
            return None
        return None if self.gate(line) else entry

    def _serve_lines(self, step: Step) -> None:
        queues = self.pool.ledger.queues
        fronts = [
            (-queues[it.queue].priority, front)
            for it in list(self.lines.hopeful)
            if (front := self._front(it, step.now))
        ]
        heapify(fronts)
        spoken_for: set[Slot | None] = set()
        while fronts:
            priority, entry = heappop(fronts)
            line = entry.line
            if self.gate(line):
                continue
            if not (shares := self.plan(line)):
                self._stock_lanes(step, line, entry, spoken_for)
                continue
            self._start(step, entry, shares)
            if front := self._front(line, step.now):
                heappush(fronts, (priority, front))

    def _serve_preferences(self, step: Step) -> None:
        """A slot with a RANK expression takes the jobs that it ranks above 0 before any others."""
        for slot in self.lines.machines.ranked:
            while placement.free_now(slot):
                liked = [
                    (-fit.welcome, front)
                    for line in list(self.lines.hopeful)
                    if (front := self._front(line, step.now)) and line.shape.is_single
                    if (fit := line.shape.wants[0].fits.get(slot)) and fit.welcome > 0
                ]
                plans = ((entry, self.plan(entry.line, slot.node)) for _, entry in sorted(liked))
                entry, shares = next((plan for plan in plans if plan[1]), (None, None))
                if entry is None or shares is None:
                    break
                self._start(step, entry, shares)

    def _start(self, step: Step, entry: Entry, shares: list[Share]) -> None:
        job = entry.submission.job(entry.ordinal)
        if _missed_its_time(step, job) or policy.bars_start(step, job):
            self.catch_up(step)  # Its entry must not come to the front again.
            return
        attempts.on_placed(step, job, shares)
        if _depth(entry.submission) and entry.line.shape.is_single and shares[0].slot is not None:
            self._quick[self.pool.nodes[shares[0].node].lanes[shares[0].lane]] = entry.turn

    def _stock_lanes(self, step: Step, line: Line, front: Entry, spoken_for: set[Slot | None]) -> None:
        """The line is next for the slots that no better line waits for. Queue its jobs there, and recall worse ones."""
        if not self._quick:
            return
        entry: Entry | None = front
        slots = {lane.slot for lane in self._quick if any(lane.slot in want.fits for want in line.shape.wants)}
        slots -= spoken_for
        spoken_for |= slots
        unlimited = line.shape.is_single and all(limits.capacity(self.pool, limit) is None for limit, _ in line.limits)
        for lane in list(self._quick):
            if not lane.tasks:
                del self._quick[lane]
            elif (slot := lane.slot) in slots and slot is not None and entry is not None:
                pace = next(iter(lane.tasks.values())).submission.pace
                if entry.submission.pace is not pace or entry.turn[0] < self._quick[lane][0]:
                    self._recall_worse(step, lane, line, entry)
                elif unlimited and not lane.stalled and not lane.node.closed and _suits(lane, line, slot):
                    entry = self._stock(step, lane, line, entry)

    def _stock(self, step: Step, lane: Lane, line: Line, front: Entry) -> Entry | None:
        entry: Entry | None = front
        for _ in range(_depth(front.submission) + 1 - len(lane.tasks)):
            if entry is None or entry.submission.pace is not front.submission.pace or not _depth(entry.submission):
                break
            job = entry.submission.job(entry.ordinal)
            ad = JobAd(job)
            if not ad.flag("Rerunnable", True) or ad.states("DeferralWindow") or ad.states("CronWindow"):
                break
            attempts.on_placed(step, job, [replace(lane.share, live=True, archive=None, spooled=False)], ready=True)
            self._quick[lane] = entry.turn
            entry = self.lines.first(line)
        return entry

    def _recall_worse(self, step: Step, lane: Lane, line: Line, entry: Entry) -> None:
        queues = self.pool.ledger.queues
        for job in lane.tasks.values():
            if job.attempt is not None and job.attempt.ready and not job.attempt.recalled:
                ad = JobAd(job)
                if (-queues[line.queue].priority, entry.turn) < (-queues[ad.text("JobQueue")].priority, turn_of(ad)):
                    lifecycle.recall(step, job)


def _depth(submission: Submission) -> int:
    """How many of its jobs a lane may hold ready."""
    typical_s = submission.pace.typical_s
    if typical_s is None or typical_s > SHORT_S or submission.origin.description.max_idle:
        return 0
    return max(1, int(READY_S / max(typical_s, READY_S / MAX_READY)))


def _suits(lane: Lane, line: Line, slot: Slot) -> bool:
    fit = line.shape.wants[0].fits[slot]
    return fit.requested == (lane.share.requested or lane.share.resources) and not line.shape.exclusive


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

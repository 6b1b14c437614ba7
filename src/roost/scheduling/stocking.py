"""Queueing short jobs on the workers ahead of time, so that a core never waits for a round trip.

A lane is stocked only with the jobs that would take it if it came free, and only if they run the same program as the
job in it, which has been seen to be quick. When another job would take it, those that are held ready are recalled.
"""

from collections.abc import Container

from msgspec.structs import replace

from roost.core import attempts, cards, lifecycle, limits
from roost.core.ad import JobAd
from roost.core.job import Share, Submission
from roost.core.machine import Lane, Slot
from roost.core.pool import Step
from roost.scheduling.lines import Entry, Line, Lines, Party, Turn, turn_of
from roost.scheduling.ranking import rank_of

SHORT_S = 0.5  # Jobs that take longer are never held ready.
READY_S = 0.12  # A lane is given about this much work in advance,
MAX_READY = 64  # but no more jobs than this.


class Stocker:
    def __init__(self) -> None:
        self._quick: dict[Lane, tuple[Line, Turn]] = {}  # Lanes that may be given more, with what they had last.

    def on_started(self, step: Step, entry: Entry, share: Share) -> None:
        if _depth(entry.submission) and entry.line.shape.is_single and share.slot is not None:
            self._quick[step.pool.nodes[share.node].lanes[share.lane]] = entry.line, entry.turn

    def run(self, step: Step, lines: Lines, blocked: list[Line], reserved: Container[Slot]) -> None:
        """`blocked` are the lines that lack only room, best first."""
        contenders: dict[Slot, list[Line]] = {}
        for lane, (last_line, last_turn) in list(self._quick.items()):
            if not lane.tasks:
                del self._quick[lane]
            elif blocked and (slot := lane.slot) is not None and slot not in reserved:
                if slot not in contenders:
                    contenders[slot] = _best_of_each_party(blocked, slot)
                if (heir := _heir(step, lines, lane, contenders[slot])) is None:
                    continue
                alike = heir.submission.pace is lane.head.submission.pace and heir.line.party == last_line.party
                if not alike or heir.turn[0] < last_turn[0]:
                    _recall_worse(step, lane, last_line, heir)
                elif _may_stock(step, lane, heir.line, slot):
                    self._stock(step, lines, lane, heir)

    def _stock(self, step: Step, lines: Lines, lane: Lane, front: Entry) -> None:
        entry: Entry | None = front
        line, pace = front.line, front.submission.pace
        for _ in range(_depth(front.submission) + 1 - len(lane.tasks)):
            if entry is None or entry.submission.pace is not pace or not _depth(entry.submission):
                break
            job = entry.submission.job(entry.ordinal)
            ad = JobAd(job)
            if not ad.flag("Rerunnable", True) or ad.states("DeferralWindow") or ad.states("CronWindow"):
                break
            attempts.on_placed(step, job, [replace(lane.share, live=True, archive=None, spooled=False)], ready=True)
            self._quick[lane] = line, entry.turn
            entry = lines.first(line)


def _best_of_each_party(blocked: list[Line], slot: Slot) -> list[Line]:
    best: dict[Party, Line] = {}
    for line in blocked:
        if line.party not in best and any(slot in want.fits for want in line.shape.wants):
            best[line.party] = line
    return list(best.values())


def _heir(step: Step, lines: Lines, lane: Lane, contenders: list[Line]) -> Entry | None:
    """The job that would take the lane if it came free."""
    fronts = [front for line in contenders if (front := lines.first(line))]
    if len(fronts) < 2:
        return fronts[0] if fronts else None
    return min(fronts, key=lambda it: rank_of(step.pool, it.line, it.turn, step.now, lane))


def _recall_worse(step: Step, lane: Lane, theirs: Line, heir: Entry) -> None:
    ready = [job for job in lane.tasks.values() if job.attempt and job.attempt.ready and not job.attempt.recalled]
    if ready:
        rank = rank_of(step.pool, heir.line, heir.turn, step.now, lane)
        for job in ready:
            if rank < rank_of(step.pool, theirs, turn_of(JobAd(job)), step.now, lane):
                lifecycle.recall(step, job)


def _depth(submission: Submission) -> int:
    """How many of its jobs a lane may hold ready."""
    typical_s = submission.pace.typical_s
    if typical_s is None or typical_s > SHORT_S or submission.origin.description.max_idle:
        return 0
    return max(1, int(READY_S / max(typical_s, READY_S / MAX_READY)))


def _may_stock(step: Step, lane: Lane, line: Line, slot: Slot) -> bool:
    if lane.stalled or lane.node.closed or not line.shape.is_single or line.shape.exclusive:
        return False
    fit = line.shape.wants[0].fits[slot]
    if fit.requested != (lane.share.requested or lane.share.resources):
        return False
    if any(key not in fit.cards or slot.free[key] < 0 for key in map(cards.key, lane.share.gpus)):
        return False  # Its cards do not suit this job, or have become unusable.
    return all(limits.capacity(step.pool, limit) is None for limit, _ in line.limits)

"""Keeping room for a job that smaller ones would pass for ever.

A job gets a reservation when it has waited long enough, and another is about to take what it needs: one of worse rank,
or one whose owner has lately had more of the pool. So a user who has had little is never kept waiting by an endless
supply of wide jobs; but once made, a reservation binds everyone, or nothing would be gained.

Others may still *backfill*: take what the job will not need, or start if their time limit ends before it
could. Reservations are not stored, since after a restart the same jobs earn them again.
"""

import math
from collections.abc import Iterable

from roost.core import charging
from roost.core.job import Share
from roost.core.machine import Lane, Slot
from roost.core.pool import Pool
from roost.core.reports import Resources
from roost.scheduling import forecast
from roost.scheduling.forecast import Room
from roost.scheduling.lines import Entry, Line

MOST_RESERVATIONS = 4
REPLAN_S = 60.0  # Jobs end before their limits, so a better place may have turned up.
RETRY_S = 10.0  # After a search for room that found none.


class Reservation:
    def __init__(self, entry: Entry, room: Room, now: float) -> None:
        self.line = entry.line
        self.job = entry.submission.job(entry.ordinal)
        self.needs = room.needs
        self.made_at = now
        ends = [forecast.ends_at(lane) for lane in room.awaited]
        self.expected_at = max(ends, default=now)
        # If a job with no limit is in the way, the others' limits still say how long the room is of no use.
        self.backfill_until = max((at for at in ends if at < math.inf), default=now)
        self.awaited: dict[Slot | None, list[Lane]] = {slot: [] for slot in room.needs}
        for lane in room.awaited:
            self.awaited[lane.slot].append(lane)

    @property
    def is_void(self) -> bool:
        return any(slot.node.closed or slot not in slot.node.slots for slot in self.needs)

    def is_for(self, entry: Entry) -> bool:
        return entry.submission is self.job.submission and entry.ordinal == self.job.ordinal

    def outlasts(self, line: Line, now: float) -> bool:
        return line.wall_s is not None and now + line.wall_s <= self.backfill_until

    def spare(self, slot: Slot) -> Resources:
        """What is free in the slot now, and will not be needed."""
        then = forecast.add(dict(slot.free), self.needs[slot], -1)
        for lane in self.awaited[slot]:
            if lane.tasks:
                forecast.add(then, lane.share.held)
        return {resource: max(0, min(amount, then[resource])) for resource, amount in slot.free.items()}


class Reservations:
    """No two share a slot."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.by_line: dict[Line, Reservation] = {}
        self.by_slot: dict[Slot, Reservation] = {}

    def may_add(self, line: Line) -> bool:
        return line not in self.by_line and len(self.by_line) < MOST_RESERVATIONS

    def add(self, entry: Entry, room: Room, now: float) -> None:
        reservation = self.by_line[entry.line] = Reservation(entry, room, now)
        self.by_slot.update(dict.fromkeys(room.needs, reservation))

    def reserve(self, entry: Entry, now: float) -> bool:
        """Looking for room is costly, so a line for which there was none is left alone for a while."""
        line = entry.line
        if not self.may_add(line) or 0 <= now - line.no_room_at < RETRY_S:
            return False
        if room := forecast.soonest_room(line.shape, self.by_slot):
            self.add(entry, room, now)
        else:
            line.no_room_at = now
        return room is not None

    def drop(self, line: Line) -> None:
        if reservation := self.by_line.pop(line, None):
            for slot in reservation.needs:
                del self.by_slot[slot]

    def binding(self, line: Line, slot: Slot, now: float) -> Reservation | None:
        """The reservation that the line's jobs must make way for in this slot. A higher queue's make way for none."""
        reservation, queues = self.by_slot.get(slot), self._pool.ledger.queues
        if reservation is None or reservation.line is line or reservation.outlasts(line, now):
            return None
        return reservation if queues[line.queue].priority <= queues[reservation.line.queue].priority else None

    def on_started(self, line: Line, shares: Iterable[Share], now: float) -> None:
        self.drop(line)
        for share in shares:
            lane = self._pool.nodes[share.node].lanes[share.lane]
            if lane.slot and (reservation := self.by_slot.get(lane.slot)) and reservation.outlasts(line, now):
                reservation.awaited[lane.slot].append(lane)


def may_deserve(pool: Pool, entry: Entry, now: float) -> bool:
    """A quick test, which most blocked jobs fail."""
    return entry.line.wants_gpu or now - entry.submission.origin.at >= pool.site.reserve_after_s


def is_owed(pool: Pool, line: Line, passer: Line, now: float) -> bool:
    """Whether a line may have a reservation against a better-ranked one, which only fair share puts before it."""
    queues = pool.ledger.queues
    if queues[line.queue].priority < queues[passer.queue].priority or passer.wants_gpu > line.wants_gpu:
        return False
    for ours, theirs in zip(*(charging.accounts_of(pool, it.claim) for it in (line, passer)), strict=False):
        if ours is not theirs:
            return charging.recent_use(pool, ours, now) < charging.recent_use(pool, theirs, now)
    return False


def deserves(pool: Pool, entry: Entry, taken: Iterable[Slot], now: float) -> bool:
    """Whether a blocked job may no longer be passed in these slots. One whose GPUs stand idle need not wait."""
    fits = [(slot, want.fits[slot]) for slot in taken for want in entry.line.shape.wants if slot in want.fits]
    if any(0 < fit.need.get("gpus", 0) <= slot.free["gpus"] for slot, fit in fits):
        return True
    return bool(fits) and now - entry.submission.job(entry.ordinal).entered_at >= pool.site.reserve_after_s

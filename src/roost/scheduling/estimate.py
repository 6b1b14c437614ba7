"""When a job that lacks only room may start, if every job before it takes all of its time limit.

The running jobs say when room first comes free. The waiting jobs that go first are treated as so much work, poured
evenly over the slots that suit this one, so the cost follows their submissions and not their number.
"""

import math

from msgspec import Struct

from roost.core.ad import JobAd
from roost.core.job import Job, Status
from roost.core.reports import Resources
from roost.scheduling import forecast
from roost.scheduling.lines import Line, turn_of
from roost.scheduling.ranking import rank_of
from roost.scheduling.scheduler import Scheduler

MOST_ENTRIES = 20_000  # In a longer queue nobody's place is counted.


class Estimate(Struct):
    ahead: int | None  # The waiting jobs that go first, if they were counted.
    starts_at: float | None = None
    doubt: str = ""  # Why there is no time.


def rivals_of(scheduler: Scheduler, line: Line) -> list[Line]:
    """The lines that wait for any of the same slots."""
    return [
        other
        for other in scheduler.blocked
        if any(not a.fits.keys().isdisjoint(b.fits) for a in line.shape.wants for b in other.shape.wants)
    ]


def estimate(scheduler: Scheduler, line: Line, job: Job, now: float) -> Estimate:
    reservation = scheduler.reservations.by_line.get(line)
    if reservation is not None and reservation.job.label == job.label:
        ahead, room_at = {}, reservation.expected_at
    else:
        rivals = rivals_of(scheduler, line)
        if sum(len(it.entries) for it in rivals) > MOST_ENTRIES:
            return Estimate(None)
        ahead = _ahead(scheduler, line, job, rivals, now)
        if (room := forecast.soonest_room(line.shape)) is None:
            return Estimate(sum(ahead.values()))
        room_at = max(map(forecast.ends_at, room.awaited), default=now)
    number = sum(ahead.values())
    if room_at == math.inf:
        return Estimate(number, doubt="a job that it must wait for has no time limit")
    if any(it.party != line.party for it in ahead):
        return Estimate(number, doubt="the order will change as other users' or queues' jobs run")
    if any(it.wall_s is None for it in ahead):
        return Estimate(number, doubt="the jobs before it have no time limit")
    return Estimate(number, max(now, room_at, _worked_off_at(line, ahead, now) if ahead else now))


def _ahead(scheduler: Scheduler, line: Line, job: Job, rivals: list[Line], now: float) -> dict[Line, int]:
    """A submission's untouched jobs are all counted with the first line in which they are met."""
    turn = turn_of(JobAd(job))
    own = rank_of(scheduler.pool, line, turn, now)
    ahead: dict[Line, int] = {}
    counted: set[int] = set()
    for rival in rivals:
        standing = rank_of(scheduler.pool, rival, turn, now)[:3]
        for entry in (it for it in rival.entries if (*standing, it.turn) < own):
            submission = entry.submission
            if entry.rest is None:
                number = int(submission.cluster not in counted and submission.statuses[entry.ordinal] == Status.IDLE)
            elif submission.cluster in counted:
                continue
            else:
                counted.add(submission.cluster)
                stop = job.ordinal if submission is job.submission else None
                number = submission.statuses.count(Status.IDLE, entry.ordinal, stop)
            if number:
                ahead[rival] = ahead.get(rival, 0) + number
    return ahead


def _worked_off_at(line: Line, ahead: dict[Line, int], now: float) -> float:
    """By the resource that takes longest. What a job with no limit holds is of no use to anyone."""
    supply: Resources = {}
    for slot in {slot for want in line.shape.wants for slot in want.fits if not slot.node.closed}:
        forecast.add(supply, slot.total)
    work = dict.fromkeys(_need(line), 0.0)
    for lane in forecast.lanes_in_the_way(line.shape, ()):
        if (ends_at := forecast.ends_at(lane)) == math.inf:
            forecast.add(supply, lane.share.resources, -1)
        else:
            for resource in work:
                work[resource] += lane.share.resources.get(resource, 0) * max(0, ends_at - now)
    for rival, number in ahead.items():
        need = _need(rival)
        for resource in work:
            work[resource] += need.get(resource, 0) * number * (rival.wall_s or 0)
    return now + max(amount / max(1, supply.get(resource, 0)) for resource, amount in work.items())


def _need(line: Line) -> Resources:
    need: Resources = {}
    for want in line.shape.wants:
        if fit := next(iter(want.fits.values()), None):
            forecast.add(need, fit.need, want.count)
    return need

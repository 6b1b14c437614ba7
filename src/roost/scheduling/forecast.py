"""Which running jobs must end before a waiting one fits, and when their time limits say that they will."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from roost.core import limits, verdicts
from roost.core.ad import JobAd
from roost.core.job import Status
from roost.core.machine import Lane, Slot
from roost.core.pool import Pool
from roost.core.reports import Resources
from roost.scheduling import placement
from roost.scheduling.lines import Line
from roost.scheduling.shapes import Shape

MOST_ENTRIES = 2000  # Of one line, that are counted.


class Room(Struct):
    """A place that a job will have."""

    needs: dict[Slot, Resources]
    awaited: list[Lane]  # These must end first.


def soonest_room(shape: Shape, barred: Container[Slot] = ()) -> Room | None:
    """Jobs with no limit are waited for last, and then on the slots where they take least."""
    ends = {lane: ends_at(lane) for lane in lanes_in_the_way(shape, barred)}
    endless: Counter[Slot | None] = Counter()
    for lane in (lane for lane, at in ends.items() if at == math.inf):
        endless[lane.slot] += lane.share.resources["cpus"]
    order = sorted(ends, key=lambda it: (ends[it], endless[it.slot], it.node.name, it.share.slot, it.number))
    return room_after(shape, order, barred)


def room_after(shape: Shape, lanes: Sequence[Lane], barred: Container[Slot]) -> Room | None:
    """The place that comes free first, if the lanes end in this order."""

    def choices_after(count: int) -> list[placement.Choice] | None:
        freed: dict[Slot, Resources] = {}
        for lane in lanes[:count]:
            assert lane.slot is not None
            add(freed.setdefault(lane.slot, dict(lane.slot.free)), lane.share.held)
        return placement.choose(shape, lambda it: None if it in barred or it.node.closed else freed.get(it, it.free))

    count = bisect_left(range(len(lanes)), True, key=lambda it: choices_after(it) is not None)
    if (choices := choices_after(count)) is None:
        return None
    needs: dict[Slot, Resources] = {}
    for slot, _, fit in choices:
        if shape.exclusive or not slot.partitionable:
            needs[slot] = dict(slot.total)
        else:
            add(needs.setdefault(slot, {}), fit.need)
    return Room(needs, [lane for lane in lanes[:count] if lane.slot in needs])


def lanes_in_the_way(shape: Shape, barred: Container[Slot]) -> Iterator[Lane]:
    slots = {slot: None for want in shape.wants for slot in want.fits if slot not in barred and not slot.node.closed}
    for node in dict.fromkeys(slot.node for slot in slots):
        yield from (lane for lane in node.lanes.values() if lane.slot in slots)


def ends_at(lane: Lane) -> float:
    """When its running job meets its time limit, or must have obeyed an order to stop."""
    job = lane.head
    assert job.attempt is not None
    if order := job.attempt.stopping:
        return order.at + order.delay_s + order.grace_s
    wall_s = verdicts.time_limit_s(JobAd(job))
    return math.inf if wall_s is None else (job.attempt.started or job.attempt).at + wall_s


def startable(pool: Pool, line: Line) -> int:
    """How many jobs of the line would start, given room. At most: a submission's untouched jobs are counted with each
    line that has some of them."""
    entries = line.entries[:MOST_ENTRIES]
    whole = {it.submission.cluster: it.submission.counts[Status.IDLE] for it in entries if it.rest is not None}
    single = [it for it in entries if it.submission.cluster not in whole]
    number = sum(whole.values()) + sum(it.submission.statuses[it.ordinal] == Status.IDLE for it in single)
    for limit, amount in line.limits:
        if amount and (room := limits.capacity(pool, limit)) is not None:
            number = min(number, int((room - pool.in_use.get(limit, 0)) / amount))
    return number


def add(total: Resources, more: Resources, sign: int = 1) -> Resources:
    for resource, amount in more.items():
        total[resource] = total.get(resource, 0) + sign * amount
    return total

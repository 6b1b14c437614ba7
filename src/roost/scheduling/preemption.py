"""Choosing running jobs to put back in the queue for a waiting one, in a pool that allows it.

A job gives way to one of a higher queue, or within a priority to one that its machine's RANK likes better. Both orders
are fixed, so two jobs never evict each other in turn. Fair share evicts nothing. A queue that yields gives way in any
pool.
"""

from collections.abc import Container, Iterator

from roost.core.ad import JobAd
from roost.core.machine import Lane, Slot, shortage
from roost.core.pool import Pool
from roost.scheduling import forecast, matching
from roost.scheduling.forecast import Room
from roost.scheduling.lines import Line


def is_possible(pool: Pool) -> bool:
    return pool.site.preemption or any(
        it.yields and ("queue", name) in pool.in_use for name, it in pool.ledger.queues.items()
    )


def room_by_force(pool: Pool, line: Line, barred: Container[Slot]) -> Room | None:
    """Jobs that are stopping anyway go first, then the least worthy, and of those the ones with least work to lose."""
    losses: dict[Lane, tuple[bool, tuple[int, float], float]] = {}
    priority = pool.ledger.queues[line.queue].priority
    for lane in forecast.lanes_in_the_way(line.shape, barred):
        slot, attempt, ad = lane.slot, lane.head.attempt, JobAd(lane.head)
        assert slot is not None and attempt is not None
        ours = priority, max(want.fits[slot].welcome for want in line.shape.wants if slot in want.fits)
        queue = pool.ledger.queues[ad.text("JobQueue")]
        theirs = queue.priority, matching.welcome(ad, slot)
        if theirs < ours and ad.flag("Rerunnable", True) and (pool.site.preemption or queue.yields):
            losses[lane] = attempt.stopping is None, theirs, -attempt.at
    room = forecast.room_after(line.shape, sorted(losses, key=losses.__getitem__), barred) if losses else None
    return room and _sparing(room)


def yielding_to(pool: Pool, line: Line) -> Iterator[Lane]:
    """The jobs of yielding queues that must go for all of a line's to start, or a burst would evict them one by one."""
    waiting, priority = forecast.startable(pool, line), pool.ledger.queues[line.queue].priority
    for slot, fit in line.shape.wants[0].fits.items() if line.shape.is_single else ():
        then, victims = dict(slot.free), []
        for lane in () if slot.node.closed else (it for it in slot.node.lanes.values() if it.slot is slot):
            ad, attempt = JobAd(lane.head), lane.head.attempt
            queue = pool.ledger.queues[ad.text("JobQueue")]
            if attempt and attempt.stopping:
                forecast.add(then, lane.share.held)
            elif queue.yields and queue.priority < priority and ad.flag("Rerunnable", True):
                victims.append(lane)
        going: list[Lane] = []
        while waiting > 0 and not slot.node.closed:
            if shortage(fit.need, then) is None:
                yield from going
                going, waiting = [], waiting - 1
                forecast.add(then, fit.need, -1)
            elif victims:
                going.append(victims.pop())
                forecast.add(then, going[-1].share.held)
            else:
                break


def _sparing(room: Room) -> Room:
    """Leave out the jobs that need not go, the worthiest first."""
    then = {slot: dict(slot.free) for slot in room.needs}
    victims = [(lane, lane.slot) for lane in reversed(room.awaited) if lane.slot is not None]
    for lane, slot in victims:
        forecast.add(then[slot], lane.share.held)
    for lane, slot in victims:
        without = forecast.add(dict(then[slot]), lane.share.held, -1)
        if shortage(room.needs[slot], without) is None:
            then[slot] = without
            room.awaited.remove(lane)
    return room

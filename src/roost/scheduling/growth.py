"""Which workers to borrow for the jobs that cannot start, and why none is borrowed for a job.

A worker is sized to hold as many waiting jobs as it may. Whether a job would suit it is judged by ordinary matching,
against the lender's latest worker; until there has been one, requirements are taken to be met.
"""

from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from roost.core import disks, loans, verdicts
from roost.core.ad import JobAd
from roost.core.job import Job
from roost.core.loans import Lender, Size
from roost.core.machine import Node, NodeRecord
from roost.core.pool import Pool
from roost.core.reports import MEMORY_STEP_MB, Offer, SlotOffer
from roost.core.rules import NodeRules
from roost.scheduling import forecast, matching
from roost.scheduling.lines import Line
from roost.scheduling.matching import Fit, TooSmall, Unmet, Unreadable
from roost.scheduling.reasons import UNITS, counted, moment
from roost.scheduling.scheduler import Scheduler

MEMORY_PER_CORE_MB = 1024  # A worker has this at least, where it can: many jobs never say what they need.
MOST_LINES = 200  # That one plan looks at.
FIRST_SPURN_S, LONGEST_SPURN_S = 300, 6 * 3600
PLENTY = 2**40
OVERHEAD_S = 30  # Of an allocation, for its worker to start and stop.


class Plan(Struct):
    orders: list[Size]
    needless: list[str]  # Workers on their way for which no job is left.
    unserved: bool  # Jobs are left that the lender could take, but for the limit on workers.


def need_of(pool: Pool, lender: Lender, job: Job) -> Size | str:
    """What the job would take of one of the lender's workers, or why it is not for them."""
    ad, terms = JobAd(job), lender.terms
    if ad.integer("JobUniverse") in matching.SLOTLESS_UNIVERSES:
        return "it runs where it was submitted"
    left_s = lender.time_s and lender.time_s - OVERHEAD_S
    if unfit := loans.objection(ad, verdicts.time_limit_s(ad), foreign=lender.foreign, left_s=left_s):
        return unfit.why
    chunk = matching.chunks_of(ad)[0]
    largest = {"cpus": terms.cpus, "memory": terms.memory_mb or PLENTY}
    asked = matching.requested_of(ad, chunk, _imagined(Offer([], {}), {"cpus": terms.cpus}).slots[0])
    if isinstance(asked, Unreadable):
        return f"its {asked.attribute} is not a number"
    for resource, most in largest.items():
        if asked.get(resource, 0) > most:
            return f"it asks for more than the {most:,} {UNITS[resource]} that one worker may have"
    need = Size(asked["cpus"], -(-asked.get("memory", 0) // MEMORY_STEP_MB) * MEMORY_STEP_MB, asked.get("gpus", 0))
    if (model := lender.models.get(need.gpus > 0)) is None:
        return need
    model = replace(model, cards=[replace(it, id=str(n)) for it in model.cards[:1] for n in range(need.gpus)])
    for size in _upwards(need, lender):  # Requirements may want a larger machine than the job takes.
        resources = {"cpus": size.cpus, "memory": size.memory_mb or MEMORY_STEP_MB, "gpus": size.gpus}
        node = _imagined(model, model.slots[0].resources | resources)
        if isinstance(verdict := matching.assess(ad, chunk, node.slots[0]), Fit):
            is_unseen = disks.folder_needed(ad) and disks.out_of_sight(pool.nodes, ad, node)
            return "its machines do not see the job's folder" if is_unseen else size
    if isinstance(verdict, Unmet):
        return f"the requirement {verdict.clause} is not true of its machines"
    return f"its machines have too little {verdict.resource}" if isinstance(verdict, TooSmall) else "they refuse it"


def _upwards(need: Size, lender: Lender) -> Iterator[Size]:
    room = lender.room or [need]
    most_cpus = min(lender.terms.cpus, max(it.cpus for it in room))
    most_mb = min(lender.terms.memory_mb or PLENTY, max(it.memory_mb for it in room))
    for cpus in dict.fromkeys((need.cpus, max(need.cpus, most_cpus))):
        yield (size := replace(need, cpus=cpus))
        while size.memory_mb < most_mb:
            yield (size := replace(size, memory_mb=min(most_mb, max(2 * size.memory_mb, MEMORY_PER_CORE_MB))))


def _imagined(model: Offer, resources: dict[str, int]) -> Node:
    return Node(NodeRecord("borrowed", NodeRules(), replace(model, slots=[SlotOffer(resources)])), set())


def could_help(pool: Pool, job: Job) -> bool:
    return any(isinstance(need_of(pool, lender, job), Size) for lender in pool.lenders.values())


def demand(scheduler: Scheduler, lender: Lender, now: float) -> list[tuple[Size, int]]:
    """The jobs that only want of a machine keeps waiting and that would suit the lender, best first."""
    return [
        (need, forecast.startable(scheduler.pool, line))
        for line, job, need in _fronts(scheduler, lender)
        if lender.spurned.get(_identity(job, need), (0, 0))[1] <= now
    ]


def note_spurned(scheduler: Scheduler, lender: Lender, fresh: Node, now: float) -> None:
    """Whatever kept a job off this worker would keep it off the next, and so on without end."""
    free, spurned = fresh.slots[0].free, {}
    room = Size(free["cpus"], free["memory"], free["gpus"])
    for _, job, need in _fronts(scheduler, lender):
        times, until = lender.spurned.get(key := _identity(job, need), (0, 0))
        if need.times_in(room) and until <= now:
            times, until = times + 1, now + min(FIRST_SPURN_S * 2 ** min(times, 20), LONGEST_SPURN_S)
        if times:
            spurned[key] = times, until
    lender.spurned = spurned


def _fronts(scheduler: Scheduler, lender: Lender) -> Iterator[tuple[Line, Job, Size]]:
    lines, pool = scheduler.lines, scheduler.pool
    hopeless = (it for it in lines.all.values() if it not in lines.hopeful)
    for line in [*scheduler.blocked, *hopeless][:MOST_LINES]:
        if (front := lines.first(line)) and not (scheduler.gate(line) or pool.ledger.queues[line.queue].yields):
            job = front.submission.job(front.ordinal)
            if isinstance(need := need_of(pool, lender, job), Size):
                yield line, job, need


def _identity(job: Job, need: Size) -> Hashable:
    """An edit, or a new idea of what it needs, earns a job another try."""
    return job.submission.cluster, need, repr(job.edits), verdicts.time_limit_s(JobAd(job))


def plan(lender: Lender, wanted: Iterable[tuple[Size, int]], awaited: dict[str, Size]) -> Plan:
    """Workers that are on their way take their jobs first, and their room at the lender."""
    left, room, needless = [it for it in wanted if it[1] > 0], list(lender.room or ()), []
    for name, size in awaited.items():
        if not _fill(size, left).cpus:
            needless.append(name)
        elif (place := next((at for at, it in enumerate(room) if size.times_in(it)), None)) is not None:
            room[place] = room[place].plus(size, -1)
    orders: list[Size] = []
    for machine in sorted(room, key=lambda it: (it.gpus > 0, -it.cpus)):
        while left and machine.cpus > 0:
            cpus, memory_mb = min(machine.cpus, lender.terms.cpus), lender.terms.memory_mb or PLENTY
            most = Size(cpus, min(machine.memory_mb, memory_mb), machine.gpus)
            if not (size := _fill(most, left)).cpus:
                break
            if lender.workers - len(needless) + len(orders) >= lender.terms.max_workers:
                return Plan(orders, needless, unserved=True)
            usual_mb = size.cpus * min(MEMORY_PER_CORE_MB, machine.memory_mb // machine.cpus)
            orders.append(replace(size, memory_mb=max(1, size.memory_mb, min(usual_mb, most.memory_mb))))
            machine = machine.plus(orders[-1], -1)  # noqa: PLW2901
    return Plan(orders, needless, unserved=False)


def _fill(room: Size, left: list[tuple[Size, int]]) -> Size:
    """Take from `left` the jobs that fit, and give their sum."""
    taken = Size(0, 0)
    for place, (need, number) in enumerate(left):
        fitting = min(number, need.times_in(room.plus(taken, -1)))
        taken, left[place] = taken.plus(need, fitting), (need, number - fitting)
    left[:] = [it for it in left if it[1]]
    return taken


def prospects(pool: Pool, job: Job, now: float) -> Iterator[str]:
    """A sentence for each lender."""
    for name, lender in pool.lenders.items():
        need = need_of(pool, lender, job)
        if isinstance(need, str):
            yield f"No machine is borrowed for it from {name}: {need}"
        elif (until := lender.spurned.get(_identity(job, need), (0, 0))[1]) > now:
            yield f"A worker from {name} had room for it and did not suit it. Another is tried at {moment(until)}"
        elif lender.failures:
            again = f"The next try is at {moment(lender.retry_at)}" if lender.retry_at > now else "It is being retried"
            yield f"Borrowing from {name} has failed {counted(lender.failures, 'time')}: {lender.trouble}. {again}"
        elif lender.awaited:
            said = "".join(f" ({it})" for it in lender.awaited[:1] if it)
            yield f"The pool awaits {counted(len(lender.awaited), 'worker')} from {name}{said}"
        elif lender.workers >= lender.terms.max_workers:
            yield f"The pool has all that it may borrow from {name}: {counted(lender.workers, 'worker')}"
        elif lender.room is not None and not any(need.times_in(it) for it in lender.room):
            yield f"No machine of {name} has room for it"
        else:
            yield f"A worker is about to be asked of {name}"

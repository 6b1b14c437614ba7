"""Why a job is not running, in words. It asks the scheduler the questions that the scheduler asks itself, in order."""

import re
from collections import Counter
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from roost.classad import unparse
from roost.classad.effort import EFFORT, Allowance
from roost.classad.wire import to_wire
from roost.core import charging, dependencies, limits
from roost.core.ad import Chunk, JobAd
from roost.core.input_limits import MAX_ANALYSIS_STEPS
from roost.core.job import Job, Share, Status
from roost.core.machine import Slot
from roost.core.pool import Limit, Pool
from roost.core.reach import reach
from roost.scheduling import barriers, matching, placement
from roost.scheduling.lines import Line, turn_of
from roost.scheduling.matching import Obstacle, TooSmall, Unmet, Unreadable, Unwilling
from roost.scheduling.ranking import rank_of
from roost.scheduling.scheduler import Scheduler
from roost.scheduling.shapes import Want

_UNITS = {"cpus": "cores", "memory": "MB of memory", "disk": "KB of disk", "gpus": "GPUs"}
# Users who ask for a node by a word never wrote the clause that this becomes.
_NAME_OR_PROPERTY = re.compile(r'\(?TARGET\.Machine == ("[^"]{0,200}") \|\| .* member\(\1, ?TARGET\.Properties\)\)?')


def why_waiting(scheduler: Scheduler, job: Job, now: float) -> tuple[str, str] | None:
    """For an idle job, a word and a sentence."""
    if job.status != Status.IDLE:
        return None
    progress = job.submission.progress
    if job.submission.awaits_others:
        waits = [f"job {dependencies.name_of(it)} to have {it.until}" for it in progress.waits_on if not it.met]
        waits += [f"{progress.expected} more jobs to be put before it"] if progress.expected else []
        return "dependency", "It waits for " + ", and ".join(waits[:10])
    if job.attempt is not None:
        return "start", f"It is next in line on {job.attempt.where}"
    if (not_before := JobAd(job).not_before()) > now:
        return "time", f"It may not start before {_moment(not_before) or 'a time that never comes'}"
    line = scheduler.matched(scheduler.lines.line_of(job), job, now)
    if line.shape.is_being_matched:
        return "start", "Its requirements are slow to evaluate, and are still being tried on the machines"
    if mismatch := why_hopeless(scheduler, line):
        return "match", mismatch
    if gate := scheduler.gate(line):
        return _why_gated(scheduler.pool, gate)
    if scheduler.offer(line, now):
        if job.submission.cluster in scheduler.lines.intakes:
            return "start", "The jobs of its submission ask for many different things, and are being taken in by turns"
        return "start", "It is about to start"
    if shares := scheduler.plan(line):
        return "reserved", _why_kept(scheduler, line, shares, now)
    return "resources", _why_no_room(line) + _prospects(scheduler, line, job, now)


def why_hopeless(scheduler: Scheduler, line: Line) -> str:
    """Why no machines that the pool knows could run a matched line, or "" if some could."""
    if barrier := line.shape.barrier:
        return f"It runs where it was submitted, and {barriers.describe(barrier, line.submit_node)}"
    if line.shape.slotless or line.shape.is_being_matched:
        return ""
    if not scheduler.lines.machines.slots:
        return "The pool has no machines that run jobs. Add one with `roost invite` and `roost join`"
    for want in line.shape.wants:
        if not want.fits:
            obstacles = Counter(want.obstacles.values()).most_common(3)
            return "No machine can run it: " + "; ".join(_describe(want, it, number) for it, number in obstacles)
    if placement.choose(line.shape, placement.whole) is None:
        chunks = sum(want.count for want in line.shape.wants)
        return f"The machines that suit it are too few or too small for its {chunks} parts, even when all are idle"
    return ""


def why_infeasible(scheduler: Scheduler, job: Job, now: float) -> str:
    """The same for a job that is being submitted, but memory is left out: Torque accepts any amount, and so do we."""
    trial = replace(job)
    trial.edit("RequestMemory", 0)
    if chunks := JobAd(job).chunks():
        trial.edit("Chunks", to_wire([chunk.without("Memory") for chunk in chunks]))
    if not scheduler.lines.machines.slots:
        return ""
    line = scheduler.matched(scheduler.lines.line_of(trial), trial, now)
    if any(isinstance(it, barriers.Barrier) for want in line.shape.wants for it in want.obstacles.values()):
        return ""  # The machines exist, and the job can wait for an account on them.
    return why_hopeless(scheduler, line)


def analysis(scheduler: Scheduler, job: Job, now: float) -> dict[str, Any]:
    """The figures behind the reason: see `Explain` in the protocol."""
    ad, slots = JobAd(job), scheduler.lines.machines.slots
    line = scheduler.matched(scheduler.lines.line_of(job), job, now)
    want = min(line.shape.wants, key=lambda it: len(it.fits))
    chunk = matching.chunks_of(ad)[line.shape.wants.index(want)]
    verdicts = Counter("unwilling" if isinstance(it, Unwilling) else "rejected" for it in want.obstacles.values())
    for slot, fit in want.fits.items():
        verdicts["offline" if slot.node.closed else "busy" if fit.lacks(slot.free) else "available"] += 1
    requirements, waiting = ad.lookup("requirements"), why_waiting(scheduler, job, now)
    read = reach(ad, ["requirements"]).mine.keys() - {"requirements"}
    return {
        "cluster": job.submission.cluster,
        "index": job.index,
        "status": int(job.status),
        "reason": waiting[1] if waiting else ad.text("HoldReason"),
        "requirements": unparse(True if requirements is None else requirements, old=True),
        "attributes": {name: value for name, value in ad.items() if name.lower() in read},
        "clauses": _clause_counts(ad, chunk, slots),
        "machines": len({slot.node for slot in slots}),
        "slots": len(slots),
        **{name: verdicts[name] for name in ("rejected", "unwilling", "busy", "offline", "available")},
    }


def _clause_counts(ad: JobAd, chunk: Chunk | None, slots: list[Slot]) -> list[tuple[str, int]]:
    counts: list[tuple[str, int]] = []
    with Allowance(MAX_ANALYSIS_STEPS):
        for scope, condition in matching.conditions(ad, chunk):
            for clause in matching.clauses(condition):
                number = sum(matching.holds(clause, scope, slot) for slot in slots)
                if EFFORT.is_used_up:
                    return counts
                counts.append((unparse(clause, old=True), number))
    return counts


def _describe(want: Want, obstacle: Obstacle, slots: int) -> str:
    some = "any machine" if slots == len(want.obstacles) else f"{slots} of {len(want.obstacles)} slots"
    match obstacle:
        case TooSmall(resource, amount):
            most = max(slot.total.get(resource, 0) for slot in want.obstacles)
            unit = _UNITS.get(resource, f"of the resource {resource}")
            return f"it asks for {amount} {unit}, too much for {some} (the largest has {most})"
        case Unmet(clause) if name := _NAME_OR_PROPERTY.fullmatch(clause):
            lacking = "no node has it" if slots == len(want.obstacles) else f"{some} lack it"
            return f"it asks for the node name or property {name[1]}, and {lacking} (`pbsnodes` lists them)"
        case Unmet(clause):
            return f"the requirement {clause[:200]} is not true of {some}"
        case Unreadable(attribute):
            return f"its {attribute} is not a number"
        case Unwilling():
            return f"it is not accepted by the START expression of {some}"
        case _:
            names = list(dict.fromkeys(slot.node.name for slot, it in want.obstacles.items() if it == obstacle))
            return barriers.describe(
                obstacle, ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
            )


def _why_gated(pool: Pool, gate: Limit) -> tuple[str, str]:
    match gate:
        case ("scheduling",):
            return "queue", "Scheduling is switched off. A manager can run: qmgr -c 'set server scheduling = true'"
        case ("stopped", queue):
            return "queue", f"The queue {queue} is stopped. A manager can run: qstart {queue}"
    name = gate[1] if len(gate) > 1 else ""
    whose = {
        "pool": "The pool",
        "user": "Each user",
        "queue": f"The queue {name}",
        "queue user": f"In the queue {name}, each user",
        "array": "Its array",
        "concurrency": f"The concurrency limit {name}",
    }[gate[0]]
    sentence = f"{whose} may run {limits.capacity(pool, gate):g} at once, and has {pool.in_use.get(gate, 0):g} running"
    return "array_limit" if gate[0] == "array" else "limit", sentence


def _moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}" if at < 2**37 else ""


def _why_kept(scheduler: Scheduler, line: Line, shares: list[Share], now: float) -> str:
    """There is room for the job, but it is kept for another."""
    for slot in (scheduler.pool.nodes[it.node].slots[it.slot] for it in shares if it.slot is not None):
        if reservation := scheduler.reservations.binding(line, slot, now):
            sentence = f"The room on {slot.node.name} is reserved for job {reservation.job.label}, which has waited"
            if (minutes := int(min(reservation.backfill_until - now, 10**9) // 60)) > 0:
                return f"{sentence} long. With a time limit of {minutes} minutes or less, this job could go first"
            return f"{sentence} long"
    return f"The free cores on {shares[0].node} are kept for jobs that use its GPUs (the setting cores_per_gpu)"


def _prospects(scheduler: Scheduler, line: Line, job: Job, now: float) -> str:
    """What more can be said of a job that lacks room: that it has a reservation, or who comes before it."""
    pool, reservation = scheduler.pool, scheduler.reservations.by_line.get(line)
    if reservation is not None and reservation.job.label == job.label:
        nodes = ", ".join(list(dict.fromkeys(slot.node.name for slot in reservation.needs))[:5])
        by = _moment(reservation.expected_at)
        return f". Room is reserved for it on {nodes}" + (by and f", and time limits let it start by {by}")
    turn, rivals = turn_of(JobAd(job)), {it.party: it for it in scheduler.blocked if it.claim != line.claim}
    rank = rank_of(pool, line, turn, now)
    ahead = [
        charging.accounts_of(pool, it.claim)[-1].key.submitter
        for it in rivals.values()
        if rank[:2] == (theirs := rank_of(pool, it, turn, now))[:2] and theirs < rank
        if any(not a.fits.keys().isdisjoint(b.fits) for a in line.shape.wants for b in it.shape.wants)
    ]
    return f". By fair share, the waiting jobs of {', '.join(list(dict.fromkeys(ahead))[:5])} go first" if ahead else ""


def _why_no_room(line: Line) -> str:
    if line.shape.slotless:
        return f"It runs where it was submitted, and {line.submit_node} is down, paused or has too many such jobs"
    states = Counter(
        slot.node.closed
        or (f"short of free {_UNITS.get(short, short).split()[-1]}" if (short := fit.lacks(slot.free)) else "")
        for want in line.shape.wants
        for slot, fit in want.fits.items()
    )
    counted = ", ".join(
        f"{number} {'is' if number == 1 else 'are'} {state}" for state, number in states.items() if state
    )
    nodes = dict.fromkeys(slot.node for want in line.shape.wants for slot in want.fits if slot.node.closed == "paused")
    causes = "".join(f". {node.name} is paused: {node.paused}" for node in list(nodes)[:3])
    counted = counted or "too few are wholly free"
    return f"It waits for room: of the {states.total()} slots that suit it, {counted}{causes}"

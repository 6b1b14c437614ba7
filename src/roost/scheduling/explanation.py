"""Why a job is not running, in words. It asks the scheduler the questions that the scheduler asks itself, in order.

`why_waiting` is cheap enough for every row of a listing. `why_waiting_in_depth` adds evidence to the same cause.
"""

from collections import Counter
from typing import Any

from roost.classad import unparse
from roost.core import charging, dependencies, limits
from roost.core.ad import JobAd
from roost.core.job import Job, Share, Status, Submission
from roost.core.pool import Limit, Pool
from roost.core.reach import reach
from roost.scheduling import growth, matching, mismatch
from roost.scheduling.estimate import estimate, rivals_of
from roost.scheduling.lines import Line, turn_of
from roost.scheduling.matching import Unwilling
from roost.scheduling.ranking import rank_of
from roost.scheduling.reasons import UNITS, Reason, Remedy, counted, moment, some_of, span
from roost.scheduling.scheduler import Scheduler

LAYERS_TRIED = 20  # Of a new submission, for jobs that could never run,
JOBS_TRIED = 50  # and of each layer whose jobs differ in what they ask for.


def why_waiting(scheduler: Scheduler, job: Job, now: float) -> Reason | None:
    """None unless the job is idle."""
    if job.status != Status.IDLE:
        return None
    if job.submission.awaits_others:
        return _why_dependent(job.submission)
    if job.attempt is not None:
        return Reason("start", f"It is next in line on {job.attempt.where}")
    if (not_before := JobAd(job).not_before()) > now:
        starts_at = not_before if not_before < 2**37 else None
        return Reason("time", f"It may not start before {moment(not_before)}", starts_at=starts_at)
    line = _line_of(scheduler, job, now)
    if line.shape.is_being_matched:
        return Reason("start", "Its requirements are slow to evaluate, and are still being tried on the machines")
    if hopeless := mismatch.why_hopeless(scheduler, line, job):
        if not growth.could_help(scheduler.pool, job):
            return hopeless
        return Reason("resources", "It waits for a borrowed machine", [hopeless.cause], [Remedy("pool")])
    if gate := scheduler.gate(line):
        return _why_gated(scheduler.pool, gate)
    if scheduler.offer(line, now):
        if job.submission.cluster in scheduler.lines.intakes:
            cause = "The jobs of its submission ask for many different things, and are being taken in by turns"
            return Reason("start", cause)
        return Reason("start", "It is about to start")
    if shares := scheduler.plan(line):
        return _why_kept(scheduler, line, shares, now)
    reason = _why_no_room(line)
    reason.evidence += _prospects(scheduler, line, job, now)
    return reason


def why_waiting_in_depth(scheduler: Scheduler, job: Job, now: float) -> Reason | None:
    reason = why_waiting(scheduler, job, now)
    if reason is None or reason.kind not in ("match", "resources"):
        return reason
    line = _line_of(scheduler, job, now)
    if line.shape.slotless:
        return reason
    reason.evidence += growth.prospects(scheduler.pool, job, now)
    reason.evidence += mismatch.ruled_out(JobAd(job), line, scheduler.lines.machines.slots)
    if reason.kind == "resources" and not line.shape.is_hopeless:
        outlook = estimate(scheduler, line, job, now)
        if outlook.ahead is not None:
            before = f"Before it in line: {counted(outlook.ahead, 'waiting job')}"
            reason.evidence.append(before if outlook.ahead else "It is first in line")
        if (at := outlook.starts_at) is not None:
            when = f"in about {span(at - now)}, at {moment(at)}"
            reason.evidence.append(f"It should start {when}, or sooner if jobs end before their time limits")
            reason.starts_at = at
        elif outlook.doubt:
            reason.evidence.append(f"Its start cannot be estimated, because {outlook.doubt}")
    return reason


def forewarning(scheduler: Scheduler, submission: Submission, now: float) -> str:
    """What will keep jobs of a new submission waiting until somebody acts, or ""."""
    for layer in submission.template.layers[:LAYERS_TRIED]:
        ad = JobAd(submission.newborn(layer.start))
        differ = layer.part.count > 1 and ad.varies(matching.roots(ad))
        tried = set()
        for job in map(submission.newborn, range(layer.start, layer.stop)[: JOBS_TRIED if differ else 1]):
            if (line := scheduler.lines.line_of(job)).key in tried:
                continue
            tried.add(line.key)
            scheduler.matched(line, job, now)
            if reason := mismatch.why_hopeless(scheduler, line, job):
                if growth.could_help(scheduler.pool, job):
                    continue
                reason.evidence += mismatch.ruled_out(JobAd(job), line, scheduler.lines.machines.slots)
            elif (gate := scheduler.gate(line)) and gate[0] in ("scheduling", "stopped"):
                reason = _why_gated(scheduler.pool, gate)
            if reason:
                which = "The job" if submission.template.size == 1 else f"The job with index {job.index}"
                return f"{which} will wait. {reason.text}"
            if line.shape.is_being_matched:  # Too costly to try for more jobs now.
                return ""
    return ""


def analysis(scheduler: Scheduler, job: Job, now: float) -> dict[str, Any]:
    """The figures behind the reason: see `Explain` in the protocol."""
    ad, slots = JobAd(job), scheduler.lines.machines.slots
    want, chunk = mismatch.narrowest(ad, _line_of(scheduler, job, now))
    verdicts = Counter("unwilling" if isinstance(it, Unwilling) else "rejected" for it in want.obstacles.values())
    for slot, fit in want.fits.items():
        verdicts["offline" if slot.node.closed else "busy" if fit.lacks(slot.free) else "available"] += 1
    requirements, waiting = ad.lookup("requirements"), why_waiting(scheduler, job, now)
    read = reach(ad, ["requirements"]).mine.keys() - {"requirements"}
    return {
        "cluster": job.submission.cluster,
        "index": job.index,
        "status": int(job.status),
        "reason": waiting.text if waiting else ad.text("HoldReason"),
        "requirements": unparse(True if requirements is None else requirements, old=True),
        "attributes": {name: value for name, value in ad.items() if name.lower() in read},
        "clauses": [(unparse(it, old=True), len(meeting)) for it, meeting in mismatch.clause_counts(ad, chunk, slots)],
        "machines": len({slot.node for slot in slots}),
        "slots": len(slots),
        **{name: verdicts[name] for name in ("rejected", "unwilling", "busy", "offline", "available")},
    }


def _line_of(scheduler: Scheduler, job: Job, now: float) -> Line:
    return scheduler.matched(scheduler.lines.line_of(job), job, now)


def _why_dependent(submission: Submission) -> Reason:
    progress = submission.progress
    unmet = [it for it in progress.waits_on if not it.met][:10]
    waits = [f"job {dependencies.name_of(it)} to have {it.until}" for it in unmet]
    waits += [f"{counted(progress.expected, 'more job')} to be put before it"] if progress.expected else []
    remedies = [Remedy("why", {"other": dependencies.name_of(it)}) for it in unmet[:3]]
    return Reason("dependency", "It waits for " + ", and ".join(waits), remedies=remedies)


def _why_gated(pool: Pool, gate: Limit) -> Reason:
    match gate:
        case ("scheduling",):
            return Reason("queue", "Scheduling is switched off for the whole pool", remedies=[Remedy("schedule")])
        case ("stopped", queue):
            return Reason("queue", f"The queue {queue} is stopped", remedies=[Remedy("start queue", {"queue": queue})])
    name = gate[1] if len(gate) > 1 else ""
    whose, deed = {
        "pool": ("The pool", "pool limits"),
        "user": ("Each user", "pool limits"),
        "queue": (f"The queue {name}", "queue limits"),
        "queue user": (f"In the queue {name}, each user", "queue limits"),
        "array": ("Its array", "array limit"),
        "concurrency": (f"The concurrency limit {name}", "holders"),
    }[gate[0]]
    room = limits.capacity(pool, gate) or 0
    cause = f"{whose} may run {room:g} at once, and has {pool.in_use.get(gate, 0):g} running"
    remedy = Remedy(deed, {"queue": name, "amount": 2 * int(room)})
    return Reason("array_limit" if gate[0] == "array" else "limit", cause, remedies=[remedy])


def _why_kept(scheduler: Scheduler, line: Line, shares: list[Share], now: float) -> Reason:
    """There is room for the job, but it is kept for another."""
    for slot in (scheduler.pool.nodes[it.node].slots[it.slot] for it in shares if it.slot is not None):
        if reservation := scheduler.reservations.binding(line, slot, now):
            other = reservation.job.label
            cause = f"The room on {slot.node.name} is reserved for job {other}, which has waited long"
            reason = Reason("reserved", cause, remedies=[Remedy("why", {"other": other})])
            if (minutes := int(min(reservation.backfill_until - now, 10**9) // 60)) > 0:
                reason.evidence.append(f"With a time limit under {counted(minutes, 'minute')}, this job could go first")
                reason.remedies.insert(0, Remedy("less time", {"amount": max(30, (minutes - 1) * 60)}))
            return reason
    cause = f"The free cores on {shares[0].node} are kept for jobs that use its GPUs (the setting cores_per_gpu)"
    return Reason("reserved", cause, remedies=[Remedy("pool")])


def _prospects(scheduler: Scheduler, line: Line, job: Job, now: float) -> list[str]:
    """What more can be said of a job that lacks room: that it has a reservation, or who comes before it."""
    pool, reservation = scheduler.pool, scheduler.reservations.by_line.get(line)
    if reservation is not None and reservation.job.label == job.label:
        return [f"Room is reserved for it on {some_of((slot.node.name for slot in reservation.needs), 5)}"]
    if all(it.party == line.party for it in scheduler.blocked):
        return []
    turn = turn_of(JobAd(job))
    rank = rank_of(pool, line, turn, now)
    queues, users = [], []
    for rival in {it.party: it for it in rivals_of(scheduler, line)}.values():
        theirs = rank_of(pool, rival, turn, now)
        if theirs[0] < rank[0]:
            queues.append(rival.queue)
        elif theirs[:2] == rank[:2] and theirs < rank:
            users.append(charging.accounts_of(pool, rival.claim)[-1].key.submitter)
    sentences = [f"By the priority of queues, the waiting jobs in {some_of(queues, 5)} go first"] if queues else []
    return sentences + ([f"By fair share, the waiting jobs of {some_of(users, 5)} go first"] if users else [])


def _why_no_room(line: Line) -> Reason:
    if line.shape.slotless:
        cause = f"It runs where it was submitted, and {line.submit_node} is down, paused or has too many such jobs"
        return Reason("resources", cause, remedies=[Remedy("pool")])
    states = {
        slot: slot.node.closed
        or (f"short of free {UNITS.get(short, short).split()[-1]}" if (short := fit.lacks(slot.free)) else "")
        for want in line.shape.wants
        for slot, fit in want.fits.items()
    }
    nodes = dict.fromkeys(slot.node for slot in states)
    noun, tally = "machine" if len(nodes) == len(states) else "slot", Counter(filter(None, states.values()))
    if len(states) == 1 and tally:
        cause = f"It waits for room: the one machine that suits it, {next(iter(nodes)).name}, is {next(iter(tally))}"
    else:
        told = ", ".join(f"{number} {'is' if number == 1 else 'are'} {state}" for state, number in tally.items())
        told = told or "too few are wholly free"
        cause = f"It waits for room: of the {counted(len(states), noun)} that would suit it, {told}"
    notes = {node: node.paused if node.closed == "paused" else node.record.rules.note for node in nodes if node.closed}
    evidence = [f"{node.name} is {node.closed}: {note}" for node, note in notes.items() if note]
    return Reason("resources", cause, evidence[:3], [Remedy("pool")])

"""Why no machine will ever do for a job: the obstacles that matching found, counted and put into words."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

from msgspec.structs import replace

from roost.classad import Ad, Expr, unparse
from roost.classad.effort import EFFORT, Allowance
from roost.classad.reach import reads
from roost.classad.types import Scope, Value
from roost.classad.wire import to_wire
from roost.core.ad import Chunk, JobAd
from roost.core.input_limits import MAX_ANALYSIS_STEPS
from roost.core.job import Job
from roost.core.machine import Slot
from roost.errors import shorten
from roost.scheduling import barriers, growth, matching, placement
from roost.scheduling.lines import Line
from roost.scheduling.matching import Obstacle, TooSmall, Unmet, Unreadable, Unwilling
from roost.scheduling.reasons import UNITS, Reason, Remedy, counted, some_of
from roost.scheduling.scheduler import Scheduler
from roost.scheduling.shapes import Want

MOST_CLAUSES = 8  # That are given as evidence.


def why_hopeless(scheduler: Scheduler, line: Line, job: Job) -> Reason | None:
    """Why no machines that the pool knows could run a matched line."""
    if barrier := line.shape.barrier:
        return Reason("match", f"It runs where it was submitted, and {barriers.describe(barrier, line.submit_node)}")
    if line.shape.slotless or line.shape.is_being_matched:
        return None
    if not scheduler.lines.machines.slots:
        return Reason("match", "The pool has no machines that run jobs", remedies=[Remedy("invite")])
    for want in line.shape.wants:
        if not want.fits:
            ad, obstacles = JobAd(job), Counter(want.obstacles.values()).most_common(3)
            cause = "No machine can run it: " + "; ".join(_describe(ad, want, it, number) for it, number in obstacles)
            return Reason("match", cause, remedies=[_remedy(ad, want, obstacles[0][0]), Remedy("remove")])
    if placement.choose(line.shape, placement.whole) is None:
        chunks = sum(want.count for want in line.shape.wants)
        nodes = {slot.node for want in line.shape.wants for slot in want.fits}
        cause = f"The machines that suit it are too few or too small for its {chunks} parts, even when all are idle"
        cores = sum(slot.total["cpus"] for node in nodes for slot in node.slots)
        evidence = [f"The pool has {counted(len(nodes), 'such machine')}, with {counted(cores, 'core')} in all"]
        return Reason("match", cause, evidence, [Remedy("machines"), Remedy("remove")])
    return None


def why_infeasible(scheduler: Scheduler, job: Job, now: float) -> Reason | None:
    """The same for a job that is being submitted, but memory is left out: Torque accepts any amount, and so do we."""
    trial = replace(job)
    trial.edit("RequestMemory", 0)
    if chunks := JobAd(job).chunks():
        trial.edit("Chunks", to_wire([chunk.without("Memory") for chunk in chunks]))
    if not scheduler.lines.machines.slots or growth.could_help(scheduler.pool, trial):
        return None
    line = scheduler.matched(scheduler.lines.line_of(trial), trial, now)
    if any(isinstance(it, barriers.Barrier) for want in line.shape.wants for it in want.obstacles.values()):
        return None  # The machines exist, and the job can wait for an account on them.
    return why_hopeless(scheduler, line, trial)


def clause_counts(ad: JobAd, chunk: Chunk | None, slots: list[Slot]) -> list[tuple[Value | Expr, list[Slot]]]:
    """Each clause of the requirements, with the slots that meet it."""
    counts: list[tuple[Value | Expr, list[Slot]]] = []
    with Allowance(MAX_ANALYSIS_STEPS):
        for scope, condition in matching.conditions(ad, chunk):
            for clause in matching.clauses(condition):
                meeting = [slot for slot in slots if matching.holds(clause, scope, slot)]
                if EFFORT.is_used_up:
                    return counts
                counts.append((clause, meeting))
    return counts


def narrowest(ad: JobAd, line: Line) -> tuple[Want, Chunk | None]:
    """The part of a job that has the fewest slots to choose from."""
    want = min(line.shape.wants, key=lambda it: len(it.fits))
    return want, matching.chunks_of(ad)[line.shape.wants.index(want)]


def ruled_out(ad: JobAd, line: Line, slots: list[Slot]) -> Iterator[str]:
    """What rules out how many machines, and what those have instead."""
    want, chunk = narrowest(ad, line)
    machines = len({slot.node for slot in slots})
    if want.fits:  # Otherwise the cause has said this.
        for obstacle, number in Counter(want.obstacles.values()).most_common(3):
            if not isinstance(obstacle, Unmet):
                sentence = _describe(ad, want, obstacle, number)
                yield sentence[0].upper() + sentence[1:]
    failing = [(clause, set(meeting)) for clause, meeting in clause_counts(ad, chunk, slots) if meeting != slots]
    for clause, meeting in failing[:MOST_CLAUSES]:
        out = machines - len({slot.node for slot in meeting})
        text = unparse(clause, old=True)
        tally = f"rules out {out} of {counted(machines, 'machine')}" if out else "rules out some slots"
        if words := _words_for(ad, text):
            yield f"Asking for {words} {tally}"
        else:
            offers = _offers(clause, chunk or ad, [slot for slot in slots if slot not in meeting])
            yield f"{shorten(text)} {tally}" + (f": {offers}" if offers else "")


def _offers(clause: Value | Expr, scope: Scope, slots: list[Slot]) -> str:
    names = {
        node.key: node.name
        for where, node in (reads(clause, fallbacks=False) if isinstance(clause, Expr) else ())
        if where == "target" or (where == "" and scope.lookup(node.key) is None and node.key != "currenttime")
    }
    return "; ".join(_offer(name, slots) for name in sorted(names.values())[:3])


def _offer(name: str, slots: list[Slot]) -> str:
    values = [value for slot in slots if (value := slot.lookup(name.lower())) is not None]
    if not values:
        known = {key: spelling for slot in slots for key, (spelling, _) in slot.attributes.items()}
        guess = "".join(f" (did you mean {known[it]}?)" for it in get_close_matches(name.lower()[:100], known, 1, 0.8))
        return f"there is no attribute {shorten(name)} there{guess}"
    numbers = [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]
    if len(numbers) == len(values) and min(numbers) < max(numbers):
        return f"there {name} is from {min(numbers)} to {max(numbers)}"
    return f"there {name} is {some_of(shorten(unparse(value, old=True)) for value in values)}"


def _words_for(ad: JobAd, clause: str) -> str:
    """A clause that a command wrote on the user's behalf comes with the words in which they asked for it."""
    scopes: list[JobAd | Chunk] = [ad, *ad.chunks()]
    for scope in scopes:
        field = scope.lookup("clausewords")
        entries = field.evaluate() if isinstance(field, Expr) else field
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, Ad) and isinstance(test := entry.lookup("clause"), Expr):
                words = entry.evaluate("words")
                if isinstance(words, str) and unparse(test.bare(), old=True) == clause:
                    return shorten(words)
    return ""


def _describe(ad: JobAd, want: Want, obstacle: Obstacle, slots: int) -> str:
    suffering = [slot for slot, it in want.obstacles.items() if it == obstacle]
    every = [*want.fits, *want.obstacles]
    noun = "machine" if len({slot.node for slot in every}) == len(every) else "slot"
    some = "any machine" if slots == len(every) else f"{slots} of {counted(len(every), noun)}"
    match obstacle:
        case TooSmall(resource, amount):
            unit = UNITS.get(resource, f"of the resource {resource}")
            unit = unit.removesuffix("s") if amount == 1 and resource in UNITS else unit
            most = _most(suffering, resource)
            return f"it asks for {amount} {unit}, too much for {some} (the largest has {most})"
        case Unmet(clause) if words := _words_for(ad, clause):
            return f"it asks for {words}, and " + ("no node has it" if slots == len(every) else f"{some} lack it")
        case Unmet(clause):
            return f"the requirement {shorten(clause)} is not true of {some}"
        case Unreadable(attribute):
            return f"its {attribute} is not a number"
        case Unwilling():
            return f"it is not accepted by the START expression of {some}"
        case _:
            return barriers.describe(obstacle, some_of(slot.node.name for slot in suffering))


def _most(slots: list[Slot], resource: str) -> int:
    return max(slot.total.get(resource, 0) for slot in slots)


def _remedy(ad: JobAd, want: Want, obstacle: Obstacle) -> Remedy:
    if isinstance(obstacle, TooSmall) and not ad.chunks() and (most := _most(list(want.obstacles), obstacle.resource)):
        return Remedy(f"less {obstacle.resource}" if obstacle.resource in UNITS else "machines", {"amount": most})
    return Remedy("requirements" if isinstance(obstacle, Unmet) else "machines")

"""Whether a job suits a slot, and if not, why.

Placement acts on these answers and every explanation counts the same ones, so the two cannot drift apart. An answer
depends only on the two ads, never on what is free at the moment, which is why it can be cached.
"""

import math
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from roost.classad import UNDEFINED, Ad, Expr, is_true, parse, unparse
from roost.classad.types import Scope, Value
from roost.core import cards, loans
from roost.core.ad import Chunk, JobAd, as_number
from roost.core.machine import Slot, shortage
from roost.core.reports import MEMORY_STEP_MB, Resources
from roost.scheduling.barriers import Barrier

SLOTLESS_UNIVERSES = (7, 12)

# What matching reads from a job, besides its requests.
_JOB_ROOTS = ("requirements", "rank", "chunks", "placement", "exclusive", "jobuniverse", "requiregpus")
# And from a slot, besides its resources.
SLOT_ROOTS = ("start", "rank")

_NOT_RESOURCES = frozenset({"requestedchroot", "requestvirtualmemory"})
_PER_CHUNK = {"cpus": ("Cpus", 1), "memory": ("Memory", 0), "gpus": ("Gpus", 0)}
_SUITS = parse("countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) > 0")


class Fit(Struct, frozen=True):
    requested: Resources
    need: Resources  # As it is handed out.
    rank: float  # How much the job likes the slot.
    welcome: float  # How much the slot likes the job.
    cards: tuple[str, ...] = ()  # The keys of those that suit it, the smallest first.

    def lacks(self, have: Resources) -> str | None:
        """The first resource of which there is too little."""
        if self.cards and sum(have[card] > 0 for card in self.cards) < self.need["gpus"]:
            return "gpus"
        return shortage(self.need, have)

    def taking_from(self, have: Resources) -> "Fit":
        """With particular cards in its need: different ones, and of those that are shared the least crowded."""
        if not self.cards:
            return self
        taken = sorted(self.cards, key=lambda card: -have[card])[: self.need["gpus"]]
        return replace(self, need=self.need | dict.fromkeys(taken, 1))


class Unmet(Struct, frozen=True):
    """The job's requirements are not true of the slot."""

    clause: str


class TooSmall(Struct, frozen=True):
    resource: str
    amount: int


class Unreadable(Struct, frozen=True):
    """A request is not a number."""

    attribute: str


class Unwilling(Struct, frozen=True):
    """The slot's START expression is not true of the job."""


Obstacle = Barrier | Unmet | TooSmall | Unreadable | Unwilling


def roots(ad: JobAd) -> list[str]:
    return [*_JOB_ROOTS, *loans.READS, *(f"request{resource}" for resource in _resources(ad))]


def requested_of(ad: JobAd, chunk: Chunk | None, slot: Slot) -> Resources | Unreadable:
    requested: Resources = {}
    for resource in _resources(ad):
        if chunk is not None and resource in _PER_CHUNK:
            requested[resource] = chunk.amount(*_PER_CHUNK[resource])
        elif (value := ad.get(f"request{resource}", slot)) is not UNDEFINED:
            if (amount := as_number(value)) is None:
                return Unreadable(f"Request{resource.capitalize()}")
            requested[resource] = math.ceil(amount)
    requested = {resource: amount for resource, amount in requested.items() if amount > 0}
    requested.setdefault("cpus", 1)
    return requested


def assess(ad: JobAd, chunk: Chunk | None, slot: Slot) -> Fit | Obstacle:
    if isinstance(requested := requested_of(ad, chunk, slot), Unreadable):
        return requested
    if lacking := shortage(requested, slot.total):
        return TooSmall(lacking, requested[lacking])
    suitable = _suitable_cards(ad, slot) if "gpus" in requested else ()
    if len(suitable) < requested.get("gpus", 0):
        test = ad.lookup("requiregpus")
        return Unmet(
            f"of {requested['gpus']} different GPUs" + ("" if test is None else f" with {unparse(test, old=True)}")
        )

    for scope, requirements in conditions(ad, chunk):
        if not holds(requirements, scope, slot):
            clause = next((it for it in clauses(requirements) if not holds(it, scope, slot)), requirements)
            return Unmet(unparse(clause, old=True))
    if not is_true(_value(slot.lookup("start"), slot, ad)):
        return Unwilling()

    need = dict(requested)
    if "memory" in need:
        need["memory"] = min(slot.total["memory"], -(-need["memory"] // MEMORY_STEP_MB) * MEMORY_STEP_MB)
    return Fit(requested, need, ad.number("Rank", slot) or 0, welcome(ad, slot), suitable)


def _suitable_cards(ad: JobAd, slot: Slot) -> tuple[str, ...]:
    """Large cards come last, so that they stay free for the jobs that need them."""
    found = sorted(slot.cards, key=lambda card: as_number(card.facts.get("GlobalMemoryMb")) or 0)
    if ad.lookup("requiregpus") is not None:
        found = [card for card in found if holds(_SUITS, ad, Ad(cards.listed([card])))]
    return tuple(dict.fromkeys(cards.key(card.id) for card in found))


def welcome(ad: JobAd, slot: Slot) -> float:
    return as_number(_value(slot.lookup("rank"), slot, ad)) or 0


def chunks_of(ad: JobAd) -> list[Chunk | None]:
    """None stands for the one chunk of a job that has only requests."""
    return [*ad.chunks()] or [None]


def conditions(ad: JobAd, chunk: Chunk | None) -> Iterator[tuple[Scope, Value | Expr]]:
    """The requirements of the job and of its chunk, each with the scope in which it is read."""
    if (requirements := ad.lookup("requirements")) is not None:
        yield ad, requirements
    if chunk is not None and (requirements := chunk.own("Requirements")) is not None:
        yield chunk, requirements


def clauses(requirements: Value | Expr) -> list[Value | Expr]:
    return list(requirements.clauses()) if isinstance(requirements, Expr) else [requirements]


def holds(clause: Value | Expr, scope: Scope, slot: Scope) -> bool:
    return is_true(_value(clause, scope, slot))


def _value(expression: Value | Expr | None, my: Scope, target: Scope) -> Value:
    if isinstance(expression, Expr):
        return expression.evaluate(my, target)
    return UNDEFINED if expression is None else expression


def _resources(ad: JobAd) -> list[str]:
    described = {*ad.job.layer.fixed, *ad.job.layer.varying, *(ad.job.edits or ())} - _NOT_RESOURCES
    named = {name.removeprefix("request") for name in described if name.startswith("request") and name != "request"}
    return ["cpus", "memory", "disk", "gpus", *sorted(named - {"cpus", "memory", "disk", "gpus"})]

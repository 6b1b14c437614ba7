"""Choose the slots for one job: all that it needs together, or none.

Nothing is held while waiting, so wide jobs never deadlock.
"""

from collections import Counter
from collections.abc import Callable, Collection

from roost.core import cards
from roost.core.job import Share
from roost.core.machine import Node, Slot
from roost.core.reports import Resources
from roost.scheduling.matching import Fit
from roost.scheduling.shapes import Shape, Want

Choice = tuple[Slot, Want, Fit]

# What of a slot may be used, or None if it is not to be used at all.
Supply = Callable[[Slot], Resources | None]


def free_now(slot: Slot) -> Resources | None:
    return None if slot.free["cpus"] <= 0 or slot.node.closed else slot.free


def whole(slot: Slot) -> Resources | None:
    """As if every machine were up and idle."""
    return slot.total | Counter(cards.key(card.id) for card in slot.cards) if slot.cards else slot.total


def choose(shape: Shape, supply: Supply, among: Collection[Slot] | None = None) -> list[Choice] | None:
    """A slot for each chunk, in the order of the chunks. `among`, if given, has every slot that `supply` offers."""
    if shape.is_single:
        want = shape.wants[0]
        for slot in want.fits if among is None else want.best_first(among):
            if (have := supply(slot)) is not None and _has_room(shape, slot, want.fits[slot], have):
                return [(slot, want, want.fits[slot].taking_from(have))]
        return None
    if shape.placement != "pack":
        return _spread(shape, supply)
    for node in dict.fromkeys(slot.node for slot in shape.wants[0].fits):
        if choices := _spread(shape, only_on(node, supply)):
            return choices
    return None


def only_on(node: Node, supply: Supply = free_now) -> Supply:
    return lambda slot: supply(slot) if slot.node is node else None


def _has_room(shape: Shape, slot: Slot, fit: Fit, have: Resources) -> bool:
    """A card that an outsider uses keeps away only the jobs that need it, even from a slot that is taken whole."""
    takes_all = shape.exclusive or not slot.partitionable
    if takes_all and any(have[name] < amount for name, amount in slot.total.items() if name != "gpus"):
        return False
    return fit.lacks(have) is None


def _spread(shape: Shape, supply: Supply) -> list[Choice] | None:
    """The chunks with the least choice go first, and take the slots that the others want least."""
    left = {
        slot: dict(have)
        for want in shape.wants
        for slot, fit in want.fits.items()
        if (have := supply(slot)) is not None and _has_room(shape, slot, fit, have)
    }
    usable = {
        want: [it for it, fit in want.fits.items() if it in left and fit.lacks(left[it]) is None]
        for want in shape.wants
    }
    rivals = Counter(slot for slots in usable.values() for slot in slots)
    chosen: dict[Want, list[Choice]] = {want: [] for want in shape.wants}
    used: set[Node] = set()
    for want in sorted(shape.wants, key=lambda it: len(usable[it])):
        choices = chosen[want]
        for slot in sorted(usable[want], key=lambda it: (-want.fits[it].rank, rivals[it])):
            fit, have = want.fits[slot], left[slot]
            while len(choices) < want.count and fit.lacks(have) is None:
                if shape.placement == "scatter" and slot.node in used:
                    break
                taken = fit.taking_from(have)
                choices.append((slot, want, taken))
                used.add(slot.node)
                for resource, amount in (
                    slot.total if shape.everywhere and not slot.partitionable else taken.need
                ).items():
                    have[resource] -= amount
        if len(choices) < want.count:
            return None
    return [choice for choices in chosen.values() for choice in choices]


def shares_of(shape: Shape, choices: list[Choice]) -> list[Share]:
    """Chunks in one slot become one task, unless each runs the program."""
    groups: dict[object, list[Choice]] = {}
    for number, choice in enumerate(choices):
        groups.setdefault(number if shape.everywhere else choice[0], []).append(choice)
    shares: list[Share] = []
    for group in groups.values():
        slot = group[0][0]
        requested, need = _sum([fit.requested for _, _, fit in group]), _sum([fit.need for _, _, fit in group])
        gpus = []
        if "gpus" in need:
            keys = [key for key in need if key.startswith(cards.PREFIX)]
            gpus = [key.removeprefix(cards.PREFIX) for key in keys for _ in range(need.pop(key))]
        if not slot.partitionable or (shape.exclusive and not shape.everywhere):
            need = {resource: amount for resource, amount in slot.total.items() if amount}
        lane, cores = slot.node.vacancy(need["cpus"], [it for it in shares if it.node == slot.node.name])
        name = f"slot{slot.position + 1}_{lane}" if slot.partitionable else f"slot{slot.position + 1}"
        lines = sum(want.lines or fit.need["cpus"] for _, want, fit in group)
        differs = requested if requested != need else None
        shares.append(Share(slot.node.name, lane, slot.position, name, need, differs, cores, lines, gpus=gpus))
    return shares


def _sum(amounts: list[Resources]) -> Resources:
    return amounts[0] if len(amounts) == 1 else dict(sum(map(Counter, amounts), Counter()))

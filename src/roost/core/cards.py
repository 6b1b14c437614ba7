"""A slot's GPUs, one by one.

Requests, limits and fair share count "gpus". Beside that count, each card is booked like a resource of its own, named
by `key`, so whatever adds up free room (placement, reservations, preemption) knows which cards are free. A card that
several jobs may share is offered that many times, and each of those is a *place*.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from roost.classad import Ad
from roost.classad.types import Value
from roost.core.reports import Card, Offer, Resources

PREFIX = "gpu "  # No resource's name has a blank.
_OLD_NAMES = ("DeviceName", "Capability", "GlobalMemoryMb", "DriverVersion", "MaxSupportedVersion")


def key(card_id: str) -> str:
    return PREFIX + card_id


def places(offer: Offer | None, declared: int) -> list[Card]:
    """A node that is said to have GPUs, but describes none, has cards 0, 1 and so on."""
    if offer and offer.cards:
        return offer.cards[:declared]
    return [Card(str(number)) for number in range(declared)]


def room(cards: Iterable[Card]) -> Resources:
    """What an idle slot has of each card."""
    found: Counter[str] = Counter()
    for card in cards:
        found[key(card.id)] += not card.unusable
    return dict(found)


def ad_of(card: Card) -> Ad:
    return Ad({"Id": card.id, **card.facts})


def listed(cards: Iterable[Card]) -> dict[str, Value]:
    """The attributes of a slot, or a part of one, that has these cards."""
    cards = list(cards)
    return {"AssignedGPUs": ",".join(card.id for card in cards), "AvailableGPUs": [ad_of(card) for card in cards]}


def common(cards: list[Card]) -> Iterator[tuple[str, Value]]:
    """What is true of every card, under today's names and under those that older submit files test."""
    for name, value in cards[0].facts.items():
        if all(card.facts.get(name) == value for card in cards):
            yield f"GPUs_{name}", value
            if name in _OLD_NAMES:
                yield f"CUDA{name}", value

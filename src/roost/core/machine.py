"""Nodes, their slots, and the lanes that hold a slot's resources.

A *slot* is what jobs are matched against: usually a whole machine. A *lane* is a piece of a slot in which tasks run
one after another. It lasts while it has a task, so short jobs can queue in it without booking anything twice.
"""

from collections.abc import Iterable
from itertools import count, islice

from msgspec import Struct

from roost.classad import Expr
from roost.classad.types import Value
from roost.classad.wire import from_wire
from roost.core import cards
from roost.core.accounts import Account
from roost.core.job import Job, Share
from roost.core.reports import Card, Loan, Offer, Resources, SlotOffer, TaskId
from roost.core.rules import NodeRules

_SPELLINGS = {"gpus": "GPUs"}


class NodeRecord(Struct, omit_defaults=True):
    """What is stored of a node."""

    name: str
    rules: NodeRules
    offer: Offer | None = None  # None until its worker first connects.


class Lane:
    __slots__ = ("accounts", "charge", "node", "number", "share", "stalled", "tasks")

    def __init__(self, node: "Node", share: Share) -> None:
        self.node = node
        self.number = share.lane
        self.share = share  # The first of its tasks' shares, which are all alike.
        self.tasks: dict[TaskId, Job] = {}
        self.stalled = False  # Its present task has turned out to be long.
        self.accounts: list[Account] = []  # Those that it is charged to,
        self.charge = 0.0  # and for how many cores.

    @property
    def head(self) -> Job:
        """The job that is running, or will be next."""
        return next(iter(self.tasks.values()))

    @property
    def slot(self) -> "Slot | None":
        position = self.share.slot
        return self.node.slots[position] if position is not None and position < len(self.node.slots) else None


class Slot:
    """As a scope, it is the slot's ad for matching, with all its resources whether free or not."""

    __slots__ = ("attributes", "cards", "expressions", "free", "node", "partitionable", "position", "total")

    def __init__(
        self, node: "Node", position: int, offer: SlotOffer, machine: dict[str, Value | Expr], places: list[Card]
    ) -> None:
        self.node = node
        self.position = position
        self.partitionable = offer.partitionable
        self.total = {"cpus": 0, "gpus": 0, **offer.resources}
        self.cards = places
        self.free = self.total | cards.room(places)
        own: dict[str, Value | Expr] = {
            "Name": f"slot{position + 1}@{node.name}",
            "SlotID": position + 1,
            "SlotType": "Partitionable" if self.partitionable else "Static",
            **({"PartitionableSlot": True} if self.partitionable else {}),
            **{spelt(resource): amount for resource, amount in self.total.items()},
            **{f"TotalSlot{spelt(resource)}": amount for resource, amount in self.total.items()},
        }
        if places:
            own |= cards.listed(places) | dict(cards.common(places))
            self.count_free_gpus()
        self.attributes = {name.lower(): (name, value) for name, value in (machine | own).items()}
        self.expressions = [value for value in machine.values() if isinstance(value, Expr)]

    def lookup(self, name: str) -> Value | Expr | None:
        found = self.attributes.get(name) or self.node.readings.get(name)
        return None if found is None else found[1]

    def count_free_gpus(self) -> None:
        """A card may be both in use and unusable, so this cannot be kept up by adding and subtracting."""
        booked = sum(
            lane.share.resources.get("gpus", 0) for lane in self.node.lanes.values() if lane.share.slot == self.position
        )
        vacant = sum(max(0, self.free[key]) for key in {cards.key(card.id) for card in self.cards})
        self.free["gpus"] = min(self.total["gpus"] - booked, vacant)


class Node:
    def __init__(self, record: NodeRecord, roomy: set[Slot]) -> None:
        self._roomy = roomy  # The pool's slots that have a free core, among which the node keeps its own.
        self.record = record
        self.name = record.name
        self.slots: list[Slot] = []
        self.lanes: dict[int, Lane] = {}
        self.readings: dict[str, tuple[str, Value | Expr]] = {}
        self.connected = False
        self.leaving = False  # Its worker is stopping on purpose.
        self.down = False  # Silent for so long that nobody waits for it.
        self.heard_uptime_s = (
            0.0  # On the server's own clock, so that time for which the server was away is not counted.
        )
        self.heard_at = 0.0
        self.joined_at = 0.0
        self.clock_ahead_s: float | None = None  # Of the server's, less the time that its last heartbeat took.
        self.overloaded = False
        self.pause: tuple[str, float] | None = None  # Why, and until what uptime.
        self.pid = 0
        self.release = ""
        self.tasks_taken = 0
        self.left_s: float | None = None  # Of a borrowed machine's allocation, at the last tick.
        self.rebuild()

    @property
    def closed(self) -> str:
        """Why it takes no work now, or "" if it does."""
        if not self.connected or self.leaving:
            return "down"
        if self.record.rules.offline:
            return "offline"
        if self.overloaded:
            return "overloaded"
        return "paused" if self.paused else ""

    @property
    def loan(self) -> Loan | None:
        return self.record.offer.loan if self.record.offer else None

    @property
    def paused(self) -> str:
        """What is wrong with it, by its worker's health check or by a job that it could not start, or ""."""
        offer = self.record.offer
        return (offer.ailment if offer else "") or (self.pause[0] if self.pause else "")

    def rebuild(self) -> None:
        """Make the slots anew, after the offer or the rules have changed."""
        rules, offer = self.record.rules, self.record.offer
        offers = offer.slots if offer else [SlotOffer({"cpus": 1})]
        if len(offers) == 1:
            overrides = {name: n for name, n in (("cpus", rules.cpus), ("gpus", rules.gpus)) if n is not None}
            if offer and offer.cards and "gpus" in overrides:
                overrides["gpus"] = min(overrides["gpus"], len(offer.cards))
            offers = [SlotOffer(offers[0].resources | overrides, offers[0].partitionable)]
        totals = {name: sum(it.resources.get(name, 0) for it in offers) for slot in offers for name in slot.resources}
        machine: dict[str, Value | Expr] = {
            "Start": True,
            **{name: from_wire(field) for name, field in (offer.attributes if offer else {}).items()},
            **{f"Total{spelt(resource)}": amount for resource, amount in ({"gpus": 0} | totals).items()},
            "MyType": "Machine",
            "TargetType": "Job",
            "Machine": self.name,
            "ShortName": self.name.partition(".")[0],
            "Properties": list(rules.properties),
            "TotalSlots": len(offers),
        }
        if places := cards.places(offer, totals.get("gpus", 0)):
            machine["DetectedGPUs"] = ", ".join(dict.fromkeys(card.id for card in places))
        self.withdraw()
        left = iter(places)
        self.slots = [
            Slot(self, position, it, machine, list(islice(left, it.resources.get("gpus", 0))))
            for position, it in enumerate(offers)
        ]
        self._roomy.update(self.slots)
        for lane in self.lanes.values():
            self._book(lane, -1)

    def withdraw(self) -> None:
        self._roomy.difference_update(self.slots)

    def vacancy(self, cores: int, planned: Iterable[Share] = ()) -> tuple[int, list[int]]:
        """The lowest lane number and core numbers that are neither in use nor planned."""
        shares = [*(lane.share for lane in self.lanes.values()), *planned]
        lanes, taken = {share.lane for share in shares}, {core for share in shares for core in share.cores}
        lane = next(number for number in count(1) if number not in lanes)
        return lane, list(islice((core for core in count() if core not in taken), cores))

    def take(self, share: Share, task: TaskId, job: Job) -> Lane:
        lane = self.lanes.get(share.lane)
        if lane is None:
            lane = self.lanes[share.lane] = Lane(self, share)
            self._book(lane, -1)
        lane.tasks[task] = job
        self.tasks_taken += 1
        return lane

    def give_back(self, share: Share, task: TaskId) -> None:
        lane = self.lanes[share.lane]
        del lane.tasks[task]
        if not lane.tasks:
            del self.lanes[share.lane]
            self._book(lane, +1)

    def tasks(self) -> list[tuple[TaskId, Job]]:
        return [item for lane in self.lanes.values() for item in lane.tasks.items()]

    def _book(self, lane: Lane, sign: int) -> None:
        if slot := lane.slot:
            for resource, amount in lane.share.resources.items():
                slot.free[resource] = slot.free.get(resource, 0) + sign * amount
            (self._roomy.add if slot.free["cpus"] > 0 else self._roomy.discard)(slot)
        if "gpus" in lane.share.resources:
            self._book_cards(lane, sign)

    def _book_cards(self, lane: Lane, sign: int) -> None:
        """New settings may have moved a card to another slot, under the job that has it."""
        for key in map(cards.key, lane.share.gpus):
            if holder := next((slot for slot in (lane.slot, *self.slots) if slot and key in slot.free), None):
                holder.free[key] += sign
        for slot in self.slots:
            slot.count_free_gpus()


def shortage(need: Resources, have: Resources) -> str | None:
    """The first resource of which there is too little."""
    for resource, amount in need.items():
        if amount > have.get(resource, 0):
            return resource
    return None


def spelt(resource: str) -> str:
    """A resource's name as an attribute."""
    return _SPELLINGS.get(resource) or resource.capitalize()

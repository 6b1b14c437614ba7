"""Slots as people and running jobs see them, in HTCondor's terms.

A partitionable slot shows what is left of it, and each of its lanes shows as a dynamic slot. A static slot shows as
its lane while it has one.
"""

from collections.abc import Iterator

from roost.classad import Expr
from roost.classad.types import Value
from roost.core import cards
from roost.core.job import Job, Share
from roost.core.machine import Node, Slot, spelt


class SlotAd:
    __slots__ = ("_own", "_slot")

    def __init__(self, slot: Slot | None, own: dict[str, Value | Expr]) -> None:
        self._slot = slot
        self._own = {name.lower(): (name, value) for name, value in own.items()}

    def lookup(self, name: str) -> Value | Expr | None:
        if name in self._own:
            return self._own[name][1]
        return self._slot.lookup(name) if self._slot else None

    def items(self) -> Iterator[tuple[str, Value | Expr]]:
        shared = self._slot.node.readings | self._slot.attributes if self._slot else {}
        return iter((shared | self._own).values())


def allotted(node: Node, share: Share, rank: int = 0, **more: Value) -> SlotAd:
    """What a task was given."""
    slot = node.slots[share.slot] if share.slot is not None and share.slot < len(node.slots) else None
    own: dict[str, Value | Expr] = {"Machine": node.name, "NodeRank": rank, "NodeTasks": share.lines}
    if slot is not None:
        own |= {spelt(resource): share.resources.get(resource, 0) for resource in slot.total}
        own |= {"Name": f"{share.slot_name}@{node.name}", "SlotName": share.slot_name, "State": "Claimed"}
        if slot.cards:
            own |= cards.listed({card.id: card for card in slot.cards if card.id in share.gpus}.values())
        if slot.partitionable:
            own |= {"SlotType": "Dynamic", "DynamicSlot": True, "PartitionableSlot": False}
    return SlotAd(slot, {**own, **more})


def claimed(node: Node, share: Share, job: Job) -> SlotAd:
    """The same, with what the task is doing, which machine policy reads."""
    attempt, origin = job.attempt, job.submission.origin
    assert attempt is not None
    activity = "Vacating" if attempt.stopping else "Suspended" if attempt.frozen_at else "Busy"
    return allotted(
        node,
        share,
        State="Preempting" if attempt.stopping else "Claimed",
        Activity=activity,
        EnteredCurrentState=int(attempt.stopping.at if attempt.stopping else attempt.at),
        EnteredCurrentActivity=int(attempt.stopping.at if attempt.stopping else max(job.entered_at, attempt.at)),
        JobStart=int(attempt.at),
        JobId=job.label,
        RemoteUser=f"{origin.owner}@{origin.uid_domain}",
        RemoteOwner=f"{origin.owner}@{origin.uid_domain}",
        ClientMachine=origin.node,
    )


def listing(node: Node) -> Iterator[SlotAd]:
    for slot in node.slots:
        lanes = sorted((lane for lane in node.lanes.values() if lane.slot is slot), key=lambda lane: lane.number)
        if slot.partitionable or not lanes:
            yield _unclaimed(slot, len(lanes))
        for lane in lanes:
            yield claimed(node, lane.share, next(iter(lane.tasks.values())))


def _unclaimed(slot: Slot, children: int) -> SlotAd:
    node, start = slot.node, slot.lookup("start")
    unwilling = (start.evaluate(slot) if isinstance(start, Expr) else start) is False
    state = "Drained" if node.record.rules.offline else "Owner" if unwilling or node.closed else "Unclaimed"
    own: dict[str, Value | Expr] = {spelt(resource): max(0, slot.free[resource]) for resource in slot.total}
    own |= {
        "State": state,
        "Activity": "Retiring" if state == "Drained" and children else "Idle",
        "EnteredCurrentState": int(node.joined_at),
        "EnteredCurrentActivity": int(node.joined_at),
        "LastHeardFrom": int(node.heard_at),
        "NumDynamicSlots": children,
    }
    if slot.cards:
        free = {card.id: card for card in slot.cards if slot.free[cards.key(card.id)] > 0}
        own["AvailableGPUs"] = list(map(cards.ad_of, free.values()))
    if node.paused:
        own["PauseReason"] = node.paused
    if node.record.rules.offline:
        own |= {"Draining": True, "DrainReason": node.record.rules.note}
    return SlotAd(slot, own)

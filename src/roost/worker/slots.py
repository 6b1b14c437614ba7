"""Divide a machine's resources among its slots."""

from fractions import Fraction

from roost.core.reports import Resources, SlotOffer
from roost.errors import RoostError, quote
from roost.settings import SlotSettings

NEEDED = ("cpus", "memory")  # A slot with none of these could run nothing.


def divide(totals: Resources, kinds: list[SlotSettings], *, static: bool) -> list[SlotOffer]:
    if not kinds:
        kinds = [SlotSettings(count=totals["cpus"]) if static else SlotSettings(partitionable=True)]
    slots = [(kind, SlotOffer({}, kind.partitionable)) for kind in kinds for _ in range(kind.count)]
    if any("gpus" in kind.shares for kind in kinds):
        totals = totals | {"gpus": totals.get("gpus", 0)}  # Even none can be shared out, as in gpus=100%.
    if unknown := {name for kind in kinds for name in kind.shares} - totals.keys():
        raise RoostError(f"a slot has a share of {min(unknown)}, which this node lacks", fix="declare that resource")
    for resource, total in totals.items():
        automatic = []
        for kind, slot in slots:
            share = kind.shares.get(resource, "auto").strip().lower()
            if share == "auto":
                automatic.append(slot)
            else:
                slot.resources[resource] = max(_amount(share, total), resource in NEEDED)
        left = total - sum(slot.resources.get(resource, 0) for _, slot in slots)
        if (short := (len(automatic) if resource in NEEDED else 0) - left) > 0:
            raise RoostError(
                f"the slots need {total + short} of {resource}, and this node has {total}",
                fix="make them fewer or smaller, or declare more (--cpus, --memory)",
            )
        for place, slot in enumerate(automatic):
            each, spare = divmod(left, len(automatic))
            # Three GPUs among four slots must not come to none at all.
            slot.resources[resource] = each + (place < spare and resource not in (*NEEDED, "disk"))
    return [slot for _, slot in slots]


def _amount(share: str, total: int) -> int:
    try:
        if share.endswith("%"):
            return int(total * abs(Fraction(share[:-1])) / 100)
        return int(abs(Fraction(share)) * (total if "/" in share else 1))
    except (ValueError, ZeroDivisionError):
        raise RoostError(
            f"cannot read {quote(share)} as a slot's share", fix="write an amount, a fraction such as 1/4, 25% or auto"
        ) from None

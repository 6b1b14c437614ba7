"""What a machine offers: its size, its resources, its slots and the folder for its jobs."""

from __future__ import annotations

import os
import re

from roost.condor.config.table import Configuration, split_list
from roost.condor.language import constants
from roost.condor.language.lines import read_source
from roost.errors import InputError, quote
from roost.settings import MAX_CPUS, SlotSettings

_BY_INITIAL = {"c": "cpus", "m": "memory", "r": "memory", "d": "disk", "s": "swap", "v": "swap"}
_UNITS = {"k": 1, "m": 2**10, "g": 2**20, "t": 2**30}  # In kilobytes.
_NUMBER = r"\d{1,15}(?:\.\d{0,15})?|\.\d{1,15}"
_PART = rf"auto|(?:{_NUMBER})%|\d{{1,15}}/[1-9]\d{{0,14}}"


def cpus(config: Configuration) -> int | None:
    count, most = config.integer("NUM_CPUS"), config.integer("MAX_NUM_CPUS")
    if not count and not config.truth("COUNT_HYPERTHREAD_CPUS", True):
        count = int(config.value("DETECTED_PHYSICAL_CPUS") or 0)
    if most:
        return min(most, count or int(config.value("DETECTED_CPUS_LIMIT") or most))
    return count or None


def memory_mb(config: Configuration) -> int | None:
    total, reserved = config.integer("MEMORY"), config.integer("RESERVED_MEMORY")
    if not reserved:
        return total or None
    total = total or int(config.value("DETECTED_MEMORY") or 0)
    if reserved >= total:
        raise config.error("RESERVED_MEMORY", f"reserve less than the {total} MB that there are")
    return total - reserved


def execute(config: Configuration) -> str | None:
    """An old file may name a folder of HTCondor's own user. That must not keep the node from starting."""
    if (folder := config.text("EXECUTE")) is None:
        return None
    nearest = folder
    while os.path.isabs(nearest) and not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if os.path.isabs(nearest) and os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
        return folder
    trouble = "cannot be made or written" if os.path.isabs(folder) else "is not an absolute path"
    config.warn("EXECUTE", f"EXECUTE, {quote(folder)}, {trouble}, so jobs run in this node's home")
    return None


def pin_cores(config: Configuration) -> bool | None:
    return config.truth("ASSIGN_CPU_AFFINITY", True) if config.text("ASSIGN_CPU_AFFINITY") else None


def resources(config: Configuration) -> dict[str, int] | None:
    only = [name.lower() for name in config.words("MACHINE_RESOURCE_NAMES")]
    found: dict[str, int] = {}
    # An amount comes before an inventory of the same resource.
    matches = sorted(config.names(r"MACHINE_RESOURCE_(?!NAMES$)(INVENTORY_)?(\w+)"), key=lambda match: bool(match[1]))
    for knob, inventory, name in ((match[0], match[1], match[2].lower()) for match in matches):
        if name in found or (only and name not in only) or (text := config.text(knob)) is None:
            continue
        if name == "gpus" and (_is_discovery(text) or gpus(config)):
            continue  # Cards are detected anyway, and those that are listed are declared.
        if name in ("cpus", "memory", "disk", "swap"):
            raise config.error(knob, "that resource is built in: set NUM_CPUS or MEMORY")
        items = _inventory(config, knob, name, text) if inventory else text
        amount = constants.integer(items)
        if amount is None and not re.fullmatch(r"[\w\s,:./-]*", items.strip('"')):
            raise config.error(knob, "write an amount, or a list of identifiers")
        offline = config.words(f"OFFLINE_MACHINE_RESOURCE_{name}")
        found[name] = sum(it not in offline for it in split_list(items.strip('"'))) if amount is None else amount
    return found or None


def gpus(config: Configuration) -> list[dict[str, object]] | None:
    """Cards that are listed by name. One that is listed several times is shared."""
    text = (config.text("MACHINE_RESOURCE_GPUs") or "").strip('"')
    if not text or constants.integer(text) is not None:
        return None
    offline = config.words("OFFLINE_MACHINE_RESOURCE_GPUs")
    names = [name.removeprefix("CUDA") for name in split_list(text) if name not in offline]
    return [{"id": name, "jobs": names.count(name)} for name in dict.fromkeys(names)]


def _is_discovery(command: str) -> bool:
    return os.path.basename(command.split()[0]) == "condor_gpu_discovery"


def _inventory(config: Configuration, knob: str, name: str, command: str) -> str:
    """What the command gives as Detected<name>."""
    try:
        output = read_source(command + "|")
    except InputError as error:
        config.warn(knob, f"{error.cause}, so this node has no {name}")
        return ""
    if not (line := re.search(rf"(?im)^[ \t]*Detected{name}[ \t]*=(.*)", output)):
        config.warn(knob, f"the command printed no line Detected{name} = ..., so this node has no {name}")
    return line[1].strip() if line else ""


def slot_types(config: Configuration) -> list[tuple[int, int]]:
    """The types of which there are slots, in order, each with how many."""
    counts = {int(match[1]): config.integer(match[0]) for match in config.names(r"NUM_SLOTS_TYPE_(\d{1,6})")}
    return sorted((kind, count) for kind, count in counts.items() if count)


def static_slots(config: Configuration) -> bool | None:
    """Plain `use FEATURE : StaticSlots` follows the number of cores, wherever that is set."""
    kinds = slot_types(config)
    count = config.find(f"NUM_SLOTS_TYPE_{kinds[0][0]}") if len(kinds) == 1 else None
    if count and count.value.upper() == "$(NUM_CPUS)":
        slot = _slot(config, *kinds[0])
        return not (slot.shares or slot.partitionable) or None
    return None


def slots(config: Configuration) -> list[SlotSettings] | None:
    if static_slots(config):
        return None
    if kinds := slot_types(config):
        if sum(count for _, count in kinds) > MAX_CPUS:
            raise config.error(f"NUM_SLOTS_TYPE_{kinds[-1][0]}", f"a node has at most {MAX_CPUS:,} slots")
        return [_slot(config, kind, count) for kind, count in kinds]
    if not (count := config.integer("NUM_SLOTS")):
        return None
    if count > (cores := cpus(config) or int(config.value("DETECTED_CPUS_LIMIT") or count)):
        config.warn("NUM_SLOTS", f"there are only {cores} cores, and so {cores} slots; raise NUM_CPUS for more")
    return [SlotSettings(count=min(count, cores))]


def _slot(config: Configuration, kind: int, count: int) -> SlotSettings:
    knob = f"SLOT_TYPE_{kind}"
    custom = [match[1].lower() for match in config.names(r"MACHINE_RESOURCE_(?:INVENTORY_)?(\w+)")]
    shares: dict[str, str] = {}
    blanket = "auto"
    for item in filter(None, re.split(r"[,\n]", (config.text(knob) or "").lower())):
        name, _, share = (part.strip() for part in item.rpartition("="))
        if not name and re.fullmatch(_PART, share := "".join(share.split())):
            blanket = share
        elif resource := name if name in (*custom, "gpus") else _BY_INITIAL.get(name[:1]):
            shares[resource] = _share(config, knob, resource, share)
        else:
            raise config.error(knob, "write shares such as cpus=2, memory=25%, 1/4; declare other resources first")
    if blanket != "auto":
        shares = dict.fromkeys(("cpus", "memory", "disk", *(resources(config) or ())), blanket) | shares
    shares = {name: share for name, share in shares.items() if name != "swap" and share != "auto"}
    return SlotSettings(count=count, shares=shares, partitionable=config.truth(f"{knob}_PARTITIONABLE", False))


def _share(config: Configuration, knob: str, resource: str, text: str) -> str:
    if re.fullmatch(_PART, share := "".join(text.split())):
        return share
    if resource in ("memory", "disk", "swap") and (size := re.fullmatch(rf"({_NUMBER})([kmgt])b?", share)):
        return str(int(float(size[1]) * _UNITS[size[2]] / (_UNITS["m"] if resource == "memory" else 1)))
    if (amount := constants.integer(text)) is None or amount < 0:
        raise config.error(knob, f"write the share of {resource} as an amount, 1/4, 25% or auto")
    return str(amount)

"""The tables of condor_status: of slots, of machines, and of the pool's other parts, with the totals below them."""

from __future__ import annotations

from roost.condor.query.table import Column, lay_out
from roost.condor.query.values import cell, date, number
from roost.condor.text import duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# The headings of the totals, and the State that each counts.
STATES = {
    "Owner": "Owner",
    "Claimed": "Claimed",
    "Unclaimed": "Unclaimed",
    "Matched": "Matched",
    "Preempting": "Preempting",
    "Drain": "Drained",
    "Backfill": "Backfill",
    "BkIdle": "",
}
COUNTED = ["Arch", "OpSys", "State"]


def _age(heading: str, attribute: str) -> Column:
    return _duration(heading, f"(MyCurrentTime ?: time()) - {attribute}")


def _duration(heading: str, seconds: str) -> Column:
    return Column(heading, 12, seconds, render=lambda value: "[Unknown]" if value is None else duration(number(value)))


def _state_code(state: object, activity: object) -> str:
    """Such as "Ui" for Unclaimed and Idle."""
    return cell(state)[:1] + cell(activity)[:1].lower()


def _or_blank(value: object) -> str:
    return "_" if value is None else cell(value)


NAME = Column("Name", -34, "Name")
PLATFORM = [Column("OpSys", -10, "OpSys"), Column("Arch", -8, "Arch")]
STATE = Column("State", -9, "State")
ACTIVITY = Column("Activity", -8, "Activity")
LOAD = Column("LoadAv", 6, "LoadAvg", render=lambda load: f"{number(load):.3f}")
MEMORY = Column("Mem   ", 6, "Memory")
ACTIVITY_TIME = _age("ActvtyTime", "EnteredCurrentActivity")
MACHINE = Column("Machine", -12, "Machine")
OWN_NAME = Column("Name", -15, "Name")

# By the flag that chooses it.
TABLES = {
    "slots": [NAME, *PLATFORM, STATE, ACTIVITY, LOAD, MEMORY, ACTIVITY_TIME],
    "claimed": [
        NAME,
        *PLATFORM,
        LOAD,
        Column("RemoteUser", -20, "RemoteUser"),
        Column("ClientMachine", 0, "ClientMachine"),
    ],
    "server": [NAME, *PLATFORM, LOAD, Column("Memory", 8, "Memory"), Column("Disk", 9, "Disk")],
    "state": [
        NAME,
        Column("Cpu", -3, "Cpus"),
        MEMORY,
        LOAD,
        _duration("KbdIdle", "KeyboardIdle"),
        STATE,
        _age("StateTime", "EnteredCurrentState"),
        Column("Activ", -5, "Activity"),
        ACTIVITY_TIME,
    ],
    "gpus": [
        NAME,
        Column("ST", -2, "State", "Activity", render=_state_code),
        Column("User", 0, "RemoteUser", render=_or_blank),
        Column("GPUs", 4, "Gpus"),
        Column("GPU-Memory", 0, "GPUs_GlobalMemoryMb", render=_or_blank),
        Column("GPU-Name", 0, "GPUs_DeviceName", render=_or_blank),
    ],
    "schedd": [
        OWN_NAME,
        MACHINE,
        *(Column(f"{kind}Jobs", 10, f"Total{kind}Jobs") for kind in ("Running", "Idle", "Held")),
    ],
    "submitters": [
        OWN_NAME,
        MACHINE,
        *(Column(f"{kind}Jobs", 10, f"{kind}Jobs") for kind in ("Running", "Idle", "Held")),
    ],
    "collector": [OWN_NAME, MACHINE, *(Column(f"{kind}Jobs", 10, f"{kind}Jobs") for kind in ("Running", "Idle"))],
    "negotiator": [OWN_NAME, MACHINE],
    "master": [
        OWN_NAME,
        Column("Version", -14, "split(CondorVersion)[1]"),
        Column("Cpus", 4, "DetectedCpus"),
        Column("Memory", 10, "DetectedMemory", render=lambda memory_mb: f"{number(memory_mb) / 1024:.1f} GB"),
    ],
    "absent": [OWN_NAME, Column("Went Absent", -11, "LastHeardFrom", render=date)],
}

# What a machine's row is made from: these, for each of its slots.
OF_EACH_SLOT = [
    "Machine",
    "Arch",
    "OpSysShortName",
    "OpSysMajorVer",
    "SlotType",
    "State",
    "Activity",
    "Cpus",
    "Gpus",
    "Memory",
    "TotalLoadAvg",
    "RecentJobStarts",
]
COMPACT = [
    Column("Machine", -12),
    Column("Platform", -12),
    *(
        Column(heading, len(heading))
        for heading in ("Slots", "Cpus", "Gpus", " TotalGb", "FreCpu", " FreeGb", " CpuLoad")
    ),
    Column("ST", -2),
    Column("Jobs/Min", 8),
    Column("MaxSlotGb", 9),
]


def machine_rows(rows: list[list[Any]]) -> list[list[str]]:
    """`rows` begin with the values of OF_EACH_SLOT."""
    machines: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        machines.setdefault(cell(row[0]), []).append(dict(zip(OF_EACH_SLOT, row, strict=False)))
    return [_machine_row(name, slots) for name, slots in machines.items()]


def _machine_row(name: str, slots: list[dict[str, Any]]) -> list[str]:
    def total(attribute: str, among: list[dict[str, Any]]) -> float:
        return sum(number(slot[attribute]) for slot in among)

    first = slots[0]
    free = [slot for slot in slots if slot["State"] == "Unclaimed"]
    parts = [slot for slot in slots if slot["SlotType"] != "Partitionable"]
    codes = [_state_code(slot["State"], slot["Activity"]) for slot in slots]
    system = "".join(cell(first[attribute] or "") for attribute in ("OpSysShortName", "OpSysMajorVer")) or "Linux"
    starts = first["RecentJobStarts"]
    return [
        name,
        f"{cell(first['Arch']).lower().replace('x86_64', 'x64')}/{system}",
        str(len(parts)),
        f"{total('Cpus', slots):.0f}",
        f"{total('Gpus', slots):.0f}" if total("Gpus", slots) else "",
        f"{total('Memory', slots) / 1024:.2f}",
        f"{total('Cpus', free):.0f}",
        f"{total('Memory', free) / 1024:.2f}",
        f"{number(first['TotalLoadAvg']) / max(1, total('Cpus', slots)):.2f}",
        "".join(letters[0] if len(set(letters)) == 1 else "*" for letters in zip(*codes, strict=False)),
        "_" if starts is None else f"{number(starts) / 20:.2f}",
        f"{max(number(slot['Memory']) for slot in parts) / 1024:.2f}" if parts else "*",
    ]


def listing(columns: list[Column], rows: list[list[str]]) -> Iterator[str]:
    lines = lay_out(columns, rows)
    yield from (next(lines), "")
    yield from lines


def slot_totals(rows: list[list[Any]]) -> Iterator[str]:
    """`rows` end with the values of COUNTED."""
    platforms: dict[str, list[object]] = {}
    for *_, arch, system, state in rows:
        platforms.setdefault(f"{cell(arch)}/{cell(system)}", []).append(state)
    groups = [*sorted(platforms.items()), ("Total", [row[-1] for row in rows])]
    columns = [Column("", 14), *(Column(heading, 6 if heading == "Drain" else 5) for heading in ("Total", *STATES))]
    counts = [[name, str(len(seen)), *(str(seen.count(state)) for state in STATES.values())] for name, seen in groups]
    *upper, last = listing(columns, counts)
    yield from ("", *upper, "", last)

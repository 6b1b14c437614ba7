"""Slips in an expression. A name that no ad has is no error: it is undefined, and a test of it is never true.

Sites and users invent attributes freely, so an unknown name draws a remark only if it is a slip away from a known one.
"""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from roost.classad import Expr
from roost.classad.reach import SCOPES, reads
from roost.core.ad import DEFAULTS, LIVE
from roost.errors import shorten

MOST_NAMES = 200  # Of one expression, that are looked at.

_OF_SLOTS = """
    Activity Arch AssignedGPUs AvailableGPUs AvailableMemory ClockDay ClockMin CondorLoadAvg CondorPlatform
    CondorVersion ConsoleIdle Containment Cpus CpuBusyTime CpuIsBusy DetectedCpus DetectedMemory Disk DynamicSlot
    EnteredCurrentActivity EnteredCurrentState FileSystemDomain GPUs HasApptainer HasContainer HasDocker HasFileTransfer
    HasSingularity JobId JobStart KernelVersion KeyboardIdle LoadAvg Machine MaxJobRetirementTime Memory Name OpSys
    OpSysAndVer OpSysLegacy OpSysLongName OpSysMajorVer OpSysName OpSysShortName OpSysVer PartitionableSlot Properties
    RemoteOwner RemoteUser ShortName SlotID SlotType Start State TotalCondorLoadAvg TotalCpus TotalDisk TotalGPUs
    TotalJobRunTime TotalLoadAvg TotalMemory TotalSlotCpus TotalSlotDisk TotalSlotGPUs TotalSlotMemory TotalSlots
    UidDomain
"""
_OF_CARDS = "Capability DeviceName DriverVersion GlobalMemoryMb MaxSupportedVersion"
_OF_JOBS = "CurrentTime ServerTime RequestGPUs JobMaxRetries JobSuccessExitCode"
# HTCondor's, which Roost lacks. They are like known names, and are spelt right.
_ALIKE = "GPUsUsage JobStarts MyCurrentTime"

KNOWN = (
    *LIVE,
    *DEFAULTS,
    *f"{_OF_SLOTS} {_OF_JOBS}".split(),
    *(prefix + name for prefix in ("", "GPUs_", "CUDA") for name in _OF_CARDS.split()),
)


def slips(expression: Expr, defined: Iterable[str] = ()) -> Iterator[str]:
    """A sentence for each. `defined` are the attributes that the same file sets."""
    known = {name.lower(): name for name in (*defined, *KNOWN)}
    names = {node.key: node.name for _, node in reads(expression, fallbacks=False)}
    if "exitstatus" in names:
        yield "ExitStatus is always 0; the exit code is ExitCode"
    for key in sorted(names.keys() - known.keys() - SCOPES.keys() - set(_ALIKE.lower().split()))[:MOST_NAMES]:
        if meant := next((name for other, name in known.items() if _is_slip(key, other)), None):
            yield f"there is no attribute {shorten(names[key])}, so it is undefined. Did you mean {meant}?"


def _is_slip(typed: str, known: str) -> bool:
    """One letter wrong or two swapped, or in a long name a little more. Among short ones, Rack is no slip for Rank."""
    typed, known = typed.replace("_", ""), known.replace("_", "")
    if typed == known:
        return True
    if min(len(typed), len(known)) < 4 or abs(len(typed) - len(known)) > 2 or typed.rstrip("0123456789") == known:
        return False
    if len(known) >= 10 and SequenceMatcher(None, typed, known).ratio() >= 0.9:
        return True
    is_short = len(known) < 6
    while typed and typed[0] == known[:1]:
        typed, known = typed[1:], known[1:]
    while typed and typed[-1] == known[-1:]:
        typed, known = typed[:-1], known[:-1]
    return (max(len(typed), len(known)) == 1 and not is_short) or (len(typed) == 2 and typed == known[::-1])

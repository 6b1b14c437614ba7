"""What this machine offers: its hardware as far as we may use it, and the attributes that HTCondor would give it."""

import os
import platform
import re
import sys

import psutil

from roost.classad import ClassAdSyntaxError, parse, simplify
from roost.classad.wire import to_wire
from roost.core.description import Field
from roost.core.reports import Offer
from roost.errors import RoostError
from roost.hardware import detect_cpus, detect_memory_mb
from roost.settings import Settings
from roost.worker.gpus import Gpus
from roost.worker.slots import divide

POLICY = frozenset({"start", "suspend", "continue", "preempt", "kill", "wantsuspend", "wantvacate", "rank"})
ARCHITECTURES = {"x86_64": "X86_64", "i386": "INTEL", "i686": "INTEL", "ppc64": "PPC64"}  # Others keep their names.
DISTRIBUTIONS = {
    "almalinux": "AlmaLinux", "amzn": "AmazonLinux", "centos": "CentOS", "debian": "Debian", "fedora": "Fedora",
    "opensuse-leap": "openSUSE", "rhel": "RedHat", "rocky": "Rocky", "scientific": "SL", "sles": "SLES",
    "ubuntu": "Ubuntu",
}  # fmt: skip


def make_offer(settings: Settings, execute: str, gpus: Gpus | None = None) -> Offer:
    cpus, memory_mb = detect_cpus(), detect_memory_mb()
    cards, gpu_note = (gpus or Gpus()).offered(settings)
    slots = []
    if settings.worker:
        totals = {
            "cpus": settings.cpus or cpus,
            "memory": settings.memory_mb or memory_mb,
            "disk": _free_disk_kb("/" if _awaits_mount(settings, execute) else execute),
            **{name.lower(): amount for name, amount in settings.resources.items()},
        }
        if cards:
            totals["gpus"] = min(totals.get("gpus", len(cards)), len(cards))
        slots = divide(totals, settings.slots, static=settings.static_slots)
    system = os.uname()
    found = {
        "OpSys": "LINUX",
        "Arch": ARCHITECTURES.get(system.machine, system.machine),
        **_distribution(),
        "KernelVersion": system.release,
        "Uname": " ".join(system),
        "FileSystemDomain": settings.filesystem_domain or system.nodename,
        "UidDomain": settings.uid_domain or system.nodename,
        "WorkerPython": sys.executable,  # With which a job can start a worker for another pool.
        "HasFileTransfer": True,
        "HasFileTransferPluginMethods": "file,http,https",
        # Under a quota, which cores are really free is known only to whoever set it.
        "PinsCores": settings.pin_cores and cpus == len(os.sched_getaffinity(0)),
        "DetectedCpus": cpus,
        "DetectedMemory": memory_mb,
        **({"GPUsNote": gpu_note} if gpu_note else {}),
        "TotalSwap": psutil.swap_memory().total // 1024,
    }
    own = {name: _field(name, text) for name, text in settings.attributes.items()}
    replaced = {name.lower() for name in own}
    attributes = {name: value for name, value in found.items() if name.lower() not in replaced} | own
    has_scripts = bool(settings.prologue or settings.epilogue)
    return Offer(slots, attributes, settings.may_submit, has_scripts=has_scripts, cards=cards)


def has_policy(offer: Offer) -> bool:
    return any(name.lower() in POLICY and isinstance(field, dict) for name, field in offer.attributes.items())


def _field(name: str, text: str) -> Field:
    try:
        return to_wire(simplify(parse(text, old=True)))
    except ClassAdSyntaxError as error:
        raise RoostError(f"cannot read the attribute {name}: {error}", fix="a string needs double quotes") from None


def _distribution() -> dict[str, Field]:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    name = DISTRIBUTIONS.get(release.get("ID", ""), "LINUX")
    major, minor, *_ = map(int, [*re.findall(r"\d+", release.get("VERSION_ID", "")), 0, 0])
    return {
        "OpSysName": name,
        "OpSysShortName": name,
        "OpSysLongName": release.get("PRETTY_NAME", name),
        "OpSysMajorVer": major,
        "OpSysVer": major * 100 + minor,
        "OpSysAndVer": f"{name}{major}",
        "OpSysLegacy": "LINUX",
    }


def _awaits_mount(settings: Settings, execute: str) -> bool:
    """If so, making the folder now could put it on the wrong disk. The health check makes it, and we offer anew."""
    return bool(settings.required_mounts) and not os.path.isdir(execute)


def _free_disk_kb(execute: str) -> int:
    try:
        os.makedirs(execute, exist_ok=True)
        return psutil.disk_usage(execute).free // 1024
    except OSError as error:
        raise RoostError(
            f"cannot make the folder for jobs, {execute}: {error.strerror}",
            fix="set `execute` (EXECUTE in a condor_config) to a folder that you can write",
        ) from None

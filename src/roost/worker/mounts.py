"""What is mounted where on this machine, named so that another machine can recognise what it has mounted too."""

import os
import re
import socket

import psutil

from roost.core.disks import NFS
from roost.core.reports import Disks

_OF_THE_SYSTEM = ("/proc/", "/sys/", "/dev/", "/run/", "/etc/", "/snap/", "/var/lib/")
_SHARED_BY_NAME = ("cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph", "afs", "panfs", "wekafs", "fuse.glusterfs")


def detect_disks() -> Disks:
    with open("/proc/self/mountinfo", "rb") as table, open("/proc/sys/kernel/random/boot_id") as boot:
        mounts = read_mounts(os.fsdecode(table.read()), boot.read().strip())
    addresses = {
        entry.address
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6) and not entry.address.startswith(("127.", "::1", "fe80"))
    }
    return Disks(os.uname().nodename, mounts, sorted(addresses))


def read_mounts(table: str, boot: str) -> dict[str, tuple[str, str]]:
    """`table` is as in proc_pid_mountinfo(5). A device's number names a volume only within one `boot` of one kernel."""
    mounts: dict[str, tuple[str, str]] = {}
    on_demand: tuple[str, ...] = ()
    for line in table.splitlines():
        front, _, back = line.partition(" - ")
        device, top, point = map(_unescape, front.split(" ")[2:5])
        kind, source, options = map(_unescape, back.split(" ")[:3])
        if f"{point}/".startswith(_OF_THE_SYSTEM) or point.startswith(on_demand):
            continue
        if kind in ("nfs", "nfs4"):
            host, _, exported = source.partition(":/")
            address = re.search(r"(?:^|,)addr=([^,]+)", options)
            volume, top = NFS + (address[1] if address else host), "/" + exported
        elif kind == "autofs" and "indirect" in options.split(","):
            volume = f"{kind}:{source}"
            on_demand += (f"{point}/",)  # What is below comes and goes, and one map gives all machines the same.
        else:
            volume = f"{kind}:{source}" if kind in _SHARED_BY_NAME else f"{boot}:{device}"
        mounts[point] = volume, top
    return mounts


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field)

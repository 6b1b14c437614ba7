"""The cores and memory that this process may use: the machine's, less what affinity and cgroups withhold."""

import contextlib
import math
import os
from collections.abc import Iterator

MB = 1024 * 1024
CGROUPS = "/sys/fs/cgroup"


def detect_cpus(root: str = CGROUPS, membership: str = "/proc/self/cgroup") -> int:
    cpus = len(os.sched_getaffinity(0))
    for folder in _cgroups("cpu", root, membership):
        quota = _numbers(f"{folder}/cpu.max") or _numbers(f"{folder}/cpu.cfs_quota_us", f"{folder}/cpu.cfs_period_us")
        if quota and quota[0] > 0:
            cpus = min(cpus, math.ceil(quota[0] / quota[1]))
    return cpus


def detect_memory_mb(root: str = CGROUPS, membership: str = "/proc/self/cgroup") -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups("memory", root, membership):
        limits += _numbers(f"{folder}/memory.max") + _numbers(f"{folder}/memory.limit_in_bytes")
    return min(limits) // MB


def _cgroups(controller: str, root: str, membership: str) -> Iterator[str]:
    """Our group and those above it, in version 1 or 2. A container may see its own group as the top."""
    with contextlib.suppress(OSError), open(membership, "rb") as file:
        for line in os.fsdecode(file.read()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                parts = path.rstrip("/").split("/")
                for depth in range(len(parts)):
                    yield f"{root}/{controllers}" + "/".join(parts[: depth + 1])


def _numbers(*paths: str) -> list[int]:
    """Empty if a file is absent or says "max"."""
    numbers: list[int] = []
    try:
        for path in paths:
            with open(path, "rb") as file:
                numbers += map(int, file.read().split())
    except (OSError, ValueError):
        return []
    return numbers

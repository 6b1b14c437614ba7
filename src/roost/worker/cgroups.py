"""A cgroup (version 2) for each keeper, where a subtree has been delegated to this node.

The keeper lives in its group and its jobs inherit that, so no job pays for making one. The group adds two things to
what a keeper does anyway: nothing in it survives the keeper, and with the memory controller a job cannot take the
machine down between two measurements.

Nothing outside the subtree is written, and no process but a keeper is ever moved. The kernel passes a controller on
only from a group with no processes of its own, so for memory the daemons must be in a subgroup already.
"""

import contextlib
import os
import pwd
import sys
import time
from pathlib import Path
from typing import NamedTuple

from roost.worker.wire import KEEPER_PREFIX

MOUNTS = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified")
EMPTY_WITHIN_S = 2.0
# The kernel cannot tell the job from its keeper, nor spare one that is only just over. Measuring does both.
HEADROOM, KEEPER_MB = 1.1, 64


class Subtree(NamedTuple):
    path: str  # "" if there is none.
    description: str  # For `roost status`.


def find_subtree(given: str | None) -> Subtree:
    path = given or _delegated()
    if not path:
        return Subtree("", "process tracking and sampling")
    # To move a process, one needs this right in a group that is above both its old place and its new.
    is_within = os.geteuid() == 0 or (own_group() + "/").startswith(path.rstrip("/") + "/")
    if not (is_within and os.access(f"{path}/cgroup.subtree_control", os.W_OK)):
        return Subtree("", f"process tracking and sampling, since {path} is no cgroup v2 that is delegated to it")
    try:
        _write(f"{path}/cgroup.subtree_control", "+memory")
    except OSError:
        return Subtree(path, "cgroup v2 for processes, and sampling for memory")
    return Subtree(path, "cgroup v2")


def own_group() -> str:
    mount = next((it for it in MOUNTS if os.path.exists(f"{it}/cgroup.controllers")), None)
    lines = Path("/proc/self/cgroup").read_text().splitlines() if mount else []
    return next((f"{mount}{line[3:]}".rstrip("/") for line in lines if line.startswith("0::")), "")


def _delegated() -> str:
    """systemd marks a unit that has Delegate=yes. The name shows that it is ours, and not one we were started from."""
    own = own_group()
    for path in (own, os.path.dirname(own)):
        for mark in ("user.delegate", "trusted.delegate") if os.path.basename(path).startswith("roost") else ():
            with contextlib.suppress(OSError):
                if os.getxattr(path, mark) == b"1":
                    return path
    return ""


def _write(path: str, text: str) -> None:
    with open(os.open(path, os.O_WRONLY), "wb", buffering=0) as file:
        file.write(text.encode())


def group_of(subtree: str, keeper: str) -> str:
    return subtree and f"{subtree}/{KEEPER_PREFIX}{keeper}"


def enter(group: str, owner: str | None) -> None:
    """In a new keeper, before it becomes `owner`, who may then set the limit but not leave the group."""
    try:
        os.mkdir(group)
        _write(f"{group}/cgroup.procs", "0")
        if owner and os.path.exists(limit := f"{group}/memory.max"):
            os.chown(limit, pwd.getpwnam(owner).pw_uid, -1)
    except (OSError, KeyError) as error:
        print(f"keeper: going on without the cgroup {group}: {error}", file=sys.stderr)


def remove(group: str) -> None:
    """Kill whatever a keeper has left, even if it runs as another user."""
    with contextlib.suppress(OSError):  # Linux has this since 5.14.
        _write(f"{group}/cgroup.kill", "1")
    until = time.monotonic() + EMPTY_WITHIN_S
    while os.path.isdir(group) and time.monotonic() < until:
        try:
            for folder, _, _ in os.walk(group, topdown=False):
                os.rmdir(folder)
        except OSError:
            time.sleep(0.01)


class Ceiling:
    """The memory beyond which the kernel itself kills a keeper's job. It drops file cache first."""

    def __init__(self, group: str) -> None:
        self._group = group if group and os.access(f"{group}/memory.max", os.W_OK) else ""
        self._limit_mb: int | None = None
        self._hits = 0

    def set(self, limit_mb: int | None) -> None:
        if self._group and limit_mb != self._limit_mb:
            self._limit_mb, most = limit_mb, "max"
            with contextlib.suppress(OSError):
                if limit_mb is not None:  # What earlier jobs left in /dev/shm is still charged here.
                    most = str(int(limit_mb * HEADROOM + KEEPER_MB) * 2**20 + self._figure("memory.stat", "shmem"))
                _write(f"{self._group}/memory.max", most)

    def passed_kb(self) -> int:
        """If the job has hit it since we last asked, the least that it must have used. Otherwise 0."""
        if self._limit_mb is None:
            return 0
        before, self._hits = self._hits, self._figure("memory.events", "oom")
        return int(self._limit_mb * HEADROOM * 1024) if self._hits > before else 0

    def _figure(self, name: str, key: str) -> int:
        words = Path(self._group, name).read_text().split()
        return int(words[words.index(key) + 1])

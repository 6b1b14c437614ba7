"""The processes below this one.

A keeper is a subreaper: whatever a job does to detach, its orphans become the keeper's children. So "the job's
processes" are simply the keeper's descendants, and "none is left" is the kernel's answer to one `wait4`. Only when
some are left, or a job lives long enough to be measured, is /proc read.
"""

import contextlib
import ctypes
import os
import resource
import signal
import time
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from roost.core.reports import Usage

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
FREEZE_ROUNDS = 20
OOM_PREFERENCE = 500  # Of 1000.
TICKS_PER_S = os.sysconf("SC_CLK_TCK")

_libc = ctypes.CDLL(None, use_errno=True)


def _prctl(option: int, argument: object) -> None:
    zero = ctypes.c_ulong(0)
    if _libc.prctl(option, argument, zero, zero, zero):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def die_with_parent() -> None:
    _prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def adopt_orphans() -> None:
    _prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def stand_first_for_oom() -> None:
    """If the machine does run out of memory, the kernel should kill a job, and not the server or someone's editor."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "r+b", buffering=0) as file:
        if int(file.read()) < OOM_PREFERENCE:
            os.pwrite(file.fileno(), b"%d" % OOM_PREFERENCE, 0)


def allow_many_descriptors() -> tuple[int, int]:
    """Each running job costs one. Return the limits as they were."""
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return usual, most


class Process(NamedTuple):
    pid: int
    user_s: float  # With the children that it has waited for.
    system_s: float
    virtual_kb: int


def _read(pid: int, name: str) -> bytes:
    """Empty if the process has gone, or is not ours to see."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def descendants(spared: Container[int] = ()) -> list[Process]:
    """Parents come before their children. Those that are `spared` are left out, with all that is below them.

    Every keeper does this to every process of the machine, so it makes one read for each, where psutil makes three.
    """
    children: dict[int, list[tuple[int, bytes]]] = {}
    for pid in _pids():
        if stat := _read(pid, "stat").rpartition(b")")[2]:  # See proc_pid_stat(5). This starts at its third field.
            children.setdefault(int(stat.split(None, 2)[1]), []).append((pid, stat))
    found = [child for child in children.pop(os.getpid(), ()) if child[0] not in spared]
    for pid, _ in found:
        found += children.pop(pid, ())
    return [_describe(pid, stat.split()) for pid, stat in found]


def _describe(pid: int, fields: list[bytes]) -> Process:
    user, system, children_user, children_system = (int(ticks) / TICKS_PER_S for ticks in fields[11:15])
    return Process(pid, user + children_user, system + children_system, int(fields[20]) // 1024)


def _sum_kb(pid: int, name: str, *fields: bytes) -> int | None:
    parts = _read(pid, name).split()
    found = [int(parts[parts.index(field) + 1]) for field in fields if field in parts]
    return sum(found) if found else None


def _own_kb(pid: int) -> int:
    """Its resident memory, less the files that it has mapped, which are cache."""
    return _sum_kb(pid, "status", b"RssAnon:", b"RssShmem:") or 0


def _proportional_kb(pid: int) -> int:
    """The same, with each shared page divided among the sharers. This is slow to find out."""
    return _sum_kb(pid, "smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:") or _own_kb(pid)


def signal_each(pids: Iterable[int], number: int) -> int:
    """Return how many were ours to signal: one that `sudo` started is not."""
    count = 0
    for pid in pids:
        with contextlib.suppress(PermissionError):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
            count += 1
    return count


def kill_marked(variable: str, value: str) -> None:
    """Kill every process that has this in its environment, and return when they are dead."""
    while signal_each(_marked(f"{variable}={value}"), signal.SIGKILL):
        time.sleep(0.01)


def _marked(entry: str) -> list[int]:
    return [pid for pid in _pids() if entry.encode() in _read(pid, "environ").split(b"\0")]


class Family:
    """A keeper's descendants: the current task's processes, and the keeper's own errands, which are kept apart."""

    def __init__(self) -> None:
        self.errands: set[int] = set()
        self.childless = True  # As of the last `reap`.
        self.mark = ""  # While set, any process with this NAME=value is a member, as one that a daemon started for us.
        self._watchers: dict[int, Callable[[int], None]] = {}
        self._own_peak_kb = 0
        self.reset_usage()

    def reset_usage(self) -> None:
        self._reaped_user_s = self._reaped_system_s = self._user_s = self._system_s = 0.0
        self._memory_kb = self._virtual_kb = self._count = 0

    def watch(self, pid: int, on_exit: Callable[[int], None]) -> None:
        """`on_exit` gets the child's wait status."""
        self._watchers[pid] = on_exit
        self.childless = False

    def reap(self) -> None:
        while True:
            try:
                pid, status, used = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                self.childless = True
                return
            if not pid:
                return
            if pid in self.errands:
                self.errands.remove(pid)
            else:
                self._charge(used)
            if on_exit := self._watchers.pop(pid, None):
                on_exit(status)

    def _charge(self, used: resource.struct_rusage) -> None:
        self._reaped_user_s += used.ru_utime
        self._reaped_system_s += used.ru_stime
        # A spawned process inherits the peak of its parent, so a figure that is no greater than ours says nothing.
        if used.ru_maxrss > self._own_peak_kb:
            self._own_peak_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + 1024
            if used.ru_maxrss > self._own_peak_kb:
                self._memory_kb = max(self._memory_kb, used.ru_maxrss)

    def members(self) -> list[int]:
        return [] if self.childless and not self.mark else [process.pid for process in self._live()]

    def _live(self) -> list[Process]:
        live = descendants(self.errands)
        for pid in set(_marked(self.mark)).difference(it.pid for it in live) if self.mark else ():
            if stat := _read(pid, "stat").rpartition(b")")[2]:
                live.append(_describe(pid, stat.split()))
        return live

    def signal(self, number: int) -> None:
        signal_each(self.members(), number)

    def freeze(self) -> None:
        """A process may fork between our look and our signal, so look until there is nobody new."""
        stopped: set[int] = set()
        for _ in range(FREEZE_ROUNDS):
            if not (new := [pid for pid in self.members() if pid not in stopped]):
                return
            signal_each(new, signal.SIGSTOP)
            stopped.update(new)

    def measure(self, limit_mb: int | None) -> int:
        """Return the KB of memory in use now."""
        live = self._live()
        resident_kb = sum(_own_kb(process.pid) for process in live)
        if limit_mb is not None and resident_kb > limit_mb * 1024 and len(live) > 1:
            # Nobody is stopped for pages that were counted twice.
            resident_kb = sum(_proportional_kb(process.pid) for process in live)
        self._user_s = max(self._user_s, self._reaped_user_s + sum(process.user_s for process in live))
        self._system_s = max(self._system_s, self._reaped_system_s + sum(process.system_s for process in live))
        self._memory_kb = max(self._memory_kb, resident_kb)
        self._virtual_kb = max(self._virtual_kb, sum(process.virtual_kb for process in live))
        self._count = max(self._count, len(live))
        return resident_kb

    def note_memory(self, used_kb: int) -> None:
        self._memory_kb = max(self._memory_kb, used_kb)

    def usage(self, wall_s: float, disk_kb: int) -> Usage:
        user_s, system_s = max(self._user_s, self._reaped_user_s), max(self._system_s, self._reaped_system_s)
        return Usage(wall_s, user_s, system_s, self._memory_kb, self._virtual_kb, disk_kb, self._count)

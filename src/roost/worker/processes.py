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

import psutil

from roost.core.reports import Usage

PR_SET_NAME = 15
PR_SET_CHILD_SUBREAPER = 36
FREEZE_ROUNDS = 20

_libc = ctypes.CDLL(None, use_errno=True)


def _prctl(option: int, argument: object) -> None:
    zero = ctypes.c_ulong(0)
    if _libc.prctl(option, argument, zero, zero, zero):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def set_name(name: str) -> None:
    """What `ps` and `top` show."""
    _prctl(PR_SET_NAME, name.encode())


def adopt_orphans() -> None:
    _prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def descendants(spared: Container[int] = ()) -> list[psutil.Process]:
    """Parents come before their children. Those that are `spared` are left out, with all that is below them."""
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
    found = [child for child in children.pop(os.getpid(), ()) if child.pid not in spared]
    for process in found:
        found += children.pop(process.pid, ())
    return found


def signal_each(processes: Iterable[psutil.Process], number: int) -> int:
    """Return how many were ours to signal: one that `sudo` started is not."""
    count = 0
    for process in processes:
        with contextlib.suppress(PermissionError):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)
            count += 1
    return count


def kill_marked(variable: str, value: str) -> None:
    """Kill every process that has this in its environment, and return when they are dead."""
    while True:
        marked = []
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error):
                if (process := psutil.Process(pid)).environ().get(variable) == value:
                    marked.append(process)
        if not signal_each(marked, signal.SIGKILL):
            return
        time.sleep(0.01)


class Family:
    """A keeper's descendants: the current task's processes, and the keeper's own errands, which are kept apart."""

    def __init__(self) -> None:
        self.errands: set[int] = set()
        self.childless = True  # As of the last `reap`.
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

    def members(self) -> list[psutil.Process]:
        return [] if self.childless else descendants(self.errands)

    def signal(self, number: int) -> None:
        signal_each(self.members(), number)

    def freeze(self) -> None:
        """A process may fork between our look and our signal, so look until there is nobody new."""
        stopped: set[int] = set()
        for _ in range(FREEZE_ROUNDS):
            if not (new := [process for process in self.members() if process.pid not in stopped]):
                return
            signal_each(new, signal.SIGSTOP)
            stopped.update(process.pid for process in new)

    def measure(self) -> None:
        user_s, system_s = self._reaped_user_s, self._reaped_system_s
        resident = virtual = count = 0
        for process in self.members():
            with contextlib.suppress(psutil.Error):
                times, memory = process.cpu_times(), process.memory_info()
                user_s += times.user + times.children_user
                system_s += times.system + times.children_system
                resident += memory.rss
                virtual += memory.vms
                count += 1
        self._user_s, self._system_s = max(self._user_s, user_s), max(self._system_s, system_s)
        self._memory_kb = max(self._memory_kb, resident // 1024)
        self._virtual_kb = max(self._virtual_kb, virtual // 1024)
        self._count = max(self._count, count)

    def usage(self, wall_s: float, disk_kb: int) -> Usage:
        user_s, system_s = max(self._user_s, self._reaped_user_s), max(self._system_s, self._reaped_system_s)
        return Usage(wall_s, user_s, system_s, self._memory_kb, self._virtual_kb, disk_kb, self._count)

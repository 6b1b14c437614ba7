"""Find a home's processes, without ever mistaking another for one of them.

Numbers are reused, so a record names a process by its number, its start time and the boot that it belongs to.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable

from roost.home import Home

MARK = "ROOST_DAEMON"  # In the environment of the daemons, and so of keepers: the path of their home.
STEP_ASIDE = {"worker": signal.SIGUSR1, "server": signal.SIGTERM, "relay": signal.SIGTERM}  # Jobs go on.
GRACE_S = 10


def roles(home: Home) -> tuple[str, ...]:
    if home.may_fail_over:
        return "server", "relay", "worker"
    return "relay" if home.joined else "server", "worker"


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._identity = _identity(pid)

    @classmethod
    def find(cls, home: Home, role: str) -> Process | None:
        return cls.read(f"{home.run}/{role}.pid")

    @classmethod
    def read(cls, path: str) -> Process | None:
        try:
            with open(path) as file:
                process = cls(int(file.readline()))
                return process if file.readline().strip() == process._identity else None
        except (OSError, ValueError):
            return None

    def record(self, home: Home, role: str) -> None:
        self.write(f"{home.run}/{role}.pid")

    def write(self, path: str) -> None:
        with open(path, "w") as file:
            file.write(f"{self.pid}\n{self._identity}\n")

    def alive(self) -> bool:
        return self._identity is not None and _identity(self.pid) == self._identity

    def send(self, number: int) -> None:
        if self.alive():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, number)

    def catches(self, number: int) -> bool:
        caught = _read(f"/proc/{self.pid}/status").partition(b"\nSigCgt:")[2].split(None, 1)
        return bool(caught and int(caught[0], 16) >> (number - 1) & 1)

    def stop(self, number: int, grace_s: float = GRACE_S) -> None:
        """Ask it to end, insist if it does not, and return when it has gone."""
        self.send(number)
        self.send(signal.SIGCONT)
        if not wait_until(lambda: not self.alive(), grace_s):
            self.send(signal.SIGKILL)
            wait_until(lambda: not self.alive(), GRACE_S)


def wait_until(condition: Callable[[], object], patience_s: float) -> bool:
    began = time.monotonic()
    while not condition():
        waited = time.monotonic() - began
        if waited > patience_s:
            return False
        time.sleep(min(0.005 + waited / 20, 0.2))
    return True


def members(home: Home) -> list[Process]:
    """The daemons, keepers and jobs of this home, known by their environment, and all their descendants."""
    children: dict[int, list[int]] = {}
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if fields := _stat(pid):
            children.setdefault(int(fields[1]), []).append(pid)
            if _belongs(pid, home):
                found.append(pid)
    for pid in found:
        found += children.pop(pid, [])
    return [Process(pid) for pid in {*found} - {os.getpid()}]


def kill_members(home: Home) -> list[Process]:
    """Kill what an orderly stop has left. Gives those that will not die."""

    def all_gone() -> bool:
        left = members(home)
        for process in left:
            process.send(signal.SIGKILL)
        return not left

    return [] if wait_until(all_gone, GRACE_S) else members(home)


def _belongs(pid: int, home: Home) -> bool:
    environment = dict(entry.partition(b"=")[::2] for entry in _read(f"/proc/{pid}/environ").split(b"\0"))
    path = environment.get(b"ROOST_HOME" if b"ROOST_TASK" in environment else MARK.encode())
    if path is None:
        return False
    # In another mount namespace, the same path may be another home.
    with contextlib.suppress(OSError):
        return os.path.samefile(b"/proc/%d/root%s" % (pid, path), home.path)
    with contextlib.suppress(OSError):  # The home may have been deleted under its processes.
        return path == os.fsencode(home.path) and os.path.samefile(f"/proc/{pid}/ns/mnt", "/proc/self/ns/mnt")
    return False


def _identity(pid: int) -> str | None:
    fields = _stat(pid)
    return (fields[19] + b"@" + _read("/proc/sys/kernel/random/boot_id").strip()).decode() if fields else None


def _stat(pid: int) -> list[bytes]:
    """The fields of proc_pid_stat(5) from the state on, or none if the process has ended."""
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return [] if fields and fields[0] in b"ZX" and int(fields[17]) <= 1 else fields  # Threads may outlive the first.


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""

"""The attributes of a machine that change: load, free memory, the clock, and how long nobody has typed."""

import contextlib
import glob
import math
import os
import time

import psutil

from roost.core.description import Field

LOAD_PERIOD_S = 60  # Of the kernel's first load average.
CONSOLES = ("/dev/console", "/dev/tty[0-9]*", "/dev/input/mice")
TERMINALS = "/dev/pts/[0-9]*"


class Readings:
    def __init__(self) -> None:
        self._taken_at = time.monotonic()
        self._job_load = 0.0
        self._consoles = [path for pattern in CONSOLES for path in glob.glob(pattern)]
        self._interrupts = _keyboard_interrupts()
        self._typed_at = psutil.boot_time()

    def take(self, cores_busy: float) -> dict[str, Field]:
        """Our jobs' share of the load fades as the kernel's average does, so that it is never taken for the owner's."""
        before, self._taken_at = self._taken_at, time.monotonic()
        self._job_load = cores_busy + (self._job_load - cores_busy) * math.exp(
            (before - self._taken_at) / LOAD_PERIOD_S
        )
        load = round(os.getloadavg()[0], 2)
        job_load = min(round(self._job_load, 2), load)
        now = time.time()
        if self._interrupts and (interrupts := _keyboard_interrupts()) != self._interrupts:
            self._interrupts, self._typed_at = interrupts, now
        console_at = max(self._typed_at, _last_read(self._consoles))
        keyboard_at = max(console_at, _last_read(glob.glob(TERMINALS)))
        clock = time.localtime(now)
        return {
            "LoadAvg": load,
            "TotalLoadAvg": load,
            "CondorLoadAvg": job_load,
            "TotalCondorLoadAvg": job_load,
            "KeyboardIdle": max(0, int(now - keyboard_at)),
            "ConsoleIdle": max(0, int(now - console_at)),
            "MyCurrentTime": round(now),
            "ClockMin": clock.tm_hour * 60 + clock.tm_min,
            "ClockDay": (clock.tm_wday + 1) % 7,  # Sunday is 0.
            "AvailableMemory": psutil.virtual_memory().available // 2**20,
        }


def _last_read(devices: list[str]) -> float:
    latest = 0.0
    for device in devices:
        with contextlib.suppress(OSError):
            latest = max(latest, os.stat(device).st_atime)
    return latest


def _keyboard_interrupts() -> list[bytes]:
    """A graphical session reads no terminal, but a built-in keyboard or touchpad still counts its interrupts."""
    try:
        with open("/proc/interrupts", "rb") as file:
            return [line for line in file if b"i8042" in line]
    except OSError:
        return []

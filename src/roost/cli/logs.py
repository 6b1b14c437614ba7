"""Keep a home's logs small, from the supervisor.

Keepers and file helpers write to the worker's log for weeks, as other users, and cannot be asked to reopen it. So a
full log is copied and then emptied in place: all who hold it append, and simply go on at its new end. The kernel says
when a log has been written to, so an idle node is not woken.
"""

import contextlib
import fcntl
import glob
import os
import signal
import time

LOG_LIMIT = 10 * 1024 * 1024
OLD_LOGS = 3
WRITTEN = signal.SIGIO  # What F_NOTIFY sends. Whoever makes a `Rotation` has blocked it.
SETTLE_S = 1.0  # However busy a log is, it is looked at no more often.
UNWATCHED_S = 60.0  # For a kernel that has no F_NOTIFY.


class Rotation:
    def __init__(self, folder: str) -> None:
        self.due_at: float | None = 0.0
        self._folder = folder
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)

    def on_written(self) -> None:
        self.due_at = time.monotonic() + SETTLE_S

    def attend(self) -> None:
        if self.due_at is None or self.due_at > time.monotonic():
            return
        try:
            fcntl.fcntl(self._descriptor, fcntl.F_NOTIFY, fcntl.DN_MODIFY)  # For one signal only.
            self.due_at = None
        except OSError:
            self.due_at = time.monotonic() + UNWATCHED_S
        for path in glob.glob(f"{glob.escape(self._folder)}/*.log"):
            with contextlib.suppress(OSError):
                if os.path.getsize(path) > LOG_LIMIT:
                    _rotate(path)


def _rotate(path: str) -> None:
    for number in range(OLD_LOGS, 1, -1):
        with contextlib.suppress(FileNotFoundError):
            os.replace(f"{path}.{number - 1}", f"{path}.{number}")
    with open(path, "r+b", buffering=0) as log:
        try:
            with open(f"{path}.1", "wb") as old:
                log.seek(max(0, os.path.getsize(path) - 2 * LOG_LIMIT))  # Of a flood, only the end is kept.
                old.write(log.read(2 * LOG_LIMIT))
                old.flush()
                old.write(log.read(LOG_LIMIT))  # What came meanwhile.
                log.truncate(0)
        except OSError:
            log.truncate(0)  # The disk is full, and needs the room more than we need the lines.

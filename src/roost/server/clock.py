"""How long the server has been able to listen.

Leases are timed by this, so a frozen or sleeping server blames nobody.
"""

import time


class Uptime:
    def __init__(self) -> None:
        self._seconds = 0.0
        self._read_at = time.monotonic()

    def read(self, longest_gap_s: float) -> float:
        """The caller reads it more often than `longest_gap_s`, so any longer gap was spent frozen."""
        now = time.monotonic()
        self._seconds += min(now - self._read_at, longest_gap_s)
        self._read_at = now
        return self._seconds

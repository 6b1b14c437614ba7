"""Whether, when and why a task is to end before its time. Of several orders, the earliest counts."""

import time
from typing import Literal

from roost.worker.events import NEVER

Cause = Literal["stopped", "recalled", "interrupted", "walltime", "cputime", "memory"]


class Stopping:
    # Most tasks never change these.
    at = kill_at = NEVER
    leave_at = NEVER  # The node is going down, and waits no longer for outputs.
    reason: Cause = "stopped"
    cause: Cause | None = None  # The reason, once it has taken effect.
    collect, checkpoint = True, False

    @property
    def is_ordered(self) -> bool:
        return self.at != NEVER

    def order(self, reason: Cause, grace_s: float, delay_s: float = 0) -> None:
        at = time.monotonic() + delay_s
        if at < self.at:
            self.at, self.reason = at, reason
        self.kill_at = min(self.kill_at, at + grace_s)

    def take_effect(self) -> None:
        self.cause = self.cause or self.reason

"""Watching what a running task uses: report it now and then, and order a stop when it passes a limit.

Times here are the task's own wall time, which leaves out what it has spent frozen.
"""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

from roost.core.reports import TaskId
from roost.protocol.launch import Launch
from roost.protocol.link import Measured
from roost.worker.events import NEVER
from roost.worker.stopping import Cause, Stopping

if TYPE_CHECKING:
    from roost.worker.keeper import Keeper

FIRST_MEASURE_S = 1.0
LONGEST_MEASURE_GAP_S = 15.0
LONGEST_LIMITED_GAP_S = 3.0
MEASURING_SHARE = 0.02  # Of one core, at most.
SLIGHT_EXCESS_MB = 256  # Stopping a job for less would not help a node that is short of memory.


class Gauge:
    # Most tasks never change these.
    disk_kb = 0
    notice = ""  # For the job's standard error, once it has passed a limit.
    saved_at_s = 0.0  # The time limit starts afresh at each checkpoint.
    _measure_at_s = FIRST_MEASURE_S

    def __init__(self, keeper: Keeper, task: TaskId, launch: Launch, stopping: Stopping) -> None:
        self.limits = launch.limits
        self._keeper, self._task, self._launch, self._stopping = keeper, task, launch, stopping

    def watch(self, wall_s: float) -> float:
        """Returns when it next needs attention."""
        allowed_s = NEVER if self.limits.wall_s is None else self.saved_at_s + self.limits.wall_s
        if wall_s > allowed_s:
            self._exceed("walltime", "walltime", math.ceil(wall_s), int(allowed_s))
        elif wall_s >= self._measure_at_s:
            self._measure(wall_s)
        return min(self._measure_at_s, allowed_s)

    def check_memory(self, resident_kb: int = 0) -> bool:
        """Whether it is over its limit now, or has run into the kernel's."""
        if (limit_mb := self.limits.memory_mb) is None:
            return False
        if (used_kb := max(resident_kb, self._keeper.ceiling.passed_kb())) <= limit_mb * 1024:
            return False
        self._keeper.family.note_memory(used_kb)
        self._exceed("memory", "mem", f"{math.ceil(used_kb / 1024)}mb", f"{limit_mb}mb")
        return True

    def _measure(self, wall_s: float) -> None:
        keeper, limits = self._keeper, self.limits
        booked_mb = self._launch.memory_mb if limits.memory_mb is None else None
        tolerated_mb = limits.memory_mb if booked_mb is None else booked_mb + SLIGHT_EXCESS_MB
        began_s = time.process_time()
        resident_kb = keeper.family.measure(tolerated_mb)
        least_gap_s = (time.process_time() - began_s) / MEASURING_SHARE
        is_over = tolerated_mb is not None and resident_kb > tolerated_mb * 1024
        excess_kb = resident_kb - booked_mb * 1024 if is_over and booked_mb is not None else 0
        self.disk_kb = max(self.disk_kb, keeper.scratch.size_kb())
        usage = keeper.family.usage(wall_s, self.disk_kb)
        keeper.report(Measured(self._task, usage, resident_kb, excess_kb))
        limited = limits.cpu_s is not None or limits.memory_mb is not None or is_over
        longest_gap_s = LONGEST_LIMITED_GAP_S if limited else LONGEST_MEASURE_GAP_S
        self._measure_at_s = wall_s + max(min(max(wall_s / 4, FIRST_MEASURE_S), longest_gap_s), least_gap_s)
        cpu_s = usage.user_s + usage.system_s + limits.others_cpu_s
        if limits.cpu_s is not None and cpu_s > limits.cpu_s:
            self._exceed("cputime", "cput", math.ceil(cpu_s), int(limits.cpu_s))
        else:
            self.check_memory(resident_kb)

    def _exceed(self, cause: Cause, resource: str, used: object, limit: object) -> None:
        notice = self._launch.limit_notice.replace("{resource}", resource)
        self.notice = notice.replace("{used}", str(used)).replace("{limit}", str(limit))
        self._stopping.order(cause, self._launch.grace_s)

"""Know whether this node is fit for jobs, and whose fault it is when one cannot start.

Checkups run on a timer if the admin has set a health script or required mounts, and while the node ails. One also
runs when a task fails to start, and the report waits for it. If the node fails the checkup, the node takes the blame
and the job goes back to the queue. If it passes, the job's trouble is its own, and the node stays open.
"""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from subprocess import DEVNULL, PIPE

from roost.client.starting import PYTHON
from roost.core.reports import Ended, Trouble
from roost.settings import Settings
from roost.worker.checkup import NOT_MOUNTED, scratch_fault

UNCHECKED = "its first health check has not finished"
AILING_INTERVAL_S = 5.0


class Health:
    def __init__(self, settings: Settings, execute: str, on_change: Callable[[], None]) -> None:
        self._settings, self._execute, self._on_change = settings, execute, on_change
        self.ailment = UNCHECKED if self._is_watched else scratch_fault(execute)
        self.unmounted = bool(settings.required_mounts)
        self._due = asyncio.Event()
        self._doubts: list[tuple[Ended, Callable[[], None]]] = []
        self._at_fault: int | None = None  # The cluster last found so. Its thousands of jobs need no checkup each.
        if self._is_watched:
            self._due.set()

    @property
    def _is_watched(self) -> bool:
        return bool(self._settings.health_script or self._settings.required_mounts)

    def reconfigure(self, settings: Settings, execute: str) -> None:
        if (settings, execute) != (self._settings, self._execute):
            self._settings, self._execute = settings, execute
            self._due.set()

    def apportion(self, ended: Ended, report: Callable[[], None]) -> None:
        """For a task that could not start. `report` is called once its trouble names the one to blame."""
        if self.ailment or ended.task[0] == self._at_fault:
            self._settle(ended, report)
        else:
            self._doubts.append((ended, report))
            self._due.set()

    def _settle(self, ended: Ended, report: Callable[[], None]) -> None:
        if self.ailment:
            ended.trouble = Trouble("node", 0, self.ailment)
        elif ended.trouble and ended.trouble.step != "node":
            self._at_fault = ended.task[0]
        report()

    async def watch(self) -> None:
        while True:
            interval_s = self._settings.health_interval_s
            with contextlib.suppress(TimeoutError):
                if self.ailment:
                    await asyncio.wait_for(self._due.wait(), min(interval_s, AILING_INTERVAL_S))
                else:
                    await asyncio.wait_for(self._due.wait(), interval_s if self._is_watched else None)
            self._due.clear()
            await self._check()

    async def _check(self) -> None:
        settings, covered = self._settings, len(self._doubts)
        arguments = (self._execute, settings.health_script or "", *settings.required_mounts)
        try:
            checkup = await asyncio.create_subprocess_exec(
                *PYTHON, "-m", "roost.worker.checkup", *arguments, stdin=DEVNULL, stdout=PIPE, start_new_session=True
            )
        except OSError as error:
            self._conclude(f"it cannot start a process: {error.strerror}", self.unmounted, covered)
            return
        assert checkup.stdout
        finding = "it cannot run its health check"
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(settings.health_timeout_s):
                    async for line in checkup.stdout:
                        finding = line.decode(errors="replace").strip()
                    await checkup.wait()
        finally:
            if checkup.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(checkup.pid, signal.SIGKILL)
        self._conclude(finding, checkup.returncode == NOT_MOUNTED, covered)
        await checkup.wait()  # One that the kernel will not let die must not be joined by ever more.

    def _conclude(self, ailment: str, unmounted: bool, covered: int) -> None:
        """A pass says nothing of the failures that came after the checkup began: it `covered` only the first few."""
        if (ailment, unmounted) != (self.ailment, self.unmounted):
            self.ailment, self.unmounted = ailment, unmounted
            self._on_change()
        self._at_fault = None
        doubts, self._doubts = self._doubts, []
        for ended, report in doubts[:covered]:
            self._settle(ended, report)
        for ended, report in doubts[covered:]:
            self.apportion(ended, report)

"""Moving one task's files: its inputs before the program, and its checkpoints and outputs after.

`files/sandbox.py` knows what to move and how. Here it is decided when, and whether an order to stop calls it off.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from roost.core.reports import Ended, Started
from roost.protocol.launch import Launch, Outputs
from roost.worker.errands import Errand
from roost.worker.files.sandbox import Sandbox

if TYPE_CHECKING:
    from roost.worker.keeper import Keeper
    from roost.worker.task import Task

LISTED_WITHIN_S = 0.25  # After that, an errand asks for the inputs.


def has_transfers(launch: Launch) -> bool:
    return bool(launch.inputs or launch.outputs or launch.restore_checkpoint) or launch.checkpoint_exit_code is not None


class Transfers:
    def __init__(self, keeper: Keeper, task: Task) -> None:
        self._keeper, self._task, self._launch, self._stopping = keeper, task, task.launch, task.stopping
        self._sandbox = Sandbox(keeper.home, task.id, task.launch, keeper.scratch.path, keeper.programs, keeper.cache)

    def fetch(self, started: Started) -> None:
        launch, sandbox, stopping = self._launch, self._sandbox, self._stopping

        def fetch(work: Callable[[], int | None]) -> None:
            started.fetch_began_at = started.fetch_began_at or time.time()
            size = self._task.attend(self._keeper.errands.start(work), lambda: not stopping.is_ordered)
            if size is None:
                stopping.order("recalled", 0)
            started.bytes_in += size or 0

        if inputs := launch.inputs:
            listing = self._await_listing() if inputs.has_files else None
            started.fetch_began_at = time.time()  # Not before: jobs that seem slow are sent later, and wait longer.
            if (size := sandbox.fetch_quickly(inputs, listing)) is None:
                fetch(partial(sandbox.fetch_inputs, inputs))
            started.bytes_in += size or 0
        if launch.stage_in and not stopping.is_ordered:
            from roost.worker.staging import stage_in  # Few jobs stage files.

            fetch(partial(stage_in, launch, started.scratch, self._keeper.programs.environment(self._task.id, launch)))
        sandbox.take_stock()
        if launch.restore_checkpoint and not stopping.is_ordered:
            fetch(sandbox.fetch_checkpoint)

    def start_streams(self) -> list[Errand]:
        return [self._keeper.errands.start(work) for work in self._sandbox.live_streams()]

    def send_checkpoint(self) -> bool:
        """One that the program has asked for. False if it was called off."""
        return self._upload(self._sandbox.checkpoint_upload(strict=True), lambda: not self._stopping.is_ordered)

    def send_results(self, ended: Ended) -> None:
        launch, stopping = self._launch, self._stopping

        def wanted() -> bool:
            return stopping.collect or (not stopping.cause and stopping.at > time.monotonic())

        if stopping.cause and stopping.checkpoint:
            self._upload(self._sandbox.checkpoint_upload(strict=False), lambda: stopping.checkpoint)
        if not launch.outputs:
            return
        if wanted():
            parcel = self._sandbox.outputs(self._stage_out() if launch.stage_out else launch.outputs, ended.exit_code)
            ended.archive = parcel.inline()
            ended.uploaded = ended.archive is None and self._upload(partial(parcel.upload, "outputs"), wanted)
            if ended.uploaded or ended.archive is not None:
                ended.bytes_out, ended.trouble = parcel.size, None if stopping.cause else parcel.trouble
                return
        stopping.take_effect()  # Without its outputs, it must not pass for finished.

    def _await_listing(self) -> bytes | None:
        task, until = self._task, time.monotonic() + LISTED_WITHIN_S
        while not task.listed and not self._stopping.is_ordered and time.monotonic() < until:
            self._keeper.wait(until)
        return task.listed.listing if task.listed else None

    def _stage_out(self) -> Outputs:
        from roost.worker.staging import stage_out

        variables = self._keeper.programs.environment(self._task.id, self._launch)
        outputs, notices = stage_out(self._launch, self._keeper.scratch.path, variables)
        for notice in notices:
            self._task.add_to_stderr(notice)
        return outputs

    def _upload(self, work: Callable[[], int | None], wanted: Callable[[], bool]) -> bool:
        errand = self._keeper.errands.start(work)
        return self._task.attend(errand, lambda: wanted() and time.monotonic() < self._stopping.leave_at) is not None

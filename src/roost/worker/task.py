"""One task from beginning to end: fetch its inputs, run its program, see its processes out, collect its outputs.

`run` reads as a straight line. Wherever it waits, it waits in the keeper, which meanwhile hands it orders; an order
only changes a few fields, which the line looks at when it wakes.
"""

from __future__ import annotations

import contextlib
import math
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from roost.core.orders import Freeze, Order, Recall, Relimit, Signal, Stop
from roost.core.reports import Ended, Started, TaskId
from roost.protocol.launch import Launch, Outputs, Particulars
from roost.protocol.link import Listed, Measured
from roost.worker.errands import Errand
from roost.worker.events import NEVER
from roost.worker.files.sandbox import Sandbox
from roost.worker.processes import signal_each
from roost.worker.program import ad_files, has_program
from roost.worker.trouble import TroubleError
from roost.worker.wire import Shed

if TYPE_CHECKING:
    from roost.worker.attach.visits import Visits
    from roost.worker.containers.running import Box
    from roost.worker.keeper import Keeper
    from roost.worker.prologue import Bookends

Cause = Literal["stopped", "recalled", "interrupted", "walltime", "cputime", "memory"]

SHUTDOWN_GRACE_S = 3.0
LINGER_S = 0.1  # For what a program leaves behind, such as the `tee` of its output, to finish by itself.
STREAM_FLUSH_S = 2.0
LISTED_WITHIN_S = 0.25  # After that, an errand asks for the inputs.
SESSION_WITHIN_S = 60.0  # For the submitter of an interactive job to attach.
FIRST_MEASURE_S = 1.0
LONGEST_MEASURE_GAP_S = 15.0
LONGEST_LIMITED_GAP_S = 3.0
MEASURING_SHARE = 0.02  # Of one core, at most.
SLIGHT_EXCESS_MB = 256  # Stopping a job for less would not help a node that is short of memory.


class Task:
    # Most tasks never change these.
    started: Started | None = None
    listed: Listed | None = None
    _sandbox: Sandbox | None = None
    box: Box | None = None
    _visits: Visits | None = None
    _bookends: Bookends | None = None  # From the start of the prologue to the start of the epilogue.
    _open = False  # To visitors.
    pid = 0  # Of the program, while it runs.
    _status: int | None = None
    _cause: Cause | None = None  # Why we ended it, if we did.
    _stop_cause: Cause = "stopped"
    _stop_at = _kill_at = _leave_at = NEVER
    _collect, _checkpoint = True, False
    _notice = ""
    _signalled = False
    _wants_frozen = False
    _frozen_at: float | None = None
    _began = 0.0  # Moved on by the time spent frozen.
    _saved_at_s = 0.0  # The time limit starts afresh at each checkpoint.
    _measure_at_s = FIRST_MEASURE_S
    _disk_kb = 0

    def __init__(self, keeper: Keeper, task_id: TaskId, launch: Launch) -> None:
        self.id, self.launch = task_id, launch
        self._keeper, self._family = keeper, keeper.family
        self._limits = launch.limits

    def obey(self, order: Order | Shed) -> None:
        match order:
            case Stop():
                self._collect, self._checkpoint = order.collect, order.checkpoint
                self._stop("stopped", order.grace_s, order.delay_s if self.started else 0)
            case Recall() if not self.started:
                self._stop("recalled", 0)
            case Freeze():
                self._wants_frozen = order.frozen
            case Relimit():
                self._limits = order.limits
                if self.started:
                    self._keeper.ceiling.set(order.limits.memory_mb)
            case Shed():
                self._stop("memory", min(self.launch.grace_s, SHUTDOWN_GRACE_S))
            case Signal() if self.started and order.number in signal.valid_signals():
                self._signalled = True
                self._family.signal(order.number)

    def interrupt(self) -> None:
        """The node is going down. Outputs that are already on their way get a moment to arrive."""
        self._leave_at = min(self._leave_at, time.monotonic() + SHUTDOWN_GRACE_S)
        if self._stop_at == NEVER and self._status is None:
            self._collect = False
        self._stop("interrupted" if self.started else "recalled", min(self.launch.grace_s, SHUTDOWN_GRACE_S))

    def receive(self, ticket: str, wish: dict[str, Any]) -> bool:
        """A visitor is waiting at the server. False means "not now"."""
        if not self._visits:
            from roost.worker.attach.visits import Visits  # Most keepers never have one.

            self._visits = Visits(self._keeper, self)
        return self._visits.receive(ticket, wish)

    def admits(self, *, to_run: bool) -> bool:
        return self._open and not (to_run and (self._cause or self._frozen_at is not None))

    def abandon(self) -> None:
        """An interactive job has no terminal. If its shell does not end by itself, it is stopped."""
        self._stop("interrupted", self.launch.grace_s, self.launch.grace_s if self.pid else 0)

    def _stop(self, cause: Cause, grace_s: float, delay_s: float = 0) -> None:
        at = time.monotonic() + delay_s
        if at < self._stop_at:
            self._stop_at, self._stop_cause = at, cause
        self._kill_at = min(self._kill_at, at + grace_s)

    def run(self) -> Ended:
        keeper, launch = self._keeper, self.launch
        ended = Ended(self.id, 0, "exited")
        wall_s = 0.0
        self._family.reset_usage()
        keeper.cores.hold(launch.cpus if launch.own_cores else 0)
        try:
            keeper.scratch.claim(self.id, ad_files(launch))
            if launch.fault:
                raise TroubleError("execute", 0, launch.fault)
            started = Started(self.id, 0, scratch=keeper.scratch.path)
            if launch.inputs or launch.outputs or launch.restore_checkpoint or launch.checkpoint_exit_code is not None:
                self._sandbox = Sandbox(keeper.home, self.id, launch, started.scratch, keeper.programs, keeper.cache)
                self._fetch(self._sandbox, started)
            if launch.particulars and self._stop_at == NEVER:
                self._prologue(launch.particulars)
            if launch.container and self._stop_at == NEVER:
                self._choose_box()
            while launch.rerunnable and keeper.lease_until <= time.monotonic() and self._stop_at == NEVER:
                keeper.wait()  # The order may be so old that the job is running elsewhere by now.
            if self._stop_at != NEVER:
                self._cause = self._stop_cause
            else:
                self._execute(started)
                wall_s = self._wall_s(time.monotonic())
                self._remove_box()
                self._describe_exit(ended)
                if self._bookends:
                    self._epilogue(self._bookends, ended, wall_s)
                if self._sandbox:
                    self._send_results(self._sandbox, ended)
        except TroubleError as error:
            ended.trouble = error.trouble
            if self._status is None:
                ended.cause = "trouble"
            elif error.trouble.step == "node":
                ended.cause = "interrupted"  # Without its outputs, it must not pass for finished.
        self._remove_box()
        if self._bookends:  # The program never ran, but the prologue's work must still be undone.
            self._epilogue(self._bookends, ended, wall_s)
        ended.usage = self._family.usage(wall_s, max(self._disk_kb, keeper.scratch.release()))
        ended.at, ended.started, ended.cause = time.time(), self.started, self._cause or ended.cause
        return ended

    def _prologue(self, particulars: Particulars) -> None:
        from roost.worker.prologue import Bookends  # Few nodes have one.

        self._bookends = Bookends(self._keeper, self.id, self.launch, particulars)
        self._bookends.prologue(lambda: self._stop_at)

    def _epilogue(self, bookends: Bookends, ended: Ended, wall_s: float) -> None:
        self._bookends, usage = None, self._family.usage(wall_s, self._disk_kb)
        so_far = replace(ended, started=self.started, cause=self._cause or ended.cause, usage=usage)
        bookends.epilogue(so_far, lambda: self._leave_at + SHUTDOWN_GRACE_S)

    def _choose_box(self) -> None:
        """Take the first runtime in which the container starts. If none does, the first one's trouble is the job's."""
        from roost.worker.containers.running import boxes_for  # Most keepers never see a container.

        keeper, troubles = self._keeper, []
        for box in boxes_for(keeper.programs, keeper.scratch, self.id, self.launch):
            self.box, self._family.mark = box, box.mark
            try:
                self._await(keeper.errands.start(box.rehearse), lambda: self._stop_at == NEVER)
                return
            except TroubleError as error:
                troubles.append(error)
                self._remove_box()
        raise troubles[0]

    def _remove_box(self) -> None:
        if box := self.box:
            self._family.signal(signal.SIGKILL)
            with contextlib.suppress(TroubleError):
                self._await(self._keeper.errands.start(box.remove), lambda: True)
            self._clear(0, [])  # The runtime's own helpers.
            self.box, self._family.mark = None, ""

    # Running

    def _execute(self, started: Started) -> None:
        """Run the program, and again after each checkpoint that it asks for."""
        launch = self.launch
        append = launch.restore_checkpoint or (self._bookends is not None and self._bookends.wrote_streams)
        self._keeper.ceiling.set(self._limits.memory_mb)
        self._began = time.monotonic()
        while True:
            self._status = None
            if has_program(launch) and not launch.interactive:
                self.pid = self._keeper.programs.start(self.id, launch, self.box, append=append)
                self._family.watch(self.pid, self.on_exit)
            if not self.started:
                started.at, started.pid, self.started = time.time(), self.pid, started
                self._keeper.report_start()
                os.sched_yield()  # The program may be on our core, and what is left to do here can wait.
            group, streams = self.pid, []
            try:
                if self._sandbox:
                    streams = [self._keeper.errands.start(work) for work in self._sandbox.live_streams()]
                self._open = True
                self._supervise()
                if launch.stays and not self._asks_for_checkpoint():
                    self._stay()
            finally:
                self._open = False
                if streams or not self._family.childless:
                    self._clear(group, streams)
            if not (self._sandbox and self._asks_for_checkpoint()):
                return
            if not self._upload(self._sandbox.checkpoint_upload(strict=True), lambda: self._stop_at == NEVER):
                self._status, self._cause = None, self._stop_cause
                return
            append, self._saved_at_s = True, self._wall_s(time.monotonic())

    def on_exit(self, status: int) -> None:
        self.pid, self._status = 0, status

    def _asks_for_checkpoint(self) -> bool:
        code = None if self._status is None else os.waitstatus_to_exitcode(self._status)
        return code is not None and code == self.launch.checkpoint_exit_code and not self._cause

    def _supervise(self) -> None:
        """Until the program has exited or, if there is none, until we are stopped."""
        while self._status is None:
            now = time.monotonic()
            if self._cause or self._stop_at <= now:
                wake_at = self._press(now)
                if not self.pid:
                    return
            else:
                wake_at = min(self._follow_freezes(now), self._watch_usage(now), self._stop_at)
            self._keeper.wait(wake_at)

    def _stay(self) -> None:
        """The program has exited, but the job may yet start processes here. There is nothing to be gentle with."""
        while self._stop_at == NEVER:
            now = time.monotonic()
            self._keeper.wait(min(self._follow_freezes(now), self._watch_usage(now), self._stop_at))
        if self._stop_cause != "stopped":
            self._cause = self._stop_cause

    def _press(self, now: float) -> float:
        """Ask the program to stop, and later insist. Each of these steps returns when it next needs attention."""
        if not self._cause:
            self._cause = self._stop_cause
            if now < self._kill_at and self.launch.login_shell is None and self.pid:
                with contextlib.suppress(PermissionError):
                    os.kill(self.pid, self.launch.stop_signal)  # It may want to stop its children in its own way.
            elif now < self._kill_at:
                self._family.signal(self.launch.stop_signal)  # A login shell would not pass it on.
            if self._visits:
                self._visits.hang_up_terminals()
            self._thaw(now)
        if now < self._kill_at:  # Its grace may be longer than the lease.
            return min(self._kill_at, self._follow_freezes(now))
        self._family.signal(signal.SIGKILL)
        return now + 1

    def _follow_freezes(self, now: float) -> float:
        lease_until = self._keeper.lease_until if self.launch.rerunnable else NEVER
        if (self._wants_frozen and not self._cause) or lease_until <= now:
            if self._frozen_at is None:
                self._frozen_at = now
                self._family.freeze()
            return NEVER
        if self._frozen_at is not None:
            self._thaw(now)
        return lease_until

    def _thaw(self, now: float) -> None:
        if self._frozen_at is not None:
            self._began += now - self._frozen_at
            self._frozen_at = None
        self._family.signal(signal.SIGCONT)

    def _wall_s(self, now: float) -> float:
        return (now if self._frozen_at is None else self._frozen_at) - self._began

    def _watch_usage(self, now: float) -> float:
        if self._frozen_at is not None:
            return NEVER
        limits, wall_s = self._limits, now - self._began
        allowed_s = NEVER if limits.wall_s is None else self._saved_at_s + limits.wall_s
        if wall_s > allowed_s:
            self._exceed("walltime", "walltime", math.ceil(wall_s), int(allowed_s))
        elif wall_s >= self._measure_at_s:
            self._measure(wall_s)
        return self._began + min(self._measure_at_s, allowed_s)

    def _measure(self, wall_s: float) -> None:
        if self.launch.interactive and not self.pid and wall_s > SESSION_WITHIN_S:
            self.abandon()
        limits = self._limits
        booked_mb = self.launch.memory_mb if limits.memory_mb is None else None
        tolerated_mb = limits.memory_mb if booked_mb is None else booked_mb + SLIGHT_EXCESS_MB
        began_s = time.process_time()
        resident_kb = self._family.measure(tolerated_mb)
        least_gap_s = (time.process_time() - began_s) / MEASURING_SHARE
        is_over = tolerated_mb is not None and resident_kb > tolerated_mb * 1024
        excess_kb = resident_kb - booked_mb * 1024 if is_over and booked_mb is not None else 0
        self._disk_kb = max(self._disk_kb, self._keeper.scratch.size_kb())
        usage = self._family.usage(wall_s, self._disk_kb)
        self._keeper.report(Measured(self.id, usage, resident_kb, excess_kb))
        limited = limits.cpu_s is not None or limits.memory_mb is not None or is_over
        longest_gap_s = LONGEST_LIMITED_GAP_S if limited else LONGEST_MEASURE_GAP_S
        self._measure_at_s = wall_s + max(min(max(wall_s / 4, FIRST_MEASURE_S), longest_gap_s), least_gap_s)
        cpu_s = usage.user_s + usage.system_s + limits.others_cpu_s
        if limits.cpu_s is not None and cpu_s > limits.cpu_s:
            self._exceed("cputime", "cput", math.ceil(cpu_s), int(limits.cpu_s))
        elif limits.memory_mb is not None:
            self._check_memory(resident_kb)

    def _check_memory(self, resident_kb: int = 0) -> bool:
        """Whether it is over its limit now, or has run into the kernel's."""
        used_kb, limit_mb = max(resident_kb, self._keeper.ceiling.passed_kb()), self._limits.memory_mb
        if limit_mb is None or used_kb <= limit_mb * 1024:
            return False
        self._family.note_memory(used_kb)
        self._exceed("memory", "mem", f"{math.ceil(used_kb / 1024)}mb", f"{limit_mb}mb")
        return True

    def _exceed(self, cause: Cause, resource: str, used: object, limit: object) -> None:
        notice = self.launch.limit_notice.replace("{resource}", resource)
        self._notice = notice.replace("{used}", str(used)).replace("{limit}", str(limit))
        self._stop(cause, self.launch.grace_s)

    # Ending

    def _clear(self, group: int, streams: list[Errand]) -> None:
        """See out whatever the program has left behind."""
        family, now = self._family, time.monotonic()
        if self._visits:
            self._visits.hang_up_terminals()
        self._thaw(now)
        patience_s = LINGER_S
        if self.launch.login_shell is not None and (self._cause or self._signalled):
            patience_s = self.launch.grace_s  # The signal killed the shell, but its script may be handling it.
        while time.monotonic() < (until := min(now + patience_s, self._kill_at)) and family.members():
            self._keeper.wait(min(until, time.monotonic() + LINGER_S))
        for stream in streams:
            stream.signal(signal.SIGTERM)
        flushed_by = time.monotonic() + STREAM_FLUSH_S
        for stream in streams:
            self._await(stream, lambda: time.monotonic() < flushed_by, flushed_by)
        if group and not family.childless:
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)  # One blow, which no quick succession of forks can dodge.
        if self._visits:
            self._visits.close()
        pause_s = 0.005
        while not family.childless:
            if self._visits:
                self._visits.dismiss()
            members = family.members()
            if not signal_each(members, signal.SIGKILL) and members:
                print(f"keeper: {self.id} left processes that belong to another user: {members}", file=sys.stderr)
                return
            self._keeper.wait(time.monotonic() + pause_s)
            pause_s = min(pause_s * 2, 1.0)

    def _describe_exit(self, ended: Ended) -> None:
        if self._limits.memory_mb is not None and self._check_memory():
            self._cause = self._cause or "memory"
        if (status := self._status) is not None:
            if os.WIFSIGNALED(status):
                ended.signal, ended.core_dumped = os.WTERMSIG(status), os.WCOREDUMP(status)
            else:
                ended.exit_code = os.WEXITSTATUS(status)
        if self._notice:
            self._add_to_stderr(self._notice)

    def _add_to_stderr(self, line: str) -> None:
        _, stderr = self._keeper.programs.stream_paths(self.launch)
        with contextlib.suppress(OSError), open(os.open(stderr, os.O_WRONLY | os.O_NONBLOCK), "ab") as file:
            file.write(os.fsencode(line.removesuffix("\n") + "\n"))

    # Files

    def _fetch(self, sandbox: Sandbox, started: Started) -> None:
        def fetch(work: Callable[[], int | None]) -> None:
            started.fetch_began_at = started.fetch_began_at or time.time()
            size = self._await(self._keeper.errands.start(work), lambda: self._stop_at == NEVER)
            if size is None:
                self._stop("recalled", 0)
            started.bytes_in += size or 0

        if inputs := self.launch.inputs:
            listing = self._await_listing() if inputs.has_files else None
            started.fetch_began_at = time.time()  # Not before: jobs that seem slow are sent later, and wait longer.
            if (size := sandbox.fetch_quickly(inputs, listing)) is None:
                fetch(partial(sandbox.fetch_inputs, inputs))
            started.bytes_in += size or 0
        if self.launch.stage_in and self._stop_at == NEVER:
            from roost.worker.staging import stage_in  # Few jobs stage files.

            variables = self._keeper.programs.environment(self.id, self.launch)
            fetch(partial(stage_in, self.launch, started.scratch, variables))
        sandbox.take_stock()
        if self.launch.restore_checkpoint and self._stop_at == NEVER:
            fetch(sandbox.fetch_checkpoint)

    def _await_listing(self) -> bytes | None:
        until = time.monotonic() + LISTED_WITHIN_S
        while not self.listed and self._stop_at == NEVER and time.monotonic() < until:
            self._keeper.wait(until)
        return self.listed.listing if self.listed else None

    def _send_results(self, sandbox: Sandbox, ended: Ended) -> None:
        def wanted() -> bool:
            return self._collect or (not self._cause and self._stop_at > time.monotonic())

        if self._cause and self._checkpoint:
            self._upload(sandbox.checkpoint_upload(strict=False), lambda: self._checkpoint)
        if not self.launch.outputs:
            return
        if wanted():
            outputs = self._stage_out() if self.launch.stage_out else self.launch.outputs
            parcel = sandbox.outputs(outputs, ended.exit_code)
            ended.archive = parcel.inline()
            ended.uploaded = ended.archive is None and self._upload(partial(parcel.upload, "outputs"), wanted)
            if ended.uploaded or ended.archive is not None:
                ended.bytes_out, ended.trouble = parcel.size, None if self._cause else parcel.trouble
                return
        self._cause = self._cause or self._stop_cause  # Without its outputs, it must not pass for finished.

    def _stage_out(self) -> Outputs:
        from roost.worker.staging import stage_out

        keeper = self._keeper
        outputs, notices = stage_out(
            self.launch, keeper.scratch.path, keeper.programs.environment(self.id, self.launch)
        )
        for notice in notices:
            self._add_to_stderr(notice)
        return outputs

    def _upload(self, work: Callable[[], int | None], wanted: Callable[[], bool]) -> bool:
        errand = self._keeper.errands.start(work)
        return self._await(errand, lambda: wanted() and time.monotonic() < self._leave_at) is not None

    def _await(self, errand: Errand, wanted: Callable[[], bool], until: float = NEVER) -> int | None:
        """Return the number of bytes moved, or None if the errand was called off."""
        while not (outcome := errand.outcome):
            now = time.monotonic()
            if not wanted():
                errand.signal(signal.SIGKILL)
            self._keeper.wait(min(at for at in (until, self._stop_at, self._leave_at, NEVER) if at > now))
        if trouble := outcome.trouble:
            raise TroubleError(trouble.step, trouble.errno, trouble.text)
        return outcome.size

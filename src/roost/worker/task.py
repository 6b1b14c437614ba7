"""One task from beginning to end: fetch its inputs, run its program, see its processes out, collect its outputs.

`run` reads as a straight line. Wherever it waits, it waits in the keeper, which meanwhile hands it orders; an order
only changes a few fields, mostly of its `Stopping`, which the line looks at when it wakes. `transfers` moves its files,
and `gauge` watches what it uses.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from roost.core.orders import Freeze, Order, Recall, Relimit, Signal, Stop
from roost.core.reports import Ended, Started, TaskId
from roost.protocol.launch import Launch, Particulars
from roost.protocol.link import Listed
from roost.worker.errands import Errand
from roost.worker.events import NEVER
from roost.worker.gauge import Gauge
from roost.worker.processes import signal_each
from roost.worker.program import ad_files, has_program
from roost.worker.stopping import Stopping
from roost.worker.transfers import Transfers, has_transfers
from roost.worker.trouble import TroubleError
from roost.worker.wire import Shed

if TYPE_CHECKING:
    from roost.worker.attach.visits import Visits
    from roost.worker.containers.running import Box
    from roost.worker.keeper import Keeper
    from roost.worker.prologue import Bookends

SHUTDOWN_GRACE_S = 3.0
SIGNAL_SPREAD_S = 0.25
LINGER_S = 0.1  # For what a program leaves behind, such as the `tee` of its output, to finish by itself.
STREAM_FLUSH_S = 2.0
SESSION_WITHIN_S = 60.0  # For the submitter of an interactive job to attach.


class Task:
    # Most tasks never change these.
    started: Started | None = None
    listed: Listed | None = None
    _transfers: Transfers | None = None
    box: Box | None = None
    _visits: Visits | None = None
    _bookends: Bookends | None = None  # From the start of the prologue to the start of the epilogue.
    _open = False  # To visitors.
    pid = 0  # Of the program, while it runs.
    _status: int | None = None
    _signalled = False
    _wants_frozen = False
    _frozen_at: float | None = None
    _began = 0.0  # Moved on by the time spent frozen.

    def __init__(self, keeper: Keeper, task_id: TaskId, launch: Launch) -> None:
        self.id, self.launch = task_id, launch
        self._keeper, self._family = keeper, keeper.family
        self.stopping = Stopping()
        self._gauge = Gauge(keeper, task_id, launch, self.stopping)

    def obey(self, order: Order | Shed) -> None:
        match order:
            case Stop():
                self.stopping.collect, self.stopping.checkpoint = order.collect, order.checkpoint
                self.stopping.order("stopped", order.grace_s, order.delay_s if self.started else 0)
            case Recall() if not self.started:
                self.stopping.order("recalled", 0)
            case Freeze():
                self._wants_frozen = order.frozen
            case Relimit():
                self._gauge.limits = order.limits
                if self.started:
                    self._keeper.ceiling.set(order.limits.memory_mb)
            case Shed():
                self.stopping.order("memory", min(self.launch.grace_s, SHUTDOWN_GRACE_S))
            case Signal() if self.started and order.number in signal.valid_signals():
                self._signalled = True
                self._family.signal(order.number)

    def interrupt(self) -> None:
        """The node is going down. Outputs that are already on their way get a moment to arrive."""
        self.stopping.leave_at = min(self.stopping.leave_at, time.monotonic() + SHUTDOWN_GRACE_S)
        if not self.stopping.is_ordered and self._status is None:
            self.stopping.collect = False
        self.stopping.order("interrupted" if self.started else "recalled", min(self.launch.grace_s, SHUTDOWN_GRACE_S))

    def receive(self, ticket: str, wish: dict[str, Any]) -> bool:
        """A visitor is waiting at the server. False means "not now"."""
        if not self._visits:
            from roost.worker.attach.visits import Visits  # Most keepers never have one.

            self._visits = Visits(self._keeper, self)
        return self._visits.receive(ticket, wish)

    def admits(self, *, to_run: bool) -> bool:
        return self._open and not (to_run and (self.stopping.cause or self._frozen_at is not None))

    def abandon(self) -> None:
        """An interactive job has no terminal. If its shell does not end by itself, it is stopped."""
        self.stopping.order("interrupted", self.launch.grace_s, self.launch.grace_s if self.pid else 0)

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
            if has_transfers(launch):
                self._transfers = Transfers(keeper, self)
                self._transfers.fetch(started)
            if launch.particulars and not self.stopping.is_ordered:
                self._prologue(launch.particulars)
            if launch.container and not self.stopping.is_ordered:
                self._choose_box()
            while launch.rerunnable and keeper.lease_until <= time.monotonic() and not self.stopping.is_ordered:
                keeper.wait()  # The order may be so old that the job is running elsewhere by now.
            if self.stopping.is_ordered:
                self.stopping.take_effect()
            else:
                self._execute(started)
                wall_s = self._wall_s(time.monotonic())
                self._remove_box()
                self._describe_exit(ended)
                if self._bookends:
                    self._epilogue(self._bookends, ended, wall_s)
                if self._transfers:
                    self._transfers.send_results(ended)
        except TroubleError as error:
            ended.trouble = error.trouble
            if self._status is None:
                ended.cause = "trouble"
            elif error.trouble.step == "node":
                ended.cause = "interrupted"  # Without its outputs, it must not pass for finished.
        self._transfers = None  # It refers to us, and would wait for the garbage collector.
        self._remove_box()
        if self._bookends:  # The program never ran, but the prologue's work must still be undone.
            self._epilogue(self._bookends, ended, wall_s)
        ended.usage = self._family.usage(wall_s, max(self._gauge.disk_kb, keeper.scratch.release()))
        ended.at, ended.started, ended.cause = time.time(), self.started, self.stopping.cause or ended.cause
        return ended

    def _prologue(self, particulars: Particulars) -> None:
        from roost.worker.prologue import Bookends  # Few nodes have one.

        self._bookends = Bookends(self._keeper, self.id, self.launch, particulars)
        self._bookends.prologue(lambda: self.stopping.at)

    def _epilogue(self, bookends: Bookends, ended: Ended, wall_s: float) -> None:
        self._bookends, usage = None, self._family.usage(wall_s, self._gauge.disk_kb)
        so_far = replace(ended, started=self.started, cause=self.stopping.cause or ended.cause, usage=usage)
        bookends.epilogue(so_far, lambda: self.stopping.leave_at + SHUTDOWN_GRACE_S)

    def _choose_box(self) -> None:
        """Take the first runtime in which the container starts. If none does, the first one's trouble is the job's."""
        from roost.worker.containers.running import boxes_for  # Most keepers never see a container.

        keeper, troubles = self._keeper, []
        for box in boxes_for(keeper.programs, keeper.scratch, self.id, self.launch):
            self.box, self._family.mark = box, box.mark
            try:
                self.attend(keeper.errands.start(box.rehearse), lambda: not self.stopping.is_ordered)
                return
            except TroubleError as error:
                troubles.append(error)
                self._remove_box()
        raise troubles[0]

    def _remove_box(self) -> None:
        if box := self.box:
            self._family.signal(signal.SIGKILL)
            with contextlib.suppress(TroubleError):
                self.attend(self._keeper.errands.start(box.remove), lambda: True)
            self._clear(0, [])  # The runtime's own helpers.
            self.box, self._family.mark = None, ""

    # Running

    def _execute(self, started: Started) -> None:
        """Run the program, and again after each checkpoint that it asks for."""
        launch = self.launch
        append = launch.restore_checkpoint or (self._bookends is not None and self._bookends.wrote_streams)
        self._keeper.ceiling.set(self._gauge.limits.memory_mb)
        self._began = time.monotonic()
        while True:
            self._status = None
            if has_program(launch) and not launch.interactive:
                self.pid = self._keeper.programs.start(self.id, launch, self.box, append=append)
                self._family.watch(self.pid, self.on_exit)
            if not self.started:
                started.at, started.pid, self.started = time.time(), self.pid, started
                self._keeper.report_start()
            group, streams = self.pid, []
            try:
                if self._transfers:
                    streams = self._transfers.start_streams()
                self._open = True
                self._supervise()
                self._blame_shutdown()
                if launch.stays and not self._asks_for_checkpoint():
                    self._stay()
            finally:
                self._open = False
                if streams or not self._family.childless:
                    self._clear(group, streams)
            if not (self._transfers and self._asks_for_checkpoint()):
                return
            if not self._transfers.send_checkpoint():
                self._status = None
                self.stopping.take_effect()
                return
            append, self._gauge.saved_at_s = True, self._wall_s(time.monotonic())

    def on_exit(self, status: int) -> None:
        self.pid, self._status = 0, status

    def _asks_for_checkpoint(self) -> bool:
        code = None if self._status is None else os.waitstatus_to_exitcode(self._status)
        return code is not None and code == self.launch.checkpoint_exit_code and not self.stopping.cause

    def _supervise(self) -> None:
        """Until the program has exited or, if there is none, until we are stopped."""
        while self._status is None:
            now = time.monotonic()
            if self.stopping.cause or self.stopping.at <= now:
                wake_at = self._press(now)
                if not self.pid:
                    return
            else:
                wake_at = min(self._follow_freezes(now), self._watch_usage(now), self.stopping.at)
            self._keeper.wait(wake_at)

    def _blame_shutdown(self) -> None:
        """A machine that shuts down, or a cluster that takes it back, sends SIGTERM to all its processes in any order.
        A program that got it first has not failed."""
        if self._status is None or self.stopping.cause or self._signalled:
            return
        if os.waitstatus_to_exitcode(self._status) in (-signal.SIGTERM, 128 + signal.SIGTERM):
            until = time.monotonic() + SIGNAL_SPREAD_S
            while not self.stopping.is_ordered and time.monotonic() < until:
                self._keeper.wait(until)
            if self.stopping.is_ordered and self.stopping.reason == "interrupted":
                self.stopping.collect = False
                self.stopping.take_effect()

    def _stay(self) -> None:
        """The program has exited, but the job may yet start processes here. There is nothing to be gentle with."""
        while not self.stopping.is_ordered:
            now = time.monotonic()
            self._keeper.wait(min(self._follow_freezes(now), self._watch_usage(now), self.stopping.at))
        if self.stopping.reason != "stopped":
            self.stopping.take_effect()

    def _press(self, now: float) -> float:
        """Ask the program to stop, and later insist. Each of these steps returns when it next needs attention."""
        if not self.stopping.cause:
            self.stopping.take_effect()
            if now < self.stopping.kill_at and self.launch.login_shell is None and self.pid:
                with contextlib.suppress(PermissionError):
                    os.kill(self.pid, self.launch.stop_signal)  # It may want to stop its children in its own way.
            elif now < self.stopping.kill_at:
                self._family.signal(self.launch.stop_signal)  # A login shell would not pass it on.
            if self._visits:
                self._visits.hang_up_terminals()
            self._thaw(now)
        if now < self.stopping.kill_at:  # Its grace may be longer than the lease.
            return min(self.stopping.kill_at, self._follow_freezes(now))
        self._family.signal(signal.SIGKILL)
        return now + 1

    def _follow_freezes(self, now: float) -> float:
        lease_until = self._keeper.lease_until if self.launch.rerunnable else NEVER
        if (self._wants_frozen and not self.stopping.cause) or lease_until <= now:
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
        wall_s = now - self._began
        if self.launch.interactive and not self.pid and wall_s > SESSION_WITHIN_S:
            self.abandon()
        return self._began + self._gauge.watch(wall_s)

    # Ending

    def _clear(self, group: int, streams: list[Errand]) -> None:
        """See out whatever the program has left behind."""
        family, now = self._family, time.monotonic()
        if self._visits:
            self._visits.hang_up_terminals()
        self._thaw(now)
        patience_s = LINGER_S
        if self.launch.login_shell is not None and (self.stopping.cause or self._signalled):
            patience_s = self.launch.grace_s  # The signal killed the shell, but its script may be handling it.
        while time.monotonic() < (until := min(now + patience_s, self.stopping.kill_at)) and family.members():
            self._keeper.wait(min(until, time.monotonic() + LINGER_S))
        for stream in streams:
            stream.signal(signal.SIGTERM)
        flushed_by = time.monotonic() + STREAM_FLUSH_S
        for stream in streams:
            self.attend(stream, lambda: time.monotonic() < flushed_by, flushed_by)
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
        if self._gauge.check_memory():
            self.stopping.cause = self.stopping.cause or "memory"
        if (status := self._status) is not None:
            if os.WIFSIGNALED(status):
                ended.signal, ended.core_dumped = os.WTERMSIG(status), os.WCOREDUMP(status)
            else:
                ended.exit_code = os.WEXITSTATUS(status)
        if self._gauge.notice:
            self.add_to_stderr(self._gauge.notice)

    def add_to_stderr(self, line: str) -> None:
        _, stderr = self._keeper.programs.stream_paths(self.launch)
        with contextlib.suppress(OSError), open(os.open(stderr, os.O_WRONLY | os.O_NONBLOCK), "ab") as file:
            file.write(os.fsencode(line.removesuffix("\n") + "\n"))

    def attend(self, errand: Errand, wanted: Callable[[], bool], until: float = NEVER) -> int | None:
        """Return the number of bytes moved, or None if the errand was called off."""
        while not (outcome := errand.outcome):
            now = time.monotonic()
            if not wanted():
                errand.signal(signal.SIGKILL)
            self._keeper.wait(min(at for at in (until, self.stopping.at, self.stopping.leave_at, NEVER) if at > now))
        if trouble := outcome.trouble:
            raise TroubleError(trouble.step, trouble.errno, trouble.text)
        return outcome.size

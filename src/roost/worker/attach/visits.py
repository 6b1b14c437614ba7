"""The keeper's part in the visits to one task: it forks attendants, starts their processes, and sees both out."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import socket
import time
import traceback
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from roost.core.codec import Decoder, encode
from roost.protocol.title import set_title
from roost.protocol.visit import STDERR, STDOUT, Channel
from roost.worker.attach import services, wishes
from roost.worker.attach.attendant import Attendant
from roost.worker.attach.shells import start_shell
from roost.worker.events import NEVER
from roost.worker.processes import signal_each
from roost.worker.trouble import TroubleError

if TYPE_CHECKING:
    from roost.worker.keeper import Keeper
    from roost.worker.task import Task

LAST_OUTPUT_S = 5.0  # For attendants to deliver what the task's processes wrote last.

_decode: Decoder[wishes.FromAttendant] = Decoder(wishes.FromAttendant)


@dataclass(slots=True)
class Visit:
    wish: wishes.Wish
    control: socket.socket
    attendant: int
    pid: int = 0  # Of its process, while that runs.
    hung_up: bool = False

    def tell(self, word: wishes.ToAttendant) -> None:
        with contextlib.suppress(OSError):
            self.control.send(encode(word))


class Visits:
    def __init__(self, keeper: Keeper, task: Task) -> None:
        self._keeper, self._task = keeper, task
        self._visits: dict[str, Visit] = {}
        self._next_number = 2  # The job's own program is the first.
        self._terminal = ""  # Of an interactive job: where its output goes.
        self._has_session = False
        self._dismiss_at = NEVER

    def receive(self, ticket: str, raw: dict[str, Any]) -> bool:
        """False means "not now"."""
        refusal = ""
        try:
            wish: wishes.Wish = msgspec.convert(raw, wishes.AnyWish)
        except ValueError as error:
            wish, refusal = wishes.Wish(visit=ticket), f"this node cannot read the request: {error}"
        if wish.visit not in self._visits:
            if not self._task.admits(to_run=isinstance(wish, wishes.Run)):
                return False
            try:
                self._fork(wish, "the visit is over" if wish.begun else refusal)
            except OSError:
                return False
        self._visits[wish.visit].tell(wishes.Ticket(ticket))
        return True

    def hang_up_terminals(self) -> None:
        """The task is to stop, and an interactive shell heeds no other request."""
        for visit in self._visits.values():
            if isinstance(visit.wish, wishes.Run) and visit.wish.terminal:
                self._hang_up(visit, signal.SIGHUP)

    def close(self) -> None:
        """The task's processes are about to be killed."""
        self._dismiss_at = time.monotonic() + LAST_OUTPUT_S
        for visit in self._visits.values():
            visit.tell(wishes.Closing())

    def dismiss(self) -> None:
        """Called again and again after `close`, until the keeper has no child left."""
        if self._dismiss_at <= time.monotonic():
            signal_each((visit.attendant for visit in self._visits.values()), signal.SIGKILL)

    # Attendants

    def _fork(self, wish: wishes.Wish, refusal: str) -> None:
        """An attendant is one of the family's errands: no part of the job, so no signal for the job reaches it."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            if not (pid := os.fork()):
                self._attend(wish, refusal, theirs)
        ours.setblocking(False)
        visit = self._visits[wish.visit] = Visit(wish, ours, pid)
        self._next_number += wish.numbers if isinstance(wish, wishes.Relay) else 0
        self._keeper.family.errands.add(pid)
        self._keeper.family.watch(pid, partial(self._on_attendant_exit, visit))
        self._keeper.events.watch(ours.fileno(), partial(self._on_word, visit))

    def _attend(self, wish: wishes.Wish, refusal: str, control: socket.socket) -> None:
        try:
            self._keeper.events.close()
            os.closerange(3, control.fileno())  # Above all the keeper's sockets, whose closing says that it is dead.
            os.closerange(control.fileno() + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
            set_title("roost-attendant")
            channel = Channel()
            service = services.Refusal(refusal) if refusal else self._service(wish, channel, control)
            with contextlib.suppress(ConnectionError):  # The keeper has died.
                Attendant(self._keeper.home, control, channel, service, wish.return_s).serve()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def _service(self, wish: wishes.Wish, channel: Channel, control: socket.socket) -> services.Service:
        programs, launch = self._keeper.programs, self._task.launch
        if isinstance(wish, wishes.Run):
            node, _ = launch.nodes[self._task.id[3]]
            return services.Running(channel, control, wish, {"node": node, "pid": self._task.pid})
        stdout, stderr = programs.stream_paths(launch)
        if isinstance(wish, wishes.Output):
            kinds = {stdout: STDOUT} | ({} if stderr == stdout else {stderr: STDERR})
            kinds.pop(os.devnull, None)
            return services.Tailing(channel, wish, kinds) if kinds else services.Refusal("the job keeps no output")
        if not isinstance(wish, wishes.Tail):
            return services.Relaying(channel, self._terminal or stdout, self._terminal or stderr, self._next_number)
        paths = [stdout] * wish.stdout + [stderr] * wish.stderr
        paths += [os.path.join(programs.directory(launch), name) for name in wish.files]
        if not (paths := [path for path in dict.fromkeys(paths) if path != os.devnull]):
            return services.Refusal(f"the job does not keep its standard {'output' if wish.stdout else 'error'}")
        return services.Tailing(channel, wish, dict.fromkeys(paths, STDOUT))

    def _on_word(self, visit: Visit) -> None:
        try:
            data, streams, _, _ = socket.recv_fds(visit.control, wishes.WORD_LIMIT, 3)
        except (BlockingIOError, ConnectionError):
            return
        for descriptor in streams:
            os.set_inheritable(descriptor, False)
        if data and isinstance(word := _decode(data), wishes.HangUp):
            self._hang_up(visit, word.signal)
        elif data:
            visit.tell(self._spawn(visit, streams))
        for descriptor in streams:
            os.close(descriptor)

    def _on_attendant_exit(self, visit: Visit, status: int) -> None:
        self._on_word(visit)  # Its last may be unread.
        self._hang_up(visit, signal.SIGHUP)
        self._keeper.events.forget(visit.control.fileno())
        visit.control.close()
        del self._visits[visit.wish.visit]

    # Their processes

    def _spawn(self, visit: Visit, streams: list[int]) -> wishes.Spawned:
        task, wish = self._task, visit.wish
        assert isinstance(wish, wishes.Run)
        if wish.session and (self._has_session or not task.launch.interactive):
            return wishes.Spawned("the job is not waiting for a session")
        if not task.admits(to_run=True):
            return wishes.Spawned("the job is ending or suspended")
        if len(streams) != (1 if wish.terminal else 3):
            return wishes.Spawned("the job has too many visitors for its limit on open files")
        try:
            visit.pid, typed = start_shell(self._keeper.programs, task, wish, streams)
        except TroubleError as error:
            return wishes.Spawned(error.trouble.text[: wishes.WORD_LIMIT // 8])
        self._keeper.family.watch(visit.pid, partial(self._on_exit, visit))
        if wish.session:
            self._has_session, task.pid = True, visit.pid
            self._terminal = os.ttyname(streams[0]) if wish.terminal else f"/proc/{visit.pid}/fd/1"
        return wishes.Spawned(typed=typed)

    def _on_exit(self, visit: Visit, status: int) -> None:
        if visit.pid == self._task.pid:
            self._task.on_exit(status)
        visit.pid = 0
        visit.tell(wishes.Exited(os.waitstatus_to_exitcode(status)))

    def _hang_up(self, visit: Visit, number: int) -> None:
        if not visit.pid or visit.hung_up:
            return
        visit.hung_up = True
        with contextlib.suppress(OSError, OverflowError):
            os.killpg(visit.pid, number)
            if self._task.admits(to_run=True):
                os.killpg(visit.pid, signal.SIGCONT)
        if visit.pid == self._task.pid:
            self._task.abandon()

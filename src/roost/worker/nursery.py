"""The small process from which keepers and file helpers are forked, and which cleans up after a keeper that is killed.

It is a subreaper too, so the processes of a dead keeper's job fall to it. It also holds a copy of each keeper's
listening socket, and lets go of it only when those processes are dead. So a worker that is *refused* at a keeper's
socket knows that the keeper and its job are both gone. That holds for a later worker as well, because a nursery
whose worker has crashed stays until its last keeper has exited.

    python -m roost.worker.nursery HOME DESCRIPTOR
"""

import gc
import os
import resource
import signal
import socket
import sys
import time
import traceback

from roost.core.codec import Decoder
from roost.home import Home
from roost.protocol.pinning import pin
from roost.protocol.title import set_title
from roost.worker import cgroups, cores, processes
from roost.worker.events import NEVER, Events
from roost.worker.keeper import Keeper
from roost.worker.scratch import UMASK
from roost.worker.wire import KEEPER_TITLE, Birth

FIRST_PAUSE_S = 0.005
_decode_birth: Decoder[Birth] = Decoder(Birth)


class Nursery:
    def __init__(self, home: Home, control: socket.socket) -> None:
        self._home = home
        self._control = control
        self._descriptor_limits = processes.allow_many_descriptors()  # Jobs get the usual ones back.
        self._children: dict[int, socket.socket | None] = {}  # By process id; for a keeper, its listening socket.
        self._mourned: list[socket.socket] = []  # Those of keepers that were killed, until their jobs are dead too.
        self._events = Events({signal.SIGCHLD: self._reap})
        self._events.watch(control.fileno(), self._on_control)

    def serve(self) -> None:
        """An orphan in a hung file system may take any time to die, and other jobs must start meanwhile."""
        pause_s = FIRST_PAUSE_S
        while self._children or self._control.fileno() >= 0:
            self._events.wait(time.monotonic() + pause_s if self._mourned else NEVER)
            if self._mourned and self._kill_orphans():
                pause_s = min(pause_s * 2, 1.0)
            else:
                pause_s = FIRST_PAUSE_S
                while self._mourned:
                    self._mourned.pop().close()
        while self._kill_orphans():
            time.sleep(pause_s := min(pause_s * 2, 1.0))
            _exited()

    def _on_control(self) -> None:
        data, descriptors, _, _ = socket.recv_fds(self._control, 65536, 1)
        if not data:
            self._events.forget(self._control.fileno())
            self._control.close()
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
            self._fork(_decode_birth(data), socket.socket(fileno=descriptor))

    def _fork(self, birth: Birth, sock: socket.socket) -> None:
        try:
            pid = os.fork()
        except OSError as error:
            print(f"nursery: cannot fork: {error.strerror}", file=sys.stderr)
            sock.close()
            return
        if not pid:
            try:
                self._become(birth, sock)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        self._children[pid] = sock if birth.keeper else None
        if not birth.keeper:
            sock.close()

    def _become(self, birth: Birth, sock: socket.socket) -> None:
        """Everything from here on acts for `birth.owner`, who in a personal pool is the user we already are."""
        self._events.close()
        for other in (self._control, *self._children.values(), *self._mourned):
            if other:
                other.close()
        if birth.keeper:
            processes.stand_first_for_oom()
        if birth.cgroup:
            cgroups.enter(birth.cgroup, birth.owner if birth.switches else None)
        if birth.switches:
            from roost.worker.identity import assume  # The keepers of a personal pool need not carry it.

            assume(birth)
        if birth.keeper:
            resource.setrlimit(resource.RLIMIT_NOFILE, self._descriptor_limits)
            set_title(KEEPER_TITLE)
            processes.adopt_orphans()
            Keeper(self._home, birth.keeper, birth.owner, birth.execute, sock, birth.cgroup).serve()
        else:
            from roost.worker.files.helper import Helper  # Keepers need not carry it.

            set_title("roost-files")
            Helper(self._home, sock).serve()

    def _reap(self) -> None:
        for pid, status in _exited():
            if listener := self._children.pop(pid, None):
                if status:
                    self._mourned.append(listener)
                else:
                    listener.close()

    def _kill_orphans(self) -> bool:
        """Whether there were any."""
        orphans = [process.pid for process in processes.descendants(self._children)]
        return bool(processes.signal_each(orphans, signal.SIGKILL))


def _exited() -> list[tuple[int, int]]:
    found = []
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            found.append(child)
    except ChildProcessError:
        pass
    return found


def _reset_signals() -> None:
    """Jobs inherit ignored and blocked signals, but not handlers. So what Python would ignore, we handle."""
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def main() -> None:
    home, control = Home(sys.argv[1]), socket.socket(fileno=int(sys.argv[2]))
    os.umask(UMASK)
    _reset_signals()
    set_title("roost-nursery", home.path)
    processes.adopt_orphans()
    pin("worker", "client", "protocol")  # Keepers can outlive an upgrade by weeks.
    cores.usable_cores()  # Once for all keepers.
    gc.freeze()  # Keeps the pages that the keepers share from being written to.
    Nursery(home, control).serve()


if __name__ == "__main__":
    main()

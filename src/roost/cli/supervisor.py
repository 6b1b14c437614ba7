"""The supervisor: one small process per home, which keeps the daemons running.

It sleeps until a signal comes. A daemon that ends is started again, at once unless it keeps failing. If one cannot
start at all, the supervisor leaves the reason in a file and exits, and the next command tries again and shows it.
Only three things here disturb a job: SIGTERM, which is `roost down`; the news that the node has been revoked; and a
daemon that cannot be started again because Roost has been uninstalled.

Whoever starts it has already taken the home's supervisor lock, and hands that over as a descriptor.
"""

import contextlib
import ctypes
import os
import signal
import sys
import time

from roost.cli.logs import WRITTEN, Rotation
from roost.cli.processes import GRACE_S, STEP_ASIDE, Process, kill_members, roles, wait_until
from roost.client.starting import PYTHON
from roost.errors import RoostError
from roost.home import Home, error_left, leave_error
from roost.protocol.title import set_title

MODULES = {"server": "roost.server", "relay": "roost.worker.relay", "worker": "roost.worker"}
SIGNALS = {signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, WRITTEN}
PR_SET_CHILD_SUBREAPER = 36

STEADY_S = 10  # A daemon that ran this long was working.
MAX_FALSE_STARTS = 4
LONGEST_PAUSE_S = 10
JOBS_GRACE_S = 60  # For the worker to stop its jobs and report them.
REINSTALL_S = 15  # An upgrade removes the package too, for a moment.
REASON_LIMIT = 4096


class Daemon:
    def __init__(self, home: Home, role: str) -> None:
        self.home = home
        self.role = role
        self.log = f"{home.logs}/{role}.log"
        self.process: Process | None = None
        self.due_at = 0.0
        self._started_at = 0.0
        self._log_offset = 0
        self._failures = 0
        self._has_worked = False

    def start(self) -> None:
        with open(self.log, "ab") as log:
            self._log_offset = log.tell()
            if (pid := os.fork()) == 0:
                self._become(log.fileno())
        self.process, self._started_at = Process(pid), time.monotonic()

    def _become(self, log: int) -> None:
        try:
            os.setsid()
            os.dup2(log, 1)
            os.dup2(log, 2)
            Process(os.getpid()).record(self.home, self.role)  # By the child, so that none can run unrecorded.
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            os.execv(PYTHON[0], [*PYTHON, "-m", MODULES[self.role], self.home.path])
        except OSError as error:
            print(f"cannot run the {self.role}: {error}", file=sys.stderr, flush=True)
        finally:
            os._exit(os.EX_OSERR)

    def ended(self, status: int) -> None:
        """Decide when to start it again. One that was killed, or asked to stop, has not failed.

        Raises RoostError if it never will start.
        """
        note(f"the {self.role} " + (f"exited with status {status}" if status >= 0 else f"got signal {-status}"))
        self.process, now = None, time.monotonic()
        if now - self._started_at >= STEADY_S:
            self._failures, self._has_worked = 0, True
        if status == os.EX_CONFIG:
            raise RoostError(self._last_words())
        if status > 0 or -status not in (0, signal.SIGKILL, signal.SIGHUP, *STEP_ASIDE.values()):
            self._failures += 1
            if self._failures >= MAX_FALSE_STARTS and not self._has_worked:
                reason = self._last_words().splitlines()[-1]
                raise RoostError(f"the {self.role} keeps failing: {reason}\nits log is {self.log}")
            self.due_at = now + min(0.1 * (2 ** min(self._failures - 1, 10) - 1), LONGEST_PAUSE_S)
        self.due_at = max(self.due_at, self._started_at + 0.1)

    def _last_words(self) -> str:
        with open(self.log, "rb") as log:
            size = os.path.getsize(self.log)  # Less than it was, if it has been rotated.
            log.seek(max(self._log_offset if self._log_offset <= size else 0, size - REASON_LIMIT))
            return os.fsdecode(log.read()).strip() or f"the {self.role} gave no reason"


def is_installed() -> bool:
    return os.path.exists(PYTHON[0]) and os.path.exists(__file__)


def supervise(daemons: list[Daemon], rotation: Rotation) -> None:
    """Return when the node is to stop."""
    while True:
        for daemon in daemons:
            if not daemon.process and daemon.due_at <= time.monotonic():
                if not wait_until(is_installed, REINSTALL_S):
                    note("stopping, because Roost has been uninstalled")
                    return
                daemon.start()
        rotation.attend()
        due = [daemon.due_at for daemon in daemons if not daemon.process]
        if due := due + ([] if rotation.due_at is None else [rotation.due_at]):
            caught = signal.sigtimedwait(SIGNALS, max(0, min(due) - time.monotonic()))
        else:
            caught = signal.sigwaitinfo(SIGNALS)
        number = caught.si_signo if caught else None
        if number in (signal.SIGTERM, signal.SIGINT):
            return
        if number == WRITTEN:
            rotation.on_written()
        ended = reap()
        for daemon in daemons:
            if daemon.process and daemon.role == "relay" and ended.get(daemon.process.pid) == os.EX_NOPERM:
                with contextlib.suppress(OSError):
                    leave_error(daemon.home.failure, error_left(daemon.home.trouble) or RoostError("it was revoked"))
                return
            if daemon.process and daemon.process.pid in ended:
                daemon.ended(ended[daemon.process.pid])
            elif daemon.process and number == signal.SIGHUP:
                daemon.process.send(signal.SIGHUP)


def reap() -> dict[int, int]:
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    return ended


def shut_down(daemons: list[Daemon]) -> None:
    """The worker goes first, while the server can still hear that its jobs were interrupted."""
    for daemon in daemons:
        if is_installed() and not (daemon.process and daemon.process.alive()):
            daemon.start()  # Only a worker can stop the jobs that the last one left.
    for daemon in reversed(daemons):
        if process := daemon.process:
            _stop_when_able(process, JOBS_GRACE_S if daemon.role == "worker" else GRACE_S)


def _stop_when_able(process: Process, grace_s: float) -> None:
    wait_until(lambda: process.catches(signal.SIGTERM) or not process.alive(), GRACE_S)
    process.stop(signal.SIGTERM, grace_s)


def dismiss(home: Home) -> None:
    """End the daemons, ours or those of a supervisor that was killed, and leave the jobs running."""
    for role, number in STEP_ASIDE.items():
        if process := Process.find(home, role):
            process.stop(number)


def note(text: str) -> None:
    with contextlib.suppress(OSError):  # A full disk is no reason to stop supervising.
        os.write(2, os.fsencode(f"{time.strftime('%F %T')} {text}\n"))


def main(home: Home, lock: int) -> int:
    set_title("roost-supervisor", home.path)
    os.set_inheritable(lock, False)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)  # What the starting command ignored, daemons and jobs must not.
    signal.pthread_sigmask(signal.SIG_SETMASK, SIGNALS)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    daemons = [Daemon(home, role) for role in roles(home)]
    try:
        dismiss(home)
        Process(os.getpid()).record(home, "supervisor")
        supervise(daemons, Rotation(home.logs))
        shut_down(daemons)
        if not is_installed():  # So there is no `roost down` to clear up after us.
            kill_members(home)
    except (RoostError, OSError) as error:
        note(f"giving up: {error}")
        dismiss(home)
        with contextlib.suppress(OSError):  # The disk may be the reason.
            leave_error(home.failure, RoostError(str(error)))
        return 1
    finally:
        reap()
    return 0


if __name__ == "__main__":
    sys.exit(main(Home(sys.argv[1]), int(sys.argv[2])))

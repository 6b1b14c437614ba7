"""Transfers run in forked children of the keeper, so that one that waits or hangs can always be ended by a Stop."""

import errno
import os
import resource
import signal
import traceback
from collections.abc import Callable

from msgspec import Struct

from roost.core.codec import Decoder, encode
from roost.core.reports import Trouble
from roost.protocol.memfd import memfd_create
from roost.protocol.title import set_title
from roost.worker.events import Events
from roost.worker.processes import Family
from roost.worker.trouble import TroubleError, failure


class Outcome(Struct):
    size: int | None = None  # Bytes moved, or None if the errand did not get to its end.
    trouble: Trouble | None = None


_decode_outcome: Decoder[Outcome] = Decoder(Outcome)


class Errand:
    def __init__(self, pid: int, letter: int) -> None:
        self.outcome: Outcome | None = None
        self._pid, self._letter = pid, letter
        self._signalled = False

    def signal(self, number: int) -> None:
        if not self.outcome:
            self._signalled = True
            os.kill(self._pid, number)

    def on_exit(self, status: int) -> None:
        if not status:
            self.outcome = _decode_outcome(os.pread(self._letter, os.fstat(self._letter).st_size, 0))
        elif self._signalled:
            self.outcome = Outcome()
        else:
            self.outcome = Outcome(trouble=Trouble("node", errno.EIO, "The process that moved the job's files died"))
        os.close(self._letter)


class Errands:
    def __init__(self, family: Family, events: Events) -> None:
        self._family, self._events = family, events

    def start(self, work: Callable[[], int | None]) -> Errand:
        """`work` returns what becomes `Outcome.size`. It finds SIGTERM blocked, and may wait for it."""
        letter = memfd_create("outcome")
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        try:
            if not (pid := os.fork()):
                self._run(work, letter)
        except OSError as error:
            os.close(letter)
            raise failure("node", "start a file transfer", error) from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        errand = Errand(pid, letter)
        self._family.errands.add(pid)
        self._family.watch(pid, errand.on_exit)
        return errand

    def _run(self, work: Callable[[], int | None], letter: int) -> None:
        try:
            self._events.close()
            os.closerange(3, letter)  # Above all the keeper's sockets, whose closing says that it is dead.
            os.closerange(letter + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
            set_title("roost-transfer")
            try:
                outcome = Outcome(work())
            except TroubleError as error:
                outcome = Outcome(trouble=error.trouble)
            os.write(letter, encode(outcome))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

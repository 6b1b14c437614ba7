"""Standard output and error, sent to the submit node as they grow.

The receiver opens its file and says how long that is; the sender says where it will carry on, and then sends bytes.
The receiver changes nothing until it has heard from the sender, and the sender is gone before the task's end is
reported. So a late connection cannot spoil the file that delivery puts in place.
"""

import os
import signal
import socket
import stat

from roost.core.reports import TaskId
from roost.home import Home
from roost.worker.files import spool
from roost.worker.files.archive import BLOCK, write_all
from roost.worker.trouble import TroubleError

LOOK_EVERY_S = 0.2


class StreamSender:
    def __init__(self, home: Home, task: TaskId, stream: str, path: str) -> None:
        self._home, self._task, self._stream, self._path = home, task, stream, path
        self._sent = 0
        self._last_round = False

    def run(self) -> int | None:
        """Until SIGTERM, which must be blocked. A failure costs nothing but delay, as the whole is delivered anyway."""
        try:
            return spool.persist(self._home, "output", self._send, "streamoutput", task=self._task, stream=self._stream)
        except TroubleError:
            return None

    def _send(self, sock: socket.socket) -> int:
        with spool.reading(sock) as answers, open(self._path, "rb", buffering=0) as file:
            self._sent = min(self._sent, _read_number(answers.readline(32)))
            sock.sendall(b"%d\n" % self._sent)
            while True:
                while block := os.pread(file.fileno(), BLOCK, self._sent):
                    sock.sendall(block)
                    self._sent += len(block)
                if self._last_round:
                    return self._sent
                self._last_round = signal.sigtimedwait([signal.SIGTERM], LOOK_EVERY_S) is not None


def receive_stream(sock: socket.socket, path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            return  # What goes into a FIFO cannot be replaced, and delivery would say it all again.
        sock.sendall(b"%d\n" % found.st_size)
        with sock.makefile("rb") as source:
            os.ftruncate(descriptor, _read_number(source.readline(32)))
            while block := source.read1(BLOCK):
                write_all(descriptor, block)
    finally:
        os.close(descriptor)


def _read_number(line: bytes) -> int:
    if not (line.endswith(b"\n") and line[:-1].isdigit()):
        raise EOFError
    return int(line)

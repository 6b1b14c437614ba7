"""A visit: what a command and a running task say to each other after `Attach`. Commands import this, so it is light.

The bytes pass through the server, but a job must outlive the server, and mpirun's connections are part of the job.
So frames are numbered and kept until they are acknowledged. After a cut the command attaches again with the same
wish, each side repeats what is unacknowledged, and the other skips what it has had. The same count bounds the memory
of both: a side stops reading its sources while it is `full`.

The wishes are in `roost.worker.attach.wishes`. A node that closes the connection without a word means "not now".
"""

from __future__ import annotations

import select
import socket
import struct
from collections import deque

# From the node. READY is JSON; EXIT is a number, negative for a signal; REFUSED is a sentence, and the last word.
READY, EXIT, REFUSED = b"R", b"X", b"!"
# From the command. RESIZE is a `struct winsize`. BYE is its last word: the number of the signal to leave behind.
STDIN, END_OF_INPUT, RESIZE, BYE = b"0", b".", b"W", b"B"
# Either way.
STDOUT, STDERR, _ACKNOWLEDGE = b"1", b"2", b"A"

BLOCK = 64 * 1024
WINDOW = 1024 * 1024
LAST_WORD_S = 2.0

# In a job's environment: a file with a line NODE:LINES for each rank.
RANKS_VARIABLE = "ROOST_RANKS"

_HEADER = struct.Struct("!cQI")  # Kind, number and length. A last word has the number 0.


class Channel:
    """One end of a visit. Only `part` blocks. `sock` is None while the connection is cut."""

    def __init__(self) -> None:
        self.sock: socket.socket | None = None
        self.answered = False  # The other side has spoken on the latest connection.
        self.heard = 0
        self._numbered = self._acknowledged = self._kept_bytes = 0
        self._kept: deque[bytes] = deque()
        self._incoming, self._outgoing = bytearray(), bytearray()

    @property
    def full(self) -> bool:
        return self._kept_bytes >= WINDOW

    def connect(self, sock: socket.socket) -> None:
        self.cut()
        sock.setblocking(False)
        self.sock, self.answered = sock, False
        greeting = _HEADER.pack(_ACKNOWLEDGE, self._acknowledged, 0)
        self._incoming, self._outgoing = bytearray(), bytearray().join([greeting, *self._kept])

    def cut(self) -> None:
        if self.sock:
            self.sock.close()
            self.sock = None

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        self._numbered += 1
        frame = _HEADER.pack(kind, self._numbered, len(payload)) + payload
        self._kept.append(frame)
        self._kept_bytes += len(frame)
        self._outgoing += frame

    def acknowledge(self) -> None:
        """All that has been heard is dealt with, so the other side may send more."""
        if self._acknowledged != self.heard:
            self._acknowledged = self.heard
            self._outgoing += _HEADER.pack(_ACKNOWLEDGE, self.heard, 0)

    def part(self, kind: bytes, payload: bytes) -> None:
        if self.sock:
            self.sock.settimeout(LAST_WORD_S)
            try:  # noqa: SIM105 (contextlib would slow every command)
                self.sock.sendall(self._outgoing + _HEADER.pack(kind, 0, len(payload)) + payload)
            except OSError:
                pass
            self.cut()

    def watch(self, poll: select.poll) -> None:
        if self.sock:
            poll.register(self.sock, select.POLLIN | (select.POLLOUT if self._outgoing else 0))

    def exchange(self) -> list[tuple[bytes, bytes]]:
        """Write and read what can be without waiting. Gives the new frames, as kind and payload."""
        if not self.sock:
            return []
        try:
            if self._outgoing:
                del self._outgoing[: self.sock.send(self._outgoing, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._outgoing.clear()  # Its last words may still be there to read.
        try:
            data = self.sock.recv(4 * BLOCK)
        except BlockingIOError:
            return []
        except ConnectionError:
            data = b""
        if not data:
            self.cut()
        self.answered |= bool(data)
        self._incoming += data
        return self._unpack()

    def _unpack(self) -> list[tuple[bytes, bytes]]:
        frames = []
        while len(self._incoming) >= _HEADER.size:
            kind, number, length = _HEADER.unpack_from(self._incoming)
            if len(self._incoming) < (end := _HEADER.size + length):
                break
            if kind == _ACKNOWLEDGE:
                while self._kept and self._numbered - len(self._kept) < number:
                    self._kept_bytes -= len(self._kept.popleft())
            elif not 0 < number <= self.heard:
                self.heard = max(self.heard, number)
                frames.append((kind, bytes(self._incoming[_HEADER.size : end])))
            del self._incoming[:end]
        return frames

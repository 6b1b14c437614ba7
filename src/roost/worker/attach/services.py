"""What an attendant does for each kind of wish. A service refuses by raising `RoostError`."""

import contextlib
import fcntl
import os
import select
import socket
import stat
import struct
import termios
import time

from roost.core.codec import encode
from roost.errors import RoostError, quote
from roost.protocol.visit import BLOCK, END_OF_INPUT, EXIT, READY, RESIZE, STDERR, STDIN, STDOUT, WINDOW, Channel
from roost.worker.attach.wishes import Closing, Exited, HangUp, Output, Run, Spawn, Spawned, Tail, Terminal
from roost.worker.events import NEVER
from roost.worker.files.archive import write_all
from roost.worker.files.evidence import start_of
from roost.worker.files.streams import LOOK_EVERY_S


class Service:
    backed_up = False  # The visitor must not send more for now.

    def begin(self) -> None:
        """The visitor is there. Send READY, now or soon."""
        raise NotImplementedError

    def watch(self, poll: select.poll) -> float:
        """Register what `work` waits for, and give the time by which to call it anyway."""
        return NEVER

    def work(self) -> None:
        """Do what can be done without waiting."""

    def on_frame(self, kind: bytes, payload: bytes) -> None:
        """From the visitor."""

    def on_word(self, word: Spawned | Exited | Closing) -> None:
        """From the keeper."""

    def leave(self, signal: int) -> None:
        """The visitor has gone."""


class Refusal(Service):
    def __init__(self, cause: str) -> None:
        self._cause = cause

    def begin(self) -> None:
        raise RoostError(self._cause)


class Running(Service):
    """Carries the standard streams of a process that the keeper starts."""

    def __init__(self, channel: Channel, keeper: socket.socket, wish: Run, ready: dict[str, object]) -> None:
        self._channel, self._keeper, self._wish, self._ready = channel, keeper, wish, ready
        self._outputs: dict[int, bytes] = {}  # Those that are still open, and their kind of frame.
        self._theirs: list[int] = []
        self._input: int | None = None
        self._unread = bytearray()
        self._input_ended = False
        self._code: int | None = None
        self._told = False

    def begin(self) -> None:
        try:
            if self._wish.terminal:
                self._input, terminal = _open_terminal(self._wish.terminal)
                self._outputs, self._theirs = {self._input: STDOUT}, [terminal]
            else:
                (stdin, self._input), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
                self._outputs, self._theirs = {out: STDOUT, err: STDERR}, [stdin, stdout, stderr]
        except OSError as error:
            raise RoostError(f"cannot open the standard streams: {error.strerror}") from None
        for descriptor in (self._input, *self._outputs):
            os.set_blocking(descriptor, False)
        socket.send_fds(self._keeper, [encode(Spawn())], self._theirs)

    def on_word(self, word: Spawned | Exited | Closing) -> None:
        if isinstance(word, Exited):
            self._code = word.code
        elif isinstance(word, Spawned):
            if word.error:
                raise RoostError(word.error)
            if not self._wish.terminal:  # A terminal is held open, so that a program may close it and open it again.
                for descriptor in self._theirs:
                    os.close(descriptor)
            self._unread += os.fsencode(word.typed)
            self._channel.send(READY, encode(self._ready))

    def on_frame(self, kind: bytes, payload: bytes) -> None:
        if kind == STDIN and self._input is not None:
            self._unread += payload
        elif kind == END_OF_INPUT:
            self._input_ended = not self._wish.terminal
        elif kind == RESIZE and self._wish.terminal and self._input is not None:
            fcntl.ioctl(self._input, termios.TIOCSWINSZ, payload)

    def watch(self, poll: select.poll) -> float:
        wanted = {} if self._channel.full or self._told else dict.fromkeys(self._outputs, select.POLLIN)
        if self._unread and self._input is not None:
            wanted[self._input] = wanted.get(self._input, 0) | select.POLLOUT
        for descriptor, events in wanted.items():
            poll.register(descriptor, events)
        return NEVER

    def work(self) -> None:
        self._feed()
        if self._told:
            return
        last = self._code is not None and bool(self._wish.terminal or self._wish.until_exit)
        if last or not self._channel.full:
            for descriptor in list(self._outputs):
                self._forward(descriptor, WINDOW if last else BLOCK)
        if self._code is not None and (last or not self._outputs):
            self._channel.send(EXIT, b"%d" % self._code)
            self._told = True

    def _feed(self) -> None:
        if self._input is None:
            return
        try:
            if self._unread:
                del self._unread[: os.write(self._input, self._unread)]
        except BlockingIOError:
            pass
        except OSError:  # Nobody reads it any more.
            self._unread.clear()
            self._input_ended = not self._wish.terminal
        if self._input_ended and not self._unread:
            os.close(self._input)
            self._input = None
        self.backed_up = bool(self._unread) or self._input is None

    def _forward(self, descriptor: int, most_bytes: int) -> None:
        with contextlib.suppress(BlockingIOError):
            while most_bytes > 0:
                if not (data := os.read(descriptor, BLOCK)):
                    del self._outputs[descriptor]
                    return
                self._channel.send(self._outputs[descriptor], data)
                most_bytes -= len(data)

    def leave(self, signal: int) -> None:
        with contextlib.suppress(ConnectionError):
            self._keeper.send(encode(HangUp(signal)))
        if self._wish.until_exit:  # What it has left running must not die of a broken pipe.
            while self._outputs:
                for descriptor in select.select(self._outputs, [], [])[0]:
                    if not os.read(descriptor, BLOCK):
                        del self._outputs[descriptor]


def _open_terminal(like: Terminal) -> tuple[int, int]:
    ours, theirs = os.openpty()
    _, _, control, _, in_speed, out_speed, _ = termios.tcgetattr(theirs)
    input_modes, output_modes, local_modes = like.modes
    keys = [bytes([key]) for key in like.keys]
    modes: list[int | list[bytes]] = [input_modes, output_modes, control, local_modes, in_speed, out_speed, keys]
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", *like.size))
    return ours, theirs


class Tailing(Service):
    def __init__(self, channel: Channel, wish: Tail | Output, paths: dict[str, bytes]) -> None:
        """`paths` gives the kind of frame for each."""
        self._channel, self._wish, self._paths = channel, wish, paths
        self._kinds: dict[int, bytes] = {}
        self._sent: dict[int, int] = {}  # How far, by descriptor.
        self._end: dict[int, int] = {}  # Of those that are no longer followed.
        self._closing = not wish.follow

    def begin(self) -> None:
        for path, kind in self._paths.items():
            try:
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            except (OSError, ValueError) as error:
                raise RoostError(f"cannot read {quote(path)}: {getattr(error, 'strerror', error)}") from None
            if not stat.S_ISREG((found := os.fstat(descriptor)).st_mode):
                raise RoostError(f"cannot read {quote(path)}: it is not a plain file")
            self._kinds[descriptor] = kind
            if isinstance(self._wish, Tail):
                self._sent[descriptor] = max(0, found.st_size - self._wish.most_bytes)
            else:
                self._sent[descriptor] = start_of(descriptor, self._wish.offsets[kind == STDERR], self._wish.lines)
            if self._closing:
                self._end[descriptor] = found.st_size
        offsets = {kind.decode(): self._sent[descriptor] for descriptor, kind in self._kinds.items()}
        self._channel.send(READY, encode({"offsets": offsets}))

    def on_word(self, word: Spawned | Exited | Closing) -> None:
        self._closing = True

    def watch(self, poll: select.poll) -> float:
        return time.monotonic() + LOOK_EVERY_S if self._sent else NEVER

    def work(self) -> None:
        if not self._sent:
            return
        for descriptor, sent in self._sent.items():
            size = os.fstat(descriptor).st_size
            end = self._end.setdefault(descriptor, size) if self._closing else size
            if size < sent:  # It was emptied.
                self._sent[descriptor] = 0
            while (at := self._sent[descriptor]) < end and (block := os.pread(descriptor, min(BLOCK, end - at), at)):
                if self._channel.full:
                    return
                self._channel.send(self._kinds[descriptor], block)
                self._sent[descriptor] += len(block)
        if self._closing:
            self._sent = {}
            self._channel.send(EXIT, b"0")


class Relaying(Service):
    def __init__(self, channel: Channel, stdout: str, stderr: str, first_number: int) -> None:
        self._channel, self._first_number = channel, first_number
        self._paths = {STDOUT: stdout, STDERR: stderr}
        self._files: dict[bytes, int] = {}

    def begin(self) -> None:
        self._channel.send(READY, encode({"first": self._first_number}))

    def on_frame(self, kind: bytes, payload: bytes) -> None:
        if kind == END_OF_INPUT:
            self._channel.send(EXIT, b"0")
        elif path := self._paths.get(kind):
            try:
                if kind not in self._files:
                    self._files[kind] = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY)
                write_all(self._files[kind], payload)
            except OSError as error:
                raise RoostError(f"cannot write to {quote(path)}: {error.strerror}") from None

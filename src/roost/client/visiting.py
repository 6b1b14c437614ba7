"""A command's side of visits to running tasks: see `roost.protocol.visit`."""

from __future__ import annotations

import json
import os
import select
import signal
import time

from roost.client.connection import Connection
from roost.client.statuses import HELD, IDLE
from roost.errors import RefusedError, RoostError
from roost.protocol.visit import BLOCK, BYE, END_OF_INPUT, EXIT, READY, REFUSED, STDIN, STDOUT, Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from roost.home import Home

FOREVER = float("inf")
LOOK_AGAIN_S = 1.0
PATIENCE_S = 5.0
COME_BACK_WITHIN_S = 120.0
LONGEST_PAUSE_S = 0.5
FATAL_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def show(kind: bytes, data: bytes) -> None:
    """Write a frame of output to our own stream of that kind."""
    descriptor = 1 if kind == STDOUT else 2
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # Whoever shares the stream has made it non-blocking.
            select.select([], [descriptor], [])


class Visit:
    """`place` has the fields of `Attach` that name the task. `patience_s` is how long that may say "not now"."""

    def __init__(self, home: Home, place: dict[str, int], wish: dict[str, Any], patience_s: float) -> None:
        self.channel = Channel()
        self.output: Callable[[bytes, bytes], None] = show
        self.ready: dict[str, Any] | None = None
        self.code: int | None = None  # Negative for a signal.
        self._home, self._place, self._patience_s = home, place, patience_s
        self._wish = {**wish, "visit": os.urandom(12).hex()}
        self._unshown: list[tuple[bytes, bytes]] = []

    @property
    def status(self) -> int:
        """As a shell would report it."""
        assert self.code is not None
        return self.code if self.code >= 0 else 128 - self.code

    def open(self) -> dict[str, Any]:
        """Gives what READY says."""
        for _ in self._connections(self._patience_s):
            while self.channel.sock and self.ready is None:
                self.wait()
            if self.ready is not None:
                break
        assert self.ready is not None
        return self.ready

    def wait(self) -> None:
        poll = select.poll()
        self.channel.watch(poll)
        poll.poll()
        self._take()

    def step(self) -> None:
        """Pass on what has arrived, and mend the connection if it is cut."""
        self._take()
        while not self.channel.sock and self.code is None:
            self._come_back()
        unshown, self._unshown = self._unshown, []
        for kind, data in unshown:
            self.output(kind, data)
        self.channel.acknowledge()

    def leave(self, number: int = signal.SIGHUP) -> None:
        """If its process still runs, that gets this signal."""
        self.channel.part(BYE, b"%d" % number)

    def _take(self) -> None:
        for kind, payload in self.channel.exchange():
            if kind == REFUSED:
                raise RoostError(os.fsdecode(payload))
            if kind == READY:
                self.ready = json.loads(os.fsdecode(payload))
            elif kind == EXIT:
                self.code = int(payload)
            else:
                self._unshown.append((kind, payload))

    def _come_back(self) -> None:
        try:
            for _ in self._connections(max(self._patience_s, COME_BACK_WITHIN_S)):
                while self.channel.sock and not self.channel.answered:
                    self.wait()
                if self.channel.answered:
                    return
        except RefusedError as error:
            raise RefusedError(error.code, f"lost the connection: {error.cause}") from None

    def _connections(self, patience_s: float) -> Iterator[None]:
        """Connects again and again, until the caller is content or patience runs out."""
        began = time.monotonic()
        while True:
            try:
                with Connection(self._home, start=False, patience_s=0) as connection:
                    wish = {**self._wish, "begun": self.channel.heard > 0}
                    self.channel.connect(connection.stream("attach", wish=wish, **self._place)[1])
            except RoostError as error:
                if isinstance(error, RefusedError) and error.code != "unreachable_node":
                    raise
                trouble = error
            else:
                yield
                trouble = RefusedError("wrong_state", "the job is still starting, is suspended or is ending")
            if (waited_s := time.monotonic() - began) >= patience_s:
                raise trouble
            time.sleep(min(0.02 + waited_s / 4, LONGEST_PAUSE_S))


def only(place: dict[str, int]) -> dict[str, Any]:
    return {"ids": [[place["cluster"], place["index"]]]}


def remove(connection: Connection, place: dict[str, int], reason: str) -> None:
    connection.call("act", action="remove", select=only(place), reason=reason)


def until_running(connection: Connection, place: dict[str, int], *, wait: bool) -> float:
    """For a person's visit: if asked to, `wait` while the job is idle or held. Gives the visit's patience."""
    while connection.call("jobs", select=only(place), show=["JobStatus"])["rows"] in ([[IDLE]], [[HELD]]) and wait:
        time.sleep(LOOK_AGAIN_S)
    return FOREVER if wait else PATIENCE_S


class Signalled(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def raise_on_signals() -> None:
    """So that a command that is told to end can take its leave. One that `nohup` or a shell has shielded stays so."""

    def handle(number: int, frame: object) -> None:
        for each in FATAL_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        raise Signalled(number)

    for number in FATAL_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handle)


def converse(visit: Visit, *, stdin: bool, also: tuple[int, Callable[[], None]] | None = None) -> int:
    """Carry an open visit's streams until it ends, and give its status. `also` is a descriptor and its callback."""
    if not stdin:
        visit.channel.send(END_OF_INPUT)
    visit.step()
    while visit.code is None:
        poll = select.poll()
        visit.channel.watch(poll)
        if stdin and not visit.channel.full:
            poll.register(0, select.POLLIN)
        if also:
            poll.register(also[0], select.POLLIN)
        ready = dict(poll.poll())
        if also and also[0] in ready:
            also[1]()
        if stdin and 0 in ready:
            stdin = _pass_input(visit.channel)
        visit.step()
    return visit.status


def _pass_input(channel: Channel) -> bool:
    """Gives whether more may come."""
    try:
        data = os.read(0, BLOCK)
    except BlockingIOError:
        return True
    except OSError:  # A terminal that has hung up, or a descriptor that is not for reading.
        data = b""
    channel.send(STDIN if data else END_OF_INPUT, data)
    return bool(data)

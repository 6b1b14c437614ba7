"""The process that serves one visit: it keeps the connection, across cuts, and lets a `Service` do the rest.

A visitor that was killed looks just like one whose connection was cut. So an attendant waits a while for it to come
back, and does not count the time during which it could not have, because the server was away.
"""

import contextlib
import select
import signal
import socket
import time

from roost.client.connection import Connection
from roost.core.codec import Decoder
from roost.errors import RoostError
from roost.home import Home
from roost.protocol.visit import BYE, REFUSED, Channel
from roost.worker.attach.services import Service
from roost.worker.attach.wishes import WORD_LIMIT, Closing, Exited, Spawned, Ticket, ToAttendant
from roost.worker.events import NEVER
from roost.worker.files import spool

PROBES = 10  # Of the server, in the time that a visitor has to come back.

_decode: Decoder[ToAttendant] = Decoder(ToAttendant)


class Attendant:
    def __init__(self, home: Home, keeper: socket.socket, channel: Channel, service: Service, return_s: float) -> None:
        self._home, self._keeper, self._channel, self._service = home, keeper, channel, service
        self._probe_gap_s = return_s / PROBES
        self._probe_at, self._probes_answered = NEVER, 0
        self._begun = False

    def serve(self) -> None:
        try:
            while (farewell := self._turn()) is None:
                pass
        except RoostError as error:
            self._channel.part(REFUSED, error.cause.encode(errors="surrogateescape"))
        else:
            self._channel.cut()
            self._service.leave(farewell)

    def _turn(self) -> int | None:
        """Once the visitor has gone, gives the signal that it leaves behind."""
        channel, service = self._channel, self._service
        poll = select.poll()
        poll.register(self._keeper, select.POLLIN)
        channel.watch(poll)
        wake_at = min(service.watch(poll), self._probe_at)
        ready = dict(poll.poll(None if wake_at == NEVER else max(0.0, wake_at - time.monotonic()) * 1000))
        if self._keeper.fileno() in ready:
            if not (word := self._keeper.recv(WORD_LIMIT)):
                return signal.SIGHUP
            self._hear(_decode(word))
        for kind, payload in channel.exchange():
            if kind == BYE:
                return int(payload)
            service.on_frame(kind, payload)
        service.work()
        if not service.backed_up:
            channel.acknowledge()
        return signal.SIGHUP if self._is_forsaken() else None

    def _hear(self, word: ToAttendant) -> None:
        match word:
            case Ticket():
                with contextlib.suppress(RoostError):
                    self._channel.connect(spool.connect(self._home, "answer", ticket=word.ticket))
                if self._channel.sock and not self._begun:
                    self._begun = True
                    self._service.begin()
            case Spawned() | Exited() | Closing():
                self._service.on_word(word)

    def _is_forsaken(self) -> bool:
        now = time.monotonic()
        if self._channel.sock:
            self._probe_at, self._probes_answered = NEVER, 0
        elif self._probe_at == NEVER or self._probe_at <= now:
            try:
                with Connection(self._home, start=False, patience_s=0) as connection:
                    connection.call("info")
                self._probes_answered += 1
            except RoostError:
                self._probes_answered = 0
            self._probe_at = time.monotonic() + self._probe_gap_s
        return self._probes_answered > PROBES

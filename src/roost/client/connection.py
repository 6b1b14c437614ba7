"""A command's connection to its pool: lines of JSON over the home's Unix socket.

It hides a restart of the server by sending the request again, which is safe because requests that change the queue
carry a key. What it cannot hide is an error, so an unreachable server never looks like an empty queue.
"""

from __future__ import annotations

import json
import os
import socket
import time

from roost.client import starting
from roost.errors import RefusedError, RoostError, UnreachableError
from roost.home import Home, connect_unix, error_left
from roost.protocol import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator
    from typing import Any

PATIENCE_S = 15.0
SETTLED_S = 8.0  # A connection that lasted this long had reached the server: a relay gives up on dialling sooner.
LONGEST_PAUSE_S = 0.5
KEYED = ("submit", "retry", "act")
IN_DOUBT = "this request was under way as the server was lost, and may be stored: look at the queue before repeating it"


class _UnansweredError(ConnectionResetError):
    """All that we sent was read. Had the other end hung up on it unread, the kernel would have said "reset"."""


class Connection:
    """Connects at the first request. `patience_s` is how long the server may be away, and `silence_s` how long it
    may take over an answer."""

    def __init__(
        self,
        home: Home | None = None,
        *,
        start: bool = True,
        patience_s: float = PATIENCE_S,
        silence_s: float | None = None,
    ) -> None:
        self.home = home or Home.current()
        self.result: dict[str, Any] = {}
        self._start = start
        self._patience_s = patience_s
        self._silence_s = silence_s
        self._idle: socket.socket | None = None  # Connected, and between requests.
        self._was_sent = False

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._idle:
            self._idle.close()
            self._idle = None

    def call(self, op: str, /, **fields: Any) -> dict[str, Any]:
        """The "ok" object, with any rows under "rows"."""
        in_doubt = False
        try:
            for request in self._tries(op, fields):
                try:
                    rows = list(self._exchange(request))
                except ConnectionError as error:
                    in_doubt |= isinstance(error, _UnansweredError) and self._was_sent
                    continue
                return {"rows": rows, **self.result}
            raise self._unreachable()
        except RoostError as error:
            if in_doubt and op in KEYED and not isinstance(error, RefusedError):
                error.fix = f"{error.fix}\n{IN_DOUBT}".lstrip()
            raise

    def rows(self, op: str, /, **fields: Any) -> Generator[Any, None, None]:
        """Rows as they arrive. After the last, `result` is the "ok" object."""
        for request in self._tries(op, fields):
            begun = False
            try:
                for row in self._exchange(request):
                    begun = True
                    yield row
                return
            except ConnectionError:
                if begun:
                    raise RoostError("lost the server in the middle of its answer", fix="try again") from None
        raise self._unreachable()

    def stream(self, op: str, /, **fields: Any) -> tuple[dict[str, Any], socket.socket]:
        """For a request after which the connection carries raw bytes. The socket is the caller's to close."""
        for request in self._tries(op, fields):
            try:
                sock = self._send(request)
            except ConnectionError:
                continue
            try:
                return _decode(_take_line(sock))["ok"], sock
            except BaseException as error:
                sock.close()
                if not isinstance(error, ConnectionError):
                    raise
        raise self._unreachable()

    def _tries(self, op: str, fields: dict[str, Any]) -> Iterator[bytes]:
        """The request, again and again until patience runs out."""
        key = {"key": os.urandom(16).hex()} if op in KEYED else {}
        message = {"op": op, "version": VERSION, **key, **fields}
        request = os.fsencode(json.dumps(message, ensure_ascii=False, separators=(",", ":"))) + b"\n"
        lost_at = None
        while True:
            began = time.monotonic()
            yield request
            now = time.monotonic()
            if lost_at is None or now - began > SETTLED_S:
                lost_at = now
            if now - lost_at >= self._patience_s:
                return
            time.sleep(min(0.01 + (now - lost_at) / 4, LONGEST_PAUSE_S))

    def _exchange(self, request: bytes) -> Iterator[Any]:
        sock = self._send(request)
        try:
            with sock.makefile("rb") as lines:
                while "ok" not in (answer := _decode(lines.readline())):
                    yield from answer["rows"]
        except TimeoutError:
            sock.close()
            raise RoostError(
                f"the server gave no answer for {self._silence_s:g} s", fix="`roost restart` starts it afresh"
            ) from None
        except BaseException:  # The rest of this answer must not be taken for the next.
            sock.close()
            raise
        self.close()
        self._idle, self.result = sock, answer["ok"]

    def _send(self, request: bytes) -> socket.socket:
        sock, self._idle = self._idle or self._connect(), None
        try:
            sock.sendall(request)
            self._was_sent = True
        except (ConnectionError, TimeoutError):
            self._was_sent = False  # The server may have said why it hung up. If not, reading will fail too.
        return sock

    def _connect(self) -> socket.socket:
        if self._start:
            starting.replace_lost_supervisor(self.home)
        try:
            sock = connect_unix(self.home.socket)
        except (FileNotFoundError, ConnectionError):
            starting.start_or_explain(self.home, wanted=self._start)
            raise ConnectionRefusedError from None
        except OSError as error:
            raise RoostError(
                f"cannot reach the pool in {self.home.path}: {error.strerror}",
                fix="a home is a folder, private to its owner: set ROOST_HOME to one of your own",
            ) from None
        sock.settimeout(self._silence_s)
        return sock

    def _unreachable(self) -> UnreachableError:
        if trouble := error_left(self.home.trouble):  # From the relay, which keeps trying.
            return UnreachableError(trouble.cause, fix=trouble.fix)
        fix = f"`{'sudo ' if self.home.shared else ''}roost up` starts it; its logs are in {self.home.logs}"
        return UnreachableError("cannot reach the server", fix=fix)


def _decode(line: bytes) -> dict[str, Any]:
    if not line.endswith(b"\n"):
        raise _UnansweredError
    answer: dict[str, Any] = json.loads(os.fsdecode(line))
    if error := answer.get("error"):
        raise RefusedError(error["code"], error["cause"], fix=error.get("fix", ""), subject=error.get("subject", ""))
    return answer


def _take_line(sock: socket.socket) -> bytes:
    """Read one line and not a byte more."""
    line = b""
    while not line.endswith(b"\n") and (ahead := sock.recv(65536, socket.MSG_PEEK)):
        line += sock.recv(ahead.find(b"\n") + 1 or len(ahead))
    return line

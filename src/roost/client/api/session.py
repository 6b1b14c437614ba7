"""Connections to one pool for any number of threads. Each request borrows one, so a wait holds up nobody else."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from roost.client.connection import Connection
from roost.home import Home


class Session:
    """Unless `start`, a pool that is not running is an error, and is not started."""

    def __init__(self, home: Home | None = None, start: bool = True) -> None:
        self.home = home or Home.current()
        self.start = start
        self._idle: dict[int, list[Connection]] = {}  # By process, since a forked child must not use its parent's.
        weakref.finalize(self, _close, self._idle)

    def __reduce__(self) -> tuple[type["Session"], tuple[Home, bool]]:
        return Session, (self.home, self.start)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = Connection(self.home, start=self.start)
        try:
            yield connection
        finally:
            idle.append(connection)

    def call(self, op: str, /, **fields: Any) -> dict[str, Any]:
        with self.connection() as connection:
            return connection.call(op, **fields)

    def rows(self, op: str, /, **fields: Any) -> Iterator[Any]:
        with self.connection() as connection:
            yield from connection.rows(op, **fields)

    def close(self) -> None:
        """A later request connects again."""
        _close(self._idle)


def _close(idle: dict[int, list[Connection]]) -> None:
    for connection in idle.pop(os.getpid(), ()):
        connection.close()

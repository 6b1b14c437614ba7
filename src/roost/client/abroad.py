"""A connection to a pool that this one flocks with. It goes through our own server, and may only look."""

from __future__ import annotations

import socket

from roost.client.connection import Connection


class Abroad(Connection):
    def __init__(self, pool: str) -> None:
        super().__init__()
        self._pool = pool

    def _connect(self) -> socket.socket:
        return Connection(self.home).stream("abroad", pool=self._pool)[1]

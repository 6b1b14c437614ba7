"""Keeping one caller from crowding out the others.

Too many idle connections are closed and not refused, since a client connects again by itself: a leak then locks out
nobody, not even the user who has it. Too many requests are delayed, so a script that polls in a loop goes on working.
"""

import contextlib
import resource
import time
from collections.abc import Iterator

from roost.core.pool import Caller
from roost.errors import RefusedError
from roost.protocol.limits import (
    MAX_IDLE_CONNECTIONS,
    MAX_LASTING_REQUESTS,
    MAX_REQUESTS_PER_SECOND,
    MAX_UNFINISHED_BYTES,
)
from roost.server.peer import Peer

BURST_S = 2.0


def affordable(connections: int) -> int:
    """A limit on connections, lowered where the system gives the server few files."""
    return min(connections, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8)


class Share:
    """What one caller is using."""

    def __init__(self) -> None:
        self._most_idle = affordable(MAX_IDLE_CONNECTIONS)
        self._most_lasting = affordable(MAX_LASTING_REQUESTS)
        self._idle: dict[Peer, None] = {}
        self._lasting = 0
        self._unfinished_bytes = 0
        self._paid_until = 0.0

    async def next_request(self, peer: Peer) -> bytes:
        """Empty if the connection is over."""
        size = 0

        def count(more: int) -> None:
            nonlocal size
            size += more
            self._unfinished_bytes += more
            if self._unfinished_bytes > MAX_UNFINISHED_BYTES:
                cause = f"your unfinished requests may be at most {MAX_UNFINISHED_BYTES >> 20} MB in all"
                raise RefusedError("too_large", cause, fix="send large submissions one at a time")

        self._idle[peer] = None
        if len(self._idle) > self._most_idle:
            oldest = next(iter(self._idle))
            del self._idle[oldest]
            oldest.writer.transport.abort()
        try:
            return await peer.read_line(count)
        finally:
            self._idle.pop(peer, None)
            self._unfinished_bytes -= size

    def delay_s(self) -> float:
        """Count one request, and say how long it must wait."""
        now = time.monotonic()
        self._paid_until = max(self._paid_until, now - BURST_S) + 1 / MAX_REQUESTS_PER_SECOND
        return max(0.0, self._paid_until - now)

    @contextlib.contextmanager
    def lasting(self) -> Iterator[None]:
        if self._lasting >= self._most_lasting:
            cause = f"you have {self._most_lasting:,} requests under way from this machine, which is the limit"
            raise RefusedError("busy", cause, fix="end some commands that wait for jobs, or whose output nobody reads")
        self._lasting += 1
        try:
            yield
        finally:
            self._lasting -= 1


class Crowd:
    def __init__(self) -> None:
        self._shares: dict[tuple[str, str], Share] = {}

    def share_of(self, caller: Caller) -> Share:
        key = (caller.user, caller.node)
        return self._shares.get(key) or self._shares.setdefault(key, Share())

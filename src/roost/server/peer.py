"""One connection to the server: lines of JSON, and for some requests raw bytes afterwards."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TypeVar

from roost.core.codec import encode
from roost.core.pool import Caller
from roost.errors import RefusedError
from roost.protocol.limits import MAX_BRACKETS, MAX_LINE_BYTES

T = TypeVar("T")

CHUNK = 256 * 1024


class Peer:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        caller: Caller,
        is_worker: bool,
        login: str = "",
    ) -> None:
        self.reader = reader
        self.writer = writer
        self.caller = caller
        self.login = login  # Who it is on its own node, whomever that may speak for.
        self.is_worker = is_worker  # It runs as the user that the node's worker runs as.

    async def read_line(self, count: Callable[[int], None] = lambda _: None) -> bytes:
        """Empty once the other side has closed. The reader's own limit stays small, as it also bounds its buffer.

        `count` hears of each piece of a long line as it arrives.
        """
        pieces: list[bytes] = []
        size = brackets = 0
        while size <= MAX_LINE_BYTES and brackets <= MAX_BRACKETS:
            try:
                return b"".join([*pieces, await self.reader.readuntil()])
            except asyncio.IncompleteReadError:
                return b""
            except asyncio.LimitOverrunError as overrun:
                pieces.append(await self.reader.readexactly(overrun.consumed))
                size += overrun.consumed
                brackets += pieces[-1].count(b"[") + pieces[-1].count(b"{")  # Each takes far more than a byte to hold.
                count(overrun.consumed)
        cause = f"a request may be at most {MAX_LINE_BYTES >> 20} MB, with {MAX_BRACKETS:,} brackets"
        raise RefusedError("too_large", cause, fix="split the submission")

    def post(self, record: object) -> None:
        if not self.writer.is_closing():
            self.writer.write(encode(record) + b"\n")

    async def send(self, record: object) -> None:
        self.post(record)
        await self.writer.drain()

    async def refuse(self, error: RefusedError) -> None:
        await self.send(
            {"error": {"code": error.code, "cause": error.cause, "fix": error.fix, "subject": error.subject}}
        )

    async def unless_it_leaves(self, work: Coroutine[None, None, T]) -> T:
        """For a request that may wait for ever. The other side sends nothing meanwhile, so any news is its leaving."""
        working, leaving = asyncio.create_task(work), asyncio.create_task(self.reader.read(1))
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise ConnectionResetError
            return working.result()
        finally:
            working.cancel()
            leaving.cancel()
            await asyncio.gather(leaving, return_exceptions=True)

    @contextlib.asynccontextmanager
    async def bare(self) -> AsyncIterator[tuple[socket.socket, bytes]]:
        """The socket itself, and what was read from it but not yet used. The connection ends with the block."""
        if self.writer.is_closing():
            raise ConnectionResetError
        with socket.socket(fileno=os.dup(self.writer.get_extra_info("socket").fileno())) as sock:
            sock.setblocking(False)
            self.writer.close()  # It sends what was posted first.
            await self.writer.wait_closed()
            yield sock, await self.reader.read()

"""One request, straight through a pool's door, for a program that has a credential but no relay."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from roost.errors import RefusedError, RoostError
from roost.protocol import VERSION
from roost.protocol.dial import Dialler
from roost.protocol.token import Membership
from roost.protocol.tunnel import MESSAGE_LIMIT, carry


class _Refusal(msgspec.Struct):
    code: str
    cause: str
    fix: str


class _Answer(msgspec.Struct):
    ok: dict[str, Any] = {}
    error: _Refusal | None = None


@contextlib.asynccontextmanager
async def dialling(membership: Membership) -> AsyncIterator[Dialler]:
    dialler = Dialler(membership)
    try:
        yield dialler
    finally:
        await dialler.close()


async def enrol(membership: Membership, secret: bytes) -> None:
    """Afterwards the membership's first address is one that works."""
    async with dialling(membership) as dialler:
        await dialler.enrol(secret)
    membership.addresses = dialler.addresses


async def ask(membership: Membership, op: str, **fields: object) -> dict[str, Any]:
    """Gives the "ok" object of a request that has no rows."""
    async with dialling(membership) as dialler:
        websocket = await dialler.tunnel(is_worker=True)
        ours, theirs = socket.socketpair()
        carrying = asyncio.create_task(carry(theirs, websocket))
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MESSAGE_LIMIT)
        with contextlib.closing(writer):
            writer.write(msgspec.json.encode({"op": op, "version": VERSION, **fields}) + b"\n")
            line = await reader.readline()
        await carrying
    if not line.endswith(b"\n"):
        raise RoostError("the server hung up")
    try:
        answer = msgspec.json.decode(line, type=_Answer)
    except ValueError:
        raise RoostError("the server's answer cannot be read", fix="install the same release on both sides") from None
    if answer.error:
        raise RefusedError(answer.error.code, answer.error.cause, fix=answer.error.fix)
    return answer.ok

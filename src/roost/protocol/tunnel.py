"""Carry one stream socket over one WebSocket, so that its two ends seem to be joined directly.

Bytes travel as binary messages, and each direction waits for its reader, so back-pressure carries through. Three
words travel as text. EOF is a half-close. GONE follows the last byte of an end that can take no more; the side that
reads it has delivered everything, so that side closes. BEAT shows that the sender lives. WebSocket's own pings would
not do for that: they go unanswered while a slow reader, such as a pager, holds the stream up.
"""

import asyncio
import contextlib
import socket
from functools import cache

from aiohttp import ClientWebSocketResponse, WSMsgType, web

WebSocket = ClientWebSocketResponse | web.WebSocketResponse

EOF, GONE, BEAT = "eof", "gone", "beat"
BEAT_S = 5.0
SILENCE_S = 25.0
CLOSE_S = 2.0
MESSAGE_LIMIT = 2 * 1024 * 1024
# A connection keeps its largest TLS buffer for life, and a server has one to every worker. So a message is one TLS
# record long, unless so many bytes have passed without a pause that this must be a file.
CHUNK, BULK_CHUNK = 16_000, 256 * 1024
SLACK = 2 * 1024 * 1024  # In the local socket, so that its reader's waits for the disk do not stop the network.
BULK_AFTER, PAUSE_S = 2 * 1024 * 1024, 0.5


async def carry(sock: socket.socket, websocket: WebSocket) -> None:
    """Until either end has gone. Closes both."""
    sock.setblocking(False)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SLACK)
    drained = asyncio.Event()
    helpers = [
        asyncio.create_task(_send(sock, websocket, drained)),
        asyncio.create_task(_beat(sock, websocket, drained)),
    ]
    try:
        await _receive(sock, websocket, drained)
    finally:
        for helper in helpers:
            helper.cancel()
        await asyncio.wait(helpers)
        sock.close()
        await hang_up(websocket)


async def hang_up(websocket: WebSocket, patience_s: float = CLOSE_S) -> None:
    with contextlib.suppress(OSError):
        async with asyncio.timeout(patience_s):
            await websocket.close()


async def _send(sock: socket.socket, websocket: WebSocket, drained: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(OSError):  # If the WebSocket has failed, `_receive` hears of it too.
        with contextlib.suppress(ConnectionResetError):  # The local end closed with bytes unread.
            burst, sent_at = 0, loop.time()
            while data := await loop.sock_recv(sock, BULK_CHUNK if burst > BULK_AFTER else CHUNK):
                burst = len(data) + (burst if loop.time() - sent_at < PAUSE_S else 0)
                if len(data) > CHUNK:
                    _keep_large_blocks()
                await websocket.send_bytes(data)
                sent_at = loop.time()
        drained.set()
        await websocket.send_str(EOF if _takes_more(sock) else GONE)


async def _beat(sock: socket.socket, websocket: WebSocket, drained: asyncio.Event) -> None:
    with contextlib.suppress(OSError):
        while True:
            await asyncio.sleep(BEAT_S)
            await websocket.send_str(GONE if drained.is_set() and not _takes_more(sock) else BEAT)


async def _receive(sock: socket.socket, websocket: WebSocket, drained: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(OSError):  # Silence is a TimeoutError, which is one.
        while True:
            message = await websocket.receive(SILENCE_S)
            if message.type is WSMsgType.BINARY:
                if len(message.data) > CHUNK:
                    _keep_large_blocks()
                with contextlib.suppress(ConnectionError):  # What the local end said before it closed must still go.
                    await loop.sock_sendall(sock, message.data)
            elif message.type is not WSMsgType.TEXT or message.data == GONE:
                return
            elif message.data == EOF:
                sock.shutdown(socket.SHUT_WR)
                if drained.is_set():
                    await websocket.send_str(GONE)


@cache
def _keep_large_blocks() -> None:
    """glibc gives each large block back to the kernel when it is freed, and the page faults then cost a sixth of a
    transfer's time. Freeing one block raises that threshold to its size: see M_MMAP_THRESHOLD in mallopt(3)."""
    bytes(4 * MESSAGE_LIMIT)


def _takes_more(sock: socket.socket) -> bool:
    """On a Unix socket, even an empty write fails once the other end has closed."""
    try:
        sock.send(b"")
    except OSError:
        return False
    return True

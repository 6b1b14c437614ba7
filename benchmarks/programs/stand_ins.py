"""stand_ins.py WORKERS CPUS finish|keep: many workers in one process, which run nothing.

Each joins with the token on the first line of input, and has its own credential and TLS connection. It says what a
real worker would: hello, heartbeats, and that each task has started or, with "finish", has succeeded at once.
The program prints "ready" when all are in the pool, and answers each later line with the number of tasks so far.
"""

import asyncio
import os
import resource
import sys
import time
from collections.abc import AsyncIterator, Sequence

import uvloop
from aiohttp import ClientWebSocketResponse, WSMsgType

from roost import __version__
from roost.core.codec import Decoder, encode
from roost.core.reports import Ended, Offer, Started, Usage
from roost.protocol import VERSION, link, tunnel
from roost.protocol.dial import Dialler
from roost.protocol.token import Membership, Token, parse_token
from roost.settings import Settings
from roost.worker.machine import make_offer

JOINING_AT_ONCE = 16
READINGS = {"LoadAvg": 0.5, "CondorLoadAvg": 0.5, "KeyboardIdle": 600}
USAGE = Usage(wall_s=0.001, user_s=0.001, memory_kb=1024, virtual_kb=2048, processes=1)

_decode: Decoder[list[link.ToWorker]] = Decoder(list[link.ToWorker])


class StandIn:
    _socket: ClientWebSocketResponse

    def __init__(self, name: str, *, finish: bool) -> None:
        self.tasks_started = 0
        self._name, self._finish = name, finish
        self._lines = self._read_lines()
        self._heartbeat_s = 0.0

    async def join(self, token: Token, offer: Offer) -> None:
        self._dialler = Dialler(Membership(self._name, token.addresses, token.fingerprint, os.urandom(32).hex()))
        await self._dialler.enrol(token.secret)
        self._socket = await self._dialler.tunnel(is_worker=True)
        await self._send({"op": "link", "version": VERSION})
        if not (answer := await anext(self._lines)).startswith(b'{"ok"'):
            raise ConnectionError(answer)
        await self._send([link.Hello(os.getpid(), __version__, offer, READINGS, [], [], [])])
        await self._answer(_decode(await anext(self._lines)))

    async def serve(self) -> None:
        async for line in self._lines:
            await self._answer(_decode(line))
        raise ConnectionError(f"the server hung up on {self._name}")

    async def beat(self) -> None:
        while True:
            await asyncio.sleep(self._heartbeat_s)
            await self._send([link.Heartbeat(READINGS)])

    async def keep_tunnel_open(self) -> None:
        while True:
            await asyncio.sleep(tunnel.BEAT_S)
            await self._socket.send_str(tunnel.BEAT)

    async def _answer(self, messages: Sequence[link.ToWorker]) -> None:
        reports: list[Started | Ended] = []
        now = time.time()
        for message in messages:
            if isinstance(message, link.Welcome):
                self._heartbeat_s = message.heartbeat_s
            elif isinstance(message, link.Start):
                self.tasks_started += 1
                started = Started(message.task, now, pid=1000)
                ended = Ended(message.task, now + USAGE.wall_s, "exited", started, exit_code=0, usage=USAGE)
                reports.append(ended if self._finish else started)
        if reports:
            await self._send(reports)

    async def _send(self, record: object) -> None:
        data = encode(record) + b"\n"
        for offset in range(0, len(data), tunnel.CHUNK):
            await self._socket.send_bytes(data[offset : offset + tunnel.CHUNK])

    async def _read_lines(self) -> AsyncIterator[bytes]:
        partial = b""
        async for message in self._socket:
            if message.type is WSMsgType.BINARY:
                *lines, partial = (partial + message.data).split(b"\n")
                for line in lines:
                    yield line


async def main(workers: int, cpus: int, finish: bool) -> None:
    questions = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(questions), sys.stdin)
    token = parse_token((await questions.readline()).decode())
    offer = make_offer(Settings(name="stand-in", cpus=cpus, memory_mb=cpus * 1024), execute=".")
    offer.slots[0].resources["disk"] = cpus * 1024 * 1024
    stand_ins = [StandIn(f"stand-in-{number}", finish=finish) for number in range(workers)]
    door = asyncio.Semaphore(JOINING_AT_ONCE)

    async def start(stand_in: StandIn) -> None:
        async with door:
            await stand_in.join(token, offer)
        for duty in (stand_in.serve(), stand_in.beat(), stand_in.keep_tunnel_open()):
            duties.create_task(duty)

    async with asyncio.TaskGroup() as duties:
        await asyncio.gather(*map(start, stand_ins))
        print("ready", flush=True)
        while await questions.readline():
            print(sum(stand_in.tasks_started for stand_in in stand_ins), flush=True)
        os._exit(0)  # The benchmark has gone.


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "finish"))

"""The process behind `roost web`: `python -m roost.web HOME LISTENER ORDERS`, where the last two are descriptors."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading

import msgspec
import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError

from roost.home import Home
from roost.protocol.pinning import pin
from roost.protocol.title import set_title
from roost.web.app import Orders, Site
from roost.web.watch import Watch


async def serve(home: Home, listener: socket.socket, orders: Orders) -> None:
    stop, watch = asyncio.Event(), Watch(home)
    runner = web.AppRunner(Site(home, orders, watch).app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    threading.Thread(target=watch.run, args=[stop.set], daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):  # `roost web` takes this for the sign that we are ready.
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
    os._exit(0)  # Nothing here is worth keeping, and threads may be waiting for the server.


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Anyone on the machine can send what is not HTTP, and must not be able to fill the log."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def main() -> None:
    home, listener, orders = sys.argv[1:]
    set_title("roost-web", home)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    pin("client", "classad")
    with open(int(orders), "rb") as pipe:
        given = msgspec.json.decode(pipe.read(), type=Orders)
    uvloop.run(serve(Home(home), socket.socket(fileno=int(listener)), given))


if __name__ == "__main__":
    main()

"""Hearing that the pool has changed. One request waits at the server for all pages, so nothing polls."""

import asyncio
import os
import time
from collections.abc import Callable

from roost.client.connection import Connection
from roost.errors import RoostError
from roost.home import Home

SETTLE_S = 0.5  # However busy the pool, pages hear of it no more often.
AWAY = "away"


class Watch:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._loop = asyncio.get_running_loop()
        self._mark = ""
        self._news = asyncio.Event()

    async def change(self, after: str) -> str:
        while self._mark in ("", after):
            await self._news.wait()
        return self._mark

    def run(self, on_end: Callable[[], None]) -> None:
        """In a thread of its own, until the node is taken down."""
        mark = ""
        while not self._home.taken_down and os.path.isdir(self._home.public):
            try:
                with Connection(self._home, start=False, patience_s=0) as connection:
                    mark = connection.call("changes", after=mark)["mark"]
            except RoostError:
                mark = AWAY
            self._loop.call_soon_threadsafe(self._tell, mark)
            time.sleep(SETTLE_S)
        self._loop.call_soon_threadsafe(on_end)

    def _tell(self, mark: str) -> None:
        self._mark = mark
        self._news.set()
        self._news.clear()

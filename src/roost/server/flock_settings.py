"""Making the arrangements that FLOCK_TO and FLOCK_FROM ask for, and ending those that they no longer do."""

import asyncio
import contextlib
import logging

from msgspec.structs import replace

from roost.client.tokens import saved_tokens
from roost.core.loans import FLOCK_WORKERS, Terms
from roost.errors import RoostError
from roost.protocol.token import Token
from roost.server.borrowing import outliving
from roost.server.flocking import Flocking
from roost.settings import ADDRESS, join_address, split_address

RETRY_S = 60

log = logging.getLogger(__name__)


class FlockSettings:
    def __init__(self, flocking: Flocking) -> None:
        self.unmet: dict[str, str] = {}  # For each of FLOCK_TO with no arrangement, why not.
        self.changed = asyncio.Event()
        self._flocking = flocking

    async def follow(self) -> None:
        while True:
            self.changed.clear()
            with outliving("following FLOCK_TO and FLOCK_FROM"):
                await self._flocking.review_guests()
                await self._review_hosts()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RETRY_S if self.unmet else None):
                    await self.changed.wait()

    async def _review_hosts(self) -> None:
        wanted, sources = self._flocking.settings.flock_to, self._flocking.hosts().values()
        for source in sources:
            if source.configured not in (None, *wanted):
                await self._flocking.leave(source)
        unmet = {}
        for host in (it for it in wanted if it not in {source.configured for source in sources}):
            if cause := await self._arrange(host):
                unmet[host] = cause
                if self.unmet.get(host) != cause:
                    log.warning("cannot flock to %s: %s", host, cause)
        self.unmet = unmet

    async def _arrange(self, host: str) -> str:
        """Gives why it could not. Each token is tried, as none says anything to a server with another key."""
        folders = self._flocking.settings.token_folders
        cause = f"save what `roost invite --flock` prints there in a file in {' or '.join(folders) or 'token_folders'}"
        try:
            tokens = list(saved_tokens(folders))
        except RoostError as error:
            return f"{error.where}: {error.cause}"
        for token in tokens:
            try:
                await self._flocking.begin(_at(host, token), Terms(max_workers=FLOCK_WORKERS), host)
            except RoostError as error:
                cause = error.cause
            else:
                return ""
        return cause


def _at(host: str, token: Token) -> Token:
    address = host if ADDRESS.fullmatch(host) else join_address(host, split_address(token.addresses[0])[1])
    return replace(token, addresses=[address])

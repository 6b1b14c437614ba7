"""What the server does while the disk under its store takes no more.

When a commit fails, memory is ahead of the disk and nobody has been told. So the server runs itself afresh, which
brings it back to what is stored, and then *stands still*: it answers questions and renews leases, but stores nothing,
decides nothing and refuses every change. Keepers hold the ends of their jobs, as they do while the server is away.
Once there is room it runs itself afresh again, and each worker's Hello brings the news.

Both times it replaces its own process, because the supervisor needs the same disk to start one.
"""

import asyncio
import logging
import os
import sys
import tempfile
import time
from typing import NoReturn

from roost.protocol import requests

ROOM_BYTES = 16 << 20
FIRST_PAUSE_S = 2.0  # Long enough for the command whose change failed to ask again, and hear why.
LONGEST_PAUSE_S = 120.0
RELAPSE_WITHIN_S = 60.0
PROBE_EVERY_S = 1.0

# The requests that need nothing stored, beside the listings.
HARMLESS = (
    requests.Info, requests.Wait, requests.Access, requests.Backup, requests.Link, requests.Attach, requests.Answer,
    requests.FetchInputs, requests.StreamOutput, requests.Download, requests.Follow, requests.Why, requests.Rehearse,
    requests.ReadOutput,
    requests.Search, requests.Changes, requests.Levels,
)  # fmt: skip

_TROUBLE = "ROOST_STANDSTILL"
_PAUSE = "ROOST_STANDSTILL_PAUSE_S"

log = logging.getLogger(__name__)
_began = time.monotonic()


def trouble() -> str:
    """What is wrong with the disk, if this server was started to stand still."""
    return os.environ.get(_TROUBLE, "")


def begin(trouble: str) -> NoReturn:
    """Some failures are not cured by the room that we look for. Each relapse doubles the wait, so there is no loop."""
    last_s = float(os.environ.get(_PAUSE, "0")) if time.monotonic() - _began < RELAPSE_WITHIN_S else 0
    log.critical("the store's disk %s: refusing changes until there is room", trouble)
    run_afresh({_TROUBLE: trouble, _PAUSE: str(min(max(2 * last_s, FIRST_PAUSE_S), LONGEST_PAUSE_S))})


async def end_when_able(store_path: str) -> NoReturn:
    await asyncio.sleep(float(os.environ[_PAUSE]))
    while not await asyncio.to_thread(_has_room, os.path.dirname(store_path)):
        await asyncio.sleep(PROBE_EVERY_S)
    log.info("the store's disk has room again")
    run_afresh({_TROUBLE: ""})


def _has_room(folder: str) -> bool:
    """By trying, since the figure for free space knows nothing of quotas."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            os.posix_fallocate(probe.fileno(), 0, ROOM_BYTES)
    except OSError:
        return False
    return True


def run_afresh(variables: dict[str, str]) -> NoReturn:
    os.execve(sys.executable, sys.orig_argv, {**os.environ, **variables})

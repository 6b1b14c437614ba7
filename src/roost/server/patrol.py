"""Evaluating periodic expressions: about once a second, in a bounded share of the server's time."""

import asyncio
import time

from roost.core import policy
from roost.server.engine import Engine

PERIOD_S = 1.0
SHARE = 0.1


async def patrol(engine: Engine) -> None:
    pool, needed = engine.pool, asyncio.Event()

    def is_needed() -> bool:
        return bool(pool.policed or (pool.site.policy and pool.submissions))

    engine.after_commit.append(lambda: needed.set() if is_needed() else needed.clear())
    while await needed.wait():
        began = slice_began = time.monotonic()
        engine.begin_slice()
        for submission in policy.policed(pool):
            for job in policy.suspects(pool, submission):
                policy.check_job(engine.step(), job)
                if engine.slice_is_over():
                    await asyncio.sleep((time.monotonic() - slice_began) * (1 - SHARE) / SHARE)
                    engine.begin_slice()
                    slice_began = time.monotonic()
        await asyncio.sleep(PERIOD_S - (time.monotonic() - began))

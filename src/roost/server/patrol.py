"""Evaluating periodic expressions: about once a second, in a bounded share of the server's time.

A submission that takes long to check is left unfinished for the next round, so that it does not delay the others.
"""

import asyncio
import time
from collections.abc import Iterator

from roost.core import policy
from roost.core.job import Job
from roost.server.engine import Engine

PERIOD_S = 1.0
SHARE = 0.1
SLICES_PER_SUBMISSION = 5


async def patrol(engine: Engine) -> None:
    pool, needed = engine.pool, asyncio.Event()

    def is_needed() -> bool:
        return bool(pool.policed or (pool.site.policy and pool.submissions))

    engine.after_commit.append(lambda: needed.set() if is_needed() else needed.clear())
    unfinished: dict[int, Iterator[Job]] = {}
    while await needed.wait():
        began = slice_began = time.monotonic()
        engine.begin_slice()
        begun, unfinished = unfinished, {}
        for submission in policy.policed(pool):
            jobs, slices = begun.get(submission.cluster) or policy.suspects(pool, submission), 0
            for job in jobs:
                policy.check_job(engine.step(), job)
                if engine.slice_is_over():
                    await asyncio.sleep((time.monotonic() - slice_began) * (1 - SHARE) / SHARE)
                    engine.begin_slice()
                    slice_began = time.monotonic()
                    if (slices := slices + 1) == SLICES_PER_SUBMISSION:
                        unfinished[submission.cluster] = jobs
                        break
        await asyncio.sleep(PERIOD_S - (time.monotonic() - began))

"""The pool as a whole: word that it has changed, how busy it has been, and who is using it.

All of it rides on the steps that are stored anyway, so it wakes nobody. A level is taken at most once a second, and
counts until the next.
"""

import asyncio
import contextlib
import os
import time
from collections import Counter, defaultdict

from roost.core.job import Status
from roost.core.pool import Caller, Step
from roost.core.trend import PERIODS, level_of
from roost.errors import RefusedError
from roost.protocol import requests
from roost.server.engine import Engine
from roost.server.queries import NO_ROW, Result, Rows

LEVEL_EVERY_S = 1
SAVE_EVERY_S = 300  # A crash loses no more of a busy pool's trend than this.


class Pulse:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._life = os.urandom(4).hex()  # So that no mark outlasts a restart.
        self._changes = self._levelled = self._saved = 0
        self._news = asyncio.Event()
        self._trend = engine.store.trend()
        self._level = level_of(engine.pool)
        self._level_at = self._saved_at = time.time()
        engine.followers.append(self._note)

    @property
    def _mark(self) -> str:
        return f"{self._life}-{self._changes}"

    async def change(self, request: requests.Changes) -> Result:
        while request.after == self._mark:
            self._news.clear()
            await self._news.wait()
        return {"mark": self._mark}

    def levels(self, request: requests.Levels) -> Result:
        self._take_level(now := time.time())
        period_s, kept = PERIODS[request.span]
        points = [{"at": at, **level._asdict()} for at, level in self._trend.means(request.span)]
        return {
            "period_s": period_s,
            "span_s": period_s * kept,
            "points": points,
            "at": now,
            "now": self._level._asdict(),
        }

    def save(self) -> None:
        self._take_level(now := time.time())
        self._saved, self._saved_at = self._changes, now
        if not self._engine.standstill:
            with contextlib.suppress(RefusedError):  # The disk is full, which the next step will find too.
                self._engine.store.save_trend(self._trend)

    def _note(self, step: Step) -> None:
        if step.submissions or step.nodes or step.ledger_changed or step.machines_changed:
            self._changes += 1
            self._news.set()
        if self._levelled != self._changes and abs(step.now - self._level_at) >= LEVEL_EVERY_S:
            self._take_level(step.now)
        if self._saved != self._changes and abs(step.now - self._saved_at) >= SAVE_EVERY_S:
            self.save()

    def _take_level(self, now: float) -> None:
        self._trend.add(self._level, self._level_at, now)
        self._level, self._level_at, self._levelled = level_of(self._engine.pool), now, self._changes


def owners(engine: Engine, caller: Caller, request: requests.Owners, result: Result) -> Rows:
    counts: dict[str, dict[int, int]] = defaultdict(dict)
    held: dict[str, Counter[str]] = defaultdict(Counter)
    for node in list(engine.pool.nodes.values()):
        for lane in node.lanes.values():
            held[lane.head.submission.origin.owner].update(lane.share.resources)
        yield NO_ROW
    for (owner, status), number in engine.pool.counts.items():
        if number and status != Status.GONE:
            counts[owner][int(status)] = number
    for owner in sorted(counts):
        yield {"name": owner, "counts": counts[owner], "resources": dict(held[owner])}

"""The server's part in taking a backup and in going back to one.

The server copies nothing. It only keeps the store's file and the spool still while a command does, so a slow or hung
destination delays nobody.

A restored store is behind the world. Numbers have been given out that it does not know, and its jobs may have run,
ended or been removed since. So numbering jumps ahead, and no job starts until somebody has said that it should.
"""

import asyncio
import contextlib
import sqlite3
import time

from roost.core import actions, lifecycle, rights
from roost.core.codec import Decoder
from roost.core.job import Status
from roost.core.pool import Ledger, Site, Step
from roost.errors import RefusedError
from roost.protocol import requests
from roost.server.engine import Engine
from roost.server.links import Links
from roost.server.peer import Peer
from roost.server.user_logs import UserLogs
from roost.store.opening import reading
from roost.store.store import Store

LONGEST_BACKUP_S = 3600  # Meanwhile the store's write-ahead log only grows.
JUMP = 1_000_000
RESTORED_SUBCODE = 7667
JOBS_PER_STEP = 10_000


async def keep_still(engine: Engine, peer: Peer, request: requests.Backup) -> None:
    rights.require(rights.is_manager(engine.pool, peer.caller), "a manager", "take a backup")
    if peer.caller.node != engine.pool.site.node:
        raise RefusedError("denied", "a backup is taken on the server", fix=f"run this on {engine.pool.site.node}")
    if engine.postponed is not None:
        raise RefusedError("busy", "another backup is under way")
    with engine.store.at_rest(), engine.deleting_nothing(), contextlib.suppress(TimeoutError):
        await peer.send({"ok": {"store": engine.store.path}})
        if await asyncio.wait_for(peer.read_line(), LONGEST_BACKUP_S):
            await peer.send({"ok": {}})


def next_number(path: str) -> int:
    """The next job number of a store that may be damaged or missing: 0 if it cannot be read."""
    with contextlib.suppress(sqlite3.Error, ValueError), reading(path) as database:
        for (record,) in database.execute("SELECT value FROM facts WHERE name = 'ledger'"):
            return Decoder[Ledger](Ledger)(record).next_cluster
    return 0


def safe_number(known: int) -> int:
    """A round number, well past the highest that is known to have been given out."""
    return known - known % (JUMP // 10) + JUMP


def make_ready(path: str, site: Site, next_cluster: int, reason: str) -> int:
    """Prepare a copy of a backup's store for serving. Returns the number of jobs that it held."""
    with contextlib.closing(Store(path, site)) as store:
        pool, logs, held = store.pool, UserLogs(store.outbox, Links()), 0
        step = Step(pool, time.time())
        pool.ledger.next_cluster, step.ledger_changed = max(pool.ledger.next_cluster, next_cluster), True

        def commit() -> Step:
            lifecycle.follow_up(step)
            logs.add(step.logs)
            store.commit(step)  # Its effects are orders to workers, which are repeated when each one connects.
            return Step(pool, step.now)

        while pool.overdue:
            step = commit()
        for submission in list(pool.submissions.values()):
            for ordinal, status in enumerate(bytes(submission.statuses)):
                if status not in (Status.GONE, Status.HELD):
                    job = submission.job(ordinal)
                    held += actions.hold(step, job, ["user"], reason, RESTORED_SUBCODE, lets_run=True) == "done"
                if len(step.jobs) >= JOBS_PER_STEP:
                    step = commit()
        commit()
    return held

"""Reading the jobs that have left the queue. Nothing here holds a cursor open, so a slow reader delays no commit."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from roost.core.job import Job, Progress, Status, Submission
from roost.core.pool import Pool
from roost.store.records import job_from, submission_from

_PAGE = 500


class Finished(Struct):
    """Of one submission: how many jobs by status, and the lowest and highest ordinal."""

    counts: Counter[int]
    first: int
    last: int


class History:
    """Where a method takes `lingering_at`, a time narrows it to the jobs that linger then."""

    def __init__(self, database: sqlite3.Connection, pool: Pool) -> None:
        self._database = database
        self._pool = pool
        self._stored = lru_cache(maxsize=16)(self._load)

    def submission(self, cluster: int) -> Submission | None:
        """Whether it is in the queue or not."""
        if cluster in self._pool.submissions:
            return self._pool.submissions[cluster]
        known = self._database.execute("SELECT 1 FROM progress WHERE cluster = ?", (cluster,)).fetchone()
        return self._stored(cluster) if known else None

    def cluster_with_key(self, key: str) -> int | None:
        row = self._database.execute("SELECT cluster FROM submissions WHERE key = ?", (key,)).fetchone()
        return int(row[0]) if row else None

    def job(self, submission: Submission, ordinal: int, lingering_at: float | None = None) -> Job | None:
        where, values = _narrowed(submission.cluster, lingering_at)
        row = self._database.execute(
            f"SELECT record FROM history WHERE {where} AND ordinal = ?", (*values, ordinal)
        ).fetchone()
        return job_from(row[0], submission) if row else None

    def past(self, cluster: int, index: int | None) -> Job | Progress | None:
        """For dependencies."""
        submission = self.submission(cluster)
        if submission is None or index is None:
            return submission.progress if submission else None
        ordinal = submission.template.ordinal_of(index)
        return None if ordinal is None else self.job(submission, ordinal)

    def jobs(self, ids: list[tuple[int, int | None]], *, oldest_first: bool = False) -> Iterator[Job]:
        """In the order in which they left, newest first: those of these clusters and ordinals, or all."""
        for page in self._pages_of(ids, oldest_first) if ids else self._pages(oldest_first):
            for cluster, record in page:
                if submission := self.submission(cluster):
                    yield job_from(record, submission)

    def ordinals(self, cluster: int, lingering_at: float | None) -> list[int]:
        where, values = _narrowed(cluster, lingering_at)
        return [ordinal for (ordinal,) in self._database.execute(f"SELECT ordinal FROM history WHERE {where}", values)]

    def summary(self, cluster: int | None, lingering_at: float | None) -> dict[int, Finished]:
        where, values = _narrowed(cluster, lingering_at)
        query = (
            f"SELECT +cluster, status, count(*), min(ordinal), max(ordinal) FROM history WHERE {where} GROUP BY 1, 2"
        )
        found: dict[int, Finished] = {}
        for number, status, count, first, last in self._database.execute(query, values):
            finished = found.setdefault(number, Finished(Counter(), first, last))
            finished.counts[status] = count
            finished.first, finished.last = min(finished.first, first), max(finished.last, last)
        return found

    def lingering_by_queue(self, now: float) -> dict[str, int]:
        return dict(
            self._database.execute("SELECT queue, count(*) FROM history WHERE lingers_until > ? GROUP BY 1", (now,))
        )

    def stop_lingering(self, cluster: int, ordinals: list[int]) -> None:
        with self._database:
            self._database.execute("BEGIN")
            rows = ((cluster, ordinal) for ordinal in ordinals)
            self._database.executemany(
                "UPDATE history SET lingers_until = NULL WHERE cluster = ? AND ordinal = ?", rows
            )

    def _pages(self, oldest_first: bool) -> Iterator[list[tuple[int, bytes]]]:
        beyond, order, position = (">", "ASC", 0) if oldest_first else ("<", "DESC", 2**62)
        query = f"SELECT sequence, cluster, record FROM history WHERE sequence {beyond} ? ORDER BY 1 {order} LIMIT ?"
        while rows := self._database.execute(query, (position, _PAGE)).fetchall():
            position = rows[-1][0]
            yield [row[1:] for row in rows]

    def _pages_of(self, ids: list[tuple[int, int | None]], oldest_first: bool) -> Iterator[list[tuple[int, bytes]]]:
        query = "SELECT sequence FROM history WHERE cluster = ? AND ordinal BETWEEN ? AND ?"
        spans = ((cluster, 0, 2**62) if ordinal is None else (cluster, ordinal, ordinal) for cluster, ordinal in ids)
        sequences = {sequence for span in spans for (sequence,) in self._database.execute(query, span)}
        for sequence in sorted(sequences, reverse=not oldest_first):
            yield self._database.execute(
                "SELECT cluster, record FROM history WHERE sequence = ?", (sequence,)
            ).fetchall()

    def _load(self, cluster: int) -> Submission:
        query = "SELECT origin, record FROM submissions JOIN progress USING (cluster) WHERE cluster = ?"
        submission = submission_from(*self._database.execute(query, (cluster,)).fetchone())
        submission.statuses = bytearray([Status.GONE]) * submission.progress.born
        submission.counts[Status.GONE] = submission.progress.born
        return submission


def _narrowed(cluster: int | None, lingering_at: float | None) -> tuple[str, list[float]]:
    tests = {"cluster = ?": cluster, "lingers_until > ?": lingering_at}
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "1", list(given.values())

"""The jobs that have left the queue. Nothing here holds a cursor open, so a slow reader delays no commit.

A row is usually one job. Untouched jobs that were removed together share a row, whose record is the first one's.
"""

from collections.abc import Iterator
from functools import lru_cache

from roost.core.job import Job, Progress, Status, Submission
from roost.core.pool import Pool
from roost.store.database import Database
from roost.store.records import job_from, submission_from
from roost.store.trouble import refusing_if_full

_PAGE = 500
_PRUNED_AT_ONCE = 5_000
_ROW_OF_JOB = "SELECT sequence FROM history WHERE cluster = ? AND ordinal <= ? ORDER BY ordinal DESC LIMIT 1"


class History:
    """Where a method takes `lingering_at`, a time narrows it to the jobs that linger then."""

    def __init__(self, database: Database, pool: Pool) -> None:
        self._database = database
        self._query = database.execute
        self._pool = pool
        self._stored = lru_cache(maxsize=16)(self._load)

    def submission(self, cluster: int) -> Submission | None:
        """Whether it is in the queue or not."""
        if cluster in self._pool.submissions:
            return self._pool.submissions[cluster]
        row = self._query("SELECT ended_at FROM progress WHERE cluster = ?", (cluster,)).fetchone()
        if row is None:
            return None
        # If its end is not stored yet, what is on disk is about to change, and must not be remembered.
        return self._load(cluster) if row[0] is None else self._stored(cluster)

    def cluster_with_key(self, key: str) -> int | None:
        row = self._query("SELECT cluster FROM submissions WHERE key = ?", (key,)).fetchone()
        return int(row[0]) if row else None

    def job(self, submission: Submission, ordinal: int, lingering_at: float | None = None) -> Job | None:
        where, values = _narrowed(None, lingering_at)
        query = f"SELECT record FROM history WHERE sequence = ({_ROW_OF_JOB}) AND ordinal + jobs > ? AND {where}"
        row = self._query(query, (submission.cluster, ordinal, ordinal, *values)).fetchone()
        return job_from(row[0], submission, ordinal) if row else None

    def past(self, cluster: int, index: int | None) -> Job | Progress | None:
        """For dependencies."""
        submission = self.submission(cluster)
        if submission is None or index is None:
            return submission.progress if submission else None
        ordinal = submission.template.ordinal_of(index)
        return None if ordinal is None else self.job(submission, ordinal)

    def jobs(self, ids: list[tuple[int, int | None]], *, oldest_first: bool = False) -> Iterator[Job]:
        """In the order in which they left, newest first: those of these clusters and ordinals, or all."""
        rows = self._rows_of(ids, oldest_first) if ids else self._rows(oldest_first)
        for cluster, ordinals, record in rows:
            if submission := self.submission(cluster):
                yield from (job_from(record, submission, it) for it in ordinals[:: 1 if oldest_first else -1])

    def latest(self) -> int:
        """The number of the last row."""
        return int(self._query("SELECT coalesce(max(sequence), 0) FROM history").fetchone()[0])

    def since(self, after: int, up_to: int, clusters: set[int] | None, lowest_cluster: int) -> Iterator[Job]:
        """The jobs of the rows between these two numbers, oldest first. `clusters` of None means all."""
        bounds = "SELECT min(+sequence), max(+sequence) FROM history WHERE cluster"
        if clusters is not None:
            spans = [self._query(f"{bounds} = ?", (it,)).fetchone() for it in clusters]
        else:
            spans = [self._query(f"{bounds} >= ?", (lowest_cluster,)).fetchone() if lowest_cluster else (1, up_to)]
        spans = [it for it in spans if it[0] is not None]
        after = max(after, min((first - 1 for first, _ in spans), default=up_to))
        up_to = min(up_to, max((last for _, last in spans), default=0))
        for cluster, ordinals, record in self._rows(True, after, up_to):
            wanted = cluster >= lowest_cluster and (clusters is None or cluster in clusters)
            if wanted and (submission := self.submission(cluster)):
                yield from (job_from(record, submission, it) for it in ordinals)

    def runs(self, cluster: int, lingering_at: float | None = None) -> Iterator[range]:
        """Of ordinals. Read them all before anything else is stored."""
        where, values = _narrowed(cluster, lingering_at)
        return (
            range(*row) for row in self._query(f"SELECT ordinal, ordinal + jobs FROM history WHERE {where}", values)
        )

    def summary(self, cluster: int, lingering_at: float | None) -> list[tuple[int, int, int, int]]:
        """For each status: that, the number of jobs, and their lowest and highest ordinal."""
        where, values = _narrowed(cluster, lingering_at)
        figures = "status, sum(jobs), min(ordinal), max(ordinal + jobs - 1)"
        return self._query(f"SELECT {figures} FROM history WHERE {where} GROUP BY 1", values).fetchall()

    def failures(self, cluster: int) -> Iterator[list[tuple[str, int, int]]]:
        """Page by page, each `Job.failure` with the number of its jobs and the lowest ordinal."""
        rows = "SELECT ordinal, failure, jobs FROM history INDEXED BY failures"
        rows += f" WHERE cluster = ? AND ordinal > ? AND failure IS NOT NULL ORDER BY ordinal LIMIT {10 * _PAGE}"
        query, after = f"SELECT failure, sum(jobs), min(ordinal), max(ordinal) FROM ({rows}) AS page GROUP BY 1", -1
        while page := self._query(query, (cluster, after)).fetchall():
            after = max(row[3] for row in page)
            yield [row[:3] for row in page]

    def managed_by(self, cluster: int) -> list[int]:
        """The clusters that name this one as their manager, in the queue or not."""
        return [it for (it,) in self._query("SELECT cluster FROM submissions WHERE manager = ?", (cluster,))]

    def newest(self, highest: int, manager: int | None = None, *, unmanaged: bool = False) -> Iterator[int]:
        """Clusters from this one down, in the queue or not: all, those of one manager, or those that have none."""
        where = "manager IS NULL" if unmanaged and manager is None else "TRUE" if manager is None else "manager = ?"
        query = f"SELECT cluster FROM submissions WHERE cluster <= ? AND {where} ORDER BY 1 DESC LIMIT {_PAGE}"
        while page := self._query(query, (highest,) if manager is None else (highest, manager)).fetchall():
            yield from (cluster for (cluster,) in page)
            highest = page[-1][0] - 1

    def ended(self, cluster: int, among: range, *, failed: bool) -> list[int]:
        """The ordinals that succeeded, or those that did not."""
        lowest = "SELECT coalesce(max(ordinal), 0) FROM history WHERE cluster = ? AND ordinal <= ?"
        query = f"SELECT ordinal, jobs FROM history WHERE cluster = ? AND ordinal >= ({lowest})"
        query += f" AND ordinal < ? AND failure IS {'NOT ' * failed}NULL"
        rows = self._query(query, (cluster, cluster, among.start, among.stop))
        return [it for first, jobs in rows for it in range(max(first, among.start), min(first + jobs, among.stop))]

    def was_removed(self, cluster: int) -> bool:
        """Whether the jobs that did not succeed were all removed, going by the first page of them."""
        rows = f"SELECT status FROM history INDEXED BY failures WHERE cluster = ? AND failure IS NOT NULL LIMIT {_PAGE}"
        return {status for (status,) in self._query(rows, (cluster,))} == {Status.REMOVED}

    def clusters(self, lingering_at: float | None) -> set[int]:
        if lingering_at is None:
            return {cluster for (cluster,) in self._query("SELECT cluster FROM progress")}
        return {
            it
            for (it,) in self._query("SELECT DISTINCT +cluster FROM history WHERE lingers_until > ?", (lingering_at,))
        }

    def lingering_by_queue(self, now: float) -> dict[str, int]:
        return dict(self._query("SELECT queue, sum(jobs) FROM history WHERE lingers_until > ? GROUP BY 1", (now,)))

    def stop_lingering(self, cluster: int, ordinals: list[int]) -> None:
        with refusing_if_full(), self._database.transaction():
            change = f"UPDATE history SET lingers_until = NULL WHERE sequence = ({_ROW_OF_JOB})"
            self._database.executemany(change, ((cluster, ordinal) for ordinal in ordinals))

    def prune(self, before: float) -> bool:
        """Forget some of the submissions whose last job left before this time. False when there are none."""
        self._stored.cache_clear()  # One of them may hold a million items.
        old = "SELECT cluster FROM progress WHERE ended_at < ? ORDER BY ended_at LIMIT 100"
        clusters = self._query(old, (before,)).fetchall()
        rows: list[tuple[int]] = []
        emptied = []
        for cluster in clusters:
            some = "SELECT sequence FROM history WHERE cluster = ? LIMIT ?"
            rows += self._query(some, (*cluster, _PRUNED_AT_ONCE - len(rows)))
            if len(rows) == _PRUNED_AT_ONCE:
                break
            emptied.append(cluster)
        if clusters:
            with refusing_if_full(), self._database.transaction():
                self._database.executemany("DELETE FROM history WHERE sequence = ?", rows)
                self._database.executemany("DELETE FROM progress WHERE cluster = ?", emptied)
                self._database.executemany("DELETE FROM submissions WHERE cluster = ?", emptied)
        return bool(clusters)

    def _rows(self, oldest_first: bool, after: int = 0, up_to: int = 2**62) -> Iterator[tuple[int, range, bytes]]:
        order = "ASC" if oldest_first else "DESC"
        columns = "sequence, cluster, ordinal, jobs, record"
        query = f"SELECT {columns} FROM history WHERE sequence > ? AND sequence <= ? ORDER BY 1 {order} LIMIT {_PAGE}"
        while rows := self._query(query, (after, up_to)).fetchall():
            after, up_to = (rows[-1][0], up_to) if oldest_first else (after, rows[-1][0] - 1)
            yield from ((cluster, range(first, first + jobs), record) for _, cluster, first, jobs, record in rows)

    def _rows_of(self, ids: list[tuple[int, int | None]], oldest_first: bool) -> Iterator[tuple[int, range, bytes]]:
        whole = {cluster for cluster, ordinal in ids if ordinal is None}
        query = "SELECT sequence, -1 FROM history WHERE cluster = ?"
        wanted = [row for cluster in whole for row in self._query(query, (cluster,))]
        for cluster, ordinal in set(ids):
            if cluster not in whole:
                wanted += ((sequence, ordinal) for (sequence,) in self._query(_ROW_OF_JOB, (cluster, ordinal)))
        query = "SELECT cluster, ordinal, jobs, record FROM history WHERE sequence = ?"
        for sequence, only in sorted(wanted, reverse=not oldest_first):
            for cluster, first, jobs, record in self._query(query, (sequence,)).fetchall():
                yield (
                    cluster,
                    range(first, first + jobs) if only < 0 else range(only, min(only + 1, first + jobs)),
                    record,
                )

    def _load(self, cluster: int) -> Submission:
        query = "SELECT origin, record FROM submissions JOIN progress USING (cluster) WHERE cluster = ?"
        submission = submission_from(*self._query(query, (cluster,)).fetchone())
        submission.statuses = bytearray([Status.GONE]) * submission.progress.born
        submission.counts[Status.GONE] = submission.progress.born
        return submission


def _narrowed(cluster: int | None, lingering_at: float | None) -> tuple[str, list[float]]:
    tests = {"cluster = ?": cluster, "lingers_until > ?": lingering_at}
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())

"""Keeping the pool on disk: load it once, then commit each step in one transaction.

Only the facts are stored. What can be worked out from them (who holds which cores, the counts, who waits for whom) is
worked out again on loading, by the same code that keeps it up to date.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator

from roost.core import attempts, births, dependencies, policy
from roost.core.accounts import Account
from roost.core.ad import JobAd
from roost.core.codec import Decoder, encode
from roost.core.job import Job, Status, Submission
from roost.core.machine import Node, NodeRecord
from roost.core.pool import Ledger, Pool, Site, Step
from roost.core.trend import Trend
from roost.store.history import History
from roost.store.opening import open_database
from roost.store.outbox import Outbox
from roost.store.records import job_from, job_record, submission_from
from roost.store.trouble import damaged, is_damage, refusing_if_full
from roost.store.usage import UsageBook
from roost.store.vault import Vault

DEFAULT_LINGER_S = 300


class Store:
    def __init__(self, path: str, site: Site) -> None:
        self.path = path
        self._database = open_database(path)
        self.vault = Vault(self._database)
        self.usage = UsageBook(self._database)
        try:
            self.reload(site)
        except (ValueError, sqlite3.Error) as error:
            if isinstance(error, ValueError) or is_damage(error):
                raise damaged(path, error) from None
            raise

    def reload(self, site: Site) -> Pool:
        """Begin again from what is on disk."""
        self.pool = self.load(site)
        self.history = History(self._database, self.pool)
        self.outbox = Outbox(self._database)
        return self.pool

    def close(self) -> None:
        self._database.close()

    @contextlib.contextmanager
    def file_at_rest(self) -> Iterator[None]:
        """Meanwhile the file holds all that was stored before, and does not change: commits stay in the log."""
        (interval,) = self._database.execute("PRAGMA wal_autocheckpoint").fetchone()
        with refusing_if_full():
            _, logged, moved = self._database.execute("PRAGMA wal_checkpoint").fetchone()
        assert logged == moved, "a cursor was left open"
        self._database.execute("PRAGMA wal_autocheckpoint = 0")
        try:
            yield
        finally:
            self._database.execute(f"PRAGMA wal_autocheckpoint = {interval}")

    def load(self, site: Site) -> Pool:
        query = self._database.execute
        ledger = query("SELECT value FROM facts WHERE name = 'ledger'").fetchone()
        pool = Pool(site, Decoder[Ledger](Ledger)(ledger[0]) if ledger else None)
        read_node = Decoder[NodeRecord](NodeRecord)
        pool.nodes = {
            name: Node(read_node(record), pool.roomy) for name, record in query("SELECT name, record FROM nodes")
        }
        read_account = Decoder[Account](Account)
        for account in (read_account(record) for (record,) in query("SELECT record FROM accounts")):
            pool.accounts[account.key], account.held = account, 0
        live = "SELECT origin, record FROM progress JOIN submissions USING (cluster) WHERE ended_at IS NULL"
        history = History(self._database, pool)
        for origin, progress in query(f"{live} ORDER BY cluster"):
            self._restore(pool, history, submission_from(origin, progress))
        # A lane's first task is the one that is running.
        placed = (job for submission in pool.submissions.values() for job in submission.jobs.values() if job.attempt)
        for job in sorted(placed, key=lambda it: it.status == Status.IDLE):
            attempts.occupy(pool, job)
        return pool

    def commit(self, step: Step, *, receipts_too: bool = False, before_sync: Callable[[], None] | None = None) -> None:
        """When this returns, the step is on disk. After `before_sync`, it only waits for the disk."""
        changed = step.submissions or step.nodes or step.ledger_changed or self.outbox.has_news
        if changed or (receipts_too and (self.outbox.has_receipts or step.pool.unsaved_accounts)):
            with self._database:
                self._database.execute("BEGIN")
                for statement, rows in _changes(step):
                    if rows:
                        self._database.executemany(statement, rows)
                self.outbox.write()
                if step.spells:
                    self.usage.write(step.spells)
                if receipts_too or step.ledger_changed:
                    self._save_accounts(step.pool)
                if before_sync:
                    before_sync()

    def trend(self) -> Trend:
        row = self._database.execute("SELECT value FROM facts WHERE name = 'trend'").fetchone()
        with contextlib.suppress(ValueError):  # Charts are no reason not to start.
            return Decoder[Trend](Trend)(row[0] if row else b"{}")
        return Trend()

    def save_trend(self, trend: Trend) -> None:
        with refusing_if_full():
            self._database.execute("REPLACE INTO facts VALUES ('trend', ?)", (encode(trend),))

    def _save_accounts(self, pool: Pool) -> None:
        rows = [(encode(key), encode(pool.accounts[key])) for key in pool.unsaved_accounts]
        self._database.executemany("REPLACE INTO accounts VALUES (?, ?)", rows)
        pool.unsaved_accounts.clear()

    def _restore(self, pool: Pool, history: History, submission: Submission) -> None:
        pool.add(submission)
        births.extend_statuses(pool, submission, submission.progress.born)
        for run in history.runs(submission.cluster):
            pool.set_statuses(submission, run, Status.GONE)
        query = "SELECT ordinal, record FROM jobs WHERE cluster = ? ORDER BY ordinal"
        for ordinal, record in self._database.execute(query, (submission.cluster,)):
            job = submission.jobs[ordinal] = job_from(record, submission, ordinal)
            pool.set_status(submission, ordinal, job.status)
        if births.room_for(submission):
            pool.overdue[submission.cluster] = submission
        dependencies.register(pool, submission)
        policy.enrol(pool, submission, submission.jobs.values())


def _changes(step: Step) -> Iterator[tuple[str, list[tuple[object, ...]]]]:
    """Each statement, with the rows for it."""
    pool = step.pool
    if step.ledger_changed:
        yield "REPLACE INTO facts VALUES ('ledger', ?)", [(encode(pool.ledger),)]
    for name in step.nodes:
        if name in pool.nodes:
            yield "REPLACE INTO nodes VALUES (?, ?)", [(name, encode(pool.nodes[name].record))]
        else:
            yield "DELETE FROM nodes WHERE name = ?", [(name,)]
    for new in step.new_submissions:
        row = (new.cluster, new.origin.key, new.origin.description.manager, encode(new.origin))
        yield "INSERT INTO submissions VALUES (?, ?, ?, ?)", [row]
    ends = ((it, step.now if it.is_over else None) for it in step.submissions.values())
    yield "REPLACE INTO progress VALUES (?, ?, ?)", [(it.cluster, at, encode(it.progress)) for it, at in ends]
    jobs = step.jobs.items()
    yield "REPLACE INTO jobs VALUES (?, ?, ?)", [(*key, job_record(job)) for key, job in jobs if not job.gone]
    yield "DELETE FROM jobs WHERE cluster = ? AND ordinal = ?", [key for key, job in jobs if job.gone]
    gone = [(job, 1) for _, job in jobs if job.gone] + step.runs
    yield "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", [_history_row(step, *run) for run in gone]


def _history_row(step: Step, job: Job, jobs: int) -> tuple[object, ...]:
    ad, ledger = JobAd(job), step.pool.ledger
    queue, until = ad.text("JobQueue"), None
    if ad.flag("Linger") and not job.purged:
        choices = (it.keep_finished_s for it in (ledger.queues.get(queue), ledger.rules) if it is not None)
        until = step.now + next((it for it in choices if it is not None), DEFAULT_LINGER_S)
    return job.submission.cluster, job.ordinal, jobs, int(job.status), queue, until, job.failure, job_record(job)

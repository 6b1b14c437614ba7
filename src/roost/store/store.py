"""Keeping the pool on disk: load it once, then commit each step in one transaction.

Only the facts are stored. What can be worked out from them (who holds which cores, the counts, who waits for whom) is
worked out again on loading, by the same code that keeps it up to date.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator

from roost.core import attempts, births, dependencies, policy
from roost.core.accounts import Account
from roost.core.ad import JobAd
from roost.core.codec import Decoder, encode
from roost.core.job import Job, Status, Submission
from roost.core.machine import Node, NodeRecord
from roost.core.pool import Ledger, Pool, Site, Step
from roost.core.trend import Trend
from roost.store.archives import Archives
from roost.store.database import Database
from roost.store.history import History
from roost.store.opening import open_database
from roost.store.outbox import Outbox
from roost.store.records import job_from, job_record, submission_from
from roost.store.schema import PUT_FACT, replacing
from roost.store.trouble import damaged, is_damage, refusing_if_full
from roost.store.usage import UsageBook
from roost.store.vault import Vault

DEFAULT_LINGER_S = 300

_PUT_NODE = replacing("nodes", "name", "record")
_PUT_PROGRESS = replacing("progress", "cluster", "ended_at, record")
_PUT_JOB = replacing("jobs", "cluster, ordinal", "record")
_PUT_ACCOUNT = replacing("accounts", "key", "record")
_ADD_HISTORY = (
    "INSERT INTO history (cluster, ordinal, jobs, status, queue, lingers_until, failure, record)"
    " VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
)


class Store:
    def __init__(self, place: str | Database, site: Site) -> None:
        """`place` is the path of a SQLite file, or a database that is open."""
        self._database = open_database(place) if isinstance(place, str) else place
        self.path = self._database.name
        self.at_rest = self._database.at_rest
        self.archives = Archives(self._database)
        self.vault = Vault(self._database)
        self.usage = UsageBook(self._database)
        try:
            self.reload(site)
        except (ValueError, sqlite3.Error) as error:
            if isinstance(error, ValueError) or is_damage(error):
                raise damaged(self.path, error) from None
            raise

    def reload(self, site: Site) -> Pool:
        """Begin again from what is on disk."""
        self.pool = self.load(site)
        self.history = History(self._database, self.pool)
        self.outbox = Outbox(self._database)
        return self.pool

    def close(self) -> None:
        self._database.close()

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
        # Most of a long queue has neither, and a question for each submission would make a takeover slow.
        has = ", ".join(f"EXISTS (SELECT 1 FROM {it} WHERE cluster = progress.cluster)" for it in ("history", "jobs"))
        live = f"SELECT origin, record, {has} FROM progress JOIN submissions USING (cluster) WHERE ended_at IS NULL"
        jobs = "SELECT ordinal, record FROM jobs WHERE cluster = ? ORDER BY ordinal"
        history = History(self._database, pool)
        for origin, progress, has_history, has_jobs in query(f"{live} ORDER BY cluster"):
            submission = submission_from(origin, progress)
            runs = history.runs(submission.cluster) if has_history else ()
            _restore(pool, submission, runs, query(jobs, (submission.cluster,)) if has_jobs else ())
        # A lane's first task is the one that is running.
        placed = (job for submission in pool.submissions.values() for job in submission.jobs.values() if job.attempt)
        for job in sorted(placed, key=lambda it: it.status == Status.IDLE):
            attempts.occupy(pool, job)
        return pool

    def commit(self, step: Step, *, receipts_too: bool = False, before_sync: Callable[[], None] | None = None) -> None:
        """When this returns, the step is on disk. After `before_sync`, it only waits for the disk."""
        changed = step.submissions or step.nodes or step.ledger_changed or self.outbox.has_news
        if changed or (receipts_too and (self.outbox.has_receipts or step.pool.unsaved_accounts)):
            with self._database.transaction():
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
        with refusing_if_full(), self._database.transaction():
            self._database.executemany(PUT_FACT, [("trend", encode(trend))])

    def _save_accounts(self, pool: Pool) -> None:
        rows = [(encode(key), encode(pool.accounts[key])) for key in pool.unsaved_accounts]
        self._database.executemany(_PUT_ACCOUNT, rows)
        pool.unsaved_accounts.clear()


def _restore(pool: Pool, submission: Submission, gone: Iterable[range], jobs: Iterable[tuple[int, bytes]]) -> None:
    pool.add(submission)
    births.extend_statuses(pool, submission, submission.progress.born)
    for run in gone:
        pool.set_statuses(submission, run, Status.GONE)
    for ordinal, record in jobs:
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
        yield PUT_FACT, [("ledger", encode(pool.ledger))]
    for name in step.nodes:
        if name in pool.nodes:
            yield _PUT_NODE, [(name, encode(pool.nodes[name].record))]
        else:
            yield "DELETE FROM nodes WHERE name = ?", [(name,)]
    for new in step.new_submissions:
        row = (new.cluster, new.origin.key, new.origin.description.manager, encode(new.origin))
        yield "INSERT INTO submissions VALUES (?, ?, ?, ?)", [row]
    ends = ((it, step.now if it.is_over else None) for it in step.submissions.values())
    yield _PUT_PROGRESS, [(it.cluster, at, encode(it.progress)) for it, at in ends]
    jobs = step.jobs.items()
    yield _PUT_JOB, [(*key, job_record(job)) for key, job in jobs if not job.gone]
    yield "DELETE FROM jobs WHERE cluster = ? AND ordinal = ?", [key for key, job in jobs if job.gone]
    gone = [(job, 1) for _, job in jobs if job.gone] + step.runs
    yield _ADD_HISTORY, [_history_row(step, *run) for run in gone]


def _history_row(step: Step, job: Job, jobs: int) -> tuple[object, ...]:
    ad, ledger = JobAd(job), step.pool.ledger
    queue, until = ad.text("JobQueue"), None
    if ad.flag("Linger") and not job.purged:
        choices = (it.keep_finished_s for it in (ledger.queues.get(queue), ledger.rules) if it is not None)
        until = step.now + next((it for it in choices if it is not None), DEFAULT_LINGER_S)
    return job.submission.cluster, job.ordinal, jobs, int(job.status), queue, until, job.failure, job_record(job)

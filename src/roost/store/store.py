"""Keeping the pool on disk: load it once, then commit each step in one transaction.

Only the facts are stored. What can be worked out from them (who holds which cores, the counts, who waits for whom) is
worked out again on loading, by the same code that keeps it up to date.
"""

from roost.core import attempts, births, dependencies, policy
from roost.core.ad import JobAd
from roost.core.codec import Decoder, encode
from roost.core.job import Job, Status, Submission
from roost.core.machine import Node, NodeRecord
from roost.core.pool import Ledger, Pool, Site, Step
from roost.store.history import History
from roost.store.outbox import Outbox
from roost.store.records import job_from, job_record, submission_from
from roost.store.schema import open_database
from roost.store.vault import Vault

DEFAULT_LINGER_S = 300


class Store:
    def __init__(self, path: str, site: Site) -> None:
        self._database = open_database(path)
        self.vault = Vault(self._database)
        self.reload(site)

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
        pool.nodes = {name: Node(read_node(record)) for name, record in query("SELECT name, record FROM nodes")}
        live = "SELECT origin, record FROM progress JOIN submissions USING (cluster) WHERE live ORDER BY cluster"
        for origin, progress in query(live).fetchall():
            self._restore(pool, submission_from(origin, progress))
        return pool

    def commit(self, step: Step, *, receipts_too: bool = False) -> None:
        """When this returns, the step is on disk."""
        changed = step.jobs or step.submissions or step.nodes or step.ledger_changed or self.outbox.has_news
        if not (changed or (receipts_too and self.outbox.has_receipts)):
            return
        pool, write = step.pool, self._database.executemany
        with self._database:
            self._database.execute("BEGIN")
            if step.ledger_changed:
                write("REPLACE INTO facts VALUES ('ledger', ?)", [(encode(pool.ledger),)])
            for name in step.nodes:
                write("DELETE FROM nodes WHERE name = ?", [(name,)])
                write(
                    "INSERT INTO nodes VALUES (?, ?)",
                    [(name, encode(pool.nodes[name].record))] if name in pool.nodes else [],
                )
            if step.new_submissions:
                new = ((it.cluster, it.origin.key, encode(it.origin)) for it in step.new_submissions)
                write("INSERT INTO submissions VALUES (?, ?, ?)", new)
            progress = ((it.cluster, not it.is_over, encode(it.progress)) for it in step.submissions.values())
            write("REPLACE INTO progress VALUES (?, ?, ?)", progress)
            write(
                "REPLACE INTO jobs VALUES (?, ?, ?)",
                ((*key, job_record(job)) for key, job in step.jobs.items() if not job.gone),
            )
            if gone := [(key, job) for key, job in step.jobs.items() if job.gone]:
                write("DELETE FROM jobs WHERE cluster = ? AND ordinal = ?", (key for key, _ in gone))
                write(
                    "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    ((*key, *_epitaph(step, job)) for key, job in gone),
                )
            self.outbox.write()

    def _restore(self, pool: Pool, submission: Submission) -> None:
        query, cluster = self._database.execute, (submission.cluster,)
        pool.submissions[submission.cluster] = submission
        births.extend_statuses(pool, submission, submission.progress.born)
        for (ordinal,) in query("SELECT ordinal FROM history WHERE cluster = ?", cluster):
            pool.set_status(submission, ordinal, Status.GONE)
        for (record,) in query("SELECT record FROM jobs WHERE cluster = ? ORDER BY ordinal", cluster):
            job = job_from(record, submission)
            submission.jobs[job.ordinal] = job
            pool.set_status(submission, job.ordinal, job.status)
        # A lane's first task is the one that is running.
        for job in sorted(
            (it for it in submission.jobs.values() if it.attempt), key=lambda it: it.status == Status.IDLE
        ):
            attempts.occupy(pool, job)
        dependencies.register(pool, submission)
        policy.enrol(pool, submission, submission.jobs.values())


def _epitaph(step: Step, job: Job) -> tuple[int, str, float | None, bytes]:
    """The job's status, its queue, until when it lingers, and its record."""
    ad, ledger = JobAd(job), step.pool.ledger
    name, until = ad.text("JobQueue"), None
    if ad.flag("Linger") and not job.purged:
        choices = (it.keep_finished_s for it in (ledger.queues.get(name), ledger.rules) if it is not None)
        until = step.now + next((it for it in choices if it is not None), DEFAULT_LINGER_S)
    return int(job.status), name, until, job_record(job)

"""The whole state of a pool, and the step in which it changes.

Every function of the core takes a `Step`. The step brings the time, and gathers what was changed and what should
happen next. The server stores a step in one transaction, and only then carries out its effects.
"""

from collections import Counter
from collections.abc import Iterable
from weakref import WeakValueDictionary

from msgspec import Struct, field

from roost.classad import Ad
from roost.core.accounts import Account, AccountKey, Spell
from roost.core.description import Dependency
from roost.core.effects import Effect, Log
from roost.core.job import Job, Pace, Status, Submission
from roost.core.loans import Lender
from roost.core.machine import Node, Slot
from roost.core.names import nodes_called
from roost.core.reports import TaskId
from roost.core.rules import PoolRules, Queue
from roost.errors import RefusedError, quote

Limit = tuple[str, ...]  # A kind, such as "queue", and the names that say which one.
GUEST = " (guest)"  # Ends the name of a caller for whom their node may not speak, so that they own nothing.


class Site(Struct, kw_only=True):
    """What the server's settings decide."""

    name: str  # The server's short name, which job ids carry.
    node: str
    head: str = ""  # Where several servers take turns: the first of them, whichever leads now.
    owner: str
    shared: bool = False  # It serves every user, and its owner is root.
    allow_root_jobs: bool = False
    down_after_s: float = 30
    lease_s: float = 600
    history_s: float = 365 * 86400
    policy: Ad = field(default_factory=Ad)  # Periodic expressions for every job.
    concurrency_limits: dict[str, float] = {}
    half_life_s: float = 86400
    reserve_after_s: float = 600
    cores_per_gpu: int = 0
    preemption: bool = False


class Caller(Struct, frozen=True):
    user: str
    node: str
    groups: tuple[str, ...] = ()  # The primary one first.
    may_manage: bool = True  # Through a relay, the rights of managers and operators take a grant.


class Ledger(Struct):
    """The small, rarely changing part of the stored state."""

    next_cluster: int = 1
    rules: PoolRules = field(default_factory=PoolRules)
    queues: dict[str, Queue] = field(default_factory=lambda: {"batch": Queue(enabled=True, started=True)})
    changed_at: dict[str, float] = {}  # By queue.


class Pool:
    def __init__(self, site: Site, ledger: Ledger | None = None) -> None:
        self.site = site
        self.ledger = ledger or Ledger()
        self.nodes: dict[str, Node] = {}
        self.submissions: dict[int, Submission] = {}  # Those with a job that has not left the queue.
        self.accounts: dict[AccountKey, Account] = {}
        self.unsaved_accounts: set[AccountKey] = set()  # A crash may lose their last few seconds.
        self.lenders: dict[str, Lender] = {}

        # The rest can be worked out from the above, and is kept only to save doing so.
        self.counts: Counter[tuple[str, int]] = Counter()  # Jobs by owner and status.
        self.roomy: set[Slot] = set()  # Those with a free core.
        self.chains: dict[tuple[str, str, str], list[Account]] = {}  # The accounts for each claim.
        self.in_use: dict[Limit, float] = {}
        self.dependents: dict[int, set[int]] = {}  # For a cluster, those that wait for it.
        self.managed: dict[int, set[int]] = {}  # For a cluster, those that name it as their manager.
        self.policed: set[int] = set()  # Clusters with a periodic expression.
        self.overdue: dict[int, Submission] = {}  # Those with jobs that may be born, for which no step has had time.
        self._paces: WeakValueDictionary[object, Pace] = WeakValueDictionary()

    def add(self, submission: Submission) -> None:
        origin = submission.origin
        program = (origin.owner, submission.template.layers[0].fixed.get("cmd"), origin.description.script)
        submission.pace = self._paces.setdefault(program if isinstance(program[1], str) else origin.cluster, Pace())
        self.submissions[origin.cluster] = submission
        if (manager := origin.description.manager) in self.submissions:
            self.managed.setdefault(manager, set()).add(origin.cluster)

    def find(self, cluster: int, index: int) -> Job | None:
        submission = self.submissions.get(cluster)
        ordinal = submission.template.ordinal_of(index) if submission else None
        return submission.job(ordinal) if submission and ordinal is not None and submission.in_queue(ordinal) else None

    def running(self, task: TaskId, node: str) -> Job | None:
        """The job, if this is a live task of its current attempt and belongs to this node."""
        cluster, index, number, rank = task
        job = self.find(cluster, index)
        if job is None or job.attempt is None or job.attempts != number or not 0 <= rank < len(job.attempt.shares):
            return None
        share = job.attempt.shares[rank]
        return job if share.live and share.node == node else None

    def node_named(self, name: str) -> Node:
        """By its name, or by a short form that only it has."""
        found = nodes_called(name, self.nodes)
        if len(found) != 1:
            problem = "could be any of " + ", ".join(found) if found else "is not in this pool"
            raise RefusedError("unknown_node", f"the node {quote(name)} {problem}", subject=name)
        return self.nodes[found[0]]

    def queue_named(self, name: str) -> Queue:
        if name not in self.ledger.queues:
            known = ", ".join(self.ledger.queues) or "none"
            fix = f"the queues of this pool are: {known}"
            raise RefusedError("unknown_queue", f"there is no queue {quote(name)}", fix=fix, subject=name)
        return self.ledger.queues[name]

    def count(self, submission: Submission, status: int, change: int) -> None:
        submission.counts[status] += change
        self.counts[submission.origin.owner, status] += change

    def set_status(self, submission: Submission, ordinal: int, status: int) -> None:
        if (before := submission.statuses[ordinal]) != status:
            submission.statuses[ordinal] = status
            self.count(submission, before, -1)
            self.count(submission, int(status), +1)

    def set_statuses(self, submission: Submission, run: range, status: int) -> None:
        """For jobs that all have one status now."""
        self.count(submission, submission.statuses[run.start], -len(run))
        self.count(submission, int(status), len(run))
        submission.statuses[run.start : run.stop] = bytes([status]) * len(run)

    def totals(self, owner: str | None = None) -> Counter[int]:
        """The jobs in the queue, by status."""
        totals: Counter[int] = Counter()
        for (whose, status), number in self.counts.items():
            if status != Status.GONE and owner in (None, whose):
                totals[status] += number
        return +totals

    def use(self, limits: Iterable[tuple[Limit, float]], sign: int) -> None:
        in_use = self.in_use
        for limit, amount in limits:
            if (used := in_use.get(limit, 0) + sign * amount) > 1e-9:
                in_use[limit] = used
            else:
                in_use.pop(limit, None)


class Step:
    """`now` is the date. `uptime_s` is how long the server has been running, which is what leases are timed by."""

    def __init__(self, pool: Pool, now: float, uptime_s: float = 0) -> None:
        self.pool = pool
        self.now = now
        self.uptime_s = uptime_s

        # For the store.
        self.new_submissions: list[Submission] = []
        self.submissions: dict[int, Submission] = {}
        self.jobs: dict[tuple[int, int], Job] = {}
        self.runs: list[tuple[Job, int]] = []  # Untouched jobs that left together: the first, and their number.
        self.nodes: set[str] = set()
        self.ledger_changed = False
        self.logs: list[Log] = []
        self.spells: list[Spell] = []

        # For the scheduler: ranges of ordinals in which jobs may now want to run, and whether to think again.
        self.waiting: list[tuple[Submission, int, int]] = []
        self.machines_changed = False

        # Submissions whose dependency has failed. They wait here, because a chain of them may be long.
        self.doomed: list[tuple[Submission, Dependency]] = []

        self.removed_managers: list[tuple[Job, set[int]]] = []  # Likewise, each with the clusters that go with it.

        self.births = 0  # Of jobs that each needed work.
        self.effects: list[Effect] = []

    def save(self, job: Job) -> None:
        """Keep the job's record as it is now."""
        submission, ordinal = job.submission, job.ordinal
        status = job.status
        if submission.statuses[ordinal] != status:
            job.entered_at = self.now
        self.pool.set_status(submission, ordinal, Status.GONE if job.gone else status)
        if job.gone:
            submission.jobs.pop(ordinal, None)
        else:
            submission.jobs[ordinal] = job
        self.jobs[submission.cluster, ordinal] = job
        self.submissions[submission.cluster] = submission

    def wake(self, submission: Submission) -> None:
        """Have the scheduler look at all of a submission's jobs."""
        self.waiting.append((submission, 0, len(submission.statuses)))

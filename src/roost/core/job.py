"""Submissions, jobs and attempts: the state that the rest of the core changes.

A submission keeps one byte for each job, its status. A `Job` record exists only once something has happened to that
job, and leaves memory when the job leaves the queue. A job's status is never set: it follows from the record.
"""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import Literal, cast

from msgspec import Struct

from roost.core import cards
from roost.core.description import Dependency, Description, Field
from roost.core.likeness import shared
from roost.core.reports import Ended, Resources, Started, TaskId, Usage
from roost.core.template import Layer, Template


class Status(IntEnum):
    """HTCondor's numbers, and two for jobs that are not in the queue."""

    UNBORN = 0  # Held back by max_materialize or max_idle.
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    SUSPENDED = 7
    GONE = 8


class HoldCode(IntEnum):
    """HTCondor's numbers, which users' expressions test."""

    USER = 1
    POLICY = 3
    EXECUTE = 6
    STDOUT = 7
    STDIN = 8
    OUTPUT = 12
    INPUT = 13
    DIRECTORY = 14
    SUBMITTED = 15
    MISSED_START = 20
    SYSTEM_POLICY = 26
    MEMORY = 34
    JOB_DURATION = 46
    EXECUTE_DURATION = 47


HoldKind = Literal["user", "operator", "system"]


class Hold(Struct, omit_defaults=True):
    reason: str
    code: int
    subcode: int = 0
    lets_run: bool = False  # It keeps the job from starting, but not from finishing.
    logged: bool = False  # The entry of a running job's hold waits for that of its eviction.


class Stopping(Struct, omit_defaults=True):
    """Why the server is ending an attempt, and how."""

    at: float
    reason: str
    grace_s: float
    code: int = 0
    subcode: int = 0
    collect: bool = False
    checkpoint: bool = False
    delay_s: float = 0


class Share(Struct, omit_defaults=True):
    """One node's part in an attempt: the server's view of a task."""

    node: str
    lane: int
    slot: int | None = None  # Its position among the node's slots. None for a job that needs no slot.
    slot_name: str = ""
    resources: Resources = {}
    requested: Resources | None = None  # If that differs, because it was rounded up or the slot is taken whole.
    cores: list[int] = []
    lines: int = 1  # In the node file.
    live: bool = True
    # Kept only if the attempt has several shares.
    begun: bool = False
    usage: Usage | None = None
    # Outputs that have not been delivered: a small archive is kept here, and a large one in the spool.
    archive: bytes | None = None
    spooled: bool = False
    gpus: list[str] = []  # The ids of its cards.

    @property
    def held(self) -> Resources:
        """Its resources, and its cards by name."""
        return self.resources | Counter(map(cards.key, self.gpus)) if self.gpus else self.resources

    @property
    def where(self) -> str:
        return f"{self.slot_name}@{self.node}" if self.slot_name else self.node

    @property
    def undelivered(self) -> bool:
        return self.spooled or self.archive is not None


class Attempt(Struct, omit_defaults=True):
    shares: list[Share]
    at: float
    ready: bool = False  # It waits behind another task of its lane, so the job still shows as idle.
    recalled: bool = False
    outlasts_lease: bool = False  # It began as not rerunnable, so its keeper will not freeze it, whatever was edited.
    concurrency: dict[str, float] = {}
    started: Started | None = None
    stopping: Stopping | None = None
    frozen_at: float | None = None
    frozen_by_machine: bool = False
    end: Ended | None = None  # The report that decides: rank 0's, or the first failure.
    delivering: bool = False

    @property
    def where(self) -> str:
        return self.shares[0].where

    @property
    def live(self) -> bool:
        for share in self.shares:  # noqa: SIM110 - A generator costs more than the test, several times a job.
            if share.live:
                return True
        return False


class LastRun(Struct, omit_defaults=True):
    """What is remembered of the current or most recent run."""

    slot: str
    allocation: list[tuple[str, list[int]]]
    placed_at: float
    started_at: float
    pid: int = 0
    usage: Usage = Usage()
    cause: str | None = None
    exit_code: int | None = None
    signal: int | None = None


class Origin(Struct, omit_defaults=True):
    """The facts of a submission that never change."""

    cluster: int
    key: str
    owner: str
    group: str
    node: str  # Its paths mean this node's disk.
    server: str
    at: float
    queue: str  # The one it was sent to, before any routing.
    filesystem_domain: str
    uid_domain: str
    description: Description

    def __post_init__(self) -> None:
        self.owner, self.group, self.node, self.server, self.queue = map(
            shared, (self.owner, self.group, self.node, self.server, self.queue)
        )
        self.filesystem_domain, self.uid_domain = shared(self.filesystem_domain), shared(self.uid_domain)


class Progress(Struct, omit_defaults=True):
    size: int  # Less than the template's, if the submission was removed before all its jobs were born.
    max_running: int | None = None
    born: int = 0
    released: bool = False  # As a whole, so jobs that are yet to be born are not held.
    started: int = 0
    succeeded: int = 0
    failed: int = 0
    waits_on: list[Dependency] = []
    expected: int = 0  # Dependencies that later submissions have yet to add.


class Pace:
    """How long jobs have lately taken. One user's queued submissions of one program share it."""

    __slots__ = ("__weakref__", "typical_s")

    def __init__(self) -> None:
        self.typical_s: float | None = None

    def note(self, took_s: float) -> None:
        self.typical_s = took_s if self.typical_s is None else self.typical_s + (took_s - self.typical_s) / 4


class Submission:
    __slots__ = ("cluster", "counts", "jobs", "origin", "pace", "pins", "progress", "statuses", "template")

    def __init__(self, origin: Origin, progress: Progress | None = None) -> None:
        self.origin = origin
        self.cluster = origin.cluster
        self.template = Template(origin.cluster, origin.description)
        self.progress = progress or Progress(self.template.size, origin.description.max_running)
        self.statuses = bytearray()  # By ordinal, for the jobs that have been born.
        self.counts: Counter[int] = Counter()
        self.jobs: dict[int, Job] = {}  # By ordinal.
        self.pace = Pace()
        self.pins = 0  # Commands that are working through it, and under whose feet no job should start.

    @property
    def awaits_others(self) -> bool:
        progress = self.progress
        return progress.expected > 0 or (bool(progress.waits_on) and not all(it.met for it in progress.waits_on))

    @property
    def is_over(self) -> bool:
        return self.counts[Status.GONE] == self.progress.size

    def job(self, ordinal: int) -> "Job":
        """The job's record. For a job that nothing has happened to, it is made up and not kept until it is saved."""
        return self.jobs.get(ordinal) or self.newborn(ordinal, self.statuses[ordinal])

    def newborn(self, ordinal: int, status: int = Status.IDLE) -> "Job":
        layer = self.template.layer_of(ordinal)
        job = Job(ordinal, layer.index_of(ordinal), self.origin.at, submission=self, layer=layer)
        if status == Status.HELD:
            job.holds = {"user": Hold("submitted on hold at user's request", HoldCode.SUBMITTED, logged=True)}
        return job

    def in_queue(self, ordinal: int) -> bool:
        return ordinal < len(self.statuses) and self.statuses[ordinal] != Status.GONE

    def queued(self, start: int = 0, stop: int | None = None) -> Iterator["Job"]:
        """The jobs in the queue, in order. It may change between one and the next."""
        for ordinal in range(len(self.statuses))[max(start, self.first_queued()) : stop]:
            if self.in_queue(ordinal):
                yield self.job(ordinal)

    def first_queued(self) -> int:
        return min((self.statuses.find(it) for it in self.present()), default=len(self.statuses))

    def last_queued(self) -> int:
        return max((self.statuses.rfind(it) for it in self.present()), default=-1)

    def present(self) -> dict[int, int]:
        """The number of jobs in the queue, for each status that any has."""
        return {status: count for status, count in self.counts.items() if count and status != Status.GONE}


class Job(Struct, omit_defaults=True, eq=False):
    ordinal: int
    index: int
    entered_at: float  # When its status last changed.
    edits: dict[str, tuple[str, Field]] | None = None  # By lower-case name: the spelling and the value.
    holds: dict[HoldKind, Hold] | None = None
    attempts: int = 0  # The number of the current or last one.
    attempt: Attempt | None = None
    has_checkpoint: bool = False

    outcome: Literal["completed", "removed"] | None = None
    finished_at: float | None = None  # Once the outcome is recorded. A removed job's processes may take a while to go.
    dismissed: bool = False  # Removed after it completed, while LeaveJobInQueue kept it.
    remove_reason: str | None = None
    failed_dependency: Dependency | None = None
    forced: bool = False  # Nothing keeps it in the queue.
    purged: bool = False  # It does not linger.
    gone: bool = False

    last: LastRun | None = None
    first_started_at: float | None = None
    starts: int = 0
    completions: int = 0
    hold_counts: dict[int, int] | None = None  # By code.
    last_hold: Hold | None = None
    release_reason: str | None = None
    wall_s: float = 0
    frozen_s: float = 0
    user_s: float = 0
    system_s: float = 0
    bytes_in: int = 0
    bytes_out: int = 0

    # Not stored: the store clears these on the way out and sets them on the way in.
    submission: Submission = cast("Submission", None)
    layer: Layer = cast("Layer", None)

    @property
    def label(self) -> str:
        return f"{self.submission.cluster}.{self.index}"

    @property
    def status(self) -> Status:
        if self.outcome is not None:
            return Status.COMPLETED if self.outcome == "completed" and not self.dismissed else Status.REMOVED
        attempt = self.attempt
        if attempt is None or attempt.ready:
            return Status.HELD if self.holds else Status.IDLE
        if self.is_stopped_by_hold:
            return Status.HELD
        return Status.RUNNING if attempt.frozen_at is None else Status.SUSPENDED

    @property
    def is_stopped_by_hold(self) -> bool:
        return self.holds is not None and not all(hold.lets_run for hold in self.holds.values())

    @property
    def wants_to_run(self) -> bool:
        return self.attempt is None and not self.holds and self.outcome is None

    @property
    def succeeded(self) -> bool:
        last = self.last
        return self.outcome == "completed" and last is not None and last.cause == "exited" and last.exit_code == 0

    @property
    def failure(self) -> str | None:
        """For a job that has ended and not succeeded: a text that is equal for those that failed in the same way."""
        if self.outcome is None or self.succeeded:
            return None
        if self.outcome == "removed" or self.last is None:
            return f"removed {(self.remove_reason or '')[:100]!a}"
        return f"{self.last.cause} {self.last.exit_code} {self.last.signal}"

    def task(self, rank: int) -> TaskId:
        return (self.submission.cluster, self.index, self.attempts, rank)

    def add_hold(self, hold: Hold, kind: HoldKind = "user") -> None:
        if not self.holds:
            counts = self.hold_counts = self.hold_counts or {}
            counts[int(hold.code)] = counts.get(hold.code, 0) + 1
        self.holds = {**(self.holds or {}), kind: hold}

    def mark_removed(self, reason: str) -> None:
        if self.holds:
            self.last_hold = next(reversed(self.holds.values()))
        self.outcome, self.remove_reason, self.holds = "removed", reason, None

    def edit(self, name: str, field: Field) -> None:
        self.edits = {**(self.edits or {}), name.lower(): (name, field)}

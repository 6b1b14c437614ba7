"""What commands ask of the server. They write these as plain JSON, so that they need not import this module.

A request is one line: `{"op": "submit", "version": 1, ...}`, where `op` is the class's name in lower case. The
answer is any number of `{"rows": [...]}` lines and then `{"ok": {...}}` or `{"error": {code, cause, fix, subject}}`.
A connection may carry many requests. Values of attributes are in the form of `roost.classad.wire`.

Error codes: "invalid", "denied", "too_large", "unknown_job", "unknown_queue", "unknown_node", "exists", "busy",
"wrong_state", "unreachable_node", "immutable", "bad_dependency", "no_default_queue", "queue_disabled", "routed_only",
"no_route", "queue_full", "above_maximum" and "below_minimum" (the subject is the resource), "infeasible", "version",
"no_room" (the store's disk is full: nothing was changed, and the request may be tried again later).
"""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from roost.core.description import Count, Dependency, Description, Field, Natural
from roost.core.loans import Terms
from roost.core.reports import TaskId
from roost.core.trend import Span
from roost.protocol.borrowing import Name, Order, Source

Key = Annotated[str, Meta(pattern=r"\A[ -~]{0,200}\Z")]
JobState = Literal["waiting", "running", "held", "failed", "succeeded"]


class Request(Struct, tag_field="op", tag=str.lower, kw_only=True, forbid_unknown_fields=True):
    version: int


class Selection(Struct, frozen=True, forbid_unknown_fields=True):
    """The jobs that any of `ids` or `owners` names (all, if both are empty) and for which `constraint` is true."""

    ids: list[tuple[Natural, Natural | None]] = []  # (cluster, index), or (cluster, None) for the whole submission.
    owners: list[str] = []
    constraint: str | None = None  # In the new syntax.
    mine: bool = False  # Only the caller's.


class Info(Request):
    """Gives the pool's `name` (the server's short name), `title`, `address`, `release`, `pid`, `shared`, `listening`
    and `trouble`; the caller's `user`, `node` and `manager`; and `counts` and `my_counts`, the queue's jobs by
    JobStatus (as text)."""


class Reserve(Request):
    """Gives `cluster`, for the rare description that must compute with its number."""


class Submit(Request):
    """Gives `cluster`, `jobs`, `server`, `queue` and `hints` (sentences, for a terminal), once event 000 is written."""

    key: Key  # Random. A second request with the same key gets the first one's answer.
    description: Description
    cluster: Natural | None = None  # From `Reserve`.
    after: list[Dependency] = []
    before: list[Dependency] = []  # The clusters named here will wait for this one.
    expect: Natural = 0  # Wait until this many later submissions have named this one in `before`.
    must_fit: bool = False  # Refuse as "infeasible" a job whose nodes, cores or properties no known machines have.


class Retry(Request):
    """Submit the failures of an ended submission again, or those of its latest retry. Gives `cluster`, which is null if
    there are none."""

    key: Key
    cluster: Natural
    after: list[Dependency] = []


class Jobs(Request):
    """A row for each job: the values of the expressions in `show`, or if that is None the whole ad, unevaluated.

    With `raw`, `show` holds attribute names, and rows are ads cut down to those. "queue" and "recent" come in order
    of id; "history" is newest first. "recent" is the queue plus the finished jobs that linger, and "all" is the queue
    plus all history. Gives `missing`, those of `select.ids` that named no job, and all that `Info` gives.
    """

    select: Selection = Selection()
    scope: Literal["queue", "recent", "all", "history"] = "queue"
    show: list[str] | None = None
    raw: bool = False
    limit: Natural | None = None
    oldest_first: bool = False  # For "history".
    until: str | None = None  # For "history": stop at the first job for which this is true.


class Batches(Request):
    """A row for each submission with selected jobs, in order, at a cost that ignores their number if no constraint is
    given.

    A row has `cluster`, `size`, `unborn` (held back by max_materialize or max_idle), `gone` (left the queue),
    `succeeded` and `failed`; `counts` of the selected jobs by JobStatus, their `first` and `last` index, and `values`:
    `show`, for the first. Gives as `Jobs`.
    """

    select: Selection = Selection()
    scope: Literal["queue", "recent", "all"] = "queue"
    show: list[str] = []


class Search(Request):
    """A page of batches or jobs from the queue and history, newest submission first. Gives `next`, the `start` of the
    following page or null. A page is cut short, even to nothing, if it takes long to fill.

    A job's row has `cluster`, `index`, `state` (as in `Why`) and `values` (of `show`). A batch's has `cluster`, `name`,
    `owner`, `queue`, `submitted_at`, `manager`, `size`, a count for each `JobState`, whether it ended by being
    `removed`, and for a DAG its `nodes`. Batches that have a manager are left out unless `text`, `state`, `cluster` or
    `manager` is given.
    """

    kind: Literal["batches", "jobs"]
    text: Annotated[str, Meta(max_length=1000)] = ""  # Each of its words must occur, in any case.
    state: JobState | None = None  # "running" takes in suspended jobs, and "failed" removed ones.
    owner: str | None = None
    cluster: Natural | None = None
    manager: Natural | None = None
    constraint: str | None = None  # For jobs.
    show: list[str] = []
    start: tuple[Natural, Natural] | None = None
    limit: Count = 50


class Changes(Request):
    """Return once a job, a node or a rule has changed since the answer that gave this mark. Gives `mark`."""

    after: str = ""


class Levels(Request):
    """Gives the pool's `Level` `now`, `at` this time, and as `points` its mean in each `period_s` of `span_s`."""

    span: Span = "hour"


class Owners(Request):
    """A row for each user with jobs in the queue: `name`, `counts` by JobStatus, and the `resources` that they hold."""


class Act(Request):
    """Change jobs. Gives `results`: for each of `select.ids` and then `select.owners` (or once, if there are none), how
    many jobs were "done", "already" so, in the "wrong_state", "finished" (lingering; for force, anywhere in history),
    "denied" or "not_rerunnable". An empty result means that there is no such job. Also gives `server`.

    hold: `holds`, `reason`, `subcode`; the job is stopped unless `let_run`.  release: `holds` (None: all), `reason`.
    remove: `reason`; `collect` its outputs; `grace_s`.  force: drop a removed job from the queue, and wait for no node.
    purge: remove, and drop from "recent".  vacate, rerun: stop and queue again (rerun refuses a job that is not
    rerunnable).  signal: `signal`.  edit: `edits`, all or none; a null deletes.  move: to `queue`.
    run: start now, whatever queues and limits say, on `node` if given; "busy" if there is no room.
    swap: exchange the places of two jobs in the queue.  depend: replace what the submissions wait for with `after`.
    """

    action: Literal[
        "hold", "release", "remove", "force", "purge", "vacate", "rerun", "suspend", "continue", "signal", "edit",
        "move", "run", "swap", "depend",
    ]  # fmt: skip
    select: Selection
    key: Key = ""  # Random. A retry with the same key gets the first answer, unless the server has restarted since.
    reason: str = ""  # " (by user NAME)" is added.
    subcode: int = 0
    holds: list[Literal["user", "operator", "system"]] | None = None
    let_run: bool = False
    collect: bool = False
    grace_s: float | None = None
    signal: int = 0
    edits: dict[str, Field] = {}
    evaluate: bool = False  # Store the value that each edit has for the job, not the expression.
    queue: str = ""
    node: str = ""
    after: list[Dependency] = []


class Wait(Request):
    """Return when the job, or every job of the cluster, has started, or has ended; or when all that have not are held
    (if `or_held`); or after `timeout_s`. Gives `reached`, `size`, `counts` (as in `Batches`), `succeeded` and
    `failed`."""

    cluster: Natural
    index: Natural | None = None
    until: Literal["started", "ended"] = "ended"
    or_held: bool = False
    timeout_s: float | None = None


class Follow(Request):
    """Rows are pushed as the selected jobs change: `cluster`, `index`, `status`, `ended` (its one outcome is recorded),
    the submission's `size` and `values` (of `show`). `roost.client.following` is the way to read them.

    First come the jobs that left the queue after `cursor`, oldest first, and those in the queue to which anything has
    happened. Whenever the caller is up to date there is a row that has only `cursor`. To ask again with that misses no
    end and no present state, whatever restarted meanwhile, for as long as history is kept. A row shows the job as it is
    when sent, so a passing state may be skipped and a row may be repeated.

    It goes on until `timeout_s`, or until the submissions in `select.ids` have all left the queue (or were never
    there). Gives `cursor`, and `over` in the second case.
    """

    select: Selection = Selection()
    manager: Natural | None = None  # Of the selected jobs, only this cluster's and those that name it as their manager.
    cursor: Natural | None = 0  # None: from now on.
    show: list[str] = []
    only_ends: bool = False
    timeout_s: float | None = None


class Explain(Request):
    """A row for each selected job in the queue: `cluster`, `index`, `status`, `reason` (a sentence), `requirements`,
    `attributes` (those of the job's that it reads), `clauses` ([text, number of slots that meet it]), and the numbers
    of `machines`, `slots`, and slots that are `rejected` by the job, `unwilling`, `busy`, `offline` or `available`."""

    select: Selection
    limit: Count = 100


class Why(Request):
    """Explain a job, or with no index a whole submission, whether in the queue or in history.

    Gives `id`, in the job's dialect; `state` ("waiting", "running", "suspended", "held", "succeeded", "failed" or
    "removed"); `kind` (for a waiting job its `WaitingFor`, for several jobs "batch", and else the state); `cause`, a
    sentence; `evidence`, more of them; `next`, a list of `purpose` and `command`; `starts_at`, an estimate or null;
    and `stderr`: null, or for the owner and managers its `node`, `path` and last `lines`. For a batch, or a job that
    manages others, `counts` has those jobs by state, and `groups` has such an answer for one job of each cause, with
    the number of `jobs` that it stands for.
    """

    cluster: Natural
    index: Natural | None = None


class Rehearse(Request):
    """Refuse as `Submit` would, or else give its `hints`. Nothing is changed."""

    description: Description
    must_fit: bool = False


class Slots(Request):
    """A row for each slot, as `Jobs` gives for jobs. Nodes that are down have none."""

    constraint: str | None = None
    show: list[str] | None = None
    raw: bool = False


class Nodes(Request):
    """A row for each node: `name`, `state` ("up" or "down"), `pid`, `release`, `heard_at`, `clock_ahead_s`,
    `overloaded`, `paused` (why, or ""), `resources`, `free`, `attributes`, `rules` (a `NodeRules`), `hosting` (a
    `Hosting`), `slots` (their number; 0 for a node that only submits), and `jobs`, as [cluster, index, is part of an
    array, core numbers]. Gives all that `Info` gives."""


class Queues(Request):
    """A row for each queue: `name`, `rules` (a `Queue`), `changed_at` and `counts` of jobs that are "queued", "held",
    "waiting" (for their time), "running", "exiting" or "finished" (lingering). Gives `rules` (a `PoolRules`),
    `next_cluster`, `owner`, and all that `Info` gives."""


class Configure(Request):
    """Create, change or delete the rules of a queue or node, or change the pool's. Each of `values` replaces one field.

    A node may be named by a unique short form. For the pool, "next_cluster" is a value too, and never goes down.
    """

    kind: Literal["pool", "queue", "node"]
    action: Literal["create", "change", "delete"] = "change"
    name: str = ""
    values: dict[str, Any] = {}


class Grant(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Whom a node of a shared pool may speak for. With none of these, it only runs jobs."""

    user: str | None = None
    all_users: bool = False  # But root.
    manager: bool = False  # Those it speaks for keep their offices, and its root is the pool's.
    # Outsiders speak for nobody in any pool, and their invitations work once.
    only: str | None = None  # A borrowed worker, or a pool that we flock to, which must enrol under this name.
    flock: bool = False  # A pool that flocks here. Its workers run as `user`.

    @property
    def is_outsider(self) -> bool:
        return self.flock or self.only is not None


class Accounts(Request):
    """A row for each group and submitter that has run a job: `name`, `group`, `owner` ("" for a group), `weight`, the
    cores `held` now and `recent`ly, `total_s`, `first_at` and `last_at`. Gives `user_weights`, `group_weights` and
    `domain`."""


class Usage(Request):
    """A row for each period and user or group: `period`, `name`, `runs`, `core_s`, `gpu_s` and `cpu_s`."""

    first_day: date
    last_day: date
    by: Literal["user", "group"] = "user"
    period: Literal["day", "week", "month", "year", "all"] = "all"


class Adjust(Request):
    """Set a weight (0 drops it), or the `recent` or `total` use of the accounts with a name, or forget that use.

    An empty name means all accounts. With no `kind`, a name that has a group's weight is that group's.
    """

    change: Literal["weight", "recent", "total", "forget"]
    name: Annotated[str, Meta(max_length=256)] = ""
    kind: Literal["user", "group"] | None = None
    value: Annotated[float, Meta(ge=0, le=1e12)] = 0


class Invite(Request):
    """Gives `token`."""

    lifetime_s: Natural | None = 7 * 86400  # None: for ever.
    grant: Grant = Grant()


class Access(Request):
    """Gives `invitations` (`id`, `state`, `made_by`, `made_at`, `expires_at`) and the `nodes` that have joined (`name`,
    `state`, `invitation`, `address`, `joined_at`). Both have `speaks_for`, in words."""


class Revoke(Request):
    """Revoke an invitation, or a node and its invitation. Gives both, and the number of `tasks` taken off the node."""

    name: str


class Leave(Request):
    """For a joined node's own user: give it no more work. Gives the number of `jobs` that it still runs."""

    final: bool = False  # It has stopped: forget the node and its credential.


class Grow(Request):
    """Borrow from a Slurm or Ray cluster, or change the terms. Gives `time_s`, for each worker, and our `address`."""

    source: Source


class EndGrowing(Request):
    """Gives the number of `workers` that are still to be given back."""

    name: str
    now: bool = False


class Lenders(Request):
    """Gives `lenders`, with their terms and `workers`; `guests`; and `unmet`, for hosts in FLOCK_TO, with why."""


class Flock(Request):
    """Flock to the pool that made `token`, or change the terms with `pool`. Gives its `name`."""

    terms: Terms
    token: str = ""
    pool: str | None = None


class EndFlocking(Request):
    pool: str | None = None  # None: the caller.


class Partners(Request):
    """Gives `pools`: the addresses of each pool that this one flocks with, either way."""


class Introduce(Request):
    """From a pool that has enrolled so as to flock here. We enrol there with `token`, as `member`. Gives our `name`."""

    name: Name
    host: Annotated[str, Meta(max_length=255)]
    token: str
    member: Name


class Lend(Request):
    """From a pool that flocks here. Gives a `Sight` of the workers in `look`."""

    look: list[Name] = []
    start: Order | None = None
    stop: Name | None = None


# After `{"ok": {}}`, these connections carry raw bytes.


class Backup(Request):
    """Gives `store`, the path of a file that will not change, and no spooled file is deleted, until the caller sends a
    line or hangs up. A second `{"ok": {}}` answers the line, and says that this held all along."""


class Abroad(Request):
    """Joined to one of `Partners`, where the caller may look, and no more."""

    pool: str


class Link(Request):
    """Only for a node's own worker: see `link`."""


class Attach(Request):
    """Joined to the node that runs this rank of the job, which gets `wish` in an `Attend`. Gives `nodes`, as in
    `Launch`."""

    cluster: Natural
    index: Natural
    wish: dict[str, Any]
    rank: Natural = 0
    attempt: Natural | None = None  # Refuse unless it is the current one.
    run: Natural | None = None  # Refuse unless the current attempt has started, and made NumJobStarts this.


class ReadOutput(Request):
    """Joined to the node that has the file of a job that has run, which gets `SendFile`. Gives `node` and `path`."""

    cluster: Natural
    index: Natural
    stream: Literal["Out", "Err"]
    offset: Natural | None = None
    lines: Natural | None = None


class Answer(Request):
    ticket: str


class FetchInputs(Request):
    """Joined to the submit node, which gets `SendInputs`. If that is away, the error is "unreachable_node": try
    again."""

    task: TaskId


class StreamOutput(Request):
    """Joined to the submit node, which gets `ReceiveStream`."""

    task: TaskId
    stream: Literal["stdout", "stderr"]


class Upload(Request):
    """Send an archive to the server's spool, as chunks that each follow a line with their length, and then the line
    "0". A second `{"ok": {}}` says that it is on disk. A task that is no longer current gets "wrong_state"."""

    task: TaskId
    kind: Literal["outputs", "checkpoint"]


class Download(Request):
    """Gives `size`; that many bytes follow."""

    task: TaskId
    kind: Literal["outputs", "checkpoint"]


AnyRequest = (
    Info | Reserve | Submit | Jobs | Batches | Act | Wait | Explain | Slots | Nodes | Queues | Configure | Invite
    | Access | Revoke | Leave | Backup | Link | Attach | Answer | FetchInputs | StreamOutput | Upload | Download
    | Retry | Follow | Accounts | Usage | Adjust | Why | Rehearse | ReadOutput
    | Search | Changes | Levels | Owners
    | Grow | EndGrowing | Lenders | Flock | EndFlocking | Partners | Introduce | Lend | Abroad
)  # fmt: skip

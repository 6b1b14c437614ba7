"""The conversation between the server and one worker.

The worker sends the request `Link` on its home's socket and gets `{"ok": {}}`. From then on each line, either way,
is a JSON array of these messages. The worker begins with `Hello`, and the server answers with `Welcome`.
Bulk data never travels here: it gets a connection of its own (see `requests`).
"""

from typing import Any

from msgspec import Struct

from roost.core.description import Field
from roost.core.orders import Order
from roost.core.reports import Ended, Offer, Started, TaskId, Trouble, Usage
from roost.protocol.launch import Inputs, Launch, Outputs

INLINE_ARCHIVE_LIMIT = 32 * 1024


class Message(Struct, tag=True, omit_defaults=True):
    pass


# From the worker


class Hello(Message):
    """Everything that the node's keepers hold. Whatever else the server gave it has been lost."""

    pid: int
    release: str
    offer: Offer
    readings: dict[str, Field]
    waiting: list[TaskId]  # Not started yet, or still fetching inputs.
    started: list[Started]
    ended: list[Ended]
    fresh: bool = False  # It has been sent no task yet, so it cannot tell what became of those that it lacks.


class Reoffer(Message):
    """The node's settings have changed."""

    offer: Offer


class Heartbeat(Message):
    """Sent every `heartbeat_s`, and every second while the offer has policy expressions. The server sends `Renew`."""

    readings: dict[str, Field]  # Attributes that change: LoadAvg, CondorLoadAvg, KeyboardIdle, AvailableMemory...


class Measured(Message):
    """Sent now and then for a running task."""

    task: TaskId
    usage: Usage
    # For its own worker: see `pressure`.
    resident_kb: int = 0  # At present, without file cache.
    excess_kb: int = 0  # Beyond what was booked for it, if it has no limit and that is worth stopping it for.


class Delivered(Message):
    task: TaskId
    trouble: Trouble | None = None


class Listed(Message):
    """Answers `ListInputs`. The server passes it on to the node that has the task.

    It only saves that node a connection, so it is not repeated if lost. Without a listing, the node uses `FetchInputs`.
    """

    task: TaskId
    listing: bytes | None = None


class LogWritten(Message):
    """The events are on disk and the file is `size` bytes long, or else `error` says why not."""

    batch: int
    size: int = 0
    error: str = ""


class Goodbye(Message):
    """The worker is stopping on purpose: give it no more tasks. It goes on to report those it has as "interrupted"."""


# From the server


class Welcome(Message):
    """Resume the tasks in `keep`. Kill the other live ones at once and collect nothing. Ends are acknowledged as
    usual."""

    name: str
    heartbeat_s: float
    lease_s: float
    keep: list[TaskId]


class Renew(Message):
    """Answers a heartbeat. The lease runs from when that was sent."""


class Start(Message):
    """Tasks in one lane share its resources, so they run one after another, in the order given.

    A task that has waited a second behind another is handed back as "recalled".
    """

    task: TaskId
    lane: int
    launch: Launch


class ListInputs(Message):
    """For the submit node: list a task's inputs as for `SendInputs`, and answer with `Listed`."""

    task: TaskId
    owner: str
    inputs: Inputs


class Deliver(Message):
    """For the submit node: put a task's outputs in place, whole or not at all, and answer with `Delivered`.

    It is sent again after every reconnection. If `archive` is None, fetch it with the request `Download`.
    """

    task: TaskId
    owner: str
    outputs: Outputs
    archive: bytes | None = None


class AppendLog(Message):
    """For the submit node: append `text`, a run of whole events, to a user log, sync it and answer with `LogWritten`.

    If `written_after` is a number, an earlier try may have put some or all of the text in the file past that offset,
    perhaps with other writers' events in between. No event may appear twice. One batch per file is under way at a time.
    """

    batch: int
    owner: str
    path: str
    text: str
    written_after: int | None = None


class Mail(Message):
    """For the submit node: hand this to sendmail."""

    owner: str
    to: list[str]
    subject: str
    body: str


class Discard(Message):
    """For the submit node: delete a folder under its home's `spool`, which held a job's files."""

    owner: str
    path: str


class Inquire(Message):
    """From now on, say in the offer whether this node has these accounts."""

    users: list[str]


class SendInputs(Message):
    """List these files for the keeper at the other end, and send those that it asks for."""

    inputs: Inputs
    whole: bool = False  # The server is at the other end: send a listing with every file in it, as for an `Upload`.


class ReceiveStream(Message):
    """Write what the keeper at the other end sends to this file."""

    path: str


class SendTail(Message):
    """Send one line of JSON: the end of this file as `text`, or else an `error`."""

    path: str
    most_bytes: int


class SendFile(Message):
    """Send a line of JSON with the number of `bytes` that follow, or an `error` and whether the file is `missing`.

    They begin at `offset`, or if that is None with the last `lines`, or if that is None too at the start.
    """

    path: str
    offset: int | None = None
    lines: int | None = None


class Locate(Message):
    """Send one line of JSON: as `path`, the first file that any of these glob patterns matches, or null."""

    patterns: list[str]


class Attend(Message):
    """Serve the command at the other end, which wants something of a running task."""

    task: TaskId
    wish: dict[str, Any]


Purpose = SendInputs | ReceiveStream | SendTail | SendFile | Locate | Attend


class Dial(Message):
    """Open a connection with the request `Answer`. The server joins it to the one that is waiting."""

    ticket: str
    owner: str
    purpose: Purpose


FromWorker = Hello | Reoffer | Heartbeat | Started | Measured | Ended | Delivered | Listed | LogWritten | Goodbye
ToWorker = Welcome | Renew | Inquire | Start | Order | ListInputs | Listed | Deliver | AppendLog | Mail | Discard | Dial

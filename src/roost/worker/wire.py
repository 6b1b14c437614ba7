"""What the worker, the nursery and the keepers say to each other, beyond what they pass on for the server.

As on the server's link, each line is a JSON array of messages. A keeper may outlive an upgrade of the worker, so
fields are only ever added here, with defaults. It skips what it does not know, and is given no new task.
"""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from roost.core.codec import Messages
from roost.core.orders import Order
from roost.core.reports import Ended, Started, TaskId
from roost.home import Home
from roost.protocol.link import (
    AppendLog,
    Deliver,
    Delivered,
    Dial,
    Discard,
    Listed,
    ListInputs,
    LogWritten,
    Mail,
    Measured,
    Message,
    Start,
)

T = TypeVar("T")

LONGEST_READ = 120 * 1024  # For more, malloc would map fresh pages at each read.
KEEPER_PREFIX = "keeper-"
KEEPER_TITLE = "roost-keeper"
KEEPER_VARIABLE = "ROOST_KEEPER"  # In every job's environment: the last resort for finding a dead keeper's processes.


class Birth(Struct):
    """For the nursery, with one socket: fork a keeper that listens on it, or a file helper that talks on it."""

    owner: str
    keeper: str | None = None  # The keeper's name.
    execute: str = ""
    switches: bool = False  # It is to become the owner, and not stay the worker's user.
    cgroup: str = ""  # For the keeper to make and live in.


class Holding(Message):
    """A keeper's first words to each worker that connects."""

    owner: str
    execute: str
    lane: int | None
    waiting: list[TaskId]
    started: list[Started]
    ended: list[Ended]
    release: str | None = None


class Lease(Message):
    """`until` is on the monotonic clock, which all processes share and which stands still while a laptop sleeps."""

    until: float


class Retire(Message):
    """Stop whatever is running, report it as interrupted, and exit once every end has been acknowledged."""


class Retiring(Message):
    """A keeper takes no more tasks. Its worker may not know: an earlier one may have retired it, or a SIGTERM."""


class Shed(Message):
    """Stop the task, because the node is running out of memory."""

    task: TaskId


class RunScript(Message):
    """A keeper asks for the admin's "prologue" or "epilogue", and again of each worker until one has answered."""

    task: TaskId
    which: str
    arguments: list[str]
    variables: dict[str, str]


class ScriptRan(Message):
    task: TaskId
    which: str
    status: int | None = None
    fault: str = ""
    stdout: bytes = b""
    stderr: bytes = b""


# A Dial comes back if its task cannot be visited now.
FromKeeper = Holding | Retiring | Started | Measured | Ended | Dial
ToKeeper = Start | Listed | Order | Lease | Retire | Shed | ScriptRan | Dial
Chore = ListInputs | Deliver | AppendLog | Mail | Discard | Dial
ChoreResult = Listed | Delivered | LogWritten


def keeper_socket(home: Home, name: str) -> str:
    return f"{home.run}/{KEEPER_PREFIX}{name}"


def keeper_folder(execute: str, name: str) -> str:
    return f"{execute}/{name}"


class Inbox(Generic[T]):
    """Turns the bytes of one connection into messages. A line that is not such messages raises ValueError."""

    def __init__(self, kind: Any) -> None:
        self._decode: Messages[T] = Messages(kind)
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[T]:
        *lines, rest = data.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial + lines[0])
            self._partial.clear()
        self._partial += rest
        return [message for line in lines for message in self._decode(line)]

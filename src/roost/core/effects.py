"""What the core wants done once its changes are stored. The server does these; the core does nothing itself."""

from msgspec import Struct

from roost.core.job import Job
from roost.core.notes import Note
from roost.core.orders import Order
from roost.core.reports import TaskId


class Tell(Struct, gc=False):
    """Lost if the node is not connected. All that still matters is said again when it returns."""

    node: str
    order: Order


class Begin(Struct, gc=False):
    """Send one task of the job's attempt to its node."""

    job: Job
    task: TaskId


class Deliver(Struct, gc=False):
    """Have the submit node put a task's outputs in place."""

    job: Job
    task: TaskId


class Log(Struct, gc=False):
    """Unlike other effects, this one is stored with the change, and repeated until it is done."""

    node: str
    owner: str
    path: str
    xml: bool
    note: Note
    indices: range | None = None  # The same note is for each of these jobs.


class Notify(Struct, gc=False):
    job: Job
    event: str  # "begin", "end", "abort" or "hold".


class DropSpooled(Struct, gc=False):
    """Delete a task's archive from the server's spool."""

    task: TaskId


class DropCheckpoint(Struct, gc=False):
    cluster: int
    index: int


class DiscardFolder(Struct, gc=False):
    node: str
    owner: str
    path: str


class HangUp(Struct, gc=False):
    """Drop the link to a node that has fallen silent or been deleted."""

    node: str


Effect = Tell | Begin | Deliver | Notify | DropSpooled | DropCheckpoint | DiscardFolder | HangUp

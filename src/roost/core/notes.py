"""The entries of a job's user log. Each carries all its facts, so a dialect can render it with nothing else."""

from msgspec import Struct

from roost.core.reports import Resources, Usage


class Note(Struct, gc=False):
    cluster: int
    index: int
    at: float


class Run(Struct, gc=False):
    """The figures of the attempt that has just ended, and of all the job's attempts."""

    usage: Usage
    total_user_s: float
    total_system_s: float
    bytes_in: int
    bytes_out: int
    total_bytes_in: int
    total_bytes_out: int
    requested: Resources
    allocated: Resources  # Empty if the job ran without a slot.
    slot_busy_s: float
    exit_code: int | None
    signal: int | None
    core_dumped: bool


class Submitted(Note):
    batch_name: str
    node_name: str  # In a DAG.
    text: str  # The submitter's own note.


class Transfer(Note):
    inputs: bool  # Or else outputs.
    finished: bool


class Executing(Note):
    node: str
    slot: str  # Empty if the job runs without one.
    scratch: str
    allocated: Resources


class Grew(Note):
    usage: Usage


class Terminated(Note):
    run: Run


class Evicted(Note):
    """A running job was stopped, or with `requeued` it exited and will run again."""

    run: Run
    reason: str
    requeued: bool = False
    code: int = 0
    subcode: int = 0


class CouldNotRun(Note):
    slot: str
    reason: str
    code: int
    subcode: int


class Held(Note):
    reason: str
    code: int
    subcode: int


class Released(Note):
    reason: str


class Aborted(Note):
    reason: str


class Suspended(Note):
    processes: int


class Unsuspended(Note):
    pass


class Changed(Note):
    name: str
    old: str
    new: str


class Disconnected(Note):
    slot: str


class Reconnected(Note):
    slot: str


class ReconnectFailed(Note):
    slot: str
    reason: str

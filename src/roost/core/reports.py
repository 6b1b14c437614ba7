"""What workers tell the core: what a machine offers, and what became of the work it was given.

A *task* is one node's share of one attempt to run a job. Most attempts have a single task, of rank 0.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roost.core.description import Field

# Whatever is reported gets added up, stored and printed as a date, so it must be in the range where those work.
Whole = Annotated[int, Meta(gt=-(2**62), lt=2**62)]
Seconds = Annotated[float, Meta(gt=-1e11, lt=1e11)]

TaskId = tuple[Whole, Whole, Whole, Whole]  # cluster, index, attempt, rank

# "cpus", "memory" (MB), "disk" (KB), "gpus", and named resources in lower case.
Resources = dict[str, int]
MEMORY_STEP_MB = 128  # Memory is handed out in these.


class SlotOffer(Struct):
    resources: dict[str, Whole]
    partitionable: bool = True  # Otherwise one job takes all of it.


class Card(Struct, omit_defaults=True):
    """A GPU."""

    id: str  # As CUDA_VISIBLE_DEVICES names it.
    facts: dict[str, str | Whole | float] = {}  # DeviceName, GlobalMemoryMb, Capability and so on.
    unusable: str = ""  # Why it is not to be handed out at present.


class Disks(Struct):
    """What is mounted on a machine: see `disks`."""

    host: str
    mounts: dict[str, tuple[str, str]]  # By mount point: the volume, and which folder of that is mounted.
    addresses: list[str]  # By which NFS clients may know the machine.


class Hosting(Struct, omit_defaults=True):
    """Whose jobs a machine of a shared pool can run: see `hosting`."""

    switches: bool = False  # It is run by root, and can become other users.
    user: str = ""  # Otherwise, whose it is. The server fills this in.
    lent: bool = False  # Its owner lets others' jobs run in that account.
    has_domain: bool = False  # Its UidDomain was set.
    trusts_domain: bool = False
    fallback: str = ""
    accounts: dict[str, bool] = {}  # Whether it has each account that it was asked about.


class Loan(Struct):
    """Whose a borrowed machine is: see `loans`."""

    lender: str
    foreign: bool
    ends_at: Seconds | None  # By the machine's clock.


class Offer(Struct):
    """A machine. One with no slots runs only the jobs that must run where they were submitted."""

    slots: list[SlotOffer]
    # Literals and expressions for its ads: OpSys, Arch, FileSystemDomain, UidDomain, the admin's own, and the
    # policy expressions Start, Suspend, Continue, Preempt, Kill, WantSuspend, WantVacate and Rank.
    attributes: dict[str, Field]
    may_submit: bool = True
    disks: Disks | None = None  # None if its FileSystemDomain was set.
    hosting: Hosting | None = None  # The server drops this in a personal pool.
    cards: list[Card] = []  # For the slots in turn, one for each of their "gpus": see `cards`.
    has_scripts: bool = False  # A prologue or an epilogue, which must be told about each job.
    ailment: str = ""  # Why its worker finds it unfit for jobs at present.
    loan: Loan | None = None  # The server fills this in.


class Usage(Struct, omit_defaults=True, frozen=True, gc=False):
    """Of all of a task's processes. Sizes are peaks."""

    wall_s: Seconds = 0
    user_s: Seconds = 0
    system_s: Seconds = 0
    memory_kb: Whole = 0
    virtual_kb: Whole = 0
    disk_kb: Whole = 0
    processes: Whole = 0


class Started(Struct, tag=True, omit_defaults=True, gc=False):
    task: TaskId
    at: Seconds
    pid: Whole = 0
    scratch: str = ""
    fetch_began_at: Seconds | None = None  # If files were transferred.
    bytes_in: Whole = 0


class Trouble(Struct, omit_defaults=True, gc=False):
    """Why a task could not be set up, or its outputs collected or delivered."""

    # "node": not the job's fault. "veto": the admin's prologue will not have the job run, here or anywhere.
    step: Literal["execute", "directory", "stdin", "stdout", "input", "output", "node", "veto"]
    errno: Whole
    text: str  # Such as "Failed to execute '/a/b': (errno=13: 'Permission denied')", with the fix where one is known.


class Ended(Struct, tag=True, omit_defaults=True, gc=False):
    """All the task's processes are gone. The worker repeats this until it is acknowledged."""

    task: TaskId
    at: Seconds
    # "exited": by itself. "stopped": on the server's order. "recalled": handed back unstarted. "interrupted": the
    # worker was shut down or the keeper died. "trouble": it never started. The others name the limit that it passed.
    cause: Literal["exited", "stopped", "recalled", "interrupted", "trouble", "walltime", "cputime", "memory"]
    started: Started | None = None  # Always repeated here, so a short task need not report its start separately.
    exit_code: Whole | None = None
    signal: Whole | None = None
    core_dumped: bool = False
    usage: Usage = Usage()
    trouble: Trouble | None = None  # With "exited" too, if a listed output is missing.
    bytes_out: Whole = 0
    # The archive of outputs is here if it is small, or else was uploaded before this report.
    archive: bytes | None = None
    uploaded: bool = False

"""What passes between a pool that borrows, its providers, and the workers that they start."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roost.core.loans import Size, Terms
from roost.protocol.token import Membership

Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}\Z")]

WORKER = ("-X", "utf8", "-P", "-m", "roost.cli.borrowed")  # After a Python. It finds its `Order` in this variable:
ORDER_VARIABLE = "ROOST_ORDER"
UNREACHABLE = 69  # The worker's exit status if it cannot reach the pool that it is to join.
OVERHEAD_MB = 256  # What its daemons take, beside the memory that it offers.


class Source(Struct, kw_only=True, forbid_unknown_fields=True):
    """A lender, as it is stored."""

    name: Name
    provider: Literal["slurm", "ray", "flock"]
    terms: Terms
    python: str = ""  # On the lender's machines, with Roost installed.
    user: str | None = None  # In a shared pool, as whom it is asked.
    environment: dict[str, str] = {}  # For the provider.
    partition: str | None = None  # Slurm's,
    sbatch: list[str] = []  # and further options.
    address: str | None = None  # Ray's.
    membership: Membership | None = None  # By which another pool knows us,
    visitor: str | None = None  # and the name by which we know it.
    configured: str | None = None  # The entry of FLOCK_TO that asks for it.


class Order(Struct, kw_only=True, forbid_unknown_fields=True):
    """For one worker."""

    name: Name  # Of its node, and of the job or actor in which it runs.
    token: str  # Good for that name, once.
    size: Size
    foreign: bool = False
    time_s: float | None = None
    patience_s: float  # It gives the machine back if the pool is out of reach for this long.


class Standing(Struct):
    state: Literal["waiting", "running", "ended"]
    note: str = ""  # Why it waits, or how it ended.


class Sight(Struct):
    """A lender at one moment. A worker that is not listed has ended."""

    room: list[Size]
    workers: dict[str, Standing]
    longest_s: float | None = None  # For which it lends.

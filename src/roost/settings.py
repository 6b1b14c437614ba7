"""One node's settings, whichever flag or file they came from.

`roost up` gathers them and writes the result into the home. The server and the worker read only that, when they
start and on SIGHUP.
"""

import msgspec
from msgspec import Struct

from roost.home import Home


class SlotSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    """`count` slots of one size. A share is an amount ("2", "1024"), a fraction ("1/4"), a percentage or "auto"."""

    count: int = 1
    shares: dict[str, str] = {}  # By resource. One that is not listed is "auto": an equal part of what is left.
    partitionable: bool = False


class Settings(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str

    # The machine. None means: detect it.
    worker: bool = True
    may_submit: bool = True
    cpus: int | None = None
    memory_mb: int | None = None
    static_slots: bool = False  # With no `slots`: one for each core.
    slots: list[SlotSettings] = []
    resources: dict[str, int] = {}
    attributes: dict[str, str] = {}  # ClassAd expressions by name, machine policy included.
    filesystem_domain: str | None = None
    uid_domain: str | None = None
    execute: str | None = None  # The folder for jobs' scratch folders.

    # The pool, if this node is its server.
    listen: str | None = None
    store: str | None = None
    title: str = ""
    down_after_s: float = 30
    lease_s: float = 600
    system_policy: dict[str, str] = {}  # PeriodicHold, PeriodicHoldReason, PeriodicRemove and so on, for every job.
    concurrency_limits: dict[str, float] = {}  # By lower-case name; "*" is for those not listed.
    allow_join: dict[str, list[str]] = {}  # Host and address patterns, by the name of the rule that gave them.


def load_settings(home: Home) -> Settings:
    with open(home.settings, "rb") as file:
        return msgspec.json.decode(file.read(), type=Settings)

"""One node's settings, whichever flag or file they came from.

`roost up` gathers them and writes the result into the home. The server and the worker read only that, when they
start and on SIGHUP.
"""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from roost.errors import InputError, quote
from roost.home import Home

MAX_CPUS = 65_536
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):([0-9]{1,5})", re.ASCII)

Cores = Annotated[int, Meta(ge=1, le=MAX_CPUS)]
Amount = Annotated[int, Meta(ge=0, le=2**40)]
Megabytes = Annotated[int, Meta(ge=1, le=2**40)]
Seconds = Annotated[float, Meta(gt=0, le=10**9)]
Runtime = Literal["apptainer", "singularity", "podman", "docker"]


class SlotSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    """`count` slots of one size. A share is an amount ("2", "1024"), a fraction ("1/4"), a percentage or "auto"."""

    count: Cores = 1
    shares: dict[str, str] = {}  # By resource. One that is not listed is "auto": an equal part of what is left.
    partitionable: bool = False


class GpuSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    """A card. What is left out is detected, if NVML knows the card."""

    id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_./:-]{0,127}$")]  # Its UUID, or its index.
    name: str | None = None
    memory_mb: Megabytes | None = None
    capability: Annotated[float, Meta(ge=0, le=1000)] | None = None
    jobs: Annotated[int, Meta(ge=1, le=256)] = 1  # That may share it.


class Settings(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str

    # The machine. None means: detect it.
    worker: bool = True
    may_submit: bool = True
    cpus: Cores | None = None
    memory_mb: Megabytes | None = None
    static_slots: bool = False  # With no `slots`: one for each core.
    slots: list[SlotSettings] = []
    resources: dict[str, Amount] = {}
    gpus: list[GpuSettings] | None = None
    attributes: dict[str, str] = {}  # ClassAd expressions by name, machine policy included.
    filesystem_domain: str | None = None
    uid_domain: str | None = None
    trust_uid_domain: bool = False
    fallback_user: str = "nobody"  # Runs the jobs from other UID domains.
    run_others_jobs: bool = False  # In a shared pool, although this worker is not root and so runs them as itself.
    execute: str | None = None  # The folder for jobs' scratch folders.
    pin_cores: bool = True
    cgroup: str | None = None  # A subtree that is delegated to this node, if systemd has not marked one.
    container_runtimes: list[Runtime] | None = None
    required_mounts: list[str] = []  # The node is paused while one is missing,
    health_script: str | None = None  # and while this fails.
    health_interval_s: Seconds = 30
    health_timeout_s: Seconds = 30
    prologue: str | None = None  # Run with the worker's rights before each job,
    epilogue: str | None = None  # and after it.
    script_timeout_s: Seconds = 300

    # The pool, if this node is its server.
    listen: str | None = None
    store: str | None = None  # "sqlite://" and an absolute path, or a PostgreSQL URL, which may hold a password.
    title: str = ""
    allow_root_jobs: bool = False  # In a shared pool.
    down_after_s: Seconds = 30
    lease_s: Seconds = 600
    history_days: Annotated[float, Meta(gt=0)] = 365  # For a submission, from when its last job left the queue.
    half_life_s: Seconds = 86400  # Of the use that fair share remembers.
    reserve_after_s: Annotated[float, Meta(ge=0)] = 600
    cores_per_gpu: Annotated[int, Meta(ge=0, le=MAX_CPUS)] = 0
    preemption: bool = False
    system_policy: dict[str, str] = {}  # PeriodicHold, PeriodicHoldReason, PeriodicRemove and so on, for every job.
    concurrency_limits: dict[str, float] = {}  # By lower-case name; "*" is for those not listed.
    allow_join: dict[str, list[str]] = {}  # Host and address patterns, by the name of the rule that gave them.
    flock_to: list[str] = []  # HOST or HOST:PORT, of pools whose invitations are in
    token_folders: list[str] = []
    flock_from: list[str] = []  # Host and address patterns. If there are any, only these may flock here.


def load_settings(home: Home) -> Settings:
    with open(home.settings, "rb") as file:
        return msgspec.json.decode(file.read(), type=Settings)


def check_name(name: str) -> str:
    """A node's name stands in job ids, node files and host lists, so it must look like a host name."""
    if not NAME.fullmatch(name):
        raise InputError(
            f"{quote(name)} cannot be a node's name",
            fix="use letters, digits, '.', '-' and '_', as in a host name",
        )
    return name


def split_address(address: str) -> tuple[str, int]:
    match = ADDRESS.fullmatch(address)
    if not match or int(match[3]) > 65535:
        raise InputError(
            f"cannot read {quote(address)} as an address",
            fix="write HOST:PORT, such as 0.0.0.0:7667 or [::1]:7667, with a port of at most 65535",
        )
    return match[1] or match[2], int(match[3])


def is_loopback(address: str) -> bool:
    return address.startswith(("127.", "[::1]:", "localhost:"))


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

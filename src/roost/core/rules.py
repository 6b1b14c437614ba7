"""What managers decide: queues, the pool's own rules, and notes on nodes.

Limits and defaults are keyed by the name of a resource. These can be measured, and so limited: walltime and cputime
(seconds), memory, process_memory and virtual_memory (MB), nodes, cpus and gpus (counts over the whole job).

`labels` are for a dialect's own use, such as the spelling in which a value was given. The core never reads them.
"""

from typing import Annotated

from msgspec import Meta, Struct

from roost.core.description import Field
from roost.settings import MAX_CPUS

Limit = Annotated[int, Meta(ge=0)] | None
Cores = Annotated[int, Meta(ge=0, le=MAX_CPUS)] | None
Weight = Annotated[float, Meta(ge=1e-9, le=1e9)]


class Bounds(Struct, kw_only=True, forbid_unknown_fields=True):
    """What a queue and the pool as a whole both have. The queue's defaults and `keep_finished_s` come first."""

    minimum: dict[str, float] = {}
    maximum: dict[str, float] = {}
    # For each resource, the attributes that a job gets if it has none of them.
    defaults: dict[str, dict[str, Field]] = {}
    max_running: Limit = None
    max_user_running: Limit = None
    max_queued: Limit = None
    max_user_queued: Limit = None
    # Who may submit; None means anyone. Entries are NAME or NAME@HOST patterns, and a leading "-" denies.
    users: list[str] | None = None
    groups: list[str] | None = None
    hosts: list[str] | None = None
    keep_finished_s: Limit = None
    labels: dict[str, str] = {}


class Queue(Bounds, kw_only=True):
    routes: list[str] | None = None  # If not None, the queue runs nothing and passes jobs to the first that takes them.
    enabled: bool = False  # It accepts jobs.
    started: bool = False  # Its jobs may start.
    priority: int = 0
    routed_only: bool = False
    yields: bool = False  # Its jobs are preempted for those of higher queues, even in a pool without preemption.


class PoolRules(Bounds, kw_only=True):
    scheduling: bool = True
    default_queue: str | None = "batch"
    unknown_queue_means_default: bool = False
    # Patterns as for `users`. The pool's owner is a manager whatever these say.
    managers: list[str] = []
    operators: list[str] = []
    # For fair share. A user who is not listed has 1, and a group that is not listed has no share of its own.
    user_weights: dict[str, Weight] = {}
    group_weights: dict[str, Weight] = {}  # By lower-case name.


class NodeRules(Struct, kw_only=True, forbid_unknown_fields=True):
    offline: bool = False  # Its jobs go on, and it gets no more.
    until_drained: bool = False  # `offline` clears itself when the last job has gone.
    note: str = ""
    properties: list[str] = []
    cpus: Cores = None  # In place of what the worker offers, if it has one slot.
    gpus: Limit = None
    max_load: float | None = None  # Above this the node takes no work, until its load falls to `ideal_load`.
    ideal_load: float | None = None
    labels: dict[str, str] = {}

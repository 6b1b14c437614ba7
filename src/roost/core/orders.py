"""What the core tells a worker about a task that it already has. Every order may be repeated without harm."""

from msgspec import Struct

from roost.core.reports import TaskId


class Limits(Struct, omit_defaults=True, frozen=True, gc=False):
    """Past any of these the keeper stops the task as `Stop` would, and collects its outputs. Frozen time is not
    counted."""

    wall_s: float | None = None
    cpu_s: float | None = None
    memory_mb: int | None = None  # Resident, over all its processes.
    others_cpu_s: float = 0  # What the job has used on its other nodes, which counts against `cpu_s`.


class Stop(Struct, tag=True, omit_defaults=True):
    """After `delay_s`, send the launch's stop signal, and SIGKILL once `grace_s` is over. A second Stop may shorten
    both.

    A task that has not started never will. One that the worker does not know is reported as "recalled".
    """

    task: TaskId
    grace_s: float
    delay_s: float = 0
    # What to collect: nothing, the outputs as if it had exited, or a checkpoint for the next attempt.
    collect: bool = False
    checkpoint: bool = False


class Recall(Struct, tag=True):
    """Hand the task back if it has not begun. Otherwise report its start at once, if that is not done yet."""

    task: TaskId


class Freeze(Struct, tag=True):
    task: TaskId
    frozen: bool


class Signal(Struct, tag=True):
    """For all the task's processes."""

    task: TaskId
    number: int


class Relimit(Struct, tag=True):
    task: TaskId
    limits: Limits


class Acknowledge(Struct, tag=True):
    """The task's end is stored, or no longer matters. Forget it."""

    task: TaskId


Order = Stop | Recall | Freeze | Signal | Relimit | Acknowledge

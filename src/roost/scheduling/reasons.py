"""The form of every explanation: one sentence of cause, the evidence for it, and what can be done.

A remedy names only the deed. Each dialect has a table that turns it into a command of its own.
"""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

Facts = dict[str, str | int | list[str]]  # What fills the blanks of a command.

UNITS = {"cpus": "cores", "memory": "MB of memory", "disk": "KB of disk", "gpus": "GPUs"}


class Remedy(Struct):
    deed: str
    facts: Facts = {}


class Reason(Struct):
    """Its sentences have no full stop, as is the way of `HoldReason`."""

    kind: str  # One word: see `Why` in the protocol.
    cause: str
    evidence: list[str] = []
    remedies: list[Remedy] = []
    starts_at: float | None = None

    @property
    def text(self) -> str:
        """For places that have only one line."""
        return ". ".join([self.cause, *self.evidence])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if distinct[most:] else "")


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at).astimezone():%F %T %Z}" if at < 2**37 else "a time that never comes"


def span(seconds: float) -> str:
    for unit, length_s in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length_s:
            return counted(round(seconds / length_s), unit)
    return counted(round(seconds), "second") if seconds >= 1 else "less than a second"

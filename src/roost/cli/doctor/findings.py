"""What a check gives. Nodes with the same trouble share one finding, so that a large pool's report stays short."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from roost.errors import RoostError

NAMES_SHOWN = 6
LOW_DISK_BYTES = 1 << 30


class Finding(NamedTuple):
    check: str
    level: Literal["ok", "skipped", "warning", "problem"]
    says: str
    fix: str = ""
    nodes: tuple[str, ...] = ()


def from_error(check: str, error: RoostError) -> Finding:
    return Finding(check, "problem", error.cause, error.fix or "the logs in the home may say more")


def by_node(found: Iterable[tuple[str, Finding]], otherwise: Finding | None = None) -> Iterator[Finding]:
    alike: dict[Finding, list[str]] = {}
    for name, finding in found:
        alike.setdefault(finding, []).append(name)
    for finding, names in alike.items():
        yield finding._replace(says=f"{listed(names)}: {finding.says}", nodes=tuple(names))
    if otherwise and not alike:
        yield otherwise


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more:,} more" if (more := len(names[NAMES_SHOWN:])) else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(count: int) -> str:
    return f"{count / 2**30:,.1f} GB" if count >= 2**30 else f"{count / 2**20:,.1f} MB"

"""The values that Python lacks: `undefined`, `error` and times. Every other value is a plain Python one."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from roost.classad.expr import Expr
    from roost.classad.types import Value

INT_MIN = -(2**63)
INT_MAX = 2**63 - 1
LONGEST_TIME = 10**12  # Seconds, or 31,000 years: well inside what the C library's calendar can hold.


class Special:
    """`undefined` or `error`. There is one of each, so compare with `is`."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        return False

    def __reduce__(self) -> str:
        return self.name.upper()


UNDEFINED = Special("undefined")
ERROR = Special("error")


class AbsTime:
    """A moment in seconds since 1970, and the zone that it is shown in, in seconds east of Greenwich."""

    __slots__ = ("offset", "seconds")

    def __init__(self, seconds: int, offset: int) -> None:
        self.seconds = seconds
        self.offset = offset

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AbsTime) and (self.seconds, self.offset) == (other.seconds, other.offset)

    def __hash__(self) -> int:
        return hash(self.seconds)

    def __repr__(self) -> str:
        return f"AbsTime({self.seconds}, {self.offset})"


class RelTime:
    """A length of time."""

    __slots__ = ("seconds",)

    def __init__(self, seconds: float) -> None:
        self.seconds = float(seconds)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RelTime) and self.seconds == other.seconds

    def __hash__(self) -> int:
        return hash(self.seconds)

    def __repr__(self) -> str:
        return f"RelTime({self.seconds})"


def moment_at(seconds: int, offset: int) -> AbsTime | Special:
    return AbsTime(seconds, offset) if max(abs(seconds), abs(offset)) <= LONGEST_TIME else ERROR


def span_of(seconds: float) -> RelTime | Special:
    return RelTime(seconds or 0.0) if abs(seconds) <= LONGEST_TIME else ERROR


class WrittenList(list["Value"]):
    """A list that remembers how it was written, because HTCondor prints `{1 + 1}` without evaluating the items."""

    __slots__ = ("source",)

    def __init__(self, items: Iterable[Value], source: Expr) -> None:
        super().__init__(items)
        self.source = source


def is_true(value: object) -> bool:
    """Say whether a policy or constraint with this value holds: it is true, or a number other than zero."""
    return value is True or (isinstance(value, (int, float)) and value != 0)


def wrap(number: int) -> int:
    """Overflow as a 64-bit integer does."""
    return number if INT_MIN <= number <= INT_MAX else (number - INT_MIN) % 2**64 + INT_MIN


_clock: Callable[[], float] = time.time


def set_clock(clock: Callable[[], float]) -> None:
    """Replace the function that `time()` and `CurrentTime` read, so that a simulation can supply it."""
    global _clock  # noqa: PLW0603
    _clock = clock


def now() -> int:
    return int(_clock())

"""What a measurement gives: figures, and goals that judge them."""

from dataclasses import dataclass, field
from statistics import median
from typing import Literal


class BenchmarkError(Exception):
    """The work was not done as asked, so its time means nothing."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchmarkError(f"{what}: expected {wanted!r:.200}, found {found!r:.200}")


@dataclass
class Figure:
    label: str
    unit: str
    samples: list[float]
    note: str = ""

    @property
    def median(self) -> float:
        return median(self.samples)

    def __truediv__(self, other: "Figure") -> float:
        return self.median / other.median


@dataclass
class Goal:
    label: str
    value: float
    unit: str
    bound: Literal["at least", "at most"]
    must: float
    aim: float | None = None

    def reaches(self, target: float) -> bool:
        return self.value >= target if self.bound == "at least" else self.value <= target


@dataclass
class Result:
    method: str
    figures: list[Figure] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)
    baseline: Figure | None = None  # Other figures of its unit are also shown as multiples of it.


# The targets that are words, as numbers.
FLAT = 1.25  # Two times, or sizes, count as the same up to this ratio.
AS_FAST = 1 / FLAT

"""The measurements, by the names that select them."""

from collections.abc import Callable
from functools import partial

from benchmarks.bench import Bench
from benchmarks.measurements import million, throughput
from benchmarks.results import Result

MEASUREMENTS: dict[str, Callable[[Bench], Result]] = {
    "throughput": throughput.measure,
    "million-count": partial(million.measure, kind=million.BY_COUNT, repeats=1),
    "million-items": partial(million.measure, kind=million.FROM_ITEMS, repeats=1),
}

"""One run's options, and the way in which contenders take turns."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from benchmarks.peers import Peer

K = TypeVar("K")
T = TypeVar("T")

CORES = 2


@dataclass
class Bench:
    peers: "list[Peer]"  # Those that are installed.
    scale: float = 1
    repeats: int | None = None  # None leaves it to each measurement.

    def scaled(self, size: int, least: int = 2) -> int:
        return max(round(size * self.scale), least)

    def alternate(self, trials: Mapping[K, Callable[[], T]], repeats: int) -> dict[K, list[T]]:
        """Run each trial once a round, so that whatever else the machine does falls on all alike."""
        outcomes: dict[K, list[T]] = {key: [] for key in trials}
        for _ in range(self.repeats or repeats):
            for key, trial in trials.items():
                outcomes[key].append(trial())
        return outcomes

    def repeat(self, trial: Callable[[], T], repeats: int) -> list[T]:
        return self.alternate({None: trial}, repeats)[None]


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="roost-bench-") as name:
        yield Path(name)

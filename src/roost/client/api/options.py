"""The keyword arguments that describe a job. docs/reference/python.md says what each means."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from roost.client.api.jobs import Batch, Job

Path = str | os.PathLike[str]
Word = Path | int | float
Item = Word | Mapping[str, Word]


class Needs(TypedDict, total=False):
    cpus: int | None
    memory_mb: int | None
    gpus: int | None
    time_s: float | None
    name: str | None
    queue: str | None
    env: Mapping[str, Word]
    inputs: Iterable[Path] | None


class Options(Needs, total=False):
    cwd: Path
    output: Path | None
    held: bool
    after: "Job | Batch | Iterable[Job | Batch]"
    after_end: "Job | Batch | Iterable[Job | Batch]"


def check_names(given: Mapping[str, object], allowed: Iterable[str]) -> None:
    if unknown := given.keys() - allowed:
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(sorted(allowed))}")

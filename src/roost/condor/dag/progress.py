"""The file in which a manager keeps the result of each step, one JSON line each, after a line that says whose it is.

The pool knows how jobs ended, but not scripts, and its history is pruned in time. So a script's result is on disk
before anything is done about it, while a job's may be lost in a power cut and asked for again.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field

from roost.condor.dag.files import replace_file
from roost.condor.dag.flow import JOB, Key, Result


@dataclass
class Progress:
    cluster: int
    manager: str  # Its GlobalJobId, which a job of the same number in another pool does not share.
    secret: str  # Begins the keys of its submissions, so that nobody else can take them first.
    inherited: list[str]  # The nodes that were finished by an earlier manager, which left no rescue file.
    results: dict[Key, Result] = field(default_factory=dict)
    exit_code: int | None = None
    size: int = 0  # Of the whole lines in the file.

    @classmethod
    def read(cls, path: str) -> Progress | None:
        """Up to the first line that a crash has torn."""
        progress = None
        try:
            with open(path, "rb") as file:
                for line in file:
                    record = json.loads(line if line.endswith(b"\n") else b"")
                    if progress is None:
                        progress = cls(**record)
                    elif isinstance(record, int):
                        progress.exit_code = record
                    else:
                        name, number, step, code, why, cluster, codes = record
                        progress.results[name, number, step] = Result(code, why, cluster, tuple(codes))
                    progress.size += len(line)
        except (FileNotFoundError, ValueError, TypeError):
            pass
        return progress

    def create(self, path: str) -> None:
        heading = json.dumps({it: getattr(self, it) for it in ("cluster", "manager", "secret", "inherited")}) + "\n"
        replace_file(path, [heading])
        self.size = len(heading)


class Recorder:
    def __init__(self, path: str, progress: Progress) -> None:
        self._descriptor = os.open(path, os.O_WRONLY)
        self._size = progress.size
        self._lines: list[str] = []
        self._urgent = False
        os.ftruncate(self._descriptor, self._size)

    def add(self, key: Key, result: Result) -> None:
        self._lines.append(json.dumps([*key, *result]) + "\n")
        self._urgent |= key[2] != JOB or result.cluster < 0

    def add_exit(self, code: int) -> None:
        self._lines.append(f"{code}\n")
        self._urgent = True

    def save(self) -> None:
        """After an OSError it may be called again."""
        data, written = "".join(self._lines).encode(), 0
        while written < len(data):
            written += os.pwrite(self._descriptor, data[written:], self._size + written)
        if self._urgent:
            os.fdatasync(self._descriptor)
        self._size += written
        self._lines, self._urgent = [], False

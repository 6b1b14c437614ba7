"""User-log events on their way to their files. They are stored with the change that they tell of."""

import os
from collections.abc import Iterable

from msgspec import Struct

from roost.store.database import Database
from roost.store.schema import replacing

MOST_SIZES = 10_000

_PUT_SIZE = replacing("log_sizes", "node, owner, path", "size")


class LogFile(Struct, frozen=True):
    node: str
    owner: str
    path: str

    @property
    def row(self) -> tuple[str, str, bytes]:
        return self.node, self.owner, os.fsencode(self.path)


class Outbox:
    """Changes made here are part of the store's next commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        (self.last_id,) = database.execute("SELECT coalesce(max(id), 0) FROM outbox").fetchone()
        self._added: dict[int, tuple[LogFile, int, str]] = {}
        self._written: list[int] = []
        self._offsets: dict[int, int] = {}
        self._sizes: dict[LogFile, int] = {  # Those written since we started come last, in that order.
            LogFile(node, owner, os.fsdecode(path)): size
            for node, owner, path, size in database.execute("SELECT node, owner, path, size FROM log_sizes")
        }
        self._resized: set[LogFile] = set()

    @property
    def has_news(self) -> bool:
        return bool(self._added)

    @property
    def has_receipts(self) -> bool:
        """These can wait: if they are lost, the events are offered again and found to be there."""
        return bool(self._written)

    def waiting(self) -> list[tuple[int, LogFile, int, int]]:
        """For each stored run of events, oldest first: its id, its file, its length and its `written_after`."""
        query = "SELECT id, node, owner, path, length(text), written_after FROM outbox ORDER BY id"
        return [
            (number, LogFile(node, owner, os.fsdecode(path)), length, offset)
            for number, node, owner, path, length, offset in self._database.execute(query)
        ]

    def add(self, file: LogFile, written_after: int, text: str) -> int:
        self.last_id += 1
        self._added[self.last_id] = (file, written_after, text)
        return int(self.last_id)

    def text(self, ids: Iterable[int]) -> str:
        query = "SELECT text FROM outbox WHERE id = ?"
        return os.fsdecode(b"".join(self._database.execute(query, (number,)).fetchone()[0] for number in ids))

    def size_of(self, file: LogFile) -> int:
        """When it last had no event waiting, or 0 if that is not known."""
        return self._sizes.get(file, 0)

    def mark_written(self, file: LogFile, ids: list[int], size: int, next_id: int | None) -> None:
        self._written += ids
        if next_id is not None:
            self._offsets[next_id] = size
            return
        self._sizes.pop(file, None)
        self._sizes[file] = size
        self._resized.add(file)
        if len(self._sizes) > MOST_SIZES:
            del self._sizes[oldest := next(iter(self._sizes))]
            self._resized.add(oldest)

    def write(self) -> None:
        rows = ((number, *file.row, offset, os.fsencode(text)) for number, (file, offset, text) in self._added.items())
        self._database.executemany("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._database.executemany("UPDATE outbox SET written_after = ?2 WHERE id = ?1", self._offsets.items())
        self._database.executemany("DELETE FROM outbox WHERE id = ?", ((number,) for number in self._written))
        for file in self._resized:
            if file in self._sizes:
                self._database.executemany(_PUT_SIZE, [(*file.row, self._sizes[file])])
            else:
                self._database.executemany("DELETE FROM log_sizes WHERE (node, owner, path) = (?, ?, ?)", [file.row])
        self._added, self._written, self._offsets, self._resized = {}, [], {}, set()

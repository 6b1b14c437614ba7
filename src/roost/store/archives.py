"""Archives in the database, cut into pieces so that no statement is long.

Pieces belong to an id that is never used again, and an archive exists once a name points to its id. So a reader never
mixes two checkpoints, and an upload that was cut leaves only pieces, which `keep_only` clears away.
"""

import os
from collections.abc import Iterable, Iterator

from roost.store.database import Database
from roost.store.trouble import refusing_if_full

PIECE_BYTES = 1 << 20

_ADD_PIECE = "INSERT INTO pieces VALUES (?, ?, ?)"


class Draft:
    """Its last piece stays in memory until it is kept, so a small archive costs one commit."""

    def __init__(self, database: Database) -> None:
        self.id = os.urandom(16).hex()
        self.stored_bytes = 0
        self.rest = bytearray()
        self._database = database

    def write(self, data: bytes) -> int:
        self.rest += data
        if len(self.rest) >= PIECE_BYTES:
            with refusing_if_full(), self._database.transaction():
                self._database.executemany(_ADD_PIECE, [(self.id, self.stored_bytes, bytes(self.rest))])
            self.stored_bytes += len(self.rest)
            self.rest.clear()
        return len(data)

    def discard(self) -> None:
        """Harmless once it has been kept."""
        if self.stored_bytes:
            with refusing_if_full(), self._database.transaction():
                self._database.executemany("DELETE FROM pieces WHERE id = ?", [(self.id,)])


class Archives:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held = {name: (id, size) for name, id, size in database.execute("SELECT name, id, size FROM archives")}

    def __contains__(self, name: str) -> bool:
        return name in self._held

    def names(self) -> list[str]:
        return list(self._held)

    def draft(self) -> Draft:
        return Draft(self._database)

    def keep(self, draft: Draft, name: str) -> None:
        entry = draft.id, draft.stored_bytes + len(draft.rest)
        with refusing_if_full(), self._database.transaction():
            self._delete(name)
            self._database.executemany(_ADD_PIECE, [(draft.id, draft.stored_bytes, bytes(draft.rest))])
            self._database.executemany("INSERT INTO archives VALUES (?, ?, ?)", [(name, *entry)])
        self._held[name], draft.stored_bytes = entry, 0

    def read(self, name: str) -> tuple[int, Iterator[bytes]]:
        """Its size and its pieces, which end early if it is dropped meanwhile. Raises FileNotFoundError."""
        if name not in self._held:
            raise FileNotFoundError(name)
        return self._held[name][1], self._pieces(*self._held[name])

    def drop(self, name: str) -> None:
        if name in self._held:
            with refusing_if_full(), self._database.transaction():
                self._delete(name)
            del self._held[name]

    def keep_only(self, names: Iterable[str]) -> None:
        for name in self._held.keys() - names:
            self.drop(name)
        query = "SELECT id FROM pieces WHERE start = 0 AND id NOT IN (SELECT id FROM archives)"
        if abandoned := self._database.execute(query).fetchall():
            with refusing_if_full(), self._database.transaction():
                self._database.executemany("DELETE FROM pieces WHERE id = ?", abandoned)

    def _delete(self, name: str) -> None:
        if name in self._held:
            self._database.executemany("DELETE FROM pieces WHERE id = ?", [self._held[name][:1]])
            self._database.executemany("DELETE FROM archives WHERE name = ?", [(name,)])

    def _pieces(self, id: str, size: int) -> Iterator[bytes]:
        query, start = "SELECT data FROM pieces WHERE id = ? AND start = ?", 0
        while start < size and (row := self._database.execute(query, (id, start)).fetchone()):
            start += len(row[0])
            yield row[0]

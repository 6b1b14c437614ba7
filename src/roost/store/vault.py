"""Keys and credentials. They live beside the queue, so that whatever holds the queue can serve it."""

import sqlite3
import sys

from roost.store.trouble import refusing_if_full


class Vault:
    """A change is on disk when its method returns."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM facts WHERE name = ?", (f"vault:{key}",)).fetchone()
        return bytes(row[0]) if row else None

    def under(self, prefix: str) -> dict[str, bytes]:
        start = f"vault:{prefix}"
        query = "SELECT name, value FROM facts WHERE name >= ? AND name < ? ORDER BY name"
        rows = self._database.execute(query, (start, start + chr(sys.maxunicode)))
        return {name.removeprefix("vault:"): bytes(value) for name, value in rows}

    def put(self, key: str, value: bytes) -> None:
        with refusing_if_full():
            self._database.execute("REPLACE INTO facts VALUES (?, ?)", (f"vault:{key}", value))

    def delete(self, key: str) -> None:
        with refusing_if_full():
            self._database.execute("DELETE FROM facts WHERE name = ?", (f"vault:{key}",))

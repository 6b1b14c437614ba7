"""Keys and credentials. They live beside the queue, so that whatever holds the queue can serve it."""

import sys

from roost.store.database import Database
from roost.store.schema import PUT_FACT
from roost.store.trouble import refusing_if_full

DOOR_KEY = "door/key"
DOOR_PORT = "door/port"  # The one that was picked for the head.
HEAD = "pool/head"  # Once a pool has had several servers: the first one's name, which job ids carry.


def fact_name(key: str) -> str:
    return f"vault:{key}"


class Vault:
    """A change is on disk when its method returns."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM facts WHERE name = ?", (fact_name(key),)).fetchone()
        return bytes(row[0]) if row else None

    def under(self, prefix: str) -> dict[str, bytes]:
        start = fact_name(prefix)
        query = "SELECT name, value FROM facts WHERE name >= ? AND name < ? ORDER BY name"
        rows = self._database.execute(query, (start, start + chr(sys.maxunicode)))
        return {name.removeprefix(fact_name("")): bytes(value) for name, value in rows}

    def put(self, key: str, value: bytes) -> None:
        with refusing_if_full(), self._database.transaction():
            self._database.executemany(PUT_FACT, [(fact_name(key), value)])

    def delete(self, key: str) -> None:
        with refusing_if_full(), self._database.transaction():
            self._database.executemany("DELETE FROM facts WHERE name = ?", [(fact_name(key),)])

"""What the store asks of a database. Statements are written once, in the SQL that SQLite and PostgreSQL share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Rows(Protocol):
    def __iter__(self) -> Iterator[Any]: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...


class Database(Protocol):
    @property
    def name(self) -> str:
        """For messages: a file's path, or a URL without its password."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Rows:
        """Read, outside any transaction."""

    def executemany(self, change: str, rows: Iterable[Sequence[Any]], /) -> object:
        """Write, within a transaction."""

    def transaction(self) -> AbstractContextManager[object]:
        """When the block ends, all of its changes are on disk, or else none is."""

    def at_rest(self) -> AbstractContextManager[object]:
        """Meanwhile another process can read the store as it was at one moment."""

    def close(self) -> None: ...

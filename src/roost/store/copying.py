"""Copying a pool from one store to another, row by row. The target gets all of it, or stays empty.

The archives of the server's spool travel in the store's own tables, so that the copy is whole wherever it is started.
"""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from roost.errors import InputError, RoostError
from roost.store.address import is_postgres, shown
from roost.store.archives import PIECE_BYTES
from roost.store.opening import open_database, sync
from roost.store.schema import SEQUENCES, TABLE_NAMES
from roost.store.vault import HEAD, fact_name

Row = Sequence[Any]
Read = Callable[[str], Iterable[Row]]  # Both take a table's name.
Write = Callable[[str, Iterable[Row]], None]


def copy(source: str, target: str, *, spool: str | None = None, head: str | None = None, live: bool = False) -> None:
    """Each is a path or a URL. A SQLite source has its archives in the folder `spool`, and `head` is its server's name.

    With `live`, a PostgreSQL source may be in use, and is copied as it was at one moment.
    """
    try:
        with _reading(source, live) as read, _writing(target) as write:
            for table in (*TABLE_NAMES, SEQUENCES):
                write(table, read(table))
            if head and all(name != fact_name(HEAD) for name, _ in list(read("facts"))):
                write("facts", [(fact_name(HEAD), head.encode())])
            if spool and os.path.isdir(spool):
                for name in set(os.listdir(spool)) - {row[0] for row in read("archives")}:
                    _add_archive(write, spool, name)
    except (OSError, sqlite3.Error) as error:
        cause = f"cannot copy {shown(source)} to {shown(target)}: {error}"
        raise RoostError(cause, fix="nothing has changed; see that both can be used, and that there is room") from None


def _add_archive(write: Write, spool: str, name: str) -> None:
    id = os.urandom(16).hex()
    with open(f"{spool}/{name}", "rb") as file:
        size = os.fstat(file.fileno()).st_size
        write("pieces", ((id, start, file.read(PIECE_BYTES)) for start in range(0, size, PIECE_BYTES)))
    write("archives", [(name, id, size)])


def _reading(place: str, live: bool) -> AbstractContextManager[Read]:
    if not is_postgres(place):
        return _reading_file(place)
    from roost.store import postgres_copying

    return postgres_copying.reading(place, live=live)


def _writing(place: str) -> AbstractContextManager[Write]:
    if not is_postgres(place):
        return _writing_file(place)
    from roost.store import postgres_copying

    return postgres_copying.writing(place)


@contextlib.contextmanager
def _reading_file(path: str) -> Iterator[Read]:
    if not os.path.exists(path):
        raise InputError(f"there is no store at {path}", fix="name one with --from")
    with contextlib.closing(open_database(path)) as database:
        yield lambda table: database.execute(f"SELECT * FROM {table}")


@contextlib.contextmanager
def _writing_file(path: str) -> Iterator[Write]:
    def write(table: str, rows: Iterable[Row]) -> None:
        marks = ", ".join("?" for _ in database.execute(f"SELECT * FROM {table} LIMIT 0").description)
        if table == SEQUENCES:
            database.execute(f"DELETE FROM {table}")  # Copying history has filled it.
        database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    if os.path.lexists(path) or os.path.lexists(f"{path}-wal"):
        raise InputError(f"{path} exists already", fix="name a new file, or move that one away")
    os.makedirs(folder := os.path.dirname(path), exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".roost-copy-", dir=folder) as workplace:
        with contextlib.closing(open_database(draft := f"{workplace}/queue.db")) as database:
            with database.transaction():
                yield write
            database.execute("PRAGMA wal_checkpoint")  # Closing would do it too, but keep quiet about a full disk.
        os.rename(draft, path)
    sync(folder)

"""PostgreSQL's two ends of a copy (see `copying`): a snapshot to read, and one transaction to fill an empty store."""

import contextlib
from collections.abc import Iterable, Iterator

from roost.errors import InputError
from roost.store.address import shown
from roost.store.copying import Read, Row, Write
from roost.store.lease import present_servers
from roost.store.postgres import SCHEMA, connect, explaining, value_of
from roost.store.schema import SEQUENCES, TABLE_NAMES

_HISTORY_NUMBERS = "pg_get_serial_sequence('history', 'sequence')"


@contextlib.contextmanager
def reading(url: str, *, live: bool) -> Iterator[Read]:
    def read(table: str) -> Iterator[Row]:
        with explaining(url):
            if table == SEQUENCES:
                yield "history", value_of(connection, f"SELECT coalesce(pg_sequence_last_value({_HISTORY_NUMBERS}), 0)")
                return
            with connection.cursor(table, binary=True) as rows:
                rows.itersize = 16 if table == "pieces" else 1000
                yield from rows.execute(f"SELECT * FROM {table}")

    with contextlib.closing(connect(url, "copy")) as connection:
        with explaining(url):
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            if not live and (running := present_servers(connection)):
                cause = f"the store {shown(url)} is in use by {', '.join(running)}"
                raise InputError(cause, fix="run `roost down` on each of its servers first")
        yield read


@contextlib.contextmanager
def writing(url: str) -> Iterator[Write]:
    def write(table: str, rows: Iterable[Row]) -> None:
        if table == SEQUENCES:
            for _, last in rows:
                connection.execute(f"SELECT setval({_HISTORY_NUMBERS}, $1, $2)", (max(last, 1), last > 0))
            return
        with connection.cursor().copy(f"COPY {table} FROM STDIN") as stream:
            for row in rows:
                stream.write_row(row)

    with connect(url, "copy", create=True) as connection, explaining(url), connection.transaction():
        connection.execute("SELECT FROM lease FOR UPDATE")  # No server can lead meanwhile, nor another copy begin.
        if any(value_of(connection, f"SELECT EXISTS (SELECT FROM {table})") for table in TABLE_NAMES):
            raise InputError(
                f"the database {shown(url)} holds a pool already",
                fix=f"name another database, or throw that pool away with DROP SCHEMA {SCHEMA} CASCADE",
            )
        yield write
        connection.execute(f"ANALYZE {', '.join(TABLE_NAMES)}")

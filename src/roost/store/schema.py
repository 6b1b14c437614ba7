"""The tables, and how those of an earlier release become these.

Records are the core's own structs as JSON (`roost.core.codec`); only what is searched for has a column. The tables are
written for SQLite, and `roost.store.postgres` respells them.
"""

import re
import sqlite3
from collections.abc import Callable

FORMAT = 1
APPLICATION_ID = 0x526F6F73  # "Roos"

# A change to a table or a record that the previous release would misread raises FORMAT, and adds a step here under the
# old number. Steps run in one transaction, so they must not commit or use `executescript`.
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], object]] = {}

TABLES = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, record BLOB NOT NULL);

-- A submission's origin is large and written once. Its progress is small and written often.
CREATE TABLE submissions (cluster INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, manager INTEGER, origin BLOB NOT NULL);
CREATE INDEX managed ON submissions (manager) WHERE manager IS NOT NULL;
CREATE INDEX unmanaged ON submissions (cluster) WHERE manager IS NULL;
CREATE TABLE progress (cluster INTEGER PRIMARY KEY, ended_at REAL, record BLOB NOT NULL);
CREATE INDEX progress_by_end ON progress (ended_at);

-- A job has a row in one of these two, or in neither if nothing has happened to it yet.
CREATE TABLE jobs (
    cluster INTEGER,
    ordinal INTEGER,
    record BLOB NOT NULL,
    PRIMARY KEY (cluster, ordinal)
) WITHOUT ROWID;
CREATE TABLE history (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,  -- Followers' cursors, so pruning must not free a number.
    cluster INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    jobs INTEGER NOT NULL,
    status INTEGER NOT NULL,
    queue TEXT NOT NULL,
    lingers_until REAL,
    failure TEXT,
    record BLOB NOT NULL
);
CREATE UNIQUE INDEX history_by_id ON history (cluster, ordinal);
CREATE INDEX failures ON history (cluster, ordinal, failure, jobs) WHERE failure IS NOT NULL;
CREATE INDEX lingering ON history (lingers_until) WHERE lingers_until IS NOT NULL;

CREATE TABLE accounts (key BLOB PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE usage (
    day TEXT,
    owner BLOB,
    account BLOB,
    runs INTEGER NOT NULL,
    core_s REAL NOT NULL,
    gpu_s REAL NOT NULL,
    cpu_s REAL NOT NULL,
    PRIMARY KEY (day, owner, account)
) WITHOUT ROWID;

-- Events that are not yet known to be in their user log. None of them lies before the offset `written_after`.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    owner TEXT NOT NULL,
    path BLOB NOT NULL,
    written_after INTEGER NOT NULL,
    text BLOB NOT NULL
);

-- Where recently used logs ended. A search from further back could mistake an earlier, like event for a new one.
CREATE TABLE log_sizes (
    node TEXT NOT NULL,
    owner TEXT NOT NULL,
    path BLOB NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (node, owner, path)
) WITHOUT ROWID;

-- The server's spool, where that has to be within another server's reach. In SQLite it only passes through.
CREATE TABLE archives (name TEXT PRIMARY KEY, id TEXT NOT NULL, size INTEGER NOT NULL);
CREATE TABLE pieces (id TEXT, start INTEGER, data BLOB NOT NULL, PRIMARY KEY (id, start));
"""
TABLE_NAMES: list[str] = re.findall(r"CREATE TABLE (\w+)", TABLES)
SEQUENCES = "sqlite_sequence"  # SQLite's own table, with the last number that history has given out.


def replacing(table: str, keys: str, others: str) -> str:
    """The statement that puts a row in the place of any that has the same keys."""
    marks = ", ".join("?" for _ in f"{keys},{others}".split(","))
    changes = ", ".join(f"{it} = excluded.{it}" for it in others.split(", "))
    return f"INSERT INTO {table} ({keys}, {others}) VALUES ({marks}) ON CONFLICT ({keys}) DO UPDATE SET {changes}"


PUT_FACT = replacing("facts", "name", "value")


def create(database: sqlite3.Connection) -> None:
    marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
    database.executescript(f"BEGIN; {TABLES} {marks} COMMIT;")

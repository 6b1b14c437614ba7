"""The tables, and opening the file that holds them.

Records are the core's own structs as JSON (`roost.core.codec`); only what is searched for has a column.
"""

import os
import sqlite3

from roost.errors import RoostError

FORMAT = 1
APPLICATION_ID = 0x526F6F73  # "Roos"

_TABLES = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, record BLOB NOT NULL);

-- A submission's origin is large and written once. Its progress is small and written often.
CREATE TABLE submissions (cluster INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, origin BLOB NOT NULL);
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
    sequence INTEGER PRIMARY KEY,
    cluster INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    jobs INTEGER NOT NULL,
    status INTEGER NOT NULL,
    queue TEXT NOT NULL,
    lingers_until REAL,
    record BLOB NOT NULL
);
CREATE UNIQUE INDEX history_by_id ON history (cluster, ordinal);
CREATE INDEX lingering ON history (lingers_until) WHERE lingers_until IS NOT NULL;

-- Events that are not yet known to be in their user log. None of them lies before the offset `written_after`.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    owner TEXT NOT NULL,
    path BLOB NOT NULL,
    written_after INTEGER NOT NULL,
    text BLOB NOT NULL
);
"""


def open_database(path: str) -> sqlite3.Connection:
    try:
        if path != ":memory:":  # It holds keys and jobs' environments. SQLite gives its log the same mode.
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        database = sqlite3.connect(path, isolation_level=None, timeout=5)
        # With an exclusive lock the write-ahead log needs no shared memory, which network file systems lack,
        # and no second server can open the file.
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA journal_size_limit = 67108864")
        (application,), (found,) = (
            database.execute(f"PRAGMA {it}").fetchone() for it in ("application_id", "user_version")
        )
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
            database.executescript(f"BEGIN; {_TABLES} {marks} COMMIT;")
            return database
    except (OSError, sqlite3.Error) as error:
        fix = "see that no other pool uses it and that its disk has room; if it is damaged, move it away to start empty"
        raise RoostError(f"cannot open the store {path}: {error}", fix=fix) from None
    if application != APPLICATION_ID:
        raise RoostError(f"{path} is not a Roost store", fix="choose another file with --store")
    if found != FORMAT:
        raise RoostError(f"the store {path} has format {found}, and this release reads {FORMAT}", fix="upgrade Roost")
    return database

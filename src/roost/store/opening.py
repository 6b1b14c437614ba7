"""Opening a SQLite store's file, which may be new, damaged, in use, or of another format.

A file is first looked at through a connection that cannot write. So a store that is refused stays byte for byte as it
was, for whoever wants to repair it.
"""

import contextlib
import fcntl
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from urllib.parse import quote

from roost.errors import RoostError
from roost.home import Home
from roost.settings import Settings
from roost.store import schema
from roost.store.trouble import damaged, is_damage, refusing_if_full

FILE_IN_BACKUP = "queue.db"
CHECKED_WHOLE_BYTES = 256 << 20  # Checking reads every page, and a long history must not slow every start.
_LONG_TABLES = ("history", "submissions", "progress")

log = logging.getLogger(__name__)


class Sqlite(sqlite3.Connection):
    name = ""

    def transaction(self) -> "Sqlite":
        self.execute("BEGIN")
        return self

    @contextlib.contextmanager
    def at_rest(self) -> Iterator[None]:
        """The file holds all that was stored before, and does not change: commits stay in the log."""
        (interval,) = self.execute("PRAGMA wal_autocheckpoint").fetchone()
        with refusing_if_full():
            _, logged, moved = self.execute("PRAGMA wal_checkpoint").fetchone()
        assert logged == moved, "a cursor was left open"
        self.execute("PRAGMA wal_autocheckpoint = 0")
        try:
            yield
        finally:
            self.execute(f"PRAGMA wal_autocheckpoint = {interval}")


def store_path(home: Home, settings: Settings) -> str:
    """Or the URL, if it is in PostgreSQL."""
    return settings.store.removeprefix("sqlite://") if settings.store else home.store


def open_database(path: str) -> Sqlite:
    try:
        if path == ":memory:":
            database = _connect(path)
            schema.create(database)
            return database
        if not os.path.exists(path):
            _create(path)
        refuse_if_in_use(path)
        found = examine(path, whole=os.path.getsize(path) <= CHECKED_WHOLE_BYTES)
        database = _connect(path)
        if found < schema.FORMAT:
            _migrate(database, path, found)
        return database
    except (OSError, sqlite3.Error) as error:
        fix = "see that it is yours, that no other pool uses it, and that its disk has room"
        raise RoostError(f"cannot open the store {path}: {error}", fix=fix) from None


def refuse_if_in_use(path: str) -> None:
    with open(path, "rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise RoostError(f"another pool is using the store {path}", fix="choose another with --store") from None


def examine(path: str, *, whole: bool, at_rest: bool = False) -> int:
    """Give the format of a sound store that this release can use, and refuse anything else."""
    if not os.path.getsize(path):
        raise damaged(path, "the file is empty")
    try:
        with reading(path, at_rest=at_rest) as database:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if application != schema.APPLICATION_ID:
                raise RoostError(f"{path} is not a Roost store", fix="choose another file with --store")
            if found > schema.FORMAT:
                raise RoostError(
                    f"the store {path} has format {found}, and this release reads up to {schema.FORMAT}",
                    fix="install the newer release again, or `roost restore` the copy that it made beside the store",
                )
            tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            for what in ["1"] if whole else [f"'{name}'" for name in tables if name not in _LONG_TABLES]:
                if (verdict := database.execute(f"PRAGMA quick_check({what})").fetchone()[0]) != "ok":
                    raise damaged(path, verdict.splitlines()[-1])
    except sqlite3.Error as error:
        if is_damage(error):
            raise damaged(path, error) from None
        raise
    return int(found)


@contextlib.contextmanager
def reading(path: str, *, at_rest: bool = False) -> Iterator[sqlite3.Connection]:
    """For a file that no server has open, or that its server keeps `at_rest`. It takes no lock and makes no file."""
    how = "mode=ro&vfs=unix-none" if os.path.exists(f"{path}-wal") and not at_rest else "mode=ro&immutable=1"
    address = f"file://{quote(os.fsencode(os.path.abspath(path)))}?{how}"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        yield database


def _connect(path: str) -> Sqlite:
    database = sqlite3.connect(path, isolation_level=None, timeout=5, factory=Sqlite)
    database.name = path
    # With an exclusive lock the write-ahead log needs no shared memory, which network file systems lack,
    # and no second server can open the file.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute("PRAGMA journal_size_limit = 67108864")
    return database


def _create(path: str) -> None:
    """Under another name, so that an empty file is always a lost store and never a new one."""
    if os.path.exists(f"{path}-wal"):
        raise damaged(path, "the file is missing, and only its write-ahead log is left")
    with contextlib.closing(_new_file(draft := f"{path}.new")) as database:
        schema.create(database)
    sync(draft)
    os.rename(draft, path)
    sync(os.path.dirname(path))


def _new_file(path: str) -> sqlite3.Connection:
    """It will hold keys and jobs' environments. SQLite gives its log the same mode."""
    os.close(os.open(path, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.execute("PRAGMA journal_mode = OFF")
    return database


def sync(path: str) -> None:
    descriptor = os.open(path or ".", os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _migrate(database: sqlite3.Connection, path: str, found: int) -> None:
    """A copy first, in the form of a backup; then every step or none."""
    folder = f"{path}.format-{found}.{time.strftime('%Y%m%d-%H%M%S')}"
    copy = f"{folder}/{FILE_IN_BACKUP}"
    os.makedirs(folder, mode=0o700, exist_ok=True)
    try:
        with contextlib.closing(_new_file(copy)) as target:
            database.backup(target)
        for written in (copy, folder, os.path.dirname(folder)):
            sync(written)
        with database:
            database.execute("BEGIN")
            for older in range(found, schema.FORMAT):
                schema.MIGRATIONS[older](database)
            database.execute(f"PRAGMA user_version = {schema.FORMAT}")
    except Exception as error:
        database.close()
        with contextlib.suppress(OSError):  # Every command may try again, and each try would leave a copy.
            os.unlink(copy)
            os.rmdir(folder)
        raise RoostError(
            f"cannot change the store {path} from format {found} to {schema.FORMAT}: {error}",
            fix="it is unchanged: see that its disk has room for a copy, or install the previous release again",
        ) from None
    log.info("changed the store from format %d to %d; the old one is in %s", found, schema.FORMAT, folder)

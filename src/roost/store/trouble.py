"""The two ways in which a store fails that are not our bugs: its disk takes no more, or its file is damaged."""

import contextlib
import sqlite3
from collections.abc import Iterator

from roost.errors import RefusedError, RoostError

# A quota, and a full disk that only an fsync finds out about, both come as IOERR.
_DISK = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: Exception) -> bool:
    return _code(error) in _DAMAGE


def disk_trouble(error: Exception) -> str | None:
    """What the disk's trouble is, if that is what went wrong."""
    if _code(error) not in _DISK:
        return None
    return "is full" if _code(error) == sqlite3.SQLITE_FULL else f"is over quota, full or failing ({error})"


def damaged(path: str, detail: object) -> RoostError:
    return RoostError(
        f"the store {path} is damaged: {detail}",
        fix="it has been left as it was; `roost restore FOLDER` goes back to a backup\n"
        f"with no backup, move {path}* away, and `roost up` starts an empty pool",
    )


def no_room(trouble: str) -> RefusedError:
    return RefusedError(
        "no_room",
        f"the disk that holds the pool's store {trouble}, so nothing can be changed",
        fix="make room on the server (`roost status` says where), and try again; running jobs go on",
    )


@contextlib.contextmanager
def refusing_if_full() -> Iterator[None]:
    """For a write that stands alone, so that its failure leaves nothing in memory to take back."""
    try:
        yield
    except sqlite3.Error as error:
        if trouble := disk_trouble(error):
            raise no_room(trouble) from None
        raise

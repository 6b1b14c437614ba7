"""Checks of the server, its store and the disk under that, and of this machine's own set-up."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from typing import Any

from roost.cli.doctor import servers
from roost.cli.doctor.findings import LOW_DISK_BYTES, Finding, from_error, size
from roost.cli.logout import dies_at_logout
from roost.cli.shadowing import shadowings
from roost.client.connection import Connection
from roost.client.starting import is_supervised
from roost.errors import RefusedError, RoostError
from roost.home import Home
from roost.settings import load_settings
from roost.store.address import is_postgres
from roost.store.opening import examine, refuse_if_in_use, store_path

MAKE_ROOM = "free some space there, or move the pool to a larger disk with `roost backup` and `roost restore`"


def server(connection: Connection, pool: dict[str, Any]) -> Iterator[Finding]:
    reach = f"listens on {pool['address']}" if pool["listening"] else "serves this machine only"
    yield Finding("server", "ok", f"{pool['name']} answers, and {reach}")
    home = connection.home
    if os.access(home.run, os.X_OK) and not is_supervised(home):
        yield Finding("server", "warning", "nothing would restart this node's daemons after a crash", "run `roost up`")
    if dies_at_logout():
        says = "this system ends your processes when you log out, and the pool with them"
        yield Finding("server", "warning", says, "run `loginctl enable-linger`")
    for says, _, fix in (it.rpartition("; ") for it in shadowings()):
        yield Finding("commands", "warning", says, fix)


def store(connection: Connection, pool: dict[str, Any]) -> Iterator[Finding]:
    """The server keeps the file still, as for a backup, so reading all of it delays no job."""
    if pool["failover"]:
        yield from servers.failover(pool["failover"])
        return
    if pool["trouble"]:
        yield Finding("disk", "problem", f"the pool stands still: {pool['trouble']}", MAKE_ROOM)
        return
    try:
        answer, sock = connection.stream("backup")
    except RefusedError as error:
        if error.code == "denied":
            fix = f"run `{'sudo ' * pool['shared']}roost doctor` on {pool['name']}"
            yield Finding("store", "skipped", "only a manager on the server can check the store and its disk", fix)
        elif error.code == "busy":
            yield Finding("store", "skipped", "a backup or another check is reading the store", "try again later")
        else:
            yield from_error("store", error)
        return
    with sock:
        findings = list(_file(answer["store"], at_rest=True))
    yield from findings


def without_server(home: Home) -> Iterator[Finding]:
    """A damaged store or a full disk may be why it is away."""
    if home.joined or not os.access(home.settings, os.R_OK) or is_supervised(home):
        return
    if is_postgres(path := store_path(home, load_settings(home))):
        yield from servers.database(path)
        return
    try:
        refuse_if_in_use(path)
    except (RoostError, OSError):
        return
    yield from _file(path, at_rest=False)


def _file(path: str, *, at_rest: bool) -> Iterator[Finding]:
    if not os.access(os.path.dirname(path), os.X_OK):
        yield Finding("store", "skipped", f"you may not read {path}", "run `sudo roost doctor`")
        return
    try:
        examine(path, whole=True, at_rest=at_rest)
        yield Finding("store", "ok", f"every page of {path} is sound ({size(os.path.getsize(path))})")
    except RoostError as error:
        yield from_error("store", error)
    except (OSError, sqlite3.Error) as error:
        fix = "check its disk; `roost restore FOLDER` goes back to a backup"
        yield Finding("store", "problem", f"cannot read {path}: {getattr(error, 'strerror', error)}", fix)
    free = shutil.disk_usage(os.path.dirname(path)).free
    if free < LOW_DISK_BYTES:
        says = f"only {size(free)} is free under the store, and the pool stands still when that is gone"
        yield Finding("disk", "warning", says, MAKE_ROOM)
    else:
        yield Finding("disk", "ok", f"{size(free)} is free under the store")

"""`roost backup` and `roost restore`.

A backup is a folder: the store, which holds the pool's keys too, the files that its jobs have in the server's spools,
and the settings. It gets its name only once it is whole. Restoring deletes nothing: what it replaces is renamed.
"""

import contextlib
import os
import shutil
import sqlite3
import stat
import tempfile
import time
from argparse import Namespace

from msgspec.structs import replace

from roost.cli import node, sharing
from roost.cli.gather import remembered_flags
from roost.client.connection import Connection
from roost.client.starting import is_supervised
from roost.core.pool import Site
from roost.errors import InputError, RoostError
from roost.home import Home
from roost.server import backups
from roost.settings import load_settings
from roost.store import copying
from roost.store.address import is_postgres, require_driver
from roost.store.opening import FILE_IN_BACKUP, examine, refuse_if_in_use, store_path


def backup(arguments: Namespace) -> int:
    home, folder = Home.current(), os.path.abspath(arguments.folder)
    if os.path.lexists(folder):
        raise InputError(f"{folder} exists already", fix="name a new folder for each backup")
    if any(os.path.realpath(folder).startswith(os.path.realpath(it) + "/") for it in (home.spool, home.archives)):
        raise InputError(f"{folder} is inside what is to be copied", fix="name a folder outside the home")
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".roost-backup-", dir=os.path.dirname(folder)) as workplace:
        os.mkdir(draft := f"{workplace}/draft", 0o700)
        (_copy_database if home.may_fail_over else _copy_live_pool)(home, Home(draft))
        _check(f"{draft}/{FILE_IN_BACKUP}", "the server's store, or the disk that the copy went to, is failing")
        os.rename(draft, folder)
    print(f"Backed up to {folder}. It holds the pool's keys, so keep it private.")
    return 0


def _copy_live_pool(home: Home, draft: Home) -> None:
    with Connection(home, start=home.used) as connection:
        answer, sock = connection.stream("backup")
    with sock, sock.makefile("rb") as answers:
        _copy_file(answer["store"], f"{draft.path}/{FILE_IN_BACKUP}")
        _copy_tree(home.archives, draft.archives)
        _copy_surroundings(home, draft)
        with contextlib.suppress(ConnectionError):
            sock.sendall(b"done\n")
            if answers.readline().startswith(b'{"ok"'):
                return
    raise RoostError("the server restarted during the backup, or that took over an hour", fix="try again")


def _copy_database(home: Home, draft: Home) -> None:
    """Any server can, running or not. The copy is a SQLite file like any other backup's."""
    home.check_owner()
    require_driver()
    copying.copy(store_path(home, load_settings(home)), f"{draft.path}/{FILE_IN_BACKUP}", live=True)
    _copy_surroundings(home, draft)


def _copy_surroundings(home: Home, draft: Home) -> None:
    _copy_tree(home.spool, draft.spool)
    _copy_settings(home, draft)
    if home.shared:
        os.mkdir(draft.public)
        _copy_file(home.shared_mark, draft.shared_mark)


def _check(path: str, fix: str) -> None:
    try:
        examine(path, whole=True)
    except (RoostError, sqlite3.Error) as error:
        raise RoostError(f"the backup cannot be used: {str(error).splitlines()[0]}", fix=fix) from None


def restore(arguments: Namespace) -> int:
    source = Home(arguments.folder)
    home = sharing.home_to_share() if source.shared else Home.current()
    copy = f"{source.path}/{FILE_IN_BACKUP}"
    if not os.path.isfile(copy):
        raise InputError(f"{source.path} is not a backup", fix="name a folder that `roost backup` made")
    if (arguments.next_job or 0) >= 2**31:
        raise InputError("--next-job must be below 2^31")
    _check(copy, "try another backup, with the release that made it or a newer one")
    made_at = time.strftime("%F %R", time.localtime(os.path.getmtime(copy)))
    with node.in_charge(home):
        if home.joined or is_supervised(home):
            cause = "this home has joined another's pool" if home.joined else "the pool is running"
            raise RoostError(cause, fix="restore on the server after `roost down`, or into a new ROOST_HOME")
        _adopt_settings(source, home)
        settings = load_settings(home)
        place = store_path(home, settings)
        if is_postgres(place):
            require_driver()
        path = home.store if is_postgres(place) else place
        if os.path.exists(path):
            refuse_if_in_use(path)
        known = backups.next_number(copy)
        number = arguments.next_job or backups.safe_number(max(known, backups.next_number(path)))
        site = Site(name=settings.name.partition(".")[0], node=settings.name, owner="")
        reason = f"The pool went back to its backup of {made_at}, and this job may have run since"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".roost-restore-", dir=os.path.dirname(path)) as workplace:
            _copy_file(copy, draft := f"{workplace}/{FILE_IN_BACKUP}")
            if os.path.exists(f"{copy}-wal"):  # A store that an earlier restore put aside.
                _copy_file(f"{copy}-wal", f"{draft}-wal")
            held = backups.make_ready(draft, site, number, reason)
            _restore_spool(source, home)
            if is_postgres(place):
                copying.copy(draft, place, spool=source.archives, head=settings.name)
            else:
                _replace_store(home, source, draft, path)
    print(f"Restored the backup of {made_at}. New jobs are numbered from {max(number, known)}.")
    print("Start the pool with `roost up`. Then see `roost access`: what was revoked since the backup is valid again.")
    if held:
        print(f"{held:,} jobs may have run since, so they are held, unless they are running still. To release them:")
        print(f"  condor_release -constraint 'HoldReasonSubCode == {backups.RESTORED_SUBCODE}'")
    return 0


def _restore_spool(source: Home, home: Home) -> None:
    """Root must not write in a folder while its user could put a link in the way. So users are shut out meanwhile, and
    a job's folder that is there already stays as it is."""
    if not (source.shared or home.shared):
        _copy_tree(source.spool, home.spool)
        return
    os.chmod(home.spool, 0o700)
    try:
        for entry in os.scandir(source.spool):
            if entry.is_dir(follow_symlinks=False) and not os.path.lexists(target := f"{home.spool}/{entry.name}"):
                _copy_tree(entry.path, target)
    finally:
        home.set_shared(True)


def _adopt_settings(source: Home, home: Home) -> None:
    """A home keeps its own, but for the name: jobs know the server by that."""
    if not home.used and not source.used:
        raise InputError(f"{source.path} holds only a store", fix="restore it in the home that it came from")
    if not home.used:
        _copy_settings(source, home)
    name = load_settings(source if source.used else home).name
    node.remember(home, remembered_flags(home) | {"name": name}, replace(load_settings(home), name=name))


def _replace_store(home: Home, source: Home, draft: str, path: str) -> None:
    mark = f"replaced-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    if os.path.isdir(source.archives):
        if os.listdir(home.archives):  # The server deletes those that its store does not know.
            os.rename(home.archives, f"{home.archives}.{mark}")
        _copy_tree(source.archives, home.archives)
    if old := [suffix for suffix in ("", "-wal") if os.path.exists(path + suffix)]:
        os.mkdir(aside := f"{path}.{mark}", 0o700)
        for suffix in old:
            os.rename(path + suffix, f"{aside}/{FILE_IN_BACKUP}{suffix}")
        print(f"The store that was there is now in {aside}.")
    os.rename(draft, path)


def _copy_settings(source: Home, target: Home) -> None:
    for old, new in ((source.config, target.config), (source.flags, target.flags), (source.settings, target.settings)):
        if os.path.exists(old) and not os.path.exists(new):
            _copy_file(os.path.realpath(old), new)


def _copy_tree(source: str, target: str) -> None:
    """Add what `target` lacks. Jobs may be at work in `source`, so things may vanish, and no link is followed."""
    source = os.path.realpath(source)
    for folder, folders, files, descriptor in os.fwalk(source) if os.path.isdir(source) else ():
        there = os.path.normpath(os.path.join(target, os.path.relpath(folder, source)))
        if os.path.islink(there) and folder != source:
            folders.clear()
            continue
        if not os.path.isdir(there):
            os.mkdir(there, 0o700)
            _give_rights(there, os.stat(descriptor), also=0o700)
        for name in (it for it in folders + files if not os.path.lexists(f"{there}/{it}")):
            with contextlib.suppress(FileNotFoundError):
                mode = os.lstat(name, dir_fd=descriptor).st_mode
                if stat.S_ISLNK(mode):
                    os.symlink(os.readlink(name, dir_fd=descriptor), f"{there}/{name}")
                elif stat.S_ISREG(mode):
                    _copy_file(name, f"{there}/{name}", descriptor)


def _copy_file(source: str, target: str, folder: int | None = None) -> None:
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if folder is None else os.O_NOFOLLOW)
    with open(os.open(source, flags, dir_fd=folder), "rb") as old, open(target, "xb") as new:
        status = os.fstat(old.fileno())
        _give_rights(new.fileno(), status)
        shutil.copyfileobj(old, new, 1 << 20)
        new.flush()
        os.fsync(new.fileno())


def _give_rights(target: str | int, like: os.stat_result, also: int = 0) -> None:
    with contextlib.suppress(PermissionError):  # Only root can, and not on every file system.
        os.chown(target, like.st_uid, like.st_gid)
    os.chmod(target, like.st_mode & 0o777 | also)

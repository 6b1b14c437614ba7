"""One owner's inputs, kept on an execute node so that each version of a file crosses the network once.

It is a folder of files named by version, with no index and no process in charge. A job always gets a copy, so nothing
that it does to its inputs reaches the next job. Whoever is fetching a version holds a lock on its draft, for which the
others wait; the kernel lets go of it if the fetcher is killed.

The cache is never needed: whatever fails here only means that a file is sent again. It lasts as long as the keepers
that use it. The last to leave empties it, and so does the first to come, since nothing in it is synced.
"""

import contextlib
import fcntl
import glob
import os
import stat
import time

from roost.worker.files.archive import write_all

PREFIX = "inputs-"
MOST_BYTES = 50 * 1024**3
SHARE_OF_DISK = 0.25  # Of the space that would be free without the cache.
MOST_FILES = 20_000
SEAL_NS = 0  # The modification time of a whole file that nobody has written to. Its access time is its last use.

# Measuring the folder is slow. So each new file adds marks to a tally, and `_trim` makes room for a full tally's worth.
TALLY = "tally"
BYTES_PER_MARK = 64 * 1024
FULL_TALLY = 1024


def cache_folder(execute: str, owner: str) -> str:
    return f"{execute}/{PREFIX}{owner.replace('/', '_')}"


def drop_abandoned(execute: str) -> None:
    """A keeper that was killed, or lost power, may have been the last to use a cache."""
    for folder in glob.glob(f"{glob.escape(execute)}/{PREFIX}*"):
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if _empty_if_alone(descriptor):
                    os.rmdir(folder)
            finally:
                os.close(descriptor)


class UnderWayError(Exception):
    """Another process is fetching that version, or has just finished."""


class Draft:
    """A version that is on its way into the cache."""

    def __init__(self, descriptor: int, path: str, final_path: str) -> None:
        self._descriptor, self._path, self._final_path = descriptor, path, final_path
        self._open = True

    def write(self, block: bytes) -> None:
        if self._open:
            try:
                write_all(self._descriptor, block)
            except OSError:
                self.close()

    def close(self, *, keep: bool = False) -> None:
        if not self._open:
            return
        self._open = False
        with contextlib.suppress(OSError):
            if _is_at(self._descriptor, self._path):  # Or it was trimmed away, and the name may be another fetcher's.
                if keep:
                    os.utime(self._descriptor, ns=(time.time_ns(), SEAL_NS))
                    os.rename(self._path, self._final_path)
                else:
                    os.unlink(self._path)
        os.close(self._descriptor)


class Cache:
    """A keeper joins it before use. Its errands then use it too."""

    def __init__(self, execute: str, owner: str) -> None:
        self.folder = cache_folder(execute, owner)
        self._membership: int | None = None  # The folder, open and with a shared lock.

    def join(self) -> None:
        if self._membership is not None:
            return
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_joined:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            unless_joined.callback(os.close, descriptor)
            found = os.fstat(descriptor)
            if found.st_uid == os.geteuid() and stat.S_IMODE(found.st_mode) & 0o077 == 0:
                _empty_if_alone(descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH)
                if _is_at(descriptor, self.folder):
                    self._membership = descriptor
                    unless_joined.pop_all()

    def leave(self) -> None:
        if self._membership is not None:
            with contextlib.suppress(OSError):
                if _empty_if_alone(self._membership):
                    os.rmdir(self.folder)
            os.close(self._membership)
            self._membership = None

    def has(self, version: str, size: int) -> bool:
        try:
            return self._membership is not None and _is_sealed(os.stat(self._path(version)), size)
        except OSError:
            return False

    def copy(self, version: str, size: int, target: int) -> bool:
        """Whether the open file `target` now holds that version."""
        if self._membership is None:
            return False
        try:
            with open(self._path(version), "rb", buffering=0) as source:
                left = size
                while left and (copied := os.sendfile(target, source.fileno(), None, left)):
                    left -= copied
                if left or not _is_sealed(os.fstat(source.fileno()), size):
                    return False
                os.utime(source.fileno(), ns=(time.time_ns(), SEAL_NS))
        except OSError:
            return False
        return True

    def seen_before(self, version: str) -> bool:
        """Note that a version is wanted, and say whether it was already."""
        if self._membership is None:
            return False
        try:
            self._make_room(0)
            os.close(os.open(self._path(f"{version}.seen"), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except OSError as error:
            return isinstance(error, FileExistsError)
        return False

    def claim(self, version: str, size: int) -> Draft | None:
        """The right to fetch a version, or None if it cannot be kept. Raises UnderWayError."""
        if self._membership is None:
            return None
        path = self._draft_path(version)
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        except OSError:
            return None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                raise UnderWayError from None
            return None
        draft = Draft(descriptor, path, self._path(version))
        if not _is_at(descriptor, path) or self.has(version, size):
            draft.close()
            raise UnderWayError
        with contextlib.suppress(OSError):
            os.ftruncate(descriptor, 0)  # A fetcher that was killed may have left some.
            if self._make_room(size):
                os.ftruncate(descriptor, size)  # So that it counts in full from now on.
                return draft
        draft.close()
        return None

    def wait_for(self, version: str) -> None:
        """Until its fetcher has finished or given up. The caller must hold no draft, or two could wait for ever."""
        with contextlib.suppress(OSError), open(self._draft_path(version), "r+b", buffering=0) as draft:
            fcntl.flock(draft, fcntl.LOCK_EX)

    def _make_room(self, size: int) -> bool:
        with open(self._path(TALLY), "ab", buffering=0) as tally:
            tally.write(b"|" * min(size // BYTES_PER_MARK + 1, FULL_TALLY))
            if tally.tell() >= FULL_TALLY:
                if not self._trim(size + FULL_TALLY * BYTES_PER_MARK):
                    return False
                tally.truncate(0)
        return True

    def _trim(self, coming: int) -> bool:
        """Drop the least recently used files until so many more bytes fit. If they never could, drop nothing."""
        files = {}
        for name in set(os.listdir(self.folder)) - {TALLY}:
            with contextlib.suppress(FileNotFoundError):
                files[name] = os.stat(self._path(name))
        disk = os.statvfs(self.folder)
        space = disk.f_bavail * disk.f_frsize + sum(found.st_blocks * 512 for found in files.values())
        room = min(MOST_BYTES, space * SHARE_OF_DISK) - coming
        if room < 0:
            return False
        newest_first = sorted(files, key=lambda name: -files[name].st_atime_ns)
        for count, name in enumerate(newest_first, start=FULL_TALLY):
            room -= files[name].st_size
            if room < 0 or count >= MOST_FILES:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self._path(name))
        return True

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def _draft_path(self, version: str) -> str:
        return f"{self.folder}/{version}.draft"


def _is_sealed(found: os.stat_result, size: int) -> bool:
    return (found.st_size, found.st_mtime_ns) == (size, SEAL_NS)


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.lstat(path))
    except OSError:
        return False


def _empty_if_alone(folder: int) -> bool:
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    for name in os.listdir(folder):
        os.unlink(name, dir_fd=folder)
    return True

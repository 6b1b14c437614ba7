"""Put a task's outputs in place on the submit node.

Each file is written beside its destination under a temporary name and synced. Only when the whole archive has arrived
are they all renamed, so a reader never finds half a file, and a failure leaves the old files as they were.

Another machine made the archive, so it is trusted only as far as the submitter asked for its contents. Links are
followed in the paths that the submitter wrote, but no name from the archive may lead out of those.
"""

import contextlib
import errno
import os
import stat
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from roost.core.reports import TaskId, Trouble
from roost.protocol.launch import URL, Outputs
from roost.worker.files.archive import Entry, Reader
from roost.worker.files.listing import arrival_name
from roost.worker.trouble import TroubleError, blaming, transfer_failure

DEFAULT_UMASK = 0o022
MOST_OPEN_DRAFTS = 8  # For each task.


def deliver(archives: Mapping[TaskId, tuple[BinaryIO, Outputs]]) -> dict[TaskId, Trouble]:
    """Return why some tasks' files cannot be written. A source that is cut raises EOFError or OSError.

    Each step is taken for all the tasks before the next, so that they share the waits for the disk.
    """
    stagings = {task: Staging(task) for task in archives}
    troubles: dict[TaskId, Trouble] = {}

    @contextlib.contextmanager
    def noting_trouble(task: TaskId) -> Iterator[None]:
        try:
            yield
        except TroubleError as error:
            troubles[task] = error.trouble
            stagings[task].discard()

    try:
        for task, (source, outputs) in archives.items():
            with noting_trouble(task):
                stagings[task].unpack(source, outputs)
        for step in (Staging.sync, Staging.commit):
            for task, staging in stagings.items():
                with noting_trouble(task):
                    step(staging)
    finally:
        for staging in stagings.values():
            staging.discard()
    for folder in {folder for staging in stagings.values() for folder in staging.changed}:
        sync_folder(folder)
    return troubles


class Places:
    """Where the entries of an archive go."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        names = {path: arrival_name(path, preserve=outputs.preserve_paths) for path in outputs.paths or ()}
        self._named = {name: name for name in names.values()}  # What the submitter wrote, by the name that it is for.
        self._named |= {names.get(name) or name.rstrip("/"): target for name, target in outputs.remaps.items()}

    def of(self, entry: Entry) -> str | None:
        outputs = self._outputs
        if entry.kind in ("stdout", "stderr"):
            stream = outputs.stdout if entry.kind == "stdout" else outputs.stderr
            return None if stream is None else self._resolve(stream)
        named = entry.name
        while named and named not in self._named:
            named = os.path.dirname(named)
        if named not in self._named and (outputs.paths is not None or "/" in entry.name):
            raise transfer_failure("output", "writing to", entry.name, errno.EPERM, "The job did not ask for it")
        target = self._named.get(named, "")
        base, rest = self._resolve(target), entry.name[len(named) :].lstrip("/")
        if not rest:
            into_folder = entry.kind == "file" and target != named and (target.endswith("/") or os.path.isdir(base))
            if not into_folder:
                return base
            rest = os.path.basename(entry.name)
        return _inside(base, rest, is_folder=entry.kind == "folder")

    def _resolve(self, target: str) -> str:
        if target.startswith("file://"):
            target = urllib.parse.unquote(target.removeprefix("file://"), errors="surrogateescape")
        elif URL.match(target):
            raise transfer_failure("output", "writing to", target, errno.ENOTSUP, "Outputs can go only to file URLs")
        with blaming("output", "writing to", target):
            return os.path.realpath(os.path.join(self._outputs.folder, target))


def _inside(base: str, name: str, *, is_folder: bool) -> str:
    """A link that leads out of `base` is replaced if it has a file's own name, and otherwise refused."""
    path = os.path.join(base, name)
    folder, last = os.path.split(path)
    candidates = [os.path.realpath(path)] + ([] if is_folder else [os.path.join(os.path.realpath(folder), last)])
    for candidate in candidates:
        if candidate.startswith(os.path.join(base, "")) or (candidate == os.devnull and not is_folder):
            return candidate
    raise transfer_failure("output", "writing to", path, errno.EPERM, f"A link on the way leads out of {base}")


class Staging:
    def __init__(self, task: TaskId) -> None:
        self._prefix = ".roost-{}.{}.{}.{}-".format(*task)  # The same on every try, so a crash leaves no litter.
        self._count = 0
        self._drafts: dict[str, str] = {}  # Their destinations.
        self._unsynced: list[tuple[int, str]] = []  # Drafts that are still open, with their destinations.
        self.changed: set[str] = set()  # Folders.

    def unpack(self, source: BinaryIO, outputs: Outputs) -> None:
        places, reader = Places(outputs), Reader(source, "output")
        for entry in reader:
            if (path := places.of(entry)) is None:
                continue
            if entry.kind == "folder":
                self._make_folder(path)
            elif entry.kind == "file":
                self._write(reader, path, entry.mode & 0o777)
            else:
                self._write(reader, path, 0o666 & ~(DEFAULT_UMASK if outputs.umask is None else outputs.umask))

    def _make_folder(self, path: str) -> None:
        above = path
        while not os.path.isdir(above):
            self.changed.add(above := os.path.dirname(above))
        if above != path:
            with blaming("output", "writing to", path):
                os.makedirs(path, exist_ok=True)

    def _write(self, reader: Reader, path: str, mode: int) -> None:
        folder = os.path.dirname(path)
        self._make_folder(folder)
        with blaming("output", "writing to", path):
            special = _is_special(path)
        if special:
            _write_through(reader, path)
            return
        if len(self._unsynced) >= MOST_OPEN_DRAFTS:
            self.sync()
        self._count += 1
        draft = os.path.join(folder, f"{self._prefix}{self._count}")
        with blaming("output", "writing to", path):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self._drafts[draft] = path
        self._unsynced.append((descriptor, path))
        self.changed.add(folder)
        reader.copy(descriptor, path)
        with contextlib.suppress(OSError):  # Some file systems have no modes.
            os.fchmod(descriptor, mode)
        # This starts the writing to disk without waiting for it. One commit of the journal then serves many syncs.
        with contextlib.suppress(OSError):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    def sync(self) -> None:
        while self._unsynced:
            descriptor, path = self._unsynced.pop()
            with blaming("output", "writing to", path), open(descriptor, "wb", buffering=0):
                os.fsync(descriptor)

    def commit(self) -> None:
        for draft, path in list(self._drafts.items()):
            with blaming("output", "writing to", path):
                os.replace(draft, path)
            del self._drafts[draft]

    def discard(self) -> None:
        while self._unsynced:
            with contextlib.suppress(OSError):
                os.close(self._unsynced.pop()[0])
        while self._drafts:
            with contextlib.suppress(OSError):
                os.unlink(self._drafts.popitem()[0])


def _write_through(reader: Reader, path: str) -> None:
    """A device or FIFO is written to, never replaced. A folder fails here."""
    with blaming("output", "writing to", path):
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        os.set_blocking(descriptor, True)
        reader.copy(descriptor, path)
    finally:
        os.close(descriptor)


def _is_special(path: str) -> bool:
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISLNK(mode))


def sync_folder(path: str) -> None:
    """Where that can be done: we may not be allowed to read it, and not every file system syncs folders."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

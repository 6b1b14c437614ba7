"""Archives that wait on the server: outputs until they are delivered, and checkpoints until the next attempt.

They are files in the home, unless another server may have to go on with them: then they are in the store.
"""

import asyncio
import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator
from typing import Protocol

from roost.core.ad import JobAd
from roost.core.codec import encode
from roost.core.pool import Pool
from roost.core.reports import TaskId
from roost.errors import RefusedError
from roost.server.peer import CHUNK, Peer
from roost.server.spooled_inputs import spooled_jobs
from roost.store import archives
from roost.store.archives import Archives


class Draft(Protocol):
    def write(self, data: bytes, /) -> int: ...

    def discard(self) -> None:
        """Harmless once it has been kept."""


class _DraftFile:
    def __init__(self, folder: str) -> None:
        descriptor, self.path = tempfile.mkstemp(dir=folder)
        self._file = open(descriptor, "wb")  # noqa: SIM115 - `discard` closes it.
        self.write = self._file.write

    def sync(self) -> None:
        self._file.flush()
        os.fdatasync(self._file.fileno())

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.path)


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def outputs(self, task: TaskId) -> str:
        return self._path(".".join(map(str, task)))

    def checkpoint(self, cluster: int, index: int) -> str:
        return self._path(f"{cluster}.{index}")

    def inputs(self, node: str, owner: str, folder: str) -> str:
        """See `spooled_inputs`."""
        return self._path(hashlib.sha256(encode((node, owner, folder))).hexdigest())

    def holds(self, path: str) -> bool:
        return os.path.exists(path)

    def drop(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)

    def drop_unless_wanted(self, pool: Pool, task: TaskId) -> None:
        """For an archive that may belong to an attempt that was given up long ago."""
        job = pool.find(task[0], task[1])
        if job is None or job.attempts != task[2]:
            self.drop(self.outputs(task))

    def tidy(self, pool: Pool) -> None:
        """Delete what a crash left between a commit and its effects."""
        wanted: set[str] = set()
        for submission in pool.submissions.values():
            origin = submission.origin
            wanted.update(
                self.inputs(origin.node, origin.owner, JobAd(it).text("Iwd")) for it in spooled_jobs(submission)
            )
            for job in submission.jobs.values():
                wanted.add(self.checkpoint(submission.cluster, job.index))
                for rank, share in enumerate(job.attempt.shares if job.attempt else ()):
                    if share.live or share.spooled:
                        wanted.add(self.outputs(job.task(rank)))
        self._keep_only(wanted)

    def take_in(self, stored: Archives) -> None:
        """Make files of the archives that `roost store copy` has put in the store."""
        for name in stored.names():
            draft = _DraftFile(self._folder)
            try:
                for piece in stored.read(name)[1]:
                    draft.write(piece)
                draft.sync()
                os.replace(draft.path, self._path(name))
            finally:
                draft.discard()
            self._sync_folder()
            stored.drop(name)

    async def receive(self, peer: Peer) -> Draft:
        """Returns a draft that is whole, for the caller to discard."""
        draft = self._draft()
        with contextlib.ExitStack() as unless_whole:
            unless_whole.callback(draft.discard)
            try:
                while left := int(await peer.read_line()):
                    while left > 0:
                        left -= draft.write(await peer.reader.readexactly(min(left, CHUNK)))
                if isinstance(draft, _DraftFile):
                    await asyncio.to_thread(draft.sync)
            except (ValueError, asyncio.IncompleteReadError, OSError) as error:
                raise RefusedError("busy", f"the server could not take the archive: {error}") from None
            unless_whole.pop_all()
        return draft

    async def keep(self, draft: Draft, path: str) -> None:
        assert isinstance(draft, _DraftFile)
        os.replace(draft.path, path)
        await asyncio.to_thread(self._sync_folder)

    async def send(self, peer: Peer, path: str) -> None:
        with contextlib.ExitStack() as stack:
            try:
                size, pieces = stack.enter_context(self._reading(path))
            except FileNotFoundError:
                raise RefusedError("wrong_state", "the server has no such archive") from None
            await peer.send({"ok": {"size": size}})
            for data in pieces:
                peer.writer.write(data)
                await peer.writer.drain()
                await asyncio.sleep(0)

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def _draft(self) -> Draft:
        return _DraftFile(self._folder)

    @contextlib.contextmanager
    def _reading(self, path: str) -> Iterator[tuple[int, Iterator[bytes]]]:
        with open(path, "rb") as file:
            yield os.fstat(file.fileno()).st_size, iter(lambda: file.read(CHUNK), b"")

    def _keep_only(self, paths: set[str]) -> None:
        for path in set(map(self._path, os.listdir(self._folder))) - paths:
            self.drop(path)

    def _sync_folder(self) -> None:
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class StoredSpool(Spool):
    def __init__(self, stored: Archives) -> None:
        self._stored = stored

    def drop(self, path: str) -> None:
        self._stored.drop(path)

    def holds(self, path: str) -> bool:
        return path in self._stored

    def take_in(self, stored: Archives) -> None:
        """They are where they belong."""

    async def keep(self, draft: Draft, path: str) -> None:
        assert isinstance(draft, archives.Draft)
        self._stored.keep(draft, path)

    def _path(self, name: str) -> str:
        return name

    def _draft(self) -> Draft:
        return self._stored.draft()

    @contextlib.contextmanager
    def _reading(self, path: str) -> Iterator[tuple[int, Iterator[bytes]]]:
        yield self._stored.read(path)

    def _keep_only(self, paths: set[str]) -> None:
        self._stored.keep_only(paths)

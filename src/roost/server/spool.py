"""Archives that wait on the server: outputs until they are delivered, and checkpoints until the next attempt."""

import asyncio
import contextlib
import os
import tempfile

from roost.core.pool import Pool
from roost.core.reports import TaskId
from roost.errors import RefusedError
from roost.server.peer import CHUNK, Peer


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def outputs(self, task: TaskId) -> str:
        return f"{self._folder}/{'.'.join(map(str, task))}"

    def checkpoint(self, cluster: int, index: int) -> str:
        return f"{self._folder}/{cluster}.{index}"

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
        wanted = set()
        for submission in pool.submissions.values():
            for job in submission.jobs.values():
                wanted.add(self.checkpoint(submission.cluster, job.index))
                for rank, share in enumerate(job.attempt.shares if job.attempt else ()):
                    if share.live or share.spooled:
                        wanted.add(self.outputs(job.task(rank)))
        for path in {f"{self._folder}/{name}" for name in os.listdir(self._folder)} - wanted:
            self.drop(path)

    async def receive(self, peer: Peer) -> str:
        """Returns the path of a draft that is whole and on disk."""
        descriptor, draft = tempfile.mkstemp(dir=self._folder)
        try:
            with open(descriptor, "wb") as file:
                while left := int(await peer.read_line()):
                    while left > 0:
                        data = await peer.reader.readexactly(min(left, CHUNK))
                        left -= file.write(data)
                file.flush()
                await asyncio.to_thread(os.fdatasync, descriptor)
        except (ValueError, asyncio.IncompleteReadError, OSError) as error:
            self.drop(draft)
            raise RefusedError("busy", f"the server could not take the archive: {error}") from None
        return draft

    async def keep(self, draft: str, path: str) -> None:
        os.replace(draft, path)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            await asyncio.to_thread(os.fsync, folder)
        finally:
            os.close(folder)

    async def send(self, peer: Peer, path: str) -> None:
        try:
            file = open(path, "rb")  # noqa: SIM115 - Only its opening is a refusal.
        except FileNotFoundError:
            raise RefusedError("wrong_state", "the server has no such archive") from None
        with file:
            await peer.send({"ok": {"size": os.fstat(file.fileno()).st_size}})
            while data := file.read(CHUNK):
                peer.writer.write(data)
                await peer.writer.drain()
                await asyncio.sleep(0)

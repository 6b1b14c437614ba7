"""The execute node's side of file transfer: fill a task's scratch folder, and gather what it has made.

Whatever here touches the network is run as one of the keeper's errands.
"""

import contextlib
import errno
import os
import socket
import stat
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from roost.core.reports import TaskId, Trouble
from roost.home import Home
from roost.protocol.launch import Inputs, Launch, Outputs
from roost.protocol.link import INLINE_ARCHIVE_LIMIT
from roost.worker.files import spool
from roost.worker.files.archive import Entry, Item, pack
from roost.worker.files.cache import Cache
from roost.worker.files.intake import Intake
from roost.worker.files.listing import expand, file_item
from roost.worker.files.streams import StreamSender
from roost.worker.program import Programs
from roost.worker.scratch import JOB_AD, MACHINE_AD, backdate
from roost.worker.trouble import TroubleError, blaming, transfer_failure

StreamName = Literal["stdout", "stderr"]
ENTRY_OVERHEAD = 40


class Parcel:
    """Files to be sent. One that cannot be read is left out and becomes the `trouble`, so the rest still arrive."""

    def __init__(self, home: Home, task: TaskId) -> None:
        self._home, self._task = home, task
        self._items: list[Item] = []
        self.size = 0
        self.trouble: Trouble | None = None

    def add(self, items: Iterator[Item]) -> None:
        try:
            for item in items:
                if item.entry.size and not os.access(item.source, os.R_OK):
                    self.trouble = (
                        self.trouble or transfer_failure("output", "reading from", item.source, errno.EACCES).trouble
                    )
                else:
                    self._items.append(item)
                    self.size += item.entry.size
        except TroubleError as error:
            self.trouble = self.trouble or error.trouble

    def inline(self) -> bytes | None:
        """The archive, if it is small."""
        if self.size + ENTRY_OVERHEAD * len(self._items) > INLINE_ARCHIVE_LIMIT:
            return None
        archive = b"".join(pack(self._items, "output"))
        return archive if len(archive) <= INLINE_ARCHIVE_LIMIT else None

    def upload(self, kind: Literal["outputs", "checkpoint"]) -> int | None:
        def send(sock: socket.socket) -> int:
            return spool.send_archive(sock, pack(self._items, "output"))

        return spool.persist(self._home, "output", send, "upload", task=self._task, kind=kind)


class Sandbox:
    def __init__(
        self, home: Home, task: TaskId, launch: Launch, scratch: str, programs: Programs, cache: Cache
    ) -> None:
        self._home, self._task, self._launch, self._scratch = home, task, launch, scratch
        self._stock: dict[str, tuple[int, int, int]] = {}
        self._streams: dict[StreamName, str] = {}  # Those that we spool, and where.
        stdout, stderr = programs.stream_paths(launch)
        if launch.stdout.via != "direct":
            self._streams["stdout"] = stdout
        if launch.stderr.via != "direct" and stderr != stdout:
            self._streams["stderr"] = stderr
        alone = launch.inputs is not None and launch.inputs.alone
        self._cache, self._intake = cache, Intake(scratch, cache, dict(self._streams.items()), alone=alone)

    # Coming in

    def fetch_quickly(self, inputs: Inputs, listing: bytes | None) -> int | None:
        """The size of the inputs, or None if they take an errand."""
        if not inputs.has_files:
            return None if inputs.urls else 0
        self._cache.join()
        return None if listing is None or inputs.urls else self._intake.fill_quickly(listing)

    def fetch_inputs(self, inputs: Inputs) -> int | None:
        size: int | None = 0
        if inputs.has_files:
            size = spool.persist(self._home, "input", self._intake.fill, "fetchinputs", task=self._task)
        if inputs.urls and size is not None:
            from roost.worker.files.urls import download  # HTTP and TLS are large, and seldom needed.

            size += sum(download(url, self._scratch, executable=url == inputs.executable) for url in inputs.urls)
        return size

    def fetch_checkpoint(self) -> int | None:
        return spool.persist(self._home, "input", self._intake.fill, "download", task=self._task, kind="checkpoint")

    def take_stock(self) -> None:
        """Note what is there, to tell later what is new or changed."""
        for name in os.listdir(self._scratch):
            if name not in (JOB_AD, MACHINE_AD):
                self._stock[name] = backdate(f"{self._scratch}/{name}")

    # Going out

    def live_streams(self) -> list[Callable[[], int | None]]:
        live = {"stdout": self._launch.stdout.via == "live", "stderr": self._launch.stderr.via == "live"}
        return [
            StreamSender(self._home, self._task, name, path).run for name, path in self._streams.items() if live[name]
        ]

    def outputs(self, outputs: Outputs, exit_code: int | None) -> Parcel:
        paths = outputs.paths if outputs.only_on_exit_code in (None, exit_code) else []
        if paths:  # People list the job's standard output too, which is not in the scratch folder by that name.
            streams = {os.path.basename(path) for path in (outputs.stdout, outputs.stderr) if path}
            paths = [path for path in paths if path not in streams or os.path.lexists(f"{self._scratch}/{path}")]
        return self._gather(paths, preserve=outputs.preserve_paths)

    def checkpoint_upload(self, *, strict: bool) -> Callable[[], int | None]:
        """Files keep their places. A missing one is a fault only if `strict` and it is listed for checkpoints."""
        launch = self._launch
        paths = launch.checkpoint_paths
        if paths is None and launch.outputs:
            paths, strict = launch.outputs.paths, False
        parcel = self._gather(paths, preserve=True)
        if strict and (trouble := parcel.trouble):
            raise TroubleError(trouble.step, trouble.errno, trouble.text)
        return partial(parcel.upload, "checkpoint")

    def _gather(self, paths: list[str] | None, *, preserve: bool) -> Parcel:
        parcel = Parcel(self._home, self._task)
        if paths is None:
            parcel.add(self._new_and_changed())
        for path in paths or ():
            parcel.add(expand(self._scratch, path, "output", preserve=preserve))
        parcel.add(self._spooled_streams())
        return parcel

    def _spooled_streams(self) -> Iterator[Item]:
        for name, path in self._streams.items():
            with contextlib.suppress(FileNotFoundError):  # A task with no program has none.
                yield Item(Entry(name, size=os.stat(path).st_size), path)

    def _new_and_changed(self) -> Iterator[Item]:
        executable = self._launch.inputs.executable if self._launch.inputs else None
        with blaming("output", "reading from", self._scratch):
            names = set(os.listdir(self._scratch)) - {JOB_AD, MACHINE_AD, os.path.basename(executable or "")}
        for name in sorted(names):
            with contextlib.suppress(OSError):  # A link to nowhere.
                found = os.stat(path := f"{self._scratch}/{name}")
                inode, _, changed_ns = self._stock.get(name, (0, 0, 0))
                if stat.S_ISREG(found.st_mode) and (found.st_ino, found.st_mtime_ns) != (inode, changed_ns):
                    yield file_item(path, name, found)

"""Follow a user log as it grows, plain or XML, whoever wrote it and whether or not a pool is running.

The kernel wakes us when a local writer appends. It knows nothing of a writer across NFS, so we also look a few times a
second, and open the file anew each time: that is what makes an NFS client ask its server.
"""

from __future__ import annotations

import os
import re
import select

from roost.client.command import open_file
from roost.condor.limits import MAX_EVENT_BYTES
from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

SUBMIT, EXECUTE, EVICTED, TERMINATED, ABORTED, SUSPENDED, UNSUSPENDED, HELD, RELEASED = 0, 1, 4, 5, 9, 10, 11, 12, 13
RECONNECT_FAILED = 24

CHUNK_BYTES = 2**20
LOOK_EVERY_S = 0.25
IN_MODIFY = 2
END, XML_END = b"\n...\n", b"\n</c>\n"
HEADER = re.compile(rb"(\d{3}) \((\d{1,18})\.(-?\d{1,18})\.")
XML_FIELDS = (b"EventTypeNumber", b"Cluster", b"Proc")
# By number, the MyType of the events that Roost writes.
KINDS = {
    0: "SubmitEvent", 1: "ExecuteEvent", 4: "JobEvictedEvent", 5: "JobTerminatedEvent", 6: "JobImageSizeEvent",
    9: "JobAbortedEvent", 10: "JobSuspendedEvent", 11: "JobUnsuspendedEvent", 12: "JobHeldEvent",
    13: "JobReleaseEvent", 21: "RemoteErrorEvent", 22: "JobDisconnectedEvent", 23: "JobReconnectedEvent",
    24: "JobReconnectFailedEvent", 33: "AttributeUpdateEvent", 40: "FileTransferEvent",
}  # fmt: skip


class LogReader:
    def __init__(self, path: str) -> None:
        """Raises OSError if the log cannot be read."""
        self.path = path
        self._offset = 0
        self._unfinished = b""
        self._changes: int | None = None
        self._watch: Callable[[], object] = lambda: None
        with open_file(path) as file:
            self._inode = os.fstat(file.fileno()).st_ino

    def events(self) -> Iterator[tuple[int, int, int, bytes]]:
        """The whole events that are new: their number, cluster, index and text."""
        for chunk in self._chunks():
            *texts, self._unfinished = (self._unfinished + chunk).replace(XML_END, END).split(END)
            for text in texts:
                if header := HEADER.match(text):
                    yield int(header[1]), int(header[2]), int(header[3]), text
                elif len(fields := _xml_fields(text)) == len(XML_FIELDS):
                    yield fields[0], fields[1], fields[2], text
                else:
                    raise self._not_a_log()
            if len(self._unfinished) > MAX_EVENT_BYTES or not _could_begin_event(self._unfinished):
                raise self._not_a_log()

    def wait(self, timeout_s: float) -> None:
        """Return when the log may have grown."""
        if self._changes is None:
            self._start_watching()  # It may have grown since it was read, and we would never hear of that.
            return
        changes = [self._changes] if self._changes >= 0 else []
        if select.select(changes, [], [], min(timeout_s, LOOK_EVERY_S))[0]:
            os.read(self._changes, 65536)

    def close(self) -> None:
        """Give back the watch that `wait` took: a user has only so many."""
        if self._changes is not None and self._changes >= 0:
            os.close(self._changes)
        self._changes, self._watch = None, lambda: None

    def _not_a_log(self) -> InputError:
        return InputError(
            "this is not a user log, or something else has written to it",
            where=self.path,
            fix="name the file that `log` names in the submit file, and keep `output` and `error` apart from it",
        )

    def _chunks(self) -> Iterator[bytes]:
        try:
            file = open(self.path, "rb", buffering=0)  # noqa: SIM115
        except FileNotFoundError:  # Deleted. The next event will make it again.
            return
        with file:
            status = os.fstat(file.fileno())
            if status.st_ino != self._inode or status.st_size < self._offset:
                self._inode, self._offset, self._unfinished = status.st_ino, 0, b""
                self._watch()
            while chunk := os.pread(file.fileno(), CHUNK_BYTES, self._offset):
                self._offset += len(chunk)
                yield chunk

    def _start_watching(self) -> None:
        """If the user has run out of inotify instances, these calls fail, and the regular looks remain."""
        import ctypes

        libc = ctypes.CDLL(None)
        self._changes = libc.inotify_init1(os.O_CLOEXEC)
        self._watch = lambda: libc.inotify_add_watch(self._changes, os.fsencode(self.path), IN_MODIFY)
        self._watch()


def whole_text(event: bytes) -> str:
    """An event as it stands in the log."""
    return os.fsdecode(event + (XML_END if event.startswith(b"<") else END))


def batch_name(event: bytes) -> str | None:
    """The name in the notes of event 000."""
    found = re.search(rb'JobBatchName = "((?:[^"\\]|\\.)*+)"', event)
    return found and os.fsdecode(found[1].decode("unicode_escape", "replace").encode("latin-1", "replace"))


def _could_begin_event(text: bytes) -> bool:
    start = text[:5]
    return start.startswith(b"<") or bool(re.fullmatch(rb"\d{0,3}|\d{3} \(?", start))


def _xml_fields(text: bytes) -> list[int]:
    found = (re.search(rb'<a n="%b"><i>(-?\d{1,18})</i>' % name, text) for name in XML_FIELDS)
    return [int(field[1]) for field in found if field]

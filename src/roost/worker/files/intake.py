"""Fill a scratch folder from a listing of inputs (see `supply`), taking from the cache whatever is there."""

import contextlib
import io
import os
import socket
import stat
from collections import deque
from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

from roost.core.codec import encode
from roost.worker.files import spool
from roost.worker.files.archive import Entry, Reader
from roost.worker.files.cache import Cache, Draft, UnderWayError
from roost.worker.scratch import UMASK, spare_for
from roost.worker.trouble import blaming

QUICK_BYTES = 4 * 1024**2  # So much is copied in a few milliseconds.
HUGE_BYTES = 256 * 1024**2  # Writing this twice is a real delay, so a lone job's file is kept only at second sight.
FILES_PER_REQUEST = 200  # Each holds a descriptor meanwhile.


class Offer(NamedTuple):
    place: int  # Among the listing's offers.
    entry: Entry


class Intake:
    """Each way of filling returns the size of the inputs. `streams` says where a checkpoint's stdout and stderr go."""

    def __init__(self, scratch: str, cache: Cache, streams: Mapping[str, str], *, alone: bool) -> None:
        self._scratch, self._cache, self._streams, self._alone = scratch, cache, streams, alone

    def fill_quickly(self, listing: bytes) -> int | None:
        """None if that would take the network, or long."""
        size, offers = self._unpack(io.BytesIO(listing))
        return size if size <= QUICK_BYTES and all(self._copy(offer.entry) for offer in offers) else None

    def fill(self, sock: socket.socket) -> int:
        with spool.reading(sock) as source:
            size, offers = self._unpack(source)
            while offers:
                under_way: deque[Offer] = deque()
                while offers:
                    self._fetch_some(sock, source, offers, under_way)
                if offers := under_way:
                    self._cache.wait_for(offers[0].entry.version)
        return size

    def _unpack(self, source: BinaryIO) -> tuple[int, deque[Offer]]:
        """Write what is present and return what is offered. Of two entries with one name, the later counts."""
        reader = Reader(source, "input")
        offers: dict[str, Offer] = {}
        size = offered = 0
        for entry in reader:
            size += entry.size
            path = f"{self._scratch}/{entry.name}"
            if entry.kind == "offer":
                offers[entry.name] = Offer(offered, entry)
                offered += 1
            elif entry.kind == "folder":
                with blaming("input", "writing to", path):
                    os.makedirs(path, entry.mode | 0o700, exist_ok=True)
            elif entry.kind == "file":
                offers.pop(entry.name, None)
                with _created(path, entry.mode) as target:
                    reader.copy(target, path)
            elif entry.kind in self._streams:
                with _created(path := self._streams[entry.kind], 0o644) as target:
                    reader.copy(target, path)
        return size, deque(offers.values())

    def _copy(self, entry: Entry) -> bool:
        path = f"{self._scratch}/{entry.name}"
        if entry.mode & stat.S_IXUSR and self._copy_over_spare(entry, path):
            return True
        with _created(path, entry.mode) as target:
            return self._cache.copy(entry.version, entry.size, target)

    def _copy_over_spare(self, entry: Entry, path: str) -> bool:
        with contextlib.suppress(OSError), open(spare := spare_for(self._scratch), "r+b", buffering=0) as target:
            if self._cache.copy(entry.version, entry.size, target.fileno()):
                target.truncate(entry.size)
                os.fchmod(target.fileno(), entry.mode & 0o777 & ~UMASK)
                os.rename(spare, path)
                return True
        return False

    def _fetch_some(self, sock: socket.socket, source: BinaryIO, offers: deque[Offer], under_way: deque[Offer]) -> None:
        """Take offers from the front. Those that someone else is fetching are moved to `under_way`."""
        wanted: list[tuple[Offer, Draft | None]] = []
        try:
            while offers and len(wanted) < FILES_PER_REQUEST:
                _, entry = offer = offers.popleft()
                try:
                    if not self._cache.has(entry.version, entry.size):
                        wanted.append((offer, self._claim(entry)))
                    elif not self._copy(entry):
                        wanted.append((offer, None))
                except UnderWayError:
                    under_way.append(offer)
            if wanted:
                sock.sendall(encode([offer.place for offer, _ in wanted]) + b"\n")
            for offer, draft in wanted:
                self._receive(source, offer.entry, draft)
        finally:
            for _, draft in wanted:
                if draft:
                    draft.close()

    def _claim(self, entry: Entry) -> Draft | None:
        if self._alone and entry.size >= HUGE_BYTES and not self._cache.seen_before(entry.version):
            return None
        return self._cache.claim(entry.version, entry.size)

    def _receive(self, source: BinaryIO, offered: Entry, draft: Draft | None) -> None:
        """Into scratch and the cache at once, since the job may change its copy as soon as it starts."""
        reader, path, version = Reader(source, "input"), f"{self._scratch}/{offered.name}", None
        for entry in reader:
            version = entry.version
            with _created(path, offered.mode) as target:
                reader.copy(target, path, draft.write if draft else None)
        if draft:
            draft.close(keep=version == offered.version)


@contextlib.contextmanager
def _created(path: str, mode: int) -> Iterator[int]:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with blaming("input", "writing to", path):
        try:
            descriptor = os.open(path, flags, mode & 0o777)
        except (FileExistsError, FileNotFoundError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
            descriptor = os.open(path, flags, mode & 0o777)
    try:
        yield descriptor
    finally:
        os.close(descriptor)

"""The form in which files travel: for each a line of JSON and then its bytes, and a last line that says "end".

Unlike tar, it can carry the reason why the sender gave up, and a cut is never mistaken for the end. It holds only
files and folders, never links, and its names are checked on reading, so unpacking cannot leave the target folder.
"""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, BinaryIO, Literal

from msgspec import Meta, Struct

from roost.core.codec import Decoder, encode
from roost.errors import quote
from roost.worker.trouble import Step, TroubleError, blaming, transfer_failure

BLOCK = 256 * 1024
HEADER_LIMIT = 64 * 1024

# An "offer" is a file whose bytes do not follow: see `supply`.
Kind = Literal["file", "folder", "offer", "stdout", "stderr", "trouble", "end"]


class Entry(Struct, array_like=True):
    kind: Kind
    name: str = ""  # For "trouble", its text.
    mode: int = 0  # For "trouble", its errno.
    size: int = 0
    version: Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,32}\Z")] = ""  # It names a file in the cache.


class Item(Struct):
    """An entry, and where its sender finds it."""

    entry: Entry
    source: str


_decode_entry: Decoder[Entry] = Decoder(Entry)


def header(entry: Entry) -> bytes:
    return encode(entry) + b"\n"


END = header(Entry("end"))


def pack(items: Iterable[Item], step: Step) -> Iterator[bytes]:
    """The archive, piece by piece. An unreadable file raises TroubleError, but only between entries."""
    for item in items:
        yield from pack_item(item, step)
    yield END


def pack_item(item: Item, step: Step) -> Iterator[bytes]:
    if not (left := item.entry.size):
        yield header(item.entry)
        return
    with blaming(step, "reading from", item.source):
        descriptor = os.open(item.source, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield header(item.entry)
        while left:
            with blaming(step, "reading from", item.source):
                block = os.read(descriptor, min(left, BLOCK))
            if not block:
                raise shrinkage(step, item.source)
            left -= len(block)
            yield block
    except TroubleError:
        yield from padding(left)
        raise
    finally:
        os.close(descriptor)


def shrinkage(step: Step, path: str) -> TroubleError:
    return transfer_failure(step, "reading from", path, errno.EIO, "It shrank while it was sent")


def padding(size: int) -> Iterator[bytes]:
    """In place of bytes that a header has promised and that cannot be read."""
    for done in range(0, size, BLOCK):
        yield bytes(min(size - done, BLOCK))


def in_blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces, so that many small files do not cost a write each."""
    pending = b""
    for piece in pieces:
        pending += piece
        if len(pending) >= BLOCK // 8:
            yield pending
            pending = b""
    if pending:
        yield pending


class Reader:
    """Iterate over the entries, and `copy` the bytes of each before taking the next. A cut raises EOFError."""

    def __init__(self, source: BinaryIO, step: Step) -> None:
        self._source, self._step = source, step
        self._left = 0

    def __iter__(self) -> Iterator[Entry]:
        while (entry := self._next()).kind != "end":
            if entry.kind == "trouble":
                raise TroubleError(self._step, entry.mode, entry.name)
            if entry.kind in ("file", "folder", "offer") and not is_confined(entry.name):
                raise TroubleError(self._step, errno.EPERM, f"the name {quote(entry.name)} leaves the job's folder")
            self._left = 0 if entry.kind == "offer" else max(entry.size, 0)
            yield entry
            self._drain(len)

    def copy(self, descriptor: int, path: str, also: Callable[[bytes], None] | None = None) -> None:
        """`path` is what the descriptor is called if it cannot be written. `also` sees each block."""

        def write(block: bytes) -> None:
            with blaming(self._step, "writing to", path):
                write_all(descriptor, block)
            if also:
                also(block)

        self._drain(write)

    def _drain(self, take: Callable[[bytes], object]) -> None:
        while self._left:
            if not (block := self._source.read(min(self._left, BLOCK))):
                raise EOFError
            self._left -= len(block)
            take(block)

    def _next(self) -> Entry:
        line = self._source.readline(HEADER_LIMIT)
        if not line.endswith(b"\n") and len(line) < HEADER_LIMIT:
            raise EOFError
        try:
            return _decode_entry(line)
        except ValueError:
            raise TroubleError(self._step, errno.EBADMSG, "the archive of files is damaged") from None


def is_confined(name: str) -> bool:
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]

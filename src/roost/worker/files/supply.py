"""The submit node's side of a task's inputs.

First comes the *listing*: an archive in which only folders and tiny files are present. Any other file is an offer
that names its version, so that an execute node which has that version need not ask for it.

A version is made of the file's identity, size and times. Two changes within one tick of the file system's clock can
leave all of those alike, so a file that has just changed is read only once that tick is over. A program that still has
it open can go on writing without moving its times, so then it is sent as no version at all, and nobody keeps it.
"""

import contextlib
import errno
import fcntl
import hashlib
import os
import signal
import socket
import time
from collections.abc import Iterator
from typing import BinaryIO

from roost.core.codec import Decoder
from roost.protocol.launch import Inputs
from roost.worker.files.archive import END, Entry, Item, header, in_blocks, pack_item, padding, shrinkage
from roost.worker.files.listing import input_items
from roost.worker.trouble import TroubleError, blaming, transfer_failure

TINY_FILE = 4096
TINY_FILES_IN_ALL = 16 * 1024
SHORT_LISTING = 48 * 1024
REQUEST_LIMIT = 64 * 1024
READ_AHEAD = 1024 * 1024
FRESH_S = 60  # By then the kernel has written the file back, and notices the next write even through a memory map.
TICK_S, COARSE_TICK_S = 0.02, 2.0  # The second is for file systems that count in whole seconds.

_decode_wanted: Decoder[list[int]] = Decoder(list[int])


class Supply:
    """`origin` tells this submit node from others, whose files may have the same inode and times."""

    def __init__(self, origin: bytes, inputs: Inputs) -> None:
        self._origin, self._inputs = origin, inputs
        self._offers: list[Item] = []
        self._settled_at = 0.0

    def short_listing(self) -> bytes | None:
        """None if it is too long for the link. None after trouble too: a file may yet appear before the task starts."""
        listing = bytearray()
        try:
            for piece in self._listing():
                listing += piece
                if len(listing) > SHORT_LISTING:
                    return None
        except TroubleError:
            return None
        return bytes(listing)

    def serve(self, sock: socket.socket) -> None:
        """Send the listing. Then each line asks for some offers by their places, and each gets an archive to itself."""
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, READ_AHEAD)
        for block in in_blocks(self.listing_or_excuse()):
            sock.sendall(block)
        with sock.makefile("rb") as requests:
            while line := requests.readline(REQUEST_LIMIT):
                time.sleep(max(0.0, self._settled_at - time.monotonic()))
                try:
                    wanted = [self._offers[place] for place in _decode_wanted(line)]
                except (ValueError, IndexError):
                    raise EOFError("the execute node asked for something that was not on offer") from None
                try:
                    for item in wanted:
                        self._send(sock, item)
                except TroubleError as error:
                    sock.sendall(_excuse(error))

    def listing_or_excuse(self, *, whole: bool = False) -> Iterator[bytes]:
        try:
            yield from self._listing(whole=whole)
        except TroubleError as error:
            yield _excuse(error)

    def _listing(self, *, whole: bool = False) -> Iterator[bytes]:
        room = TINY_FILES_IN_ALL
        for item in input_items(self._inputs):
            if whole or item.entry.size <= min(TINY_FILE, room):
                room -= item.entry.size
                yield from pack_item(item, "input")
            else:
                yield header(self._offer(item))
        yield END

    def _offer(self, item: Item) -> Entry:
        with _opened(item.source) as (_, found):
            item.entry = Entry("offer", item.entry.name, item.entry.mode, found.st_size, self._version(found))
        if _is_fresh(found):
            tick_s = TICK_S if found.st_ctime_ns % 1_000_000_000 else COARSE_TICK_S
            self._settled_at = max(self._settled_at, time.monotonic() + tick_s)
        self._offers.append(item)
        return item.entry

    def _version(self, found: os.stat_result) -> str:
        facts = b"%d %d %d %d %d" % (found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        return hashlib.blake2b(facts, key=self._origin, digest_size=16).hexdigest()

    def _send(self, sock: socket.socket, item: Item) -> None:
        """The file as it is now, which may not be the version that was offered."""
        with _opened(item.source) as (file, found):
            version = "" if _is_fresh(found) and _has_writers(file) else self._version(found)
            sock.sendall(header(Entry("file", item.entry.name, item.entry.mode, found.st_size, version)))
            trouble = shrinkage("input", item.source)
            try:
                if not found.st_size or sock.sendfile(file, 0, found.st_size) == found.st_size:
                    sock.sendall(END)
                    return
            except ConnectionError:
                raise
            except OSError as error:
                trouble = transfer_failure("input", "reading from", item.source, error.errno or errno.EIO)
            for block in padding(found.st_size - file.tell()):
                sock.sendall(block)
            raise trouble


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[BinaryIO, os.stat_result]]:
    """On NFS, only opening a file makes sure that what we learn of it is up to date."""
    with contextlib.ExitStack() as stack:
        with blaming("input", "reading from", path):
            file = stack.enter_context(open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0))
            found = os.fstat(file.fileno())
        yield file, found


def _is_fresh(found: os.stat_result) -> bool:
    return time.time() - found.st_ctime < FRESH_S


def _has_writers(file: BinaryIO) -> bool:
    """The kernel grants a read lease only on a file that nobody has open for writing. See fcntl(2)."""
    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # A writer that comes just now would kill us with SIGIO.
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)  # Otherwise we may not ask: the file is another user's, say.
    return False


def _excuse(error: TroubleError) -> bytes:
    return header(Entry("trouble", error.trouble.text, error.trouble.errno))

"""Looking at an owner's files to explain a job or show its output. Each answer begins with a line of JSON."""

import contextlib
import glob
import os
import socket
import stat
from typing import BinaryIO

from roost.core.codec import encode
from roost.worker.files.archive import BLOCK


def send_tail(sock: socket.socket, path: str, most_bytes: int) -> None:
    try:
        answer = {"text": _tail(os.path.expanduser(path), most_bytes).decode(errors="replace")}
    except (OSError, ValueError) as error:
        answer = {"error": _cause(error)}
    sock.sendall(encode(answer) + b"\n")


def send_file(sock: socket.socket, path: str, offset: int | None, lines: int | None) -> None:
    try:
        file = _open_plain(os.path.expanduser(path))
    except (OSError, ValueError) as error:
        sock.sendall(encode({"error": _cause(error), "missing": isinstance(error, FileNotFoundError)}) + b"\n")
        return
    with file, contextlib.suppress(ConnectionError):  # The reader may be `head`.
        start = start_of(file.fileno(), offset, lines)
        count = max(0, os.fstat(file.fileno()).st_size - start)
        sock.sendall(encode({"bytes": count}) + b"\n")
        if count:
            sock.sendfile(file, start, count)


def locate(sock: socket.socket, patterns: list[str]) -> None:
    found = (path for pattern in patterns if "\0" not in pattern for path in glob.iglob(pattern))
    sock.sendall(encode({"path": next(found, None)}) + b"\n")


def start_of(descriptor: int, offset: int | None, lines: int | None) -> int:
    """That offset, or else where the last `lines` begin, or else the start."""
    if offset is not None or lines is None:
        return offset or 0
    end = os.fstat(descriptor).st_size
    if not lines:
        return end
    end -= 1  # A final newline starts no line.
    while end > 0:
        start = max(0, end - BLOCK)
        block = os.pread(descriptor, end - start, start)
        if (found := block.count(b"\n")) >= lines:
            return start + len(block.rsplit(b"\n", lines)[0]) + 1
        lines, end = lines - found, start
    return 0


def _tail(path: str, most_bytes: int) -> bytes:
    with _open_plain(path) as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - most_bytes))
        return file.read(most_bytes)


def _open_plain(path: str) -> BinaryIO:
    if not stat.S_ISREG(os.stat(path).st_mode):  # To open a FIFO or a device could disturb whoever uses it.
        raise ValueError("it is not a plain file")
    return open(path, "rb")


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)

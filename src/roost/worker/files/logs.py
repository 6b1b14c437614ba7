"""Append events to a user log exactly once, whatever crashed during an earlier try."""

import os
import re
import stat

from roost.protocol.link import AppendLog, LogWritten
from roost.worker.files.archive import write_all
from roost.worker.files.delivery import sync_folder

EVENT_END = re.compile(rb"^(?:\.\.\.|</c>)\n", re.MULTILINE)  # In the text and XML formats.
FLAGS = os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY


def append_log(order: AppendLog) -> LogWritten:
    try:
        descriptor = _open(order.path)
        try:
            text, found = os.fsencode(order.text), os.fstat(descriptor)
            os.set_blocking(descriptor, True)
            if not stat.S_ISREG(found.st_mode):
                write_all(descriptor, text)
                return LogWritten(order.batch)
            if order.written_after is not None:
                # A file that is shorter than it was has been replaced, so any of it may be ours.
                text = _unwritten(text, order.path, order.written_after if order.written_after <= found.st_size else 0)
            write_all(descriptor, text)
            os.fdatasync(descriptor)
            return LogWritten(order.batch, os.fstat(descriptor).st_size)
        finally:
            os.close(descriptor)
    except OSError as error:
        return LogWritten(order.batch, error=error.strerror or str(error))
    except ValueError as error:  # A NUL in the path.
        return LogWritten(order.batch, error=str(error))


def _open(path: str) -> int:
    try:
        return os.open(path, FLAGS)
    except FileNotFoundError:
        os.makedirs(folder := os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, FLAGS | os.O_CREAT, 0o666)
        sync_folder(folder)
        return descriptor


def _unwritten(text: bytes, path: str, offset: int) -> bytes:
    """Our events were written in order, so the file holds the first few, perhaps among others, and perhaps ends in
    the beginning of the next."""
    done = 0
    wanted = _first_event(text, done)
    current = bytearray()  # The file's lines since the end of an event, as far back as they could be ours.
    with open(path, "rb") as file:
        file.seek(offset)
        while wanted and (line := file.readline(len(text))):
            current += line
            del current[: -len(wanted)]
            if current == wanted:
                done += len(wanted)
                wanted = _first_event(text, done)
                current.clear()
            elif EVENT_END.fullmatch(line):
                current.clear()
    torn = next((size for size in range(len(current), 0, -1) if wanted.startswith(current[-size:])), 0)
    return text[done + torn :]


def _first_event(text: bytes, start: int) -> bytes:
    end = EVENT_END.search(text, start)
    return text[start : end.end() if end else None]

"""The manners that all commands share: how they end, complain, hint and read a user's file."""

from __future__ import annotations

import io
import os
import stat
import sys

from roost.errors import InputError, RoostError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import BinaryIO

INTERRUPTED = 130  # As a shell reports SIGINT,
BROKEN_PIPE = 141  # and SIGPIPE.
PIPE_PATIENCE_S = 3
PIECE_BYTES = 2**20


def run(name: str, body: Callable[[list[str]], int]) -> int:
    """Run a command's body on its arguments, and give its exit status."""
    if sys.platform != "linux":
        print(f"{name}: Roost runs only on Linux, and this is {sys.platform}", file=sys.stderr)
        return 1
    for stream in ("stdin", "stdout", "stderr"):
        _prepare(stream)
    try:
        try:
            return body(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except RoostError as error:
        complain(name, error)
        return error.status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return BROKEN_PIPE
    except OSError as error:  # A full disk, a folder that has gone: the system's trouble rather than our bug.
        _drop_output()
        complain(name, RoostError(error.strerror or str(error), where=str(error.filename or "")))
        return 1


def complain(name: str, error: RoostError) -> None:
    problem = f"{error.where}: {error.cause}" if error.where else error.cause
    indent = "\n" + " " * (len(name) + 2)
    print(indent.join([f"{name}: {problem}", *error.fix.splitlines()]), file=sys.stderr)


def hint(text: str) -> None:
    """Say something to a person. Tools parse our output with stderr merged in, so they are not told."""
    if sys.stderr.isatty():
        print(text, file=sys.stderr)


def search_paths() -> dict[str, object]:
    """For a description: where this shell finds things, so that a job that cannot find them can be told so."""
    others = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONPATH") if os.environ.get(name)}
    return {"path": os.environ.get("PATH", ""), **({"search_paths": others} if others else {})}


def read_text(path: str, limit_bytes: int) -> str:
    """A user's text file, or standard input for "-", as if it had been saved without a byte-order mark or CRLF."""
    if path == "-":
        path, data = "standard input", _read(sys.stdin.buffer, "standard input", limit_bytes)
    else:
        with open_file(path) as file:
            data = _read(file, path, limit_bytes)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError("the file is saved as UTF-16", where=path, fix="save it as UTF-8")
    return os.fsdecode(data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))


def open_file(path: str) -> BinaryIO:
    """Open a user's file to read it. A plain `open` would wait for ever on a named pipe that nothing writes to."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))  # noqa: SIM115
    if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) and not _has_writer(file):
        file.close()
        raise InputError("this is a named pipe, and nothing writes to it", where=path, fix="start its writer first")
    os.set_blocking(file.fileno(), True)
    return file


def _has_writer(pipe: io.BufferedReader) -> bool:
    """A read waits for a writer that is there but slow, and ends at once if there is none."""
    import select

    if select.select([pipe], [], [], PIPE_PATIENCE_S)[0]:
        return True
    os.set_blocking(pipe.fileno(), True)
    return bool(pipe.peek(1))


def _read(file: BinaryIO, name: str, limit_bytes: int) -> bytes:
    """In pieces, since to ask for the limit at once would reserve that much memory for the smallest file."""
    pieces, size = [], 0
    while piece := file.read(PIECE_BYTES):
        if (size := size + len(piece)) > limit_bytes:
            raise InputError(f"the file is larger than the limit of {limit_bytes:,} bytes", where=name)
        pieces.append(piece)
        if len(piece) < PIECE_BYTES:  # A terminal ends only once.
            break
    return b"".join(pieces)


def _prepare(name: str) -> None:
    stream = getattr(sys, name)
    if stream is None:  # The caller closed it. Fill the gap, or the next socket would take its number.
        descriptor = os.open(os.devnull, os.O_RDWR)
        stream = os.fdopen(descriptor, "r" if name == "stdin" else "w", closefd=False)
        setattr(sys, name, stream)
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="surrogateescape")


def _drop_output() -> None:
    """Keep the interpreter from failing once more when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

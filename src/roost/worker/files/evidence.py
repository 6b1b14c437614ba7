"""Looking at an owner's files on the server's behalf, to explain a failed job. Each answer is one line of JSON."""

import glob
import os
import socket
import stat

from roost.core.codec import encode


def send_tail(sock: socket.socket, path: str, most_bytes: int) -> None:
    try:
        answer = {"text": _tail(os.path.expanduser(path), most_bytes).decode(errors="replace")}
    except (OSError, ValueError) as error:
        answer = {"error": getattr(error, "strerror", None) or str(error)}
    sock.sendall(encode(answer) + b"\n")


def locate(sock: socket.socket, patterns: list[str]) -> None:
    found = (path for pattern in patterns if "\0" not in pattern for path in glob.iglob(pattern))
    sock.sendall(encode({"path": next(found, None)}) + b"\n")


def _tail(path: str, most_bytes: int) -> bytes:
    facts = os.stat(path)
    if not stat.S_ISREG(facts.st_mode):  # To open a FIFO or a device could disturb whoever uses it.
        raise ValueError("it is not a plain file")
    with open(path, "rb") as file:
        file.seek(max(0, facts.st_size - most_bytes))
        return file.read(most_bytes)

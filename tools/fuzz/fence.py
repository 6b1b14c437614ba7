"""Submit files and configurations can run commands and write files. Fuzzed ones must not.

An audit hook cannot be taken out again, so this is for a process of its own.
"""

import contextlib
import errno
import os
import sys
import tempfile
from collections.abc import Iterator

import roost

_FORBIDDEN = (
    "subprocess.", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.kill", "os.link", "os.symlink",
    "socket.connect", "socket.bind", "socket.send", "socket.getaddrinfo", "socket.gethostby", "socket.getnameinfo",
)  # fmt: skip
# The events that name paths, and how many of their first arguments do.
_LOOKS = {"open": 1, "os.listdir": 1, "os.scandir": 1}
_CHANGES = {"os.rename": 2} | {
    f"os.{name}": 1 for name in ("mkdir", "remove", "rmdir", "chmod", "chown", "truncate", "utime", "chdir")
}


class Fence:
    """While it is up, nothing runs, nothing is dialled, and no file is opened but those in `folder` and Python's."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        code = (sys.prefix, sys.base_prefix + "/lib", os.path.dirname(roost.__file__))
        self._code = tuple(os.path.realpath(it) + "/" for it in code)
        self._is_up = False
        sys.addaudithook(self._check)

    @contextlib.contextmanager
    def up(self) -> Iterator[None]:
        """In an empty folder, so that no input depends on what an earlier one left."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch, contextlib.chdir(scratch):
            self._is_up = True
            try:
                yield
            finally:
                self._is_up = False

    def _check(self, event: str, arguments: tuple) -> None:
        if not self._is_up:
            return
        if event.startswith(_FORBIDDEN):
            raise PermissionError(errno.EACCES, "not while fuzzing")
        changes = event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT))
        allowed = (self.folder + "/", *(() if changes else (*self._code, os.devnull + "/")))
        for path in arguments[: _LOOKS.get(event) or _CHANGES.get(event, 0)]:
            if not isinstance(path, int) and not (os.path.realpath(os.fsdecode(path or ".")) + "/").startswith(allowed):
                raise PermissionError(errno.EACCES, "not while fuzzing", path)

"""Give a long-lived process a title that a person can read in `ps` and `top`.

The words overwrite the process's own arguments and nothing else. setproctitle would by default go on into the
environment, which is how a home's processes are found.
"""

import contextlib
import ctypes
import os

PR_SET_NAME = 15
_ARGUMENTS = slice(45, 47)  # arg_start and arg_end of proc_pid_stat(5), counted from the state.

_libc = ctypes.CDLL(None)


def set_title(name: str, home: str = "") -> None:
    """`top` and `pgrep` go by `name` alone. A forked child that gives no `home` keeps that of its parent's title."""
    _libc.prctl(PR_SET_NAME, name.encode(), *map(ctypes.c_ulong, (0, 0, 0)))
    with contextlib.suppress(OSError), open("/proc/self/stat", "rb", buffering=0) as file:
        start, end = map(int, file.readall().rpartition(b")")[2].split()[_ARGUMENTS])
        if room := end - start:  # Sandboxes that imitate Linux give zeros.
            words = name.encode() + b"\0" + (os.fsencode(home) or ctypes.string_at(start, room).split(b"\0")[1])
            ctypes.memmove(start, words[: room - 1].ljust(room, b"\0"), room)

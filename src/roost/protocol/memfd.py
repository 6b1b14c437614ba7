"""Files that live in memory and have no name. The Pythons that conda builds lack `os.memfd_create`."""

import ctypes
import os

MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)


def memfd_create(label: str) -> int:
    descriptor: int = _libc.memfd_create(label.encode(), MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor

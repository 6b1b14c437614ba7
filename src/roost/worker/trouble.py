"""Why a task cannot go on, in words for its owner."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from roost.core.reports import Trouble

Step = Literal["execute", "directory", "stdin", "stdout", "input", "output", "node", "veto"]


class TroubleError(Exception):
    """Trying again would not help. It is not an OSError, which during a transfer means a cut connection."""

    def __init__(self, step: Step, number: int | None, text: str) -> None:
        super().__init__(text)
        self.trouble = Trouble(step, number or 0, text)


def failure(step: Step, what: str, error: OSError, fix: str = "") -> TroubleError:
    """In HTCondor's words for a job that cannot start."""
    text = f"Failed to {what}: (errno={error.errno}: '{error.strerror}')"
    return TroubleError(step, error.errno, f"{text}. {fix}" if fix else text)


def transfer_failure(step: Step, doing: str, path: str, number: int, why: str = "") -> TroubleError:
    """In HTCondor's words for a transfer."""
    return TroubleError(step, number, f"{doing} file {path}: (errno {number}) {why or os.strerror(number)}")


@contextmanager
def blaming(step: Step, doing: Literal["reading from", "writing to"], path: str) -> Iterator[None]:
    """Wrap the operations on a file, and never those on a connection."""
    try:
        yield
    except OSError as error:
        raise transfer_failure(step, doing, path, error.errno or errno.EIO) from None
    except ValueError as error:  # A NUL in the path.
        raise transfer_failure(step, doing, repr(path), errno.EINVAL, str(error)) from None

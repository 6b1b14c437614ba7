"""Errors that are meant for a person: where, why and what to do.

Bad input gets a sentence. Only Roost's own bugs get a traceback.
"""

QUOTE_LIMIT = 200


class RoostError(Exception):
    """Something that the user or the admin can put right. `status` is the exit status of the command."""

    def __init__(self, cause: str, *, where: str = "", fix: str = "", status: int = 1) -> None:
        super().__init__(cause)
        self.cause = cause
        self.where = where
        self.fix = fix
        self.status = status

    def __str__(self) -> str:
        problem = f"{self.where}: {self.cause}" if self.where else self.cause
        return f"{problem}\n{self.fix}" if self.fix else problem


class InputError(RoostError):
    """A wrong file or flag. `where` is "file:line" if the fault is in a file."""


class MissingFileError(InputError):
    """The fault is only that a file or folder is not there, or not yet."""


class RefusedError(RoostError):
    """The pool turned a request down. `code` says why in a word, so that each dialect can add its own wording."""

    def __init__(self, code: str, cause: str, *, fix: str = "", subject: str = "") -> None:
        super().__init__(cause, fix=fix)
        self.code = code
        self.subject = subject


class UnreachableError(RoostError):
    """The server is away, and may come back."""


class HeldError(RoostError):
    """A wait would never end, because the pool has held a job and only a person can release it."""


def quote(text: str) -> str:
    """Show a user's text inside a message: in quotes, on one line and of bounded length."""
    return repr(shorten(text))


def shorten(text: str) -> str:
    """For a message whose wording leaves no place for quotes."""
    return text if len(text) <= QUOTE_LIMIT else text[:QUOTE_LIMIT] + "..."

"""The bindings' exceptions. Tools retry after an HTCondorIOError, so only a pool that cannot be reached raises that."""

from collections.abc import Iterator
from contextlib import contextmanager

from roost.errors import InputError, RefusedError, RoostError


class HTCondorException(Exception):
    pass


class HTCondorIOError(HTCondorException, OSError):
    pass


class HTCondorValueError(HTCondorException, ValueError):
    pass


class ClassAdException(Exception):
    pass


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except (InputError, RefusedError) as error:
        raise HTCondorValueError(str(error)) from None
    except RoostError as error:
        raise HTCondorIOError(str(error)) from None

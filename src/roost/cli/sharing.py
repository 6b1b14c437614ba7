"""Opening a home to every user of the machine, and saying what would keep them out or let them in too far."""

import contextlib
import os
import stat
import sys
from collections.abc import Callable, Iterator

import roost
from roost.cli import node
from roost.errors import InputError, RoostError
from roost.home import SHARED_PATH, Home
from roost.settings import load_settings

GUIDE = "the guide to shared pools has an install that works"


def home_to_share() -> Home:
    if os.geteuid() != 0:
        raise InputError(
            "a shared pool runs jobs as their owners, which takes root",
            fix="run this under sudo, or leave out --shared for a pool of your own",
        )
    return Home.current() if os.environ.get("ROOST_HOME") else Home(SHARED_PATH)


@contextlib.contextmanager
def opened(home: Home, warn: Callable[[str], None], *, wanted: bool) -> Iterator[None]:
    """Wrap the start of a node in this. A home stays shared for good, since others' jobs may be in its queue."""
    is_new = wanted and not home.shared
    if wanted or home.shared:
        os.umask(0o022)  # Users must be able to pass through a folder for jobs that the worker makes.
    if is_new:
        home.set_shared(True)
        node.restart(home)  # Daemons that already run were started for one user.
    try:
        yield
    except RoostError:
        if is_new and not home.used:  # A home that never came up must not capture every user's commands.
            home.set_shared(False)
        raise
    for warning in dict.fromkeys(_hazards(home)) if home.shared else ():
        warn(warning)


def _hazards(home: Home) -> Iterator[str]:
    code = (sys.executable, sys.prefix, roost.__file__)
    places = dict.fromkeys(code, GUIDE) | {home.path: "choose another ROOST_HOME"}
    if (execute := load_settings(home).execute) and os.path.isdir(execute):
        places[execute] = "set `execute` to another folder"
    for path, fix in places.items():
        for part, found in _trail(os.path.realpath(path)):
            if not found.st_mode & (stat.S_IXOTH if stat.S_ISDIR(found.st_mode) else stat.S_IROTH):
                yield f"other users cannot get into {part}, so they cannot use this pool; {fix}"
                break
            if found.st_uid or (found.st_mode & stat.S_IWOTH and not found.st_mode & stat.S_ISVTX):
                yield f"whoever can change {part} can become root through this pool; {fix}"
                break


def _trail(path: str) -> Iterator[tuple[str, os.stat_result]]:
    """From the top down."""
    if (parent := os.path.dirname(path)) != path:
        yield from _trail(parent)
    yield path, os.stat(path)

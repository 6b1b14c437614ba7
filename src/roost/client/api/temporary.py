"""A pool that lasts for one `with` block, and leaves nothing behind even if this process is killed.

A shell waits on a pipe from us, and takes the pool down when it reads a line or the pipe breaks.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from roost.client.api.pool import Pool
from roost.client.api.session import Session
from roost.client.starting import PYTHON
from roost.errors import RoostError
from roost.home import Home

ROOST = (*PYTHON, "-m", "roost.cli")
_CLEAR_UP = 'read -r _; "$@" down && chmod -R u+rwX -- "$ROOST_HOME" && rm -rf -- "$ROOST_HOME"'


@contextmanager
def temporary_pool(*, cpus: int | None = None, memory_mb: int | None = None) -> Iterator[Pool]:
    """A new pool of this one machine, which may be given more cores than it has. At the end its jobs are stopped."""
    flags = [f"--{flag}={value}" for flag, value in (("cpus", cpus), ("memory", memory_mb)) if value is not None]
    home = tempfile.mkdtemp(prefix="roost-")
    own = {name: value for name, value in os.environ.items() if not name.upper().startswith("_CONDOR_")}
    env = own | {"ROOST_HOME": home, "CONDOR_CONFIG": "ONLY_ENV"}  # None of the user's settings.
    sweeper = subprocess.Popen(
        ["/bin/sh", "-c", _CLEAR_UP, "sh", *ROOST],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=env,
        cwd="/",
        start_new_session=True,  # Ctrl-C must not reach it.
    )
    try:
        up = subprocess.run([*ROOST, "up", *flags], env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if up.returncode:
            raise RoostError(f"cannot start a temporary pool: {os.fsdecode(up.stderr).strip()}")
        with Pool(Session(Home(home), start=False)) as pool:  # A handle that outlives it must not start it again.
            yield pool
    finally:
        sweeper.communicate(b"\n")

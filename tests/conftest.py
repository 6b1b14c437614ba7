"""Fixtures for all tests: a shared pool of three 2-core nodes, private pools, and shells that talk to them."""

import contextlib
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.core import Core
from tests.support.pool import Pool, running
from tests.support.shell import Shell

PATIENCE_S = 30
# These start and stop many pools. A plain `pytest` leaves them to `pytest -m slow`, unless it is given their paths.
SLOW = (
    "benchmarks/", "faults/", "store/test_failover", "store/test_commands", "server/test_flocking",
    "server/test_keeping", "cli/test_access", "cli/test_moving", "cli/test_retiring", "cli/test_upgrade",
    "condor/config/test_on_pools", "test_fuzzing",
)  # fmt: skip

pytest_plugins = ["tests.support.condor", "tests.support.lab", "tests.support.pbs"]

# The commands under test come first on PATH, whether or not their environment is activated.
os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items if config.args_source != config.ArgsSource.ARGS else ():
        if item.nodeid.removeprefix("tests/").startswith(SLOW) and not item.get_closest_marker("heavy"):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def shared_pool():
    with running("n1", "n2", "n3") as pool:
        yield pool


@pytest.fixture
def sh(tmp_path, shared_pool):
    return Shell(tmp_path, shared_pool.env(), PATIENCE_S)


@pytest.fixture
def new_pool():
    """Makes pools with no nodes yet, as in `new_pool().up("n1", "--cpus", "4")`. They are taken down afterwards."""
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Pool()))


@pytest.fixture
def shell_on(tmp_path):
    """Makes a shell on one node of a private pool."""
    return lambda pool, node=None: Shell(tmp_path, pool.env(node), PATIENCE_S)


@pytest.fixture
def core():
    """The core with no processes, and one node of two cores."""
    core = Core()
    core.connect()
    return core

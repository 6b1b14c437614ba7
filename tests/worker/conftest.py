import contextlib

import pytest

from tests.worker.standin import StandIn


@pytest.fixture(scope="session")
def shared_node(tmp_path_factory):
    with contextlib.closing(StandIn(tmp_path_factory.mktemp("node"))) as node:
        yield node


@pytest.fixture
def node(shared_node, tmp_path):
    """A worker that tests share, with a fresh folder for each."""
    shared_node.folder = tmp_path
    shared_node.mishaps.clear()
    shared_node.requests.clear()
    return shared_node


@pytest.fixture
def new_node(tmp_path):
    """Makes a worker that a test may kill."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(contextlib.closing(StandIn(tmp_path, **options)))

"""Here a `core` is on each kind of store in turn."""

import contextlib

import pytest

from roost.store.lease import Lease
from roost.store.postgres import Postgres
from tests.support import postgres as support
from tests.support.core import Core


@pytest.fixture(scope="session")
def postgres():
    if not support.programs():
        pytest.skip("it needs PostgreSQL's server")
    with contextlib.closing(support.Server()) as server:
        yield server


@pytest.fixture(scope="session")
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def url(postgres, database):
    """Of an empty database. Making a new one would take longer than most tests."""
    postgres.administer("DROP SCHEMA IF EXISTS roost CASCADE", database)
    return database


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    return str(tmp_path / "queue.db") if request.param == "sqlite" else request.getfixturevalue("url")


@pytest.fixture
def open_core():
    """Opens a store as its next server would."""

    def open_core(place):
        if place.startswith("postgresql:"):
            with contextlib.closing(Lease(place)) as lease:
                lease.give_up(last := lease.standing().epoch)
                place = Postgres(place, lease.take("n1", last))
        core = Core(place)
        stack.callback(core.store.close)
        return core

    with contextlib.ExitStack() as stack:
        yield open_core


@pytest.fixture
def core(place, open_core):
    core = open_core(place)
    core.connect()
    return core

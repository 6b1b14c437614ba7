import contextlib

import psycopg
import pytest

from roost.errors import RoostError
from roost.store.address import check_url, shown
from roost.store.lease import Candidate, Lease
from roost.store.postgres import DatabaseError, Postgres, connect, writer_name
from roost.store.vault import Vault


@pytest.fixture
def lease(url, monkeypatch):
    monkeypatch.setattr("roost.store.lease.LEASE_S", 3600)
    with contextlib.closing(Lease(url)) as lease:
        yield lease


def test_a_lease_is_taken_only_once_it_has_ended_and_only_by_one(lease):
    first = lease.take("a", 0)
    assert (lease.take("b", 0), lease.take("b", first), lease.renew(first)) == (None, None, True)
    lease.give_up(first)
    assert (second := lease.take("b", first)) > first
    lease.give_up(first)
    assert (lease.take("c", first), lease.take("c", second), lease.renew(first)) == (None, None, False)
    assert lease.standing().holder == "b"


WRITES = {
    "step": lambda core: core.run(),
    "vault": lambda core: core.store.vault.put("key", b""),
    "trend": lambda core: core.store.save_trend(core.store.trend()),
    "pruning": lambda core: core.store.history.prune(core.now + 1),
    "lingering": lambda core: core.store.history.stop_lingering(1, [0]),
    "archive": lambda core: core.store.archives.keep(core.store.archives.draft(), "1.0"),
}


@pytest.mark.parametrize("write", WRITES)
def test_the_last_leader_can_write_nothing(url, open_core, write):
    old = open_core(url)
    old.connect()
    old.end(old.run(Linger=True))
    new = open_core(url)
    with pytest.raises(DatabaseError, match="another server has taken over"):
        WRITES[write](old)
    new.restart()
    assert (new.pool.submissions, new.store.history.lingering_by_queue(old.now)) == ({}, {"batch": 1})


def test_a_leader_that_freezes_within_a_transaction_holds_up_no_takeover_and_commits_nothing(url, lease):
    first = lease.take("a", 0)
    lease.enrol(Candidate("b", "home", [], 1, "", {}))
    with contextlib.closing(connect(url, writer_name(first))) as frozen:
        frozen.execute(f"BEGIN; SELECT fence({first}); INSERT INTO facts VALUES ('vault:late', '')")
        assert lease.renew(first)
        lease.give_up(first)
        assert lease.take("b", first) is None
        second = next(filter(None, (lease.take("b", first) for _ in range(100))))
        with pytest.raises(psycopg.OperationalError):
            frozen.execute("COMMIT")
    with contextlib.closing(Postgres(url, second)) as database:
        assert Vault(database).get("late") is None


def test_a_name_is_free_for_another_home_once_its_server_has_gone(lease):
    here, there = (Candidate("a", home, [], 1, "", {}) for home in ("here", "there"))
    assert lease.enrol(here)
    lease._connection.execute("UPDATE servers SET seen_at = now() + interval '1 hour'")
    assert not lease.enrol(there)
    lease.withdraw("a")
    assert lease.enrol(there)


def test_a_database_that_we_cannot_use_is_refused(postgres, url):
    with pytest.raises(RoostError, match="holds only LATIN1 text"):
        Lease(postgres.new_database("TEMPLATE template0 ENCODING LATIN1"))
    with connect(url, "test", create=True) as connection:
        connection.execute("UPDATE format SET number = 99")
    with pytest.raises(RoostError, match="has format 99"):
        Lease(url)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:secret@db:5433/pool",
        "postgres://me@db/pool?sslmode=require&password=secret",
        "postgresql://me@db/pool?pass%77ord=secret&sslpassword=secret",
        "postgresql://me:sec?ret@db/pool",
    ],
)
def test_a_password_is_not_shown(url):
    assert shown(check_url(url)) in ("postgresql://me@db:5433/pool", "postgresql://me@db/pool")


@pytest.mark.parametrize(
    "rest",
    ["me:x@secret@db/pool", "me:12/secret@db/pool", "me:secret%zz@db/pool", "me:secret/pool", "db?secret",
     "db?password=secret@x"],
)  # fmt: skip
def test_a_url_that_could_give_its_password_away_is_refused_without_a_word_of_it(rest):
    with pytest.raises(RoostError, match="%40") as refusal:
        check_url(f"postgresql://{rest}")
    assert "secret" not in str(refusal.value)


def test_a_host_name_that_cannot_be_one_is_refused():
    with pytest.raises(RoostError, match="cannot read the store's URL"):
        check_url("postgresql://me@db..lab/pool")

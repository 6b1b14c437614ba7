import contextlib
import os
import shutil
import sqlite3

import pytest

from roost.errors import RoostError
from roost.store import opening, schema
from tests.support.core import Core


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def store(tmp_path):
    """The files of a store whose server was killed, with one job in the file and one in the write-ahead log."""
    (live := tmp_path / "live").mkdir()
    core = Core(str(live / "queue.db"))
    core.run()
    with core.store.at_rest():
        core.run()
        shutil.copytree(live, tmp_path / "left ?#")
    core.store.close()
    return tmp_path / "left ?#" / "queue.db"


def overwrite(path, start, size):
    with open(path, "r+b") as file:
        file.seek(start)
        file.write(b"\xff" * size)


def test_a_crash_is_not_damage(store):
    assert list(Core(str(store)).pool.submissions) == [1, 2]


@pytest.mark.parametrize("filling", [b"", bytes(8192)])
def test_a_step_that_was_torn_as_it_was_written_did_not_happen(store, filling):
    log = store.with_name("queue.db-wal")
    log.write_bytes(log.read_bytes()[:5000] + filling)
    assert list(Core(str(store)).pool.submissions) == [1]


@pytest.mark.parametrize("whole_below", [0, 1 << 30])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: overwrite(path, 0, path.stat().st_size),
        lambda path: overwrite(path, 4096, path.stat().st_size - 4096),
        lambda path: os.truncate(path, 4096),
        lambda path: os.truncate(path, 0),
        os.unlink,
    ],
)
def test_a_damaged_store_is_refused_and_left_alone(store, spoil, whole_below, monkeypatch):
    monkeypatch.setattr(opening, "CHECKED_WHOLE_BYTES", whole_below)
    spoil(store)
    before = contents(store.parent)
    with pytest.raises(RoostError, match=r"is damaged.*\n.*roost restore"):
        Core(str(store))
    assert contents(store.parent) == before


def test_a_record_that_cannot_be_read_is_damage(store):
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as other:
        other.execute("UPDATE progress SET record = x'7b'")
    with pytest.raises(RoostError, match="is damaged"):
        Core(str(store))


def pretend(monkeypatch, *statements):
    """A later release, with one migration for each statement."""
    steps = {schema.FORMAT + n: lambda database, it=it: database.execute(it) for n, it in enumerate(statements)}
    monkeypatch.setattr(schema, "MIGRATIONS", steps)
    monkeypatch.setattr(schema, "FORMAT", schema.FORMAT + len(steps))


def test_an_older_store_is_copied_and_then_migrated_once(store, monkeypatch):
    with monkeypatch.context() as patch:
        pretend(patch, "CREATE TABLE extra (x)", "INSERT INTO extra SELECT cluster FROM submissions")
        for _ in range(2):
            Core(str(store)).store.close()
    with opening.reading(str(store)) as database:
        assert database.execute("SELECT x FROM extra ORDER BY 1").fetchall() == [(1,), (2,)]
    with pytest.raises(RoostError, match=f"has format {schema.FORMAT + 2}"):
        Core(str(store))
    [copy] = store.parent.glob("queue.db.format-*/queue.db")
    assert copy.stat().st_mode & 0o777 == 0o600
    assert list(Core(str(copy)).pool.submissions) == [1, 2]


def test_a_migration_that_fails_changes_nothing(store, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RoostError, match="no such table: absent"):
        pretend(patch, "DELETE FROM progress", "DELETE FROM absent")
        Core(str(store))
    assert list(Core(str(store)).pool.submissions) == [1, 2]


def test_every_older_format_has_its_migration():
    assert sorted(schema.MIGRATIONS) == list(range(1, schema.FORMAT))

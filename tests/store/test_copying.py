import contextlib
import os
import sqlite3

import pytest

from roost.errors import RoostError
from roost.store import outbox, schema
from roost.store.copying import copy
from roost.store.lease import Candidate, Lease
from roost.store.vault import HEAD


def dump(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {it: sorted(database.execute(f"SELECT * FROM {it}"), key=repr) for it in names}


@pytest.fixture
def source(tmp_path, open_core):
    """A file with a row in every table, and whose latest history has been pruned."""
    core = open_core(path := str(tmp_path / "source.db"))
    core.connect()
    core.end(core.run(3, Args="caf\udce9\t\\N", Linger=True), code=1)
    core.end(1, 1)
    core.end(pruned := core.run())
    file = outbox.LogFile("n1", "owner", "/caf\udce9")
    core.store.outbox.mark_written(file, [core.store.outbox.add(file, 0, "written")], 7, None)
    core.store.outbox.add(file, 7, "waiting\n")
    core.store.commit(core.step, receipts_too=True)
    assert core.store.history.prune(core.now + 1) and not core.store.history.submission(pruned)
    core.store.archives.keep(core.store.archives.draft(), "9.9")
    core.store.close()
    return path


def test_a_round_trip_changes_no_row(source, url, tmp_path):
    copy(source, url)
    copy(url, back := str(tmp_path / "new" / "back.db"))
    assert dump(back) == dump(source)
    assert all(dump(back)[table] for table in (*schema.TABLE_NAMES, schema.SEQUENCES))
    assert (os.listdir(tmp_path / "new"), os.stat(back).st_mode & 0o777) == (["back.db"], 0o600)


def test_a_copy_goes_on_where_its_source_stopped(source, place, open_core, tmp_path):
    (spool := tmp_path / "archives").mkdir()
    (spool / "1.2").write_bytes(checkpoint := os.urandom(2_500_000))
    copy(source, place, spool=str(spool), head="first")
    core = open_core(place)
    core.end(1, 2)
    assert (core.store.history.latest(), core.submit(), core.store.vault.get(HEAD)) == (4, 3, b"first")
    assert b"".join(core.store.archives.read("1.2")[1]) == checkpoint


def test_a_copy_that_fails_leaves_nothing_and_a_pool_is_never_overwritten(source, place, tmp_path):
    (tmp_path / "archives" / "a folder").mkdir(parents=True)
    with pytest.raises(RoostError, match="Is a directory"):
        copy(source, place, spool=str(tmp_path / "archives"))
    copy(source, place)
    with pytest.raises(RoostError, match="already"):
        copy(source, place)


def test_a_database_in_use_is_copied_only_for_a_backup(url, tmp_path):
    with contextlib.closing(Lease(url)) as lease:
        lease.enrol(Candidate("head", "home", [], 1, "", {}))
        lease._connection.execute("UPDATE servers SET seen_at = now() + interval '1 hour'")
    with pytest.raises(RoostError, match="in use by head"):
        copy(url, str(tmp_path / "copy.db"))
    copy(url, str(tmp_path / "copy.db"), live=True)

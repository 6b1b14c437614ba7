import os
import sqlite3

import pytest

from roost.core import actions, attempts
from roost.core.reports import Ended, Started
from roost.errors import RoostError
from roost.store import archives, history, outbox
from tests.support.core import Core


def test_a_pool_comes_back_from_its_store(core, place, open_core):
    cluster = core.run(4, Args="caf\udce9")
    core.end(cluster)
    core.store.vault.put("key", b"\0secret")
    core.store.close()

    core = open_core(place)
    assert core.statuses(cluster) == ["COMPLETED", "RUNNING", "RUNNING", "IDLE"]
    assert (core.get(cluster, "Args", 3), core.store.vault.get("key")) == ("caf\udce9", b"\0secret")
    assert core.submit() == cluster + 1


def test_a_file_is_private(tmp_path):
    Core(str(tmp_path / "queue.db")).store.close()
    assert (tmp_path / "queue.db").stat().st_mode & 0o777 == 0o600


def test_what_was_not_committed_did_not_happen(core):
    core.submit()
    core.restart()
    assert core.pool.submissions == {}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [("PRAGMA user_version = 99", "has format 99"), ("PRAGMA application_id = 1", "is not a Roost store")],
)
def test_a_store_that_we_cannot_read_is_refused(tmp_path, spoil, message):
    path = str(tmp_path / "queue.db")
    Core(path).store.close()
    other = sqlite3.connect(path)
    other.execute(spoil)
    other.close()
    with pytest.raises(RoostError, match=message):
        Core(path)


def test_old_history_is_pruned_but_not_that_of_a_submission_in_the_queue(core):
    old, live = core.run(), core.run(2)
    core.end(old)
    core.end(live)
    core.pass_time(1000)
    recent = core.run()
    core.end(recent)
    while core.store.history.prune(core.now - 500):
        pass
    assert [job.submission.cluster for job in core.store.history.jobs([])] == [recent, live]
    assert core.store.history.submission(old) is None


def test_a_finished_job_lingers_for_its_queues_time(core):
    core.pool.ledger.queues["batch"].keep_finished_s = 50
    cluster = core.run(Linger=True)
    core.end(cluster)
    history = core.store.history
    assert (history.clusters(core.now + 49), history.clusters(core.now + 51)) == ({cluster}, set())


def test_a_look_at_history_just_before_an_end_is_stored_is_not_remembered(core):
    cluster = core.run()
    task = (cluster, 0, 1, 0)
    attempts.on_ended(core.step, "n1", Ended(task, core.now, "exited", Started(task, core.now), exit_code=0))
    assert cluster not in core.pool.submissions
    core.store.history.submission(cluster)
    core.commit()
    assert core.store.history.submission(cluster).progress.succeeded == 1


def test_history_answers_every_question(core):
    manager = core.run(4, Linger=True)
    child = core.run(2, limits={"manager": manager})
    for index, code in enumerate([0, 3, 3, 0]):
        core.end(manager, index, code=code)
    for index in (0, 1):
        actions.remove(core.step, core.job(child, index), "by the test")
        core.commit()
        core.end(child, index, cause="stopped")
    core.restart()
    past = core.store.history

    def labels(jobs):
        return [(job.submission.cluster, job.index) for job in jobs]

    assert labels(past.jobs([(manager, 1), (child, None)])) == [(child, 1), (child, 0), (manager, 1)]
    assert labels(past.since(2, past.latest(), {manager}, 0)) == [(manager, 2), (manager, 3)]
    assert labels(past.since(0, past.latest(), None, child)) == [(child, 0), (child, 1)]
    assert repr(past.summary(manager, None)) == "[(4, 4, 0, 3)]"
    assert list(past.failures(manager)) == [[("exited 3 None", 2, 1)]]
    assert [sorted(past.ended(manager, range(1, 4), failed=it)) for it in (True, False)] == [[1, 2], [3]]
    assert (past.was_removed(child), past.was_removed(manager)) == (True, False)
    assert (past.managed_by(manager), past.cluster_with_key("key 1")) == ([child], child)
    searches = [past.newest(9), past.newest(9, manager), past.newest(9, unmanaged=True)]
    assert list(map(list, searches)) == [[child, manager], [child], [manager]]
    past.stop_lingering(manager, [0, 2])
    assert past.lingering_by_queue(core.now) == {"batch": 2}


def test_a_long_submission_is_pruned_in_parts_and_its_numbers_are_not_used_again(core, monkeypatch):
    monkeypatch.setattr(history, "_PRUNED_AT_ONCE", 2)
    cluster = core.run(3)
    for index in range(3):
        core.end(cluster, index)
    assert core.store.history.prune(core.now + 1)
    assert len(list(core.store.history.runs(cluster))) == 1
    assert [core.store.history.prune(core.now + 1) for _ in range(2)] == [True, False]
    core.end(core.run())
    assert core.store.history.latest() == 4


@pytest.mark.parametrize("text", ["'); DROP TABLE jobs; -- $1 ? %s \\", "caf\udce9", "long"])
def test_a_users_text_stays_text(core, text):
    text = os.urandom(1900).hex() if text == "long" else text  # More than an index of PostgreSQL's takes.
    file = outbox.LogFile("n1", "owner", f"/{text}")
    for size in (10, 20):
        core.end(core.run(AcctGroup=text, AccountingGroup=text))
        core.store.outbox.mark_written(file, [core.store.outbox.add(file, 0, text)], size, None)
        waiting = core.store.outbox.add(file, size, text)
        core.store.commit(core.step, receipts_too=True)
    core.restart()
    assert [(key[2], use.runs) for key, use in core.store.usage.between("2000", "3000")] == [(text.lower(), 2)]
    assert text in {key.submitter for key in core.pool.accounts}
    assert (core.store.outbox.size_of(file), core.store.outbox.text([waiting])) == (20, text)


def test_the_vault_finds_keys_by_their_bytes(core):
    for key in ("a/B", "a/a", "a/\u00e9", "a-", "a0", "A/a"):
        core.store.vault.put(key, b"old")
    core.store.vault.put("a/a", b"new")
    core.store.vault.delete("a/B")
    assert core.store.vault.under("a/") == {"a/a": b"new", "a/\u00e9": b"old"}
    assert core.store.vault.get("a/a\0") is None


def test_a_step_that_fails_half_way_stores_nothing(core, place, open_core):
    core.submit()
    core.store.outbox.add(outbox.LogFile("n1", "\ud800", "/log"), 0, "event")
    with pytest.raises(UnicodeError):
        core.commit()
    core.store.close()
    assert open_core(place).pool.submissions == {}


def test_an_archive_is_there_whole_or_not_at_all(core, place, open_core, monkeypatch):
    monkeypatch.setattr(archives, "PIECE_BYTES", 4)

    def draft(*pieces):
        draft = core.store.archives.draft()
        for piece in pieces:
            draft.write(piece)
        return draft

    core.store.archives.keep(draft(b"old-", b"old-"), "1.0")
    _, reader = core.store.archives.read("1.0")
    assert next(reader) == b"old-"
    core.store.archives.keep(kept := draft(b"new-", b"new-", b"!"), "1.0")
    kept.discard()
    assert list(reader) == []
    core.store.archives.keep(draft(b"unwanted"), "2.0")
    draft(b"cut short")
    core.store.close()

    store = open_core(place).store
    store.archives.keep_only(["1.0"])
    size, pieces = store.archives.read("1.0")
    assert (store.archives.names(), size, b"".join(pieces)) == (["1.0"], 9, b"new-new-!")
    assert store._database.execute("SELECT count(*) FROM pieces").fetchone() == (3,)

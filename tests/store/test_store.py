import sqlite3

import pytest

from roost.core import attempts
from roost.core.reports import Ended, Started
from roost.errors import RoostError
from tests.support.core import Core


def test_a_pool_comes_back_from_its_file(tmp_path):
    core = Core(str(tmp_path / "queue.db"))
    core.connect()
    cluster = core.run(4, Args="caf\udce9")
    core.end(cluster)
    core.store.vault.put("key", b"\0secret")
    core.store.close()

    core = Core(str(tmp_path / "queue.db"))
    assert core.statuses(cluster) == ["COMPLETED", "RUNNING", "RUNNING", "IDLE"]
    assert (core.get(cluster, "Args", 3), core.store.vault.get("key")) == ("caf\udce9", b"\0secret")
    assert core.submit() == cluster + 1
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

"""Pushed events, and jobs that name a manager."""

import os
import signal

import pytest

from roost.client.connection import Connection
from roost.client.following import follow
from roost.errors import RefusedError
from roost.home import Home


@pytest.fixture
def connection(shared_pool):
    with Connection(Home(shared_pool.home())) as connection:
        yield connection


def submit(connection, count=1, manager=None, **ad):
    description = {"ad": {"Cmd": "/bin/true", "Iwd": "/", **ad}, "parts": [{"count": count}], "manager": manager}
    return connection.call("submit", description=description)["cluster"]


def act(connection, action, cluster, index=None):
    connection.call("act", action=action, select={"ids": [[cluster, index]]})


def ends(batches):
    return [(row["cluster"], row["index"], *row["values"]) for rows, _ in batches for row in rows if row["ended"]]


def test_ends_come_once_whether_they_were_before_or_after_the_request(connection):
    cluster = submit(connection, 3, SubmitOnHold={"expr": "ProcId > 0"})
    connection.call("wait", cluster=cluster, index=0)
    events = follow(Connection(connection.home), select={"ids": [[cluster, None]]}, show=["ExitCode"], timeout_s=60)
    first = next(events)
    assert ends([first]) == [(cluster, 0, 0)]
    act(connection, "release", cluster)
    assert sorted(ends(events)) == [(cluster, 1, 0), (cluster, 2, 0)]
    again = follow(connection, select={"ids": [[cluster, None]]}, cursor=first[1])
    assert sorted(ends(again)) == [(cluster, 1), (cluster, 2)]


def test_a_follower_hears_of_a_submission_whose_jobs_only_wait(new_pool):
    with Connection(Home(new_pool().up("n1", "--no-worker").home())) as connection:
        rows = Connection(connection.home, silence_s=60).rows("follow", cursor=None)
        next(rows)
        submit(connection)
        assert "cursor" in next(rows)


def test_no_end_is_missed_when_the_server_is_killed(new_pool):
    pool = new_pool().up()
    with Connection(Home(pool.home()), patience_s=60) as connection:
        cluster = submit(connection, 2, SubmitOnHold=True)
        events = follow(Connection(connection.home, patience_s=60), select={"ids": [[cluster, None]]}, only_ends=True)
        assert next(events)[0] == []
        os.kill(pool.status()["server"]["pid"], signal.SIGKILL)
        act(connection, "release", cluster, 0)
        connection.call("wait", cluster=cluster, index=0)
        act(connection, "remove", cluster)
        assert ends(events) == [(cluster, 0), (cluster, 1)]


def test_removing_a_manager_removes_its_jobs_and_theirs_and_no_others(connection):
    top = submit(connection, SubmitOnHold=True)
    middle = submit(connection, manager=top, SubmitOnHold=True)
    low, other = (submit(connection, manager=it, SubmitOnHold=True) for it in (middle, None))
    act(connection, "remove", top)
    assert sorted(ends(follow(connection, manager=top, timeout_s=0))) == [(top, 0), (middle, 0)]
    left = connection.call("jobs", select={"ids": [[low, None], [other, None]]}, show=["ClusterId"])["rows"]
    act(connection, "remove", other)
    assert left == [[other]]
    with pytest.raises(RefusedError, match="no earlier job"):
        submit(connection, manager=top)


def test_jobs_that_are_removed_in_bulk_are_each_told_of(connection):
    cluster = submit(connection, 300, SubmitOnHold=True)
    events = follow(Connection(connection.home), select={"ids": [[cluster, None]]}, timeout_s=60)
    next(events)
    act(connection, "remove", cluster)
    assert ends(events) == [(cluster, index) for index in range(300)]

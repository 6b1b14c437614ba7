"""Bugs that a seed or a review for the simulation brought to light, each cut down to its few steps."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from roost.core import actions, attempts, leases, lifecycle
from roost.core.description import Dependency
from roost.core.effects import DropSpooled
from roost.core.job import Hold
from roost.core.reports import Offer
from roost.protocol.launch import Outputs
from roost.protocol.link import Deliver, Delivered, Welcome
from roost.server.links import Links
from roost.server.spool import Spool
from roost.store import outbox, schema
from roost.worker.dispatch import Dispatcher
from tests.simulation.world import World
from tests.support.core import expr, offer


def test_a_job_made_rerunnable_while_it_runs_is_not_taken_from_a_silent_node(core):
    cluster = core.run(Rerunnable=False)
    started = core.start(cluster)
    actions.edit(core.step, core.job(cluster), {"Rerunnable": True})
    core.tick(5000)
    assert core.connect(started=[started]) == [started.task]


@pytest.mark.parametrize(("until", "fate"), [("succeeded", "REMOVED"), ("ended", "RUNNING")])
def test_nobody_waits_for_ever_on_a_job_that_was_removed_before_it_was_born(core, until, fate):
    array = core.run(5, limits={"max_materialize": 1})
    early = core.run(after=[Dependency(until, array, 4)])
    lifecycle.abandon_unborn(core.step, core.pool.submissions[array])
    core.connect("n2")
    late = core.run(after=[Dependency(until, array, 4)])
    assert core.statuses(early) == core.statuses(late) == [fate]


def test_a_hello_that_was_overtaken_by_a_later_link_is_not_believed():
    links, old_peer, new_peer = Links(), object(), object()
    old, new = links.opened(), links.opened()
    assert links.attach("n1", new_peer, new)
    assert not links.attach("n1", old_peer, old)
    assert links.is_current("n1", new_peer)


def test_a_job_that_is_slow_to_stop_is_frozen_when_the_lease_ends():
    class Story(World):
        def _storm(self):
            ad = {"Cmd": "/bin/endless", "Arguments": "stubborn", "JobMaxVacateTime": 100, "UserLog": "/log"}
            self.users.send_submission({"ad": ad})
            self.timeline.run_for(1)
            self.users.act([(1, 0)], action="vacate")
            self.timeline.run_for(1)
            next(it for it in self.machines.values() if it.keepers).worker.freeze_for(60)
            self.timeline.run_for(60)

    story = Story(0)
    story.stormy = False
    counts = story.live().counts
    assert (counts["event: Executing"], counts["a program is frozen"]) == (2, 1)


def test_an_answer_does_not_cross_the_servers_second_request_to_deliver():
    node, order = Dispatcher("", str), Deliver((1, 0, 1, 0), "me", Outputs("/"), b"")
    node.on_server([order], 0, 0)
    node.on_linked(0, 1, "", Offer([], {}), {})
    node.take()
    node.on_helper([Delivered(order.task)])
    assert node.take().server == []
    node.on_server([Welcome("n1", 5, 600, []), order], 0, 0)
    node.on_helper([Delivered(order.task)])
    assert node.take().server == [Delivered(order.task)]


@pytest.mark.parametrize(("rebooted", "fate"), [(True, "HELD"), (False, "RUNNING")])
def test_a_job_that_is_not_rerunnable_and_may_have_started_is_held(core, rebooted, fate):
    cluster = core.run(Rerunnable=False)
    leases.on_connected(core.step, "n1", offer(), [], [], [], fresh=rebooted)
    core.commit()
    assert core.statuses(cluster) == [fate]


def test_lifting_an_arrays_limit_starts_no_job_twice(core):
    cluster = core.run(4, limits={"max_running": 1})
    core.connect("n2", offer(cpus=8))
    core.end(cluster, 0)
    actions.edit(core.step, core.job(cluster, 1), {"ArrayLimit": 0})
    core.end(cluster, 1)
    assert [core.job(cluster, index).attempts for index in range(4)] == [1, 1, 1, 1]


def test_a_limit_that_is_set_later_holds_back_an_arrays_waiting_jobs(core):
    cluster = core.run(6)
    actions.edit(core.step, core.job(cluster), {"ArrayLimit": 2})
    core.connect("n2", offer(cpus=8))
    assert core.statuses(cluster).count("RUNNING") == 2


def test_an_archive_is_dropped_with_an_attempt_whose_start_was_never_heard_of(core):
    task = core.job(core.run()).task(0)
    assert DropSpooled(task) in core.tick(5000)


def test_a_job_whose_first_node_never_began_does_not_end_by_another_nodes_limit(core):
    cluster = core.run(Chunks=expr("{[Count = 2; Cpus = 1]}"), JobUniverse=11)
    core.end(cluster, rank=1, cause="walltime")
    core.end(cluster, rank=0, cause="recalled")
    assert (core.story(cluster), core.job(cluster).attempts) == (["Submitted"], 2)


def test_a_crash_leaves_no_archive_of_a_job_that_was_held_as_its_outputs_arrived(core, tmp_path):
    cluster, spool = core.run(), Spool(str(tmp_path))
    job = core.job(cluster)
    archive = Path(spool.outputs(job.task(0)))
    archive.touch()
    core.end(cluster, uploaded=True)
    lifecycle.hold(core.step, job, Hold("by hand", 1))
    spool.tidy(core.pool)
    assert archive.exists()
    attempts.on_delivered(core.step, "n1", job.task(0), None)
    spool.tidy(core.pool)
    assert job.attempt and not archive.exists()


def test_a_keeper_that_the_last_worker_retired_is_given_no_task():
    class Story(World):
        def _storm(self):
            self.users.send_submission({"ad": {"Cmd": "/bin/endless", "UserLog": "/log"}})
            self.timeline.run_for(1)
            machine = next(it for it in self.machines.values() if it.keepers)
            [keeper] = machine.keepers.values()
            keeper.freeze_for(3)
            machine.worker.later(0, machine.worker.leave, 1)
            self.timeline.run_for(1)
            self.witness.excuse(machine)
            machine.restart_worker(1)
            self.timeline.run_for(10)
            assert not keeper.alive

    story = Story(0)
    story.stormy = False
    story.live()


def test_the_next_server_looks_for_an_event_in_doubt_only_past_those_that_were_written(monkeypatch):
    monkeypatch.setattr(outbox, "MOST_SIZES", 2)
    files = [outbox.LogFile("n1", "me", f"/{name}.log") for name in "abc"]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        schema.create(database)
        first = outbox.Outbox(database)
        for size, file in enumerate(files, 100):
            first.mark_written(file, [first.add(file, 0, "event")], size, None)
            first.write()
        assert [outbox.Outbox(database).size_of(file) for file in files] == [0, 101, 102]

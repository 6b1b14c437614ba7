"""The worker's decisions, with no process and a pretend clock."""

import itertools

import pytest

from roost.core.orders import Acknowledge, Stop
from roost.core.reports import Ended, Offer, Started
from roost.protocol.launch import Launch, Outputs
from roost.protocol.link import Deliver, Delivered, Renew, Start, Welcome
from roost.worker.dispatch import MOST_FALSE_STARTS, Dispatcher
from roost.worker.wire import Holding, Lease, Retire

A, B, C = ((1, index, 1, 0) for index in range(3))


def link(node, now, keep=()):
    node.on_linked(now, 1, "", Offer([], {}), {})
    [hello] = node.take().server
    node.on_server([Welcome("n1", heartbeat_s=5, lease_s=600, keep=list(keep))], now + 1, 0)
    return hello


@pytest.fixture
def node():
    node = Dispatcher("/execute", map("k{}".format, itertools.count(1)).__next__)
    link(node, 0)
    return node


def start(node, task, lane, owner="me"):
    node.on_server([Start(task, lane, Launch(owner))], 1, 0)
    return node.take()


def test_a_keeper_serves_one_lane_and_then_only_the_same_owner(node):
    assert start(node, A, lane=1).births == [("k1", "me")]
    assert start(node, A, lane=1).keepers == {}
    assert list(start(node, B, lane=1).keepers) == ["k1"]
    node.on_keeper("k1", [Ended(A, 0, "exited"), Ended(B, 0, "exited")], 2)
    assert start(node, C, lane=1, owner="you").births == [("k2", "you")]
    out = start(node, (2, 0, 1, 0), lane=2)
    assert (out.births, list(out.keepers)) == ([], ["k1"])


def test_the_lease_runs_from_when_the_answered_heartbeat_was_sent(node):
    assert start(node, A, lane=1).keepers["k1"][0] == Lease(600)
    node.on_tick(5, {})
    node.on_tick(10, {})
    node.on_server([Renew()], 11, 0)
    assert node.take().keepers == {"k1": [Lease(605)]}


def test_a_silent_link_is_dropped(node):
    for now, dropped in ((5, False), (10, False), (15, False), (20, True)):
        node.on_tick(now, {})
        assert node.take().relink == dropped


def test_after_a_reconnection_stale_tasks_are_killed_before_any_thaws(node):
    start(node, A, lane=1)
    node.on_keeper("k1", [Started(A, 0)], 2)
    node.on_unlinked()
    assert link(node, 1000).started == [Started(A, 0)]
    assert node.take().keepers == {"k1": [Stop(A, grace_s=0), Lease(1600)]}


def test_an_end_is_repeated_until_acknowledged_even_if_its_keeper_dies(node):
    start(node, A, lane=1)
    start(node, B, lane=1)
    node.on_unlinked()
    node.on_keeper("k1", [Ended(A, 0, "exited")], 2)
    node.on_keeper_gone("k1", 0)
    assert [ended.cause for ended in link(node, 3).ended] == ["exited", "interrupted"]
    node.on_server([Acknowledge(A), Acknowledge(B)], 4, 0)
    assert (node.tasks, node.keepers) == ({}, {})


def test_a_keeper_that_greets_late_causes_a_new_hello(node):
    node.on_keeper("old", [Holding("me", "/execute", 1, [A], [], [])], 2)
    assert node.take().relink


def test_idle_keepers_retire_but_for_one(node):
    for lane, task in enumerate((A, B), 1):
        start(node, task, lane)
    for name, task in (("k1", A), ("k2", B)):
        node.on_keeper(name, [Ended(task, 0, "exited")], 2)
    node.on_tick(100, {})
    assert node.take().keepers == {"k1": [Retire()]}


def test_a_delivery_is_not_begun_twice_but_may_be_repeated(node):
    order = Deliver(A, "me", Outputs("/"))
    node.on_server([order, order], 1, 0)
    node.on_helper([Delivered(A)])
    node.on_server([order], 1, 0)
    assert node.take().helpers == {"me": [order, order]}


def test_a_job_whose_keeper_dies_before_every_start_is_held_but_not_the_one_behind_it(node):
    ends = []
    for attempt in range(1, MOST_FALSE_STARTS + 1):
        [(keeper, _)] = start(node, (1, 0, attempt, 0), lane=1).births
        start(node, (1, 1, attempt, 0), lane=1)
        node.on_keeper_gone(keeper, 0)
        ends.append([it.trouble.step if it.trouble else it.cause for it in node.take().server])
    assert ends == [["interrupted", "interrupted"]] * (MOST_FALSE_STARTS - 1) + [["execute", "interrupted"]]

from roost.core import actions, leases
from roost.core.orders import Stop
from roost.core.reports import Ended
from tests.support.core import offer


def silence(core, seconds, but=()):
    for _ in range(seconds // 10):
        for name in but:
            leases.on_heard(core.step, core.pool.nodes[name])
        core.tick(10)


def test_within_its_lease_a_silent_node_keeps_its_job(core):
    cluster = core.run()
    started = core.start(cluster)
    silence(core, 600)
    assert core.connect(started=[started]) == [started.task]
    assert core.story(cluster) == ["Submitted", "Executing", "Disconnected", "Reconnected"]


def test_past_its_lease_the_job_goes_elsewhere_and_the_old_copy_is_not_kept(core):
    cluster = core.run()
    started = core.start(cluster)
    core.connect("n2")
    silence(core, 620, but=["n2"])
    assert core.get(cluster, "RemoteHost") == "slot1_1@n2"
    assert core.connect(started=[started]) == []


def test_a_job_that_is_not_rerunnable_is_waited_for(core):
    cluster = core.run(Rerunnable=False)
    started = core.start(cluster)
    silence(core, 5000)
    core.connect(ended=[Ended(started.task, core.now, "exited", started, 0)])
    assert core.statuses(cluster) == ["COMPLETED"]


def test_time_for_which_the_server_was_away_is_not_counted(core):
    cluster = core.run()
    started = core.start(cluster)
    core.pass_time(10**6)
    core.restart()
    core.tick(1)
    assert core.connect(started=[started]) == [started.task]


def test_removal_does_not_wait_for_a_node_that_is_down(core):
    cluster = core.run()
    core.start(cluster)
    silence(core, 30)
    actions.remove(core.step, core.job(cluster), "enough")
    core.commit()
    assert core.pool.submissions == {}


def test_an_order_that_was_lost_is_given_again(core):
    cluster = core.run()
    started = core.start(cluster)
    actions.remove(core.step, core.job(cluster), "enough")
    core.commit()
    core.restart()
    leases.on_connected(core.step, "n1", offer(), [], [started], [])
    assert Stop(started.task, 10) in [it.order for it in core.commit()]

"""Crashes, silence and shutdown."""

import os
import signal

import psutil
import pytest

from roost.core.orders import Acknowledge
from roost.core.reports import Ended
from roost.protocol.link import AppendLog, Goodbye, Heartbeat, Hello, LogWritten, Reoffer
from tests.worker.standin import state, until

GATED = "touch ready; until [ -e go ]; do sleep 0.02; done"
SLEEP = "touch ready; exec sleep 600"


def test_jobs_and_unacknowledged_ends_outlive_the_worker(new_node):
    node = new_node()
    node.run("exit 1")
    unacknowledged = node.expect(Ended, node.start("exit 2"))
    ending, lasting = node.running(f"{GATED}; exit 3"), node.running(SLEEP)
    node.kill_worker()
    (node.folder / "go").touch()
    until(lambda: not os.path.exists(ending.scratch))
    hello = node.start_worker()
    assert hello.started == [lasting]
    assert sorted(ended.exit_code for ended in hello.ended) == [2, 3]

    node.send(Acknowledge(unacknowledged.task))
    node.run("true")
    node.keep = lambda task: False
    node.hang_up()
    assert 2 not in [ended.exit_code for ended in node.expect(Hello).ended]
    ended = node.end(lasting.task)
    assert (ended.cause, ended.signal) == ("stopped", signal.SIGKILL)


@pytest.mark.parametrize("also", [None, "worker", "nursery"])
def test_the_job_of_a_killed_keeper_is_dead_before_it_is_reported(new_node, also):
    node = new_node()
    unmarked = "" if also == "nursery" else "env -i"
    started = node.running(f"({unmarked} setsid sleep 600 & echo $! > pid); {SLEEP}")
    keeper = psutil.Process(started.pid).parent()
    if also == "worker":
        node.kill_worker(signal.SIGUSR1)
        node.start_worker()
    elif also == "nursery":
        keeper.parent().kill()
    keeper.kill()
    ended = node.end(started.task)
    assert (ended.cause, ended.started) == ("interrupted", started)
    assert state(started.pid) == state(int(node.read("pid"))) == "gone"
    assert not os.path.exists(started.scratch)
    assert node.run("exit 5").exit_code == 5


def test_when_the_lease_ends_rerunnable_jobs_freeze_even_with_no_worker(new_node):
    node = new_node(heartbeat_s=0.1, lease_s=0.5)
    rerunnable, precious = node.running(SLEEP), node.running(SLEEP, rerunnable=False)
    node.kill_worker()
    until(lambda: state(rerunnable.pid) == "stopped")
    assert state(precious.pid) not in ("stopped", "gone")
    node.start_worker()
    until(lambda: state(rerunnable.pid) == "sleeping")


def test_going_down_reports_jobs_and_leaves_nothing(new_node):
    node = new_node()
    started = node.running(SLEEP)
    node.worker.terminate()
    node.expect(Goodbye)
    assert node.end(started.task).cause == "interrupted"
    assert node.worker.wait(30) == 0
    assert state(started.pid) == "gone"
    assert (os.listdir(node.home.execute), os.listdir(node.home.run)) == ([], [])


def test_new_settings_are_offered_and_bad_ones_are_not(new_node):
    node = new_node(cpus=3, heartbeat_s=0.1)
    assert node.hello.offer.slots[0].resources["cpus"] == 3
    assert node.expect(Heartbeat).readings["AvailableMemory"] > 0
    node.configure(attributes={"Start": "1 +"})
    node.worker.send_signal(signal.SIGHUP)
    until(lambda: "keeping the old settings" in node.log())
    node.configure(worker=False)
    node.worker.send_signal(signal.SIGHUP)
    assert node.expect(Reoffer).offer.slots == []


def test_a_hung_path_stalls_no_other_and_a_dead_helper_makes_the_server_ask_again(new_node):
    node = new_node()
    os.mkfifo(hung := node.folder / "hung")
    with open(os.open(hung, os.O_RDONLY | os.O_NONBLOCK)):
        node.send(AppendLog(1, "me", str(hung), "x" * 1_000_000), AppendLog(2, "me", str(node.folder / "log"), "...\n"))
        assert node.expect(LogWritten) == LogWritten(2, 4)
        [helper] = [p for p in psutil.Process(node.worker.pid).children(recursive=True) if p.name() == "roost-files"]
        helper.kill()
    node.expect(Hello)
    node.send(AppendLog(2, "me", str(node.folder / "log"), "...\n", written_after=0))
    assert node.expect(LogWritten) == LogWritten(2, 4)

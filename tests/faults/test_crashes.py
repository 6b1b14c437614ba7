"""Processes are killed, and machines lose power."""

import random
import signal
import subprocess
import time

import pytest

from tests.faults.lab import until
from tests.faults.records import events


@pytest.mark.heavy
def test_daemons_that_are_killed_again_and_again_cost_no_job_and_double_no_event(lab, jobs):
    head, node = lab.serve(), lab.join("n1", cpus=4)
    jobs.submit("long")
    jobs.begun("long")
    stream = jobs.describe("short$(Process)", 1, should_transfer_files="YES").replace("queue\n", "queue 150\n")
    cluster = head("condor_submit -terse", stream).partition(".")[0]
    chance = random.Random(1)
    for machine, role in 4 * [(head, "server"), (node, "worker"), (head, "worker"), (node, "relay")]:
        time.sleep(chance.uniform(0, 1.5))  # Not a wait: it chooses the moment.
        machine.kill(role)
    jobs.finish("long")
    head("condor_wait log")
    logged = events(lab.work / "log")
    for index in range(150):
        [run] = jobs.runs(f"short{index}")
        assert (lab.work / f"short{index}.out").read_text() == f"{run.task}\n"
        assert [it for it in logged[f"{cluster}.{index}"] if it not in ("006", "040")] == ["000", "001", "005"]


def test_the_job_of_a_killed_keeper_or_a_rebooted_node_is_dead_before_it_reruns(lab, jobs):
    _, node = lab.serve(), lab.join("n1")
    (lab.work / "input").write_bytes(bytes(300_000))
    jobs.submit("job", should_transfer_files="YES", transfer_input_files="input")
    jobs.begun("job")
    node.kill("keeper")
    jobs.begun("job", 2)
    jobs.qsub("precious", "-r n")
    jobs.reaches("precious", 2)
    until(lambda: jobs.get("precious", "NumJobStarts") == "1" and jobs.runs("precious"), "its start to be known")
    node.reboot()
    jobs.begun("job", 3)
    jobs.finish("job", runs=3)
    assert "not rerunnable" in jobs.get("precious", "RemoveReason")
    assert len(jobs.runs("precious")) == 1
    assert list(node.home.glob("execute/inputs-*/*"))
    node.kill("keeper")
    until(lambda: not list(node.home.glob("execute/*")), "the scratch folders and the cached inputs to go")


def test_the_job_of_a_keeper_that_is_sent_sigterm_reruns_under_a_new_one(lab, jobs):
    _, node = lab.serve(), lab.join("n1")
    jobs.submit("job")
    jobs.begun("job")
    node.kill("keeper", signal.SIGTERM)
    jobs.begun("job", 2)
    jobs.finish("job", runs=2)


@pytest.mark.heavy
def test_a_keeper_that_does_not_answer_a_new_worker_loses_its_job_before_that_reruns(lab, jobs):
    _, node = lab.serve(), lab.join("n1")
    jobs.submit("job")
    jobs.begun("job")
    with node.frozen("keeper"):
        node.kill("worker")
        jobs.begun("job", 2)
    jobs.finish("job", runs=2)


@pytest.mark.heavy
def test_commands_outwait_a_restart_and_a_submit_whose_answer_was_lost_makes_one_job(lab, jobs):
    head, node = lab.serve(), lab.join("n1")
    with head.frozen("worker"):  # The answer waits for the log, which this worker writes.
        submit = head.start("condor_submit -terse", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        submit.stdin.write(jobs.describe("job"))
        submit.stdin.close()
        jobs.begun("job")
        head.kill("server")
        assert node("condor_q -af ClusterId") == "1"
        assert submit.poll() is None
    with submit:
        jobs.ids["job"] = submit.stdout.read().split()[0]
    jobs.finish("job")
    assert head("condor_q -af ClusterId; condor_history -af ClusterId") == "1"
    assert jobs.events("job").count("000") == 1


@pytest.mark.heavy
@pytest.mark.parametrize("first", ["head", "n1"])
def test_after_a_power_cut_the_pool_starts_in_any_order_and_waits_for_its_mounts(lab, jobs, first):
    data, disk, scratch = lab.work / "data", lab.root / "disk", lab.root / "scratch"
    for folder in (data, disk, scratch):
        folder.mkdir()
    head = lab.serve(required_mounts=[data], health_interval_s=1, down_after_s=9)
    node = lab.join("n1", required_mounts=[data, scratch], execute=scratch / "roost", health_interval_s=1)

    def mount_all():
        for machine in (head, node):
            machine(f"mount --bind {disk} {data}")
        node.mount(scratch, "size=1g")

    mount_all()
    until(lambda: head("condor_status -af PauseReason") == "undefined", "the node to open")
    until(lambda: "health: good" in (head.home / "logs/worker.log").read_text(), "the head to see its mount")
    jobs.submit("job", initialdir=data)
    jobs.begun("job")
    for machine in (head, node):
        machine.power_off()

    services = []
    for machine in (head, node) if first == "head" else (node, head):
        machine.power_on()
        services.append(machine.start("roost up --foreground", stdout=subprocess.PIPE))
        assert services[-1].stdout.readline()
    until(lambda: f"{data} is not mounted" in lab.workers()["n1"]["note"], "the node to be paused")
    jobs.reaches("job", 1)
    until(lambda: "will keep trying" in (head.home / "logs/server.log").read_text(), "the log to be put off")
    assert [*data.iterdir(), *scratch.iterdir()] == []

    mount_all()
    jobs.begun("job", 2)
    jobs.finish("job", runs=2)
    until(lambda: events(disk / "log")["1.0"][-1] == "005", "the log to catch up")
    assert [it for it in events(disk / "log")["1.0"] if it < "013" and it != "006"] == [
        "000",
        "001",
        "004",
        "001",
        "005",
    ]
    assert [service.poll() for service in services] == [None, None]
    lab.power_off()
    for service in services:
        service.communicate()


@pytest.mark.heavy
def test_a_job_that_is_not_rerunnable_runs_once_even_if_its_start_was_never_reported(lab, jobs):
    _, node = lab.serve(), lab.join("n1")
    [nursery] = until(lambda: node.processes("nursery"), "the nursery")
    nursery.suspend()
    jobs.qsub("precious", "-r n")
    until(lambda: list(node.home.glob("run/keeper-*")), "the order to arrive")
    with node.frozen("relay"):
        nursery.resume()
        jobs.begun("precious")
        node.reboot()
    jobs.reaches("precious", 5)
    assert len(jobs.runs("precious")) == 1

"""Machines cannot hear each other, sleep, or move."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.faults.lab import PORT, until

SHORT_LEASE = {"down_after_s": 6, "lease_s": 9}


def is_suspended(machine):
    return {process.status() for process in machine.processes("job")} == {"stopped"}


@pytest.mark.skipif(not shutil.which("gcc"), reason="it needs gcc")
def test_a_laptop_that_sleeps_uses_no_lease_and_no_walltime(lab, jobs):
    library, slept = lab.root / "sleeper.so", lab.root / "slept"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("sleeper.c")], check=True)
    laptop = lab.head = lab.machine("laptop", down_after_s=6)
    laptop.env |= {"LD_PRELOAD": str(library), "SLEPT": str(slept)}
    jobs.qsub("job", "-l walltime=10:00")
    until(lambda: jobs.get("job", "'ResidentSetSize > 0'") == "true", "the job to be measured")
    slept.write_bytes(bytes(8 * 3600))
    until(lambda: int(laptop("condor_status -af LastHeardFrom").split()[0]) > time.time() + 3600, "the next heartbeat")
    assert float(jobs.get("job", "RunTime")) < 600
    jobs.finish("job")
    assert float(jobs.get("job", "RunTime")) < 600
    assert (laptop.home / "logs/server.log").read_text().count("has connected") == 1


@pytest.mark.heavy
def test_nodes_follow_a_server_that_moves_by_its_name_or_by_being_told(lab, jobs):
    head, node = lab.serve(down_after_s=6), lab.join("n1")
    jobs.submit("job")
    jobs.begun("job")
    head.move_to("192.0.2.100")
    until(lambda: lab.workers()["n1"]["state"] == "down", "the node to be lost")
    with lab.hosts.open("a") as hosts:
        hosts.write("192.0.2.100 head\n")
    until(lambda: lab.workers()["n1"]["state"] == "up", "the name to be looked up anew")

    head.move_to("192.0.2.101")
    before = (node.home / "membership.json").read_text()
    assert "refused" in node.run(f"roost join --via {node.address}:{PORT}").stderr
    assert (node.home / "membership.json").read_text() == before
    assert "is in the pool" in node(f"roost join --via 192.0.2.101:{PORT}")
    jobs.finish("job")


@pytest.mark.heavy
@pytest.mark.parametrize("absence", ["off", "frozen"])
def test_while_the_server_is_away_for_longer_than_a_lease_jobs_are_suspended_and_not_lost(lab, jobs, absence):
    head, node = lab.serve(**SHORT_LEASE), lab.join("n1")
    jobs.submit("job")
    jobs.begun("job")
    with head.frozen("server"):
        if absence == "off":
            head.power_off()
        until(lambda: is_suspended(node), "the lease to end")
        time.sleep(SHORT_LEASE["lease_s"])  # Well past the time at which a server that counted this would requeue it.
    if absence == "off":
        head.reboot()
    jobs.finish("job")


@pytest.mark.heavy
def test_within_the_lease_a_partition_costs_nothing_and_removal_does_not_wait(lab, jobs):
    head, node = lab.serve(down_after_s=6), lab.join("n1", cpus=3)
    for name in ("lasts", "ends", "removed"):
        jobs.submit(name, should_transfer_files="YES")
        until(lambda: "001" in jobs.events(name), "its start")  # noqa: B023
    with node.cut_off():
        jobs.let_end("ends")
        until(lambda: lab.workers()["n1"]["state"] == "down", "the node to be down")
        assert head(f"condor_rm {jobs.ids['removed']} >&2; condor_q -af ClusterId").split() == ["1", "2"]
    jobs.finish("ends")
    jobs.finish("lasts")
    until(lambda: not node.processes("job"), "the removed job to be killed")
    assert not (lab.work / "removed.out").exists() or not (lab.work / "removed.out").read_text()


@pytest.mark.heavy
def test_past_the_lease_a_job_reruns_elsewhere_unless_it_is_not_rerunnable(lab, jobs):
    _, node = lab.serve(**SHORT_LEASE), lab.join("n1")
    jobs.submit("job", should_transfer_files="YES")
    jobs.qsub("precious", "-r n")
    jobs.begun("job")
    jobs.begun("precious")
    lab.join("n2")
    with node.cut_off():
        second = jobs.begun("job", 2)
        assert (second.node, jobs.get("precious", "JobStatus")) == ("n2", "2")
    until(lambda: len(node.processes("job")) == 1, "the stale run to be killed")
    jobs.finish("job", runs=2)
    jobs.finish("precious")
    assert (lab.work / "job.out").read_text() == f"{second.task}\n"


@pytest.mark.heavy
def test_an_order_that_is_read_after_its_lease_starts_nothing(lab, jobs):
    _, node = lab.serve(down_after_s=15, lease_s=15), lab.join("n1")
    with node.frozen("worker"):
        jobs.submit("job")
        assert jobs.get("job", "RemoteHost").endswith("@n1")
        lab.join("n2")
        jobs.begun("job")
    until(lambda: lab.workers()["n1"]["state"] == "up", "the node to return")
    jobs.finish("job")


@pytest.mark.heavy
def test_a_transfer_that_is_cut_is_retried_and_no_half_file_appears(lab, jobs):
    head, node, login = lab.serve(), lab.join("n1"), lab.join("login", worker=False)
    (lab.work / "big").write_bytes(data := os.urandom(12_000_000))
    result = lab.work / "job.result"

    def cut_when(folder, pattern):
        until(lambda: any(0 < it.stat().st_size < len(data) for it in folder.glob(pattern)), f"a part of {pattern}")
        assert not result.exists()
        head.kill("server")

    with node.slowed("12mbit"), login.slowed("12mbit"):
        description = jobs.describe("job", 0, should_transfer_files="YES", transfer_input_files="big")
        jobs.ids["job"] = login("condor_submit -terse", description).split()[0]
        cut_when(node.home, "execute/*/dir_*/big")
        cut_when(head.home, "archives/*")
        cut_when(lab.work, ".roost-*")
    until(result.exists, "the result")
    assert result.read_bytes() == data
    jobs.finish("job")
    assert [*lab.work.glob(".roost-*"), *head.home.glob("archives/*")] == []


@pytest.mark.heavy
def test_a_job_whose_transfer_process_is_killed_does_not_pass_for_finished(lab, jobs):
    head, node = lab.serve(), lab.join("n1")
    (lab.work / "big").write_bytes(data := os.urandom(1_000_000))
    jobs.submit("job", should_transfer_files="YES", transfer_input_files="big")
    jobs.begun("job")
    lab.join("n2")
    with head.frozen("server"):
        jobs.let_end("job")
        node.kill("transfer")
    jobs.reaches("job", 4)
    assert (lab.work / "job.result").read_bytes() == data

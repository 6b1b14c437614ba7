"""Disks fill, hang and vanish, and a node cannot start anything."""

import os

import pytest

from tests.faults.lab import until

needs_fuse = pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="it needs /dev/fuse")


def note(lab, name):
    return lab.workers()[name]["note"]


def fill(machine, disk):
    assert "No space left" in machine.run(f"cat /dev/zero > {disk}/ballast").stderr


def test_a_failing_health_script_pauses_the_node_visibly_until_it_passes(lab, jobs):
    script = lab.root / "health"
    script.write_text("#!/bin/sh\necho 'ERROR the fan has stopped'\n")
    script.chmod(0o755)
    head = lab.head = lab.machine("head", health_script=script, health_interval_s=0.5)
    jobs.submit("job", 0)
    until(lambda: note(lab, "head") == "paused: the health script failed: ERROR the fan has stopped", "the pause")
    for command in ("pbsnodes", "condor_status -af PauseReason", "condor_q -af WaitReason", "qstat -f1"):
        assert "the fan has stopped" in head(command), command
    assert jobs.runs("job") == []
    script.write_text("#!/bin/sh\n")
    jobs.finish("job")
    assert note(lab, "head") == ""


def test_a_mount_lost_between_checks_is_not_blamed_on_a_job_and_a_bad_job_is_not_blamed_on_the_node(lab, jobs):
    head = lab.head = lab.machine("head", required_mounts=[data := lab.work / "data"], health_interval_s=3600)
    head.mount(data)
    head(f"cp job {data}/job; printf '#!/no/such/shell\\n' > broken; chmod +x broken; roost up")
    jobs.submit("broken", executable="broken")
    jobs.submit("fails", executable="/bin/false")
    jobs.reaches("broken", 5)
    jobs.reaches("fails", 4)
    assert note(lab, "head") == ""

    job = jobs.submit("job", 0, executable=data / "job", hold="true")
    head(f"umount {data}; condor_release {job}")
    until(lambda: "is not mounted" in note(lab, "head"), "the pause")
    jobs.reaches("job", 1)


@pytest.mark.heavy
@pytest.mark.parametrize("fault", ["full", "read-only", "noexec", "no keeper"])
def test_a_node_that_cannot_start_anything_is_paused_and_its_jobs_run_elsewhere(lab, jobs, fault):
    lab.serve()
    bad = lab.machine("bad", execute=(scratch := lab.root / "scratch"), health_interval_s=1)
    bad.mount(scratch, "size=64m")
    lab.join(bad)
    if fault == "full":
        fill(bad, scratch)
    elif fault == "no keeper":
        bad("mount --bind -o ro $ROOST_HOME/run $ROOST_HOME/run")
    else:
        bad(f"mount -o remount,{'ro' if fault == 'read-only' else fault} {scratch}")
    for name in ("a", "b", "c"):
        jobs.submit(name, 0, should_transfer_files="YES")
    until(lambda: note(lab, "bad").startswith("paused: "), "the pause")
    assert ("process" if fault == "no keeper" else "scratch") in jobs.get("c", "WaitReason")
    good = lab.join("good")
    for name in ("a", "b", "c"):
        jobs.finish(name)

    good("roost down")
    bad(f"mount -o remount,rw,exec {scratch}; rm -f {scratch}/ballast; umount $ROOST_HOME/run || true")
    jobs.submit("later", 0, should_transfer_files="YES")
    jobs.finish("later")


@pytest.mark.heavy
def test_inputs_too_large_for_scratch_hold_their_job_and_leave_the_node_open(lab, jobs):
    lab.serve()
    node = lab.machine("n1", execute=(scratch := lab.root / "scratch"))
    node.mount(scratch)
    lab.join(node)
    (lab.work / "big").write_bytes(bytes(9_000_000))
    jobs.submit("job", 0, should_transfer_files="YES", transfer_input_files="big", request_disk="1M")
    jobs.reaches("job", 5)
    assert "No space left on device" in jobs.get("job", "HoldReason")
    assert note(lab, "n1") == ""


@pytest.mark.heavy
def test_with_the_disk_of_its_outputs_full_a_job_is_held_and_delivers_later_with_no_rerun(lab, jobs):
    head, _ = lab.serve(down_after_s=6), lab.join("n1")
    head.mount(disk := lab.work / "disk")
    head(f"head -c 1000000 /dev/urandom > {disk}/big; echo old > {disk}/job.result")
    job = jobs.submit("job", initialdir=disk, should_transfer_files="YES", transfer_input_files="big")
    jobs.begun("job")
    head(f"yes '' | head -c $((4096 - 10 - $(stat -c %s {disk}/log))) >> {disk}/log")  # The next event will be torn.
    fill(head, disk)
    jobs.let_end("job")
    jobs.reaches("job", 5)
    assert "No space left on device" in jobs.get("job", "HoldReason")
    assert head(f"cat {disk}/job.result; find {disk} -name '.roost*'") == "old"

    head(f"rm {disk}/ballast; condor_release {job}")
    jobs.finish("job")
    head(f"cmp {disk}/big {disk}/job.result")
    until(lambda: "Job terminated" in head(f"cat {disk}/log"), "the log to catch up")
    assert head(f"grep -Eo '^(000|001|005|012|013) .001' {disk}/log | cut -c-3").split() == [
        "000",
        "001",
        "012",
        "013",
        "005",
    ]


@needs_fuse
@pytest.mark.heavy
def test_a_hung_file_system_stalls_only_the_jobs_that_use_it(lab, jobs):
    head, node = lab.serve(down_after_s=6), lab.join("n1", cpus=4)
    (nfs := lab.work / "nfs").mkdir()
    stalled = [
        jobs.submit("log", 0, hold="true", log=nfs / "log"),
        jobs.submit("delivery", 0, hold="true", output=nfs / "out", should_transfer_files="YES"),
        jobs.submit("start", 0, hold="true", output=nfs / "direct"),
    ]
    with head.hung(nfs), node.hung(nfs):
        head(f"condor_release {' '.join(stalled)}")
        jobs.begun("delivery")
        for name in ("a", "b"):
            jobs.submit(name, 0, should_transfer_files="YES")
            jobs.finish(name)
            assert jobs.events(name)[-1] == "005"
        assert (jobs.runs("start"), note(lab, "n1")) == ([], "")
        assert jobs.get("delivery", "JobStatus") != "4"
        head(f"condor_rm {jobs.ids['start']}")
        until(lambda: lab.workers()["n1"]["jobs"] == 0, "the hung job's core to be free")

    until(lambda: "Job terminated" in (nfs / "log").read_text(), "the log to catch up")
    until(lambda: jobs.get("delivery", "JobStatus") in ("4", "5"), "the delivery to end")
    head.run(f"condor_release {jobs.ids['delivery']}")  # This file system fails as it goes, where NFS would resume.
    jobs.reaches("delivery", 4)
    [run] = jobs.runs("delivery")
    assert (nfs / "out").read_text() == f"{run.task}\n"


@needs_fuse
@pytest.mark.heavy
def test_a_required_mount_that_hangs_pauses_the_node(lab, jobs):
    settings = {"required_mounts": [nfs := lab.work / "nfs"], "health_interval_s": 1, "health_timeout_s": 5}
    head = lab.head = lab.machine("head", **settings)
    head.mount(nfs)
    head("roost up")
    with head.hung(nfs):
        until(lambda: note(lab, "head") == f"paused: the required mount {nfs} does not answer", "the pause")
        jobs.submit("job", 0)
    jobs.finish("job")

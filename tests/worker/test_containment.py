"""What jobs are held to: their cores, their memory, and a cgroup where there is one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from roost.core.orders import Limits, Stop
from roost.core.reports import Usage
from roost.protocol.link import Measured
from roost.worker import cgroups
from roost.worker.cores import Cores
from roost.worker.pressure import Pressure
from tests.worker.standin import until

HOG = "import os, time; x = b'x' * {} * 2**20\nwhile not os.path.exists('{}'): time.sleep(0.05)"


def hog(sh, megabytes):
    """A program that keeps so much memory until the file `enough` appears."""
    sh.write(f"hog{megabytes}", f"#!{sys.executable}\n{HOG.format(megabytes, sh.folder / 'enough')}", executable=True)
    return sh.folder / f"hog{megabytes}"


def test_a_job_that_is_terminated_along_with_its_keeper_runs_again(new_pool, shell_on):
    """As when a machine shuts down, or Slurm takes back an allocation: the program may be signalled first."""
    sh = shell_on(new_pool().up())
    batch = sh("roost submit -- sh -c 'test -e pids && exit; echo $$ $PPID > new; mv new pids; exec sleep 600'").stdout
    sh.until((sh.folder / "pids").exists, "the job to start")
    program, keeper = (psutil.Process(int(it)) for it in sh.read("pids").split())
    keeper.suspend()
    try:
        program.terminate()
        sh.until(lambda: program.status() == psutil.STATUS_ZOMBIE, "the program to end")
        keeper.terminate()
    finally:
        keeper.resume()
    sh(f"roost wait {batch}")


def test_keepers_claim_different_cores_and_float_when_none_is_left(tmp_path):
    everywhere = os.sched_getaffinity(0)
    if len(everywhere) < 2:
        pytest.skip("needs two cores")
    first, second, third = (Cores(f"\0{os.getpid()}-{tmp_path.name}-") for _ in range(3))

    def confined(cores, count):
        os.sched_setaffinity(0, everywhere)
        cores.hold(count)
        return os.sched_getaffinity(0)

    try:
        one, rest = confined(first, 1), confined(second, len(everywhere) - 1)
        assert (len(one), rest) == (1, everywhere - one)
        assert confined(third, 1) == everywhere
        first.hold(0)
        assert confined(third, 1) == one
    finally:
        for cores in (first, second, third):
            cores.hold(0)
        os.sched_setaffinity(0, everywhere)


def test_a_mapped_file_is_not_memory(node):
    with open(node.folder / "big", "wb") as file:
        file.truncate(100 * 2**20)
    reader = "import mmap, os, time; m = mmap.mmap(os.open('big', 0), 0, prot=1); m[::4096]; open('ready', 'w')"
    task = node.running(f'exec {sys.executable} -c "{reader}; time.sleep(600)"', limits=Limits(memory_mb=50)).task
    assert 0 < node.expect(Measured, task).resident_kb < 50 * 1024
    node.send(Stop(task, 0))
    assert node.end(task).cause == "stopped"


def test_a_job_over_its_request_is_held_with_a_command_that_works(sh):
    job = sh(
        "condor_submit -terse",
        stdin=f"executable = {hog(sh, 150)}\nrequest_memory = 100\nlog = log\noutput = out\nqueue",
    )
    held = f"condor_q {job.stdout.split()[0]} -constraint 'JobStatus == 5' -af HoldReasonCode HoldReason"
    reason = sh.until(lambda: sh(held).stdout, "the hold")
    assert reason.startswith("34 The job used 1")
    assert "more than the 100 MB it asked for" in reason
    sh.write("enough", "")
    sh(reason.partition("run: ")[2])
    sh("condor_wait log")
    assert "return value 0" in sh.read("log")


def test_so_is_one_from_roost_submit(sh):
    job = sh(f"roost submit --memory 50M -- {hog(sh, 150)}").stdout.split()[0]
    sh.until(lambda: sh(f"condor_q {job} -af HoldReasonCode").stdout.strip() == "34", "the hold")
    sh(f"roost cancel {job}")


def test_a_pbs_job_over_its_mem_is_killed(sh):
    job = sh("qsub -l mem=50mb -e err", stdin=f"{hog(sh, 80)}").stdout.strip()
    sh.until(lambda: "exit_status = -10" in sh(f"qstat -f {job}").stdout, "the end")
    assert "mb exceeded limit 50mb" in sh.read("err")


def test_a_default_is_no_limit_until_the_node_runs_out(new_pool, shell_on):
    pool = new_pool().up("n1", "--memory", "800")
    sh = shell_on(pool)
    sh("qmgr -c 'set queue batch resources_default.mem = 100mb'")
    sh("qsub", stdin=f"{hog(sh, 400)}")
    sh.until(lambda: sh("condor_q 1 -constraint 'MemoryUsage > 400' -af ClusterId").stdout, "a measurement")
    sh("condor_submit", stdin=f"executable = {hog(sh, 500)}\nqueue")
    reason = sh.until(lambda: sh("condor_q -constraint 'JobStatus == 5' -af HoldReason").stdout, "the hold")
    assert "running out of memory" in reason
    assert sh("condor_q -af JobStatus").stdout.split() == ["2", "5"]
    assert "Containment: " in sh("roost status").stdout


def test_one_job_goes_at_a_time_and_the_greediest_first():
    pressure = Pressure(lambda: True)

    def goes(keeper, excess_kb):
        return pressure.note(keeper, Measured((1, 0, 1, 0), Usage(), excess_kb, excess_kb), 10**6)

    assert [goes("modest", 0), goes("greedy", 900), goes("next", 500)] == [False, True, False]
    pressure.forget("greedy")
    assert [goes("modest", 0), goes("next", 500)] == [False, True]


def test_the_ceiling_against_files_that_stand_in_for_the_kernels(tmp_path):
    for name, text in {"memory.max": "", "memory.stat": "anon 5\nshmem 4096\n", "memory.events": "oom 0\n"}.items():
        (tmp_path / name).write_text(text)
    ceiling = cgroups.Ceiling(str(tmp_path))
    ceiling.set(1000)
    assert (int((tmp_path / "memory.max").read_text()), ceiling.passed_kb()) == (1164 * 2**20 + 4096, 0)
    (tmp_path / "memory.events").write_text("max 9\noom 1\noom_kill 1\n")
    assert (ceiling.passed_kb(), ceiling.passed_kb()) == (1100 * 1024, 0)


@pytest.fixture
def subtree():
    path = f"{cgroups.own_group()}/roost-test-{os.getpid()}"
    if os.geteuid() or not os.access(f"{cgroups.own_group()}/cgroup.subtree_control", os.W_OK):
        pytest.skip("needs root and cgroup v2")
    os.mkdir(path)
    yield Path(path)
    cgroups.remove(path)


def test_only_a_subtree_that_is_marked_as_delegated_is_used(subtree):
    def found():
        ask = "from roost.worker.cgroups import find_subtree; print(find_subtree(None).path)"
        line = f'echo 0 > {subtree}/daemons/cgroup.procs && exec {sys.executable} -c "{ask}"'
        return subprocess.check_output(line, shell=True, text=True).strip()

    (subtree / "daemons").mkdir()
    assert found() == ""
    os.setxattr(subtree, "user.delegate", b"1")
    assert found() == str(subtree)


def test_nothing_in_a_keepers_cgroup_outlives_it(subtree, new_node):
    node = new_node(cgroup=str(subtree))
    task = node.running("echo $PPID; cat /proc/self/cgroup; touch ready; exec sleep 600").task
    (group,) = subtree.glob("keeper-*")
    assert f"{subtree.name}/{group.name}\n" in node.read()
    with subprocess.Popen(["sleep", "600"]) as stranger:  # It is no descendant, so only the cgroup can find it.
        (group / "cgroup.procs").write_text(str(stranger.pid))
        os.kill(int(node.read().split()[0]), signal.SIGKILL)
        assert node.end(task).cause == "interrupted"
        assert until(stranger.poll) == -signal.SIGKILL
    assert not group.exists()

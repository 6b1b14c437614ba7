"""A job's own ways to its other nodes, and what becomes of the processes that it starts there."""

import os
import signal
import sys

import psutil
import pytest

from tests.support.pbs import Pbs

WHERE = "basename $ROOST_HOME"
BURN = f"{sys.executable} -c 'import time\nheld = bytes(range(256)) * 420_000\nwhile time.process_time() < %s: pass'"


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_pbsdsh_chooses_lines_of_the_node_file(pbs):
    script = f"""
        say() {{ echo "$*:" $(pbsdsh -o "$@" sh -c 'echo $({WHERE})/$PBS_NODENUM/$PBS_VNODENUM$WORD' | sort); }}
        export WORD=+
        say; say -u; say -c 1; say -n 2; say -h n2/1 -E
        echo $(pbsdsh -n 2 -- sh -c 'echo to the job; exit 3' 2>&1 > /dev/null)
        pbsdsh -n 3 true; echo $?
    """
    assert pbs.run("-j oe -l nodes=n2:ppn=2+n3", script).splitlines() == [
        ": n2/0/0 n2/0/1 n3/1/2",
        "-u: n2/0/0 n3/1/2",
        "-c 1: n2/0/0",
        "-n 2: n3/1/2",
        "-h n2/1 -E: n2/0/1+",
        "to the job",
        "pbsdsh(): task 2 exit status 3",
        "pbsdsh: only 3 nodes available",
        "1",
    ]


def test_a_loop_of_ssh_needs_no_keys(pbs):
    script = "for h in $(cat $PBS_NODEFILE); do ssh $h hostname & done; wait"
    assert pbs.run("-j oe -l nodes=3:ppn=2", script) == f"{os.uname().nodename}\n" * 6


def test_ssh_takes_our_link_only_to_the_jobs_nodes_whatever_the_profile_does_to_path(sh, pbs):
    sh.write("bin/ssh", '#!/bin/sh\necho "real $*"\n', executable=True)
    sh.write(".profile", f"PATH={sh.folder}/bin:/usr/bin:/bin\n")
    script = f"""
        ssh -o StrictHostKeyChecking=no $USER@n2 '{WHERE}; ssh n1 {WHERE.replace("$", chr(92) + "$")}'
        seq 100000 | ssh n2 'wc -l; exit 9'; echo $?
        ssh n3 'a  b'; ssh -p 2222 n2 true; ssh other@n2 true
        qselect -s R | grep -c "^$PBS_JOBID$"
    """
    assert pbs.run(f"-j oe -S /bin/bash -v HOME={sh.folder} -l nodes=n1+n2", script).splitlines() == [
        *("n2", "n1", "100000", "9"),
        *("real n3 a  b", "real -p 2222 n2 true", "real other@n2 true"),
        "1",
    ]


@pytest.mark.parametrize("ending", ["exit", "qdel"])
def test_remote_processes_die_with_the_job(sh, pbs, ending):
    sh.write("stray", f"trap '' HUP TERM; echo $$ > {sh.folder}/pid; exec sleep 600")
    before = "cd $PBS_O_WORKDIR; ssh n3 setsid -f sh $PWD/stray '>/dev/null 2>&1'; until [ -s pid ]; do sleep 0.1; done"
    job = pbs.start("-l nodes=n2+n3", before=before)
    assert is_alive(pid := int(sh.read("pid")))
    sh("touch gate" if ending == "exit" else f"qdel -W 1 {job}")
    pbs.wait(job)
    assert not is_alive(pid)


def test_remote_processes_are_counted_while_the_job_runs_and_afterwards(sh, pbs):
    def counted():
        record = pbs.attributes(job)
        return record["resources_used.cput"] >= "00:00:01" and int(record["resources_used.mem"][:-2]) > 100_000

    job = pbs.start("-l nodes=n2+n3", before=f"pbsdsh -n 1 {BURN % '1.1'}")
    sh.until(counted, "the other node's use")
    pbs.open_gate()
    pbs.wait(job)
    assert counted()


def test_cput_limits_all_nodes_together(pbs):
    job = pbs.submit("-j oe -l nodes=3,cput=2", f"pbsdsh {BURN % '0.9'}; sleep 600")
    assert "job killed: cput" in pbs.output(job)
    assert pbs.attributes(job)["exit_status"] == "-12"


def test_wide_jobs_take_turns(sh, pbs):
    script = "cd $PBS_O_WORKDIR; mkdir alone && sleep 0.2 && rmdir alone"
    jobs = [pbs.submit(f"-l nodes={nodes}", script) for nodes in ("2:ppn=2", "n3:ppn=2+n2:ppn=2", "3:ppn=2")]
    assert [pbs.wait(job)["exit_status"] for job in jobs] == ["0"] * 3


def test_the_parallel_universe_runs_a_program_on_each_node(sh, condor):
    condor.script("echo $1 $_CONDOR_PROCNO $_CONDOR_NPROCS")
    cluster = condor.run("""
        universe = parallel
        executable = job.sh
        arguments = $(Node)
        machine_count = 3
        request_cpus = 2
        should_transfer_files = YES
        output = out.$(Node)
        queue
    """)
    assert [sh.read(f"out.{rank}") for rank in range(3)] == ["0 0 3\n", "1 1 3\n", "2 2 3\n"]
    assert condor.history(cluster, "ExitCode") == "0"


def test_losing_a_node_requeues_the_whole_job_or_ends_it(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0").join("n2")
    pbs = Pbs(sh := shell_on(pool))
    again, once = (pbs.start(f"-r {it} -l nodes=n1+n2", before=f"echo $$ > $PBS_O_WORKDIR/{it}") for it in "yn")
    pool.roost("n2", "down")
    pbs.wait(again, "Q")
    assert "n2" in pbs.wait(once)["comment"]
    assert not any(is_alive(int(sh.read(it))) for it in "yn")
    pbs.open_gate()
    pool.roost("n2", "up")
    assert [pbs.wait(again)[name] for name in ("exit_status", "start_count")] == ["0", "2"]


@pytest.mark.heavy
def test_a_remote_process_outlives_the_server(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0").join("n2")
    pbs = Pbs(sh := shell_on(pool))
    job = pbs.submit("-j oe -l nodes=n1+n2", f"ssh n2 'echo one; touch {sh.folder}/up; {pbs.GATE}; echo two'")
    sh.until((sh.folder / "up").exists, "the remote process")
    os.kill(pool.status()["server"]["pid"], signal.SIGKILL)
    pbs.open_gate()
    assert pbs.output(job) == "one\ntwo\n"

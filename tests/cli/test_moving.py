"""Two pools become one."""

import subprocess

import pytest

from tests.support.borrowing import nodes, starts, submit_waiters

LISTEN = ("--listen", "127.0.0.1:0")


def test_two_pools_become_one_and_a_job_spans_all_their_nodes(new_pool, shell_on):
    kept, merged = new_pool().up("a1", *LISTEN).join("a2"), new_pool().up("b1", *LISTEN).join("b2")
    a1, b1, b2 = shell_on(kept), shell_on(merged), shell_on(merged, "b2")
    token = a1("roost invite").stdout.strip()
    cluster = submit_waiters(b1, 4)
    b1.until(lambda: len(starts(b1)) == 4, "both nodes to be busy")
    assert "in use by b2" in b1(f"roost join {token}", check=False).stderr

    with subprocess.Popen(["roost", "join", token], env=b2.env, stdout=subprocess.PIPE, text=True) as joining:
        try:
            assert "Waiting for the jobs that run here: 2" in joining.stdout.readline()
            assert nodes(a1) == ["a1", "a2"]
        finally:
            b1("touch go")
        assert joining.stdout.read().startswith("b2 is in the pool of a1")
    b1(f"condor_wait log {cluster}")
    assert len(starts(b1)) == 4 and nodes(b1) == ["b1"]

    b1(f"roost join {token}")
    b1.write("all.pbs", "#PBS -l nodes=4:ppn=2\n#PBS -o all.out\npbsdsh -u sh -c 'basename $ROOST_HOME'\n")
    b1("roost run all.pbs")
    assert sorted(b1.read("all.out").split()) == ["a1", "a2", "b1", "b2"]


@pytest.mark.heavy
def test_a_worker_that_moves_now_hands_its_jobs_back_and_the_server_waits_for_them(new_pool, shell_on):
    kept, merged = new_pool().up("a1", *LISTEN), new_pool().up("b1", *LISTEN, "--no-worker").join("b2")
    a1, b1, b2 = shell_on(kept), shell_on(merged), shell_on(merged, "b2")
    token = a1("roost invite").stdout.strip()
    cluster = submit_waiters(b1, 1)
    b1.until(lambda: starts(b1), "the job to start")
    assert "already has a node named a1" in b2(f"roost join {token} --name a1 --now", check=False).stderr
    assert b1("condor_q -af JobStatus").stdout == "2\n"
    b2(f"roost join {token} --now")
    assert b1("condor_q -af JobStatus").stdout == "1\n" and not nodes(b1)
    assert "cannot move to another queue" in b1(f"roost join {token} --now", check=False).stderr

    b1("roost up --forget no-worker")
    with subprocess.Popen(["roost", "join", token], env=b1.env, stdout=subprocess.PIPE, text=True) as joining:
        try:
            assert "Waiting for the jobs in this pool's queue: 1" in joining.stdout.readline()
        finally:
            b1("touch go")
        assert joining.stdout.read().startswith("b1 is in the pool of a1")
    assert b1.read(f"result.{cluster}.0") and "Job terminated" in b1.read("log")
    assert nodes(a1) == ["a1", "b1", "b2"]


@pytest.mark.heavy
def test_a_worker_whose_server_has_gone_moves_only_when_told_to(new_pool, shell_on):
    kept, lost = new_pool().up("a1", *LISTEN), new_pool().up("b1", *LISTEN).join("b2")
    token, b2 = kept.roost(None, "invite").stdout.strip(), shell_on(lost, "b2")
    lost.roost("b1", "down")
    assert "--now" in b2(f"roost join {token}", check=False).stderr
    assert "old pool still lists this node" in b2(f"roost join {token} --now").stderr
    assert nodes(b2) == ["a1", "b2"]

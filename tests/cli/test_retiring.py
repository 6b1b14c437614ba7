"""Taking a node out of service: for a while with `roost drain`, or for good with `roost leave`."""

import json
import subprocess

import pytest

from roost.cli.processes import members
from roost.home import Home

JOB = "#!/bin/sh\necho $ROOST_HOME >> runs\nwhile [ ! -e finish ]; do sleep 0.05; done\n"


@pytest.fixture
def pair(new_pool, shell_on):
    """Shells on a server that runs no jobs, and on a worker that is running one."""
    pool = new_pool().up("head", "--listen", "127.0.0.1:0", "--no-worker").join("n2")
    head, n2 = shell_on(pool, "head"), shell_on(pool, "n2")
    head.write("job.sh", JOB, executable=True)
    head("condor_submit", stdin="executable = job.sh\nlog = log\nqueue")
    head.until((head.folder / "runs").exists, "the job")
    return head, n2


def known_nodes(head):
    return [it["name"] for it in json.loads(head("roost access --json").stdout)["nodes"]]


def test_a_drain_is_the_same_in_every_dialect_and_leaving_waits_for_jobs(pair):
    head, n2 = pair
    assert "Still running there: 1" in head("roost drain n2 --note 'new disk'").stdout
    head("roost restart")
    head.until(lambda: head("pbsnodes -ln").stdout.split() == ["n2", "offline", "new", "disk"], "n2 to be back")
    assert head("condor_status -af DrainReason").stdout.startswith("new disk\n")
    head("condor_drain -cancel n2; pbsnodes -o -N fan n2; roost drain --undo n2")
    assert head("pbsnodes -ln").stdout == ""
    assert "no machine is called 'n9'" in head("roost drain n2 n9", check=False).stderr
    assert head("pbsnodes -ln").stdout == ""

    with subprocess.Popen(["roost", "leave"], env=n2.env, stdout=subprocess.PIPE, text=True) as leaving:
        assert "Waiting for the jobs that run here: 1" in leaving.stdout.readline()
        assert "leaving the pool" in head("pbsnodes -ln; touch finish").stdout
        assert "n2 has left" in leaving.stdout.read()
    assert "return value 0" in head("condor_wait log; cat log").stdout
    home = Home(n2.env["ROOST_HOME"])
    assert (leaving.returncode, members(home), home.joined, known_nodes(head)) == (0, [], False, [])
    assert json.loads(head("roost status --json").stdout)["workers"] == []


@pytest.mark.heavy
def test_leaving_now_hands_jobs_back_unless_they_need_the_nodes_files(pair):
    head, n2 = pair
    n2("condor_submit", stdin="executable = job.sh\nhold = true\nqueue")
    assert "submitted on n2 need its files: 2" in n2("roost leave --now", check=False).stderr
    assert "has not joined" in head("roost leave", check=False).stderr
    n2("condor_rm 2")
    n2("roost leave --now")
    assert (head("condor_q -af JobStatus").stdout, known_nodes(head)) == ("1\n", [])
    n2("roost join - --name n2 --memory 4096", stdin=head("roost invite").stdout)
    head.until(lambda: len(head.read("runs").split()) == 2, "the job to run again")
    head("roost revoke n2")
    assert "has left" in n2("roost leave").stdout

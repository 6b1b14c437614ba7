"""Real processes are killed under a DAG, and nothing that had finished runs again."""

import os
import signal
import time
from collections import Counter
from random import Random

import psutil
import pytest

from roost.cli.processes import Process
from roost.home import Home
from tests.condor.dag.conftest import Steps
from tests.faults.lab import send
from tests.support.condor import Condor

DAG = """
    JOB A step.sub
    SUBDAG EXTERNAL I inner.dag
    JOB Z step.sub
    SCRIPT POST A step.sh after A
    PARENT A CHILD I
    PARENT I CHILD Z
"""
INNER = "JOB B step.sub\nJOB C step.sub\nSCRIPT PRE C step.sh before C\nPARENT B CHILD C\n"


@pytest.fixture
def pool(new_pool):
    return new_pool().up()


@pytest.fixture
def sh(pool, shell_on):
    return shell_on(pool)


def processes(pool):
    supervisor = psutil.Process(Process.find(Home(pool.home()), "supervisor").pid)
    return [supervisor, *supervisor.children(recursive=True)]


def kill_managers(pool):
    send([it for it in processes(pool) if name_of(it) == "condor_dagman"], signal.SIGKILL)


def name_of(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def kill_server(pool):
    os.kill(pool.status()["server"]["pid"], signal.SIGKILL)


def kill_everything(pool):
    """All at one moment, as in a power cut. The next command starts the pool again."""
    send(processes(pool), signal.SIGSTOP)
    send(everything := processes(pool), signal.SIGKILL)
    psutil.wait_procs(everything[:1], timeout=2)


def go_down_and_up(pool):
    pool.roost(None, "down")
    pool.roost(None, "up")


@pytest.mark.parametrize(
    ("mishap", "runs_of_c", "starts"),
    [
        pytest.param(kill_managers, 1, 2, marks=pytest.mark.heavy),
        pytest.param(kill_server, 1, 1, marks=pytest.mark.heavy),
        (kill_everything, 2, 2),
        pytest.param(go_down_and_up, 2, 2, marks=pytest.mark.heavy),
    ],
)
def test_a_dag_resumes_by_itself(sh, pool, mishap, runs_of_c, starts):
    condor, steps = Condor(sh), Steps(sh)
    steps.block("C")
    sh.write("inner.dag", INNER)
    dag = condor.submit_dag(DAG)
    steps.reach("C")
    mishap(pool)
    steps.let_go("C")
    condor.wait(dag)
    assert steps.trace == ["A", "after A", "B", "before C", *["C"] * runs_of_c, "Z"]
    assert condor.history(dag, "ExitCode") == "0"
    assert sh.read("flow.dag.dagman.out").count("STARTING UP") == starts
    assert sh.read("flow.dag.lib.err") == sh.read("inner.dag.lib.err") == ""


@pytest.mark.heavy
def test_kills_at_random_moments_make_every_node_run_exactly_once(sh, pool):
    condor, steps, chance = Condor(sh), Steps(sh), Random(1)
    names = [f"n{number}" for number in range(400)]
    steps.block(names[-1])
    lines = [f"JOB {name} step.sub" for name in names]
    lines += [f"PARENT {up} CHILD {down}" for up, down in zip(names, names[4:], strict=False)]
    dag = condor.submit_dag("\n".join(lines))
    for turn, mishap in enumerate([kill_managers, kill_managers, kill_server] * 4):
        sh.until(lambda: len(steps.trace) > 25 * turn, "progress")  # noqa: B023
        time.sleep(chance.uniform(0, 0.05))  # Not a wait: it chooses the moment.
        mishap(pool)
    steps.let_go(names[-1])
    condor.wait(dag)
    assert Counter(steps.trace) == Counter(names)
    assert condor.history(dag, "ExitCode") == "0"
    assert "RECOVERY" in sh.read("flow.dag.dagman.out")
    assert Counter(condor.story("flow.dag.nodes.log")) == dict.fromkeys((0, 1, 5), len(names))

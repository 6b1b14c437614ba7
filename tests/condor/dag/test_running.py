"""DAGs on a real pool: what the conformance suite leaves out."""

import re
from pathlib import Path

import pytest

from roost import classad
from roost.client.connection import Connection
from roost.condor.dag import picture
from roost.condor.dag.flow import State
from roost.home import Home
from tests.support.guides import blocks

HELD = "executable = /bin/true\nhold = true\nqueue\n"


def picture_of(sh, cluster):
    with Connection(Home(Path(sh.env["ROOST_HOME"])), start=False) as connection:
        [row] = connection.call("jobs", select={"ids": [[cluster, 0]]}, scope="all", show=picture.SHOW)["rows"]
    return picture.picture_of(row)


def test_the_guide(sh):
    [(_, example)] = blocks("dags.md")
    done = sh(f"set -e\n{example}")
    assert sh.read("report.out") == "6+4\n"
    assert done.stdout.endswith("6+4\n")
    assert "4 of 4 nodes succeeded" in done.stderr


def test_roost_run_names_a_failure_and_carries_on_from_it(sh, steps):
    sh.write("b.sub", "executable = /bin/false\nqueue\n")
    sh.write("f.dag", "JOB A step.sub\nJOB B b.sub\nPARENT A CHILD B\n")
    done = sh("roost run f.dag", check=False)
    assert done.returncode == 1
    assert re.search(r"Node B failed: its job \d+\.0 exited with 1", done.stderr)
    sh("cp step.sub b.sub; roost run f.dag")
    assert steps.trace == ["A", "B"]


@pytest.mark.heavy
def test_roost_run_returns_when_only_a_person_can_help(sh, condor):
    sh.write("held.sub", HELD)
    sh.write("inner.dag", "JOB H held.sub\n")
    sh.write("f.dag", "SUBDAG EXTERNAL I inner.dag\n")
    done = sh("roost run f.dag", check=False)
    sh(re.search(r"`(roost cancel \d+)`", done.stderr)[1])
    assert done.returncode == 1
    assert "of node H is held" in done.stderr


def test_a_cycle_is_refused_before_anything_is_written(sh, condor):
    sh.write("f.dag", "JOB A a\nJOB B b\nPARENT A CHILD B\nPARENT B CHILD A\n")
    for command in ("condor_submit_dag", "roost check"):
        assert "f.dag:4: this line closes a cycle" in condor.fails(f"{command} f.dag")
    assert [it.name for it in sh.folder.iterdir()] == ["f.dag"]


def test_condor_q_and_removal_reach_into_a_subdag_and_the_final_node_still_runs(sh, condor, steps):
    steps.block("X", "B")
    sh.write("inner.dag", "JOB X step.sub\n")
    dag = condor.submit_dag("""
        JOB A step.sub
        SUBDAG EXTERNAL I inner.dag
        JOB B step.sub
        FINAL F step.sub
        SCRIPT PRE F step.sh status $DAG_STATUS
        PARENT A CHILD I B
    """)
    steps.reach("X")
    steps.reach("B")
    wanted = [f"flow.dag+{dag}", "1", "2", "_", "5"]
    sh.until(lambda: [(row := condor.words(f"condor_q {dag}")[2])[1], *row[4:8]] == wanted, "the DAG's row")
    listing = sh(f"condor_q -dag -nobatch {dag}").stdout
    assert re.findall(r"(?m)^ *\d+\.0 {3}( *\S+)", listing) == [condor.user, " |-I", "  |-X", " |-B"]
    assert "still in the queue" in condor.fails("condor_submit_dag -force flow.dag")

    sh(f"condor_rm {dag}")
    condor.wait(dag)
    assert steps.trace[3:] == ["status 4", "F"]
    assert not condor.table(f"condor_q -constraint 'Iwd == \"{sh.folder}\"'", "ProcId")
    assert sh.read("flow.dag.rescue001").endswith("\n\nDONE A\n")
    assert picture_of(sh, dag).states == {"A": State.DONE, "I": State.ERROR, "B": State.ERROR, "F": State.DONE}


def test_a_held_dag_starts_nothing_and_loses_nothing(sh, condor, steps):
    steps.block("A")
    dag = condor.submit_dag("JOB A step.sub\nJOB B step.sub\nPARENT A CHILD B\n")
    steps.reach("A")
    sh(f"condor_hold {dag}")
    condor.event(12, "flow.dag.dagman.log")
    steps.let_go("A")
    condor.event(5, "flow.dag.nodes.log")
    assert condor.words(f"condor_q {dag}")[2][-3:] == ["1", "2", f"{dag}.0"]
    assert steps.trace == ["A"]
    sh(f"condor_release {dag}")
    condor.wait(dag)
    assert (condor.history(dag, "ExitCode"), steps.trace) == ("0", ["A", "B"])


@pytest.mark.heavy
def test_a_dag_that_was_removed_while_held_is_carried_on_by_the_next(sh, condor, steps):
    steps.block("A")
    dag = condor.submit_dag("JOB A step.sub\nJOB B step.sub\nPARENT A CHILD B\n")
    steps.reach("A")
    sh(f"condor_hold {dag}")
    condor.event(12, "flow.dag.dagman.log")
    steps.let_go("A")
    condor.event(5, "flow.dag.nodes.log")
    sh(f"condor_rm {dag}")
    condor.wait(dag)
    assert (condor.run_dag(), steps.trace) == (0, ["A", "B"])


def test_maxjobs_and_priorities_and_a_file_that_an_earlier_node_writes(sh, condor, steps):
    sh.write("write.sub", "executable = /bin/cat\ninput = step.sub\noutput = later.sub\nqueue\n")
    text = "JOB A later.sub\nJOB B step.sub\nJOB W write.sub\nPARENT W CHILD A B\nPRIORITY B 5\n"
    assert condor.run_dag(text, "-MaxJobs 1") == 0
    assert steps.trace == ["B", "A"]
    assert condor.story("flow.dag.nodes.log") == [0, 1, 5] * 3


def test_maxidle_counts_a_held_job_whose_hold_script_runs(sh, condor, steps):
    sh.write("held.sub", HELD.replace("hold = true", "input = /dev/null\nperiodic_hold = NumHolds =!= 1"))
    dag = condor.submit_dag("JOB H held.sub\nJOB B step.sub\nSCRIPT HOLD H step.sh held $NODE\n", "-maxidle 1")
    steps.reach("held H")
    assert condor.table(f"condor_q -constraint 'DAGManJobId == {dag}'", "DAGNodeName") == [["H"]]
    sh(f"condor_qedit {dag} DAGMan_MaxIdle 2")
    steps.reach("B")


def test_one_failed_job_ends_its_node_and_the_reports_say_so(sh, condor, steps):
    steps.block("slow")
    sh.write("two.sub", "executable = step.sh\narguments = slow\nqueue\nexecutable = /bin/false\nqueue\n")
    dag = condor.submit_dag("""
        JOB A step.sub NOOP
        JOB B two.sub
        JOB C step.sub
        PARENT A CHILD B
        PARENT B CHILD C
        NODE_STATUS_FILE status
        DOT graph.dot UPDATE
    """)
    condor.wait(dag)
    whole, *nodes, _ = classad.parse_ads(sh.read("status"))
    assert (whole["DagStatus"], [it["NodeStatus"] for it in nodes]) == (6, [5, 6, 7])
    assert '"B" [shape=box label="B (E)"]' in sh.read("graph.dot")
    assert '"A" -> "B";' in sh.read("graph.dot")
    seen = picture_of(sh, dag)
    assert seen.states == {"A": State.DONE, "B": State.ERROR, "C": State.FUTILE}
    assert seen.links == [(["A"], ["B"]), (["B"], ["C"])]
    assert seen.failures["B"].endswith(".1 exited with 1")


@pytest.mark.heavy
def test_a_node_that_cannot_be_submitted_fails_with_its_line_and_a_script_may_defer(sh, condor, steps):
    sh.write("once.sh", "#!/bin/sh\necho try; [ -e tried ] || { touch tried; exit 9; }\n", executable=True)
    sh.write("settings", "DAGMAN_MAX_SUBMIT_ATTEMPTS = 1\n")
    sh.write("bad.sub", "executable = step.sh\nrequest_memory = (\nqueue\n")
    assert condor.run_dag("CONFIG settings\nJOB A bad.sub\nSCRIPT DEFER 9 0 DEBUG said ALL PRE A once.sh\n") == 1
    assert "A: it could not be submitted: bad.sub:2:" in sh.read("flow.dag.dagman.out")
    assert sh.read("said").count("try\n") == 2


@pytest.mark.heavy
def test_two_files_in_their_own_folders_from_a_joined_node(shared_pool, shell_on):
    sh = shell_on(shared_pool, "n2")
    for folder in "ab":
        sh.write(
            f"{folder}/env.sub", "executable = /usr/bin/printenv\narguments = GOT SET\ngetenv = true\noutput = out\n"
        )
        sh.write(f"{folder}/f.dag", "JOB A env.sub\nENV GET GOT\nENV SET SET=it's $2\n")
    sh("GOT=1 condor_submit_dag -UseDagDir a/f.dag b/f.dag; condor_wait a/f.dag.dagman.log")
    assert sh.read("a/out") == sh.read("b/out") == "1\nit's $2\n"


@pytest.mark.heavy
def test_a_subdag_that_is_retried_carries_on_from_its_rescue_file(sh, condor, steps):
    sh.write("once.sub", "shell = test -e tried || { touch tried; exit 1; }\nqueue\n")
    sh.write("inner.dag", "JOB A step.sub\nJOB B once.sub\nPARENT A CHILD B\n")
    assert condor.run_dag("SUBDAG EXTERNAL I inner.dag\nRETRY I 1\n", "-force") == 0
    assert steps.trace == ["A"]
    assert (sh.folder / "inner.dag.rescue001").exists()

"""`roost why` on a real pool: the sentences, and that the commands which they offer work."""

import json
import re

import pytest

import roost
from roost.cli.why import read_id
from roost.errors import InputError
from tests.support.guides import check_transcripts


def submit(sh, *lines, queue="queue", env=None):
    sh.write("job.sub", "\n".join(["log = log", *lines, queue]))
    return sh("condor_submit -terse job.sub", env=env).stdout.partition(".")[0]


def why(sh, job):
    return json.loads(sh(f"roost why --json '{job}'").stdout)


def once(sh, job, state):
    return sh.until(lambda: (answer := why(sh, job))["state"] == state and answer, f"job {job} to be {state}")


@pytest.mark.parametrize(
    ("text", "key"),
    [("12", [12, None]), (" 12.3\n", [12, 3]), ("12.", [12, None]), ("12.head", [12, None]), ("12[3].head", [12, 3])],
)
def test_ids_of_both_dialects(text, key):
    assert read_id(text).key == key


def test_what_is_no_job_is_named(sh):
    with pytest.raises(InputError, match="not a job's id"):
        read_id("job.sub")
    done = sh("roost why 987654", check=False)
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "roost: there is no job 987654")


def test_a_request_that_is_too_large_is_named_everywhere_and_the_offered_command_mends_it(sh):
    job = submit(sh, "executable = /bin/true", "request_memory = 1TB")
    cause = "it asks for 1048576 MB of memory, too much for any machine (the largest has 4096)"
    for command in (f"roost why {job}", f"qstat -f1 {job}", f"condor_q -better-analyze {job}"):
        assert cause in sh(command).stdout
    sh(why(sh, job)["next"][0]["command"])
    once(sh, job, "succeeded")


def test_a_pbs_job_is_answered_in_its_own_dialect(sh):
    job = sh("qsub -h -t 1-3 -l mem=1tb", stdin="true").stdout.strip()
    (held,) = why(sh, job)["groups"]
    assert (held["jobs"], held["id"]) == (3, job.replace("[]", "[1]"))
    for state in ("held", "waiting"):
        command = once(sh, job, state)["groups"][0]["next"][0]["command"]
        assert command.startswith("q")
        sh(command)
    assert once(sh, job, "succeeded")["counts"] == {"succeeded": 3}


def test_a_failed_job_shows_the_end_of_its_stderr_on_any_node_and_harmlessly(sh, shared_pool):
    sh.write("fail", r"seq 50 >&2; printf '\033[31mred\033[0m \033]0;title\007 \377\n10%%\r99%%\n' >&2; exit 3")
    job = submit(sh, "executable = /bin/sh", "arguments = fail", "error = err")
    once(sh, job, "failed")
    said = sh(f"roost why {job}.0", env={"ROOST_HOME": str(shared_pool.home("n2"))}).stdout
    assert said.startswith(f"Job {job}.0 failed with exit code 3.\n")
    assert "  | 50\n  | red  ]0;title  \ufffd\n  | 99%\n" in said and "| 40" not in said


@pytest.mark.parametrize(
    ("missing", "line"),
    [
        ("command frobnicate", "frobnicate"),
        ("Python module frob", "python3 -c 'import frob'"),
        ("library libfrob.so.1", "echo 'a: libfrob.so.1: cannot open shared object file' >&2; exit 127"),
    ],
)
def test_what_only_the_submitters_shell_finds_is_blamed_on_the_environment(sh, missing, line):
    for name in ("frobnicate", "frob.py", "libfrob.so.1"):
        tools = sh.write(f"tools/{name}", "#!/bin/sh\n", executable=True).parent
    env = {"PATH": f"{tools}:{sh.env['PATH']}", "PYTHONPATH": str(tools), "LD_LIBRARY_PATH": str(tools)}
    sh.write("script", f"#!/bin/sh\n{line}\n", executable=True)
    jobs = {
        "getenv = true": submit(sh, "executable = script", "error = err", env=env),
        "#PBS -V": sh("qsub script", env=env).stdout.strip(),
    }
    for remedy, job in jobs.items():
        answer = once(sh, job, "failed")
        assert f"could not find the {missing}, which your shell can" in answer["cause"]
        assert str(tools) in answer["evidence"][0]
        assert answer["next"][0]["command"] == remedy


def test_a_command_that_nobody_finds_is_not_blamed_on_the_environment(sh):
    answer = once(sh, sh("qsub", stdin="frobnicate").stdout.strip(), "failed")
    assert answer["cause"] == "It failed with exit code 127"
    assert "not on the PATH of the shell that submitted it either" in answer["evidence"][0]


def test_a_missing_output_does_not_hide_the_failure_before_it(sh):
    lines = ("shell = echo broken >&2; exit 3", "error = err", "transfer_output_files = result")
    job = submit(sh, *lines, "should_transfer_files = YES")
    answer = once(sh, job, "held")
    assert "it failed with exit code 3, and an output could not be brought back" in answer["cause"]
    assert "result" in answer["evidence"][0] and answer["stderr"]["lines"] == ["broken"]
    sh(answer["next"][-1]["command"])
    once(sh, job, "removed")


def test_a_batch_is_grouped_by_cause(sh):
    lines = ("shell = exit $(code)", "request_cpus = $(cores)", "error = err.$(Process)")
    job = submit(sh, *lines, queue="queue code, cores from (\n0 1\n3 1\n3 1\n4 1\n0 99\n0 1\n0 99\n)")
    counts = {"succeeded": 2, "failed": 3, "waiting": 2}
    answer = sh.until(lambda: (it := why(sh, job))["counts"] == counts and it, "the batch to settle")
    assert answer["cause"] == "It has 7 jobs: 2 succeeded, 2 waiting, 3 failed"
    assert [(it["jobs"], it["id"]) for it in answer["groups"]] == [(2, f"{job}.1"), (1, f"{job}.3"), (2, f"{job}.4")]
    sh(f"condor_rm {job}")


def test_a_dag_is_explained_by_its_nodes_and_the_offered_command_carries_it_on(sh):
    sh.write("n.sub", "shell = test -e mended || { echo $(JOB) >&2; exit $(code); }\nerror = $(JOB).err\nqueue")
    sh.write("inner.dag", 'JOB X n.sub\nVARS X code="4"')
    sh.write(
        "my flow.dag",
        """
        JOB Retried n.sub
        VARS Retried code="3"
        RETRY Retried 1
        JOB Excused n.sub
        VARS Excused code="5"
        SCRIPT POST Excused /bin/true
        JOB Unready n.sub
        SCRIPT PRE Unready /usr/bin/test -e mended
        JOB Later n.sub
        SUBDAG EXTERNAL Sub inner.dag
        PARENT Retried CHILD Later
        """,
    )

    def cluster_of(command):
        return re.search(r"to cluster (\d+)", sh(command).stdout)[1]

    answer = once(sh, cluster_of("condor_submit_dag 'my flow.dag'"), "failed")
    assert answer["cause"] == "It failed, because 3 of its nodes did"
    assert {"Node Unready failed: its PRE script exited with 1", "So Later could not run"} < set(answer["evidence"])
    groups = {
        (it["jobs"], it["cause"].partition(":")[0], it["stderr"] and it["stderr"]["lines"][0])
        for it in answer["groups"]
    }
    assert groups == {
        (1, "It failed with exit code 3", "Retried"),
        (1, "It failed with exit code 4", "X"),
        (1, "It failed at node X", None),
    }
    sh.write("mended", "")
    answer = once(sh, cluster_of(answer["next"][0]["command"]), "succeeded")
    assert (answer["cause"], answer["groups"]) == ("It is a DAG of 5 nodes: 5 done", [])


def test_a_start_is_estimated_from_time_limits_and_every_view_gives_the_same_cause(new_pool, shell_on, monkeypatch):
    pool = new_pool().up()
    sh = shell_on(pool)
    first, second, third = (sh("qsub -l ncpus=2,walltime=1:00:00", stdin="sleep 600").stdout.strip() for _ in "123")
    sh.until(lambda: "has been running" in why(sh, first)["cause"], "the first job to run")
    began = int(sh(f"condor_q {first.partition('.')[0]} -af JobCurrentStartExecutingDate").stdout)
    assert [round((why(sh, it)["starts_at"] - began) / 3600, 1) for it in (second, third)] == [1, 2]
    answer = why(sh, third)
    assert "Before it in line: 1 waiting job" in answer["evidence"]
    monkeypatch.setenv("ROOST_HOME", str(pool.home()))
    with roost.connect() as api:
        assert api.job("3.0").status().reason == answer["cause"]
    assert f"comment = {answer['cause']}\n" in sh("qstat -f1 3").stdout

    after = sh(f"qsub -W depend=afterok:{first}", stdin="true").stdout.strip()
    assert why(sh, after)["next"][0]["command"] == "roost why 1"
    sh("qstop batch")
    assert why(sh, second)["next"][0]["command"] == "qstart batch"

    big = submit(sh, "executable = /bin/true", 'requirements = Machine == "n9" && Memroy > 1')
    assert why(sh, big)["evidence"] == [
        'Machine == "n9" rules out 1 of 1 machine: there Machine is "n1"',
        "Memroy > 1 rules out 1 of 1 machine: there is no attribute Memroy there (did you mean Memory?)",
    ]


@pytest.mark.heavy
def test_a_job_that_is_stopped_at_its_time_limit_may_save_its_work_and_is_told_from_a_failure(sh):
    script = "trap 'sleep 1; echo kept > $PBS_O_WORKDIR/saved; exit' TERM; sleep 60 & wait"
    answer = once(sh, sh("qsub -l walltime=2", stdin=script).stdout.strip(), "failed")
    assert answer["cause"] == "It was stopped because it ran past its time limit of 2 seconds"
    assert "exceeded limit" in answer["stderr"]["lines"][-1] and sh.read("saved") == "kept\n"
    assert answer["next"][0]["command"] == "#PBS -l walltime=00:00:04"


def test_each_way_of_not_starting_has_its_own_cause(sh):
    sh.write("lost", "#!/opt/gone/python\n", executable=True)
    sh.write("dos", "#!/bin/sh\r\n", executable=True)
    sh.write("bare", "echo\n", executable=True)
    cases = {
        "executable = lost": "/opt/gone/python",
        "executable = ./dos\ntransfer_executable = false": "CRLF",
        "executable = bare": "#!",
        "shell = true\ntransfer_input_files = gone\nshould_transfer_files = YES": "an input could not be sent",
    }
    jobs = {submit(sh, lines): words for lines, words in cases.items()}
    causes = {job: once(sh, job, "held") for job in jobs}
    assert len({it["cause"] for it in causes.values()}) == len(cases)
    for job, words in jobs.items():
        assert words in " ".join([causes[job]["cause"], *causes[job]["evidence"]])
    sh(f"condor_rm {' '.join(jobs)}")


def test_the_guide_shows_what_the_commands_print(new_pool, shell_on):
    check_transcripts(shell_on(new_pool().up("head")), "why.md")

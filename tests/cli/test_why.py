"""`roost why` on a real pool: the sentences, and that the commands which they offer work."""

import json

import pytest

from roost.cli.why import read_id
from roost.errors import InputError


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
    assert said.endswith("  | 50\n  | red  ]0;title  \ufffd\n  | 99%\n") and "| 40" not in said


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
    assert (answer["cause"], answer["next"]) == ("It failed with exit code 127", [])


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

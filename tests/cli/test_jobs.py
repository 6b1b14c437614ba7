"""`roost submit`, `jobs`, `wait`, `cancel` and `retry`."""

import contextlib
import json
import re

import pytest

from tests.support.guides import check_transcripts
from tests.support.terminal import Terminal


def test_lines_become_jobs_and_only_failures_are_retried(sh):
    (sh.folder / "list").write_bytes(b"\xef\xbb\xbfa b\r\n\r\n $(touch pwned) \r\nit's")
    sh.write("work", '#!/bin/sh\necho "$1" >> runs\ntest -e "$1"', executable=True)
    sh.write("a b", "")
    done = sh("roost submit --each-line list --memory 0.25G --time 1h30m -- ./work")
    batch = done.stdout.strip()
    assert f"roost-output/{batch}.INDEX.out" in done.stderr
    waited = sh(f"roost wait {batch}", check=False)
    assert waited.returncode == 1
    assert "1 of 3 jobs succeeded, 2 failed" in waited.stdout and "like 1 more, failed with exit" in waited.stdout
    assert sh(f"condor_history {batch}.0 -af RequestMemory WallTimeLimit").stdout == "256 5400\n"

    for name, jobs in (("it's", 2), ("$(touch pwned)", 1)):
        sh.write(name, "")
        again = json.loads(sh(f"roost retry --json {batch}").stdout)
        assert again["size"] == jobs
        assert json.loads(sh(f"roost wait --json {again['id']}", check=False).stdout)[0]["ok"] == (jobs == 1)
    assert json.loads(sh(f"roost retry --json {batch}").stdout) == {"id": None, "size": 0}
    assert json.loads(sh(f"roost why --json {batch}").stdout)["next"][0]["command"] == f"roost why {again['id']}"
    assert sorted(sh.read("runs").splitlines()) == ["$(touch pwned)"] * 3 + ["a b"] + ["it's"] * 2
    (job,) = json.loads(sh(f"roost jobs --json {again['id']}").stdout)
    assert (job["index"], job["state"], job["command"][1]) == (1, "succeeded", "$(touch pwned)")
    assert not (sh.folder / "pwned").exists()


@pytest.mark.parametrize(
    ("text", "submit", "again"),
    [
        (
            "shell = echo $(Process) $(Row) $(Step) $(x) >> runs; test $(x) = a -o $(Step) = 0\nqueue 2 x in (a, b, c)",
            "condor_submit -terse file | cut -d. -f1",
            ["3 1 1 b", "5 2 1 c"],
        ),
        (
            "#PBS -t 1,4-7 -d .\necho $PBS_ARRAYID >> runs; test $PBS_ARRAYID = 5",
            "qsub file",
            ["1", "4", "6", "7"],
        ),
    ],
    ids=["condor", "pbs"],
)
def test_either_dialect_is_retried_with_its_indices_and_items(sh, text, submit, again):
    sh.write("file", text)
    batch = sh(submit).stdout.strip()
    assert sh(f"roost wait '{batch}'; rm runs file; roost wait $(roost retry '{batch}')", check=False).returncode == 1
    assert sorted(sh.read("runs").splitlines()) == again


def test_waiting_is_explained_and_cancelling_ends_what_depends_on_it(sh):
    first = json.loads(sh("roost submit --json --array 1-2 --name nap sleep 60").stdout)["id"]
    second = sh(f"roost submit --after {first} -- echo --json").stdout.strip()
    assert f"{second}.0 " in (listed := sh(f"roost jobs {second}").stdout) and "waiting" in listed and first in listed
    assert "nap" in sh("roost jobs").stdout
    assert sh(f"roost wait --timeout 0.1 {first}", check=False).returncode == 124
    assert "not every job" in sh(f"roost retry {first}", check=False).stderr
    assert json.loads(sh(f"roost cancel --json {first}").stdout) == [{"id": first, "removed": 2}]
    assert sh(f"roost wait {first} {second}", check=False).returncode == 1
    assert f"waited for {first}" in sh(f"roost retry {second}", check=False).stderr
    assert {it["id"]: it["failed"] for it in json.loads(sh("roost jobs --json").stdout)}[first] == 2


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("submit", "there is no command"),
        ("submit --array 5-1 -- true", "FIRST-LAST"),
        ("submit --time soon -- true", "1h30m"),
        ("submit --each-line /dev/null -- true", "no lines"),
        ("submit --after '' -- true", "not an id"),
        ("cancel", "name the jobs"),
    ],
)
def test_mistakes_get_a_sentence(sh, command, words):
    done = sh(f"roost {command}", check=False)
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr


def test_the_guide_shows_what_the_commands_print(new_pool, shell_on):
    sh = shell_on(new_pool().up("head"))
    check_transcripts(sh, "commands.md")
    sh("roost wait 5", check=False)
    ended = sh("roost wait", check=False)
    assert (ended.returncode, ended.stdout.splitlines()[0]) == (1, "Batch 5: 0 of 2 jobs succeeded, 2 failed.")


def test_a_wait_tells_a_terminal_why_no_machine_will_do(sh):
    batch = sh("roost submit --cpus 999 --array 3 -- true").stdout.strip()
    with contextlib.closing(Terminal(sh, f"roost wait {batch}")) as terminal:
        terminal.expect("like 2 more, is waiting. No machine can run it: it asks for 999 cores")
        sh(f"roost cancel {batch}")
        assert terminal.status() == 1


def test_a_wait_judges_a_dag_and_not_its_tries(sh):
    sh.write("a.sub", "shell = echo try $(RETRY) >&2; test $(RETRY) = 1\nerror = err\nqueue\n")
    sh.write("bad.dag", "JOB first a.sub\n")
    sh.write("good.dag", "JOB first a.sub\nRETRY first 1\n")
    dag = re.search(r"cluster (\d+)", sh("condor_submit_dag bad.dag").stdout)[1]
    said = sh(f"roost wait {dag}", check=False).stdout
    assert "0 of 1 node succeeded, 1 failed" in said and "failed at node first" in said and "| try 0" in said
    assert "condor_submit_dag" in said and "roost retry" not in said
    dag = re.search(r"cluster (\d+)", sh("condor_submit_dag good.dag").stdout)[1]
    sh(f"roost wait {dag}")
    assert sh("roost wait").stdout == f"Batch {dag}: 1 of 1 node succeeded.\n"
    listed = json.loads(sh("roost jobs --json").stdout)[-2:]
    assert [(it["name"].partition("+")[0], it["nodes"]["failed"]) for it in listed] == [("bad.dag", 1), ("good.dag", 0)]
    states = [it["state"] for it in json.loads(sh(f"roost jobs --json {dag}").stdout)]
    assert states == ["succeeded", "failed", "succeeded"], "its manager, and then each try"

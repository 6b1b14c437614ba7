import re
import signal
import subprocess

import pytest

from roost.cli.run import dialect_of
from roost.errors import InputError


@pytest.mark.parametrize(
    ("name", "text", "dialect"),
    [
        ("a", "\ufeffExecutable = x\r\nQUEUE 2", "condor"),
        ("a", "#!/usr/bin/env condor_submit\nqueue", "condor"),
        ("a.sub", "#PBS -N x\necho hi", "pbs"),
        ("a", "#!/bin/sh\ncat <<E\nqueue\nE", "pbs"),
        ("a.sh", "queue=long\necho hi", "pbs"),
        ("a.sub", "# A DAG\n\nJob A {\nexecutable = x\nqueue\n}", "dag"),
        ("a", "INCLUDE b\nSUBDAG EXTERNAL A a", "dag"),
        ("a", "job = one two\nexecutable = x", "condor"),
        ("a", "executable = x\nqueue a,b,c from (\njob one two\n)", "condor"),
    ],
)
def test_telling_the_dialects_apart(tmp_path, name, text, dialect):
    (tmp_path / name).write_text(text)
    assert dialect_of(str(tmp_path / name)) == dialect


def test_other_files_are_refused(tmp_path):
    (tmp_path / "a").write_text("Dear diary")
    with pytest.raises(InputError, match="neither"):
        dialect_of(str(tmp_path / "a"))


def remove(sh, said):
    sh(re.search(r"`(roost cancel \d+)`", said)[1])


def test_output_is_shown(sh):
    sh.write("a.sub", "executable = /bin/echo\narguments = hello $(Process)\noutput = $(Process).out\nqueue 2\n")
    assert sh("roost run a.sub").stdout == "hello 0\nhello 1\n"


def test_a_script_that_fails(sh):
    sh.write("a.pbs", "#PBS -N a\necho out; echo oops >&2; exit 3\n")
    done = sh("roost run a.pbs", check=False)
    assert (done.returncode, done.stdout) == (1, "out\n")
    assert "oops" in done.stderr
    assert "failed with exit code 3" in done.stderr


@pytest.mark.parametrize(("line", "message"), [("hold = true", "is held"), ("request_cpus = 999", "is waiting")])
def test_a_wait_that_only_a_person_can_end(sh, line, message):
    sh.write("a.sub", f"executable = /bin/true\n{line}\nqueue\n")
    done = sh("roost run a.sub", check=False)
    remove(sh, done.stderr)
    assert done.returncode == 1
    assert message in done.stderr


def test_ctrl_c_says_what_is_left(sh):
    sh.write("a.sub", "executable = /bin/sleep\narguments = 100\nqueue\n")
    with subprocess.Popen(
        ["roost", "run", "a.sub"],
        env=sh.env,
        cwd=sh.folder,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as roost:
        roost.stderr.readline()
        roost.send_signal(signal.SIGINT)
        remove(sh, roost.stderr.read())
    assert roost.returncode == 130

"""`roost logs`. Jobs wait for files that the test makes, so a line that is seen has come while the job ran."""

import contextlib
import io
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.worker.files import evidence

SCRIPT = """#!/bin/sh
echo "one $(ls {0}/again 2>/dev/null)"; echo oops >&2
until [ -e {0}/go ]; do sleep 0.05; done
printf 'two\\377'; exit 3
"""
HELD = {
    "pbs": ("qsub -h -l nodes=n3 job.sh", "qrls"),
    "condor": (
        "condor_submit -terse executable=job.sh output=o error=e hold=true should_transfer_files=YES -queue 1",
        "condor_release",
    ),
}


@contextlib.contextmanager
def following(sh, job, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["roost", "logs", "-f", job], env=env or sh.env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("dialect", HELD)
def test_a_job_is_followed_from_another_node_from_before_its_start_until_after_its_end(sh, shared_pool, dialect):
    submit, release = HELD[dialect]
    sh.write("job.sh", SCRIPT.format(sh.folder), executable=True)
    job, elsewhere = sh(submit).stdout.split()[0], shared_pool.env("n2")
    with following(sh, job, elsewhere) as logs:
        assert b"is held" in logs.stderr.readline()
        sh(f"{release} {job}")
        assert logs.stdout.readline() == b"one \n"
        so_far = sh(f"roost logs {job}")
        assert (so_far.stdout, so_far.stderr) == ("one \n", "oops\n")
        sh("touch go")
        output, errors = logs.communicate()
    assert (output, logs.returncode) == (b"two\xff", 0)
    assert errors.count(b"oops\n") == 1 and errors.endswith(b"failed: it exited with status 3\n")
    afterwards = subprocess.run(["roost", "logs", "-fn1", job], env=elsewhere, capture_output=True, check=True)
    assert afterwards.stdout == b"two\xff" and afterwards.stderr.startswith(b"oops\n")


def test_a_job_that_starts_again_is_followed_from_its_new_start(sh):
    sh.write("job.sh", SCRIPT.format(sh.folder), executable=True)
    job = sh("qsub -j oe job.sh").stdout.strip()
    with following(sh, job) as logs:
        assert [logs.stdout.readline() for _ in range(2)] == [b"one \n", b"oops\n"]
        sh(f"touch again; qrerun {job}")
        assert logs.stdout.readline().endswith(b"/again\n")
        sh("touch go")
        assert logs.stdout.read() == b"oops\ntwo\xff"
        assert b"has started again" in logs.stderr.read()


def test_much_output_arrives_whole_and_a_closed_pipe_is_no_error(sh):
    job = sh("roost submit -- seq 1000000").stdout.strip()
    sh(f"cmp <(roost logs -f {job}) <(seq 1000000)")
    first = sh(f"roost logs {job} | head -1")
    assert (first.stdout, first.stderr) == ("1\n", "")
    sh("rm roost-output/*.out")
    assert ".out on n1: No such file" in sh(f"roost logs {job}", check=False).stderr


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("999999", "there is no job 999999.0"),
        ("$(roost submit --array 3-4 -- true)", "is a batch of several jobs"),
        ("$(echo true | qsub -o /dev/null -e /dev/null)", "keeps neither its output nor its errors"),
    ],
)
def test_mistakes_get_a_sentence(sh, job, words):
    done = sh(f"roost logs {job}", check=False)
    assert done.returncode == 1 and words in done.stderr


@given(st.text("a\n", max_size=30), st.integers(0, 8), st.integers(1, 7))
def test_the_last_lines_are_found_across_blocks(text, lines, block):
    with open(os.memfd_create("text"), "wb", buffering=0) as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(evidence, "BLOCK", block)
        file.write(text.encode())
        start = evidence.start_of(file.fileno(), None, lines)
    assert text[start:] == "".join(io.StringIO(text).readlines()[-lines:] if lines else [])

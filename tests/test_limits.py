"""Outsized files get a short refusal from the real commands, which have little memory and CPU time to give it."""

import os

import pytest

CAPS = "ulimit -v 1000000 -t 60"
HEAD = "executable = /bin/true\n"
EIGHT_MB = "big = 12345678\n" + "big = $(big)$(big)\n" * 20
LADDER = "".join(f"m{n} = $(m{n + 1})$(m{n + 1})\n" for n in range(15))


def refusal(sh, command):
    done = sh(f"{CAPS}; {command}", check=False)
    assert done.returncode > 0
    assert "Traceback" not in done.stderr
    assert len(done.stderr) < 600
    return done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("include : job.sub", "nested too deep", id="includes itself"),
        pytest.param("a = $(b)\nb = $(a)\narguments = $(a)", "nested more than", id="circle"),
        pytest.param("a = 1\n" + "a = $(a)$(a)\n" * 60, "longer than 16 MB", id="doubling"),
        pytest.param(EIGHT_MB + "big = " + "$(big)" * 1000, "longer than 16 MB", id="one wide step"),
        pytest.param(
            EIGHT_MB + "".join(f"a{n} = $(big)\nwarning : $(a{n})\n" for n in range(999)),
            "in all",
            id="many long values",
        ),
        pytest.param("a = " + "$(b)" * 1_000_000, "macro references", id="many references"),
        pytest.param(
            LADDER + "warning : $(m0)\n" * 9999, "1,000,000 macro", id="many costly values", marks=pytest.mark.heavy
        ),
        pytest.param("requirements = " + "(" * 100_000, "nest", id="deep expression"),
        pytest.param("queue 1000000000000", "at most 10,000,000 jobs", id="count"),
        pytest.param("queue from /dev/zero", "larger than the limit", id="endless items"),
    ],
)
def test_a_submit_file_past_a_limit(sh, text, cause):
    sh.write("job.sub", f"{HEAD}{text}\narguments = $(a)\nqueue\n" if "arguments" not in text else HEAD + text)
    assert cause in refusal(sh, "condor_submit job.sub")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("head -c 40M /dev/zero | tr '\\0' x | condor_submit -", "line is longer"),
        ("yes '' | head -c 100M | condor_submit -", "more than 5,000,000 lines"),
        ("(echo include : a; yes '#' | head -c 4M) > a; condor_submit a", "with its includes"),
        ("yes ab | head -c 45M > a; condor_submit executable=/bin/true -queue 'from a'", "at most 10,000,000 jobs"),
        ("CONDOR_CONFIG=/dev/zero condor_config_val A", "larger than the limit"),
        ("condor_submit_dag /dev/zero", "larger than the limit"),
        pytest.param(
            "seq -f 'JOB n%.0f a' 1000001 > a; condor_submit_dag a", "1,000,000 nodes", marks=pytest.mark.heavy
        ),
        ("qsub /dev/zero", "larger than the limit"),
        ("qmgr < /dev/zero", "larger than the limit"),
        ("condor_wait /dev/zero", "not a user log"),
        ("echo true | qsub -t 0-2000000000", "at most 10,000,000 jobs"),
        ("echo true | qsub -l nodes=1000000000", "at most 100,000 nodes"),
        ("mkfifo pipe; qsub pipe", "nothing writes to it"),
    ],
)
def test_an_endless_or_huge_input(sh, command, cause):
    assert cause in refusal(sh, command)


def test_a_pipe_that_has_a_writer_is_read(sh):
    os.mkfifo(sh.folder / "pipe")
    assert "A = 1" in sh("echo 'A = 1' > pipe & CONDOR_CONFIG=pipe condor_config_val -verbose A").stdout

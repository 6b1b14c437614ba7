"""condor_config_val and `roost check`, which need no pool."""

import pytest


def test_config_val_answers_with_no_file_and_starts_nothing(offline):
    lines = offline("condor_config_val DAEMON_LIST LOG START").stdout.splitlines()
    assert lines == ["MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD", f"{offline.folder}/home/logs", "True"]
    assert not (offline.folder / "home").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-raw A", "$(B) + 1\n"),
        ("-evaluate A", "3\n"),
        ("-subsystem startd A", "5 + 1\n"),
        ("-macro 'x$(B)'", "x2\n"),
        ("-dump '^a$'", "match ^a$:\nA = $(B) + 1\n# Contributing"),
        ("-summary", "/c\n#\nA = $(B) + 1\nB = 2\n"),
        ("-v DAEMON_LIST", "/c, line 4, use ROLE:Submit\n"),
        ("use role:execute", "use ROLE:Execute is\n\tDAEMON_LIST = $(DAEMON_LIST) STARTD\n"),
    ],
)
def test_config_val_views(offline, arguments, expected):
    offline.write("c", "A = $(B) + 1\nB = 2\nSTARTD.B = 5\nuse ROLE : Submit\n")
    assert expected in offline(f"CONDOR_CONFIG=c condor_config_val {arguments}").stdout


def test_a_value_that_expands_to_nothing_is_not_defined(offline):
    done = offline("_CONDOR_A='$(B)' condor_config_val A MINUTE", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (1, "60\n", "Not defined: A\n")


def test_check_accounts_for_every_name(offline):
    offline.write(
        "site", "N = 2\nNUM_CPUS = $(N)\nSLOT_TYPE_4 = 1/2\nRELEASE_DIR = /usr\nWANT_HOLD = true\nMEMROY = 1\n"
    )
    used, idle, meaningless, absent, unknown, _ = offline("roost check site").stdout.split("\n\n")
    assert used.startswith("Used:\n  N = 2") and "NUM_CPUS" in used
    assert "SLOT_TYPE_4" in idle
    assert meaningless.startswith("No meaning here:\n  RELEASE_DIR")
    assert "WANT_HOLD" in absent
    assert "did you mean MEMORY?" in unknown


@pytest.mark.parametrize(
    ("name", "text", "status", "expected"),
    [
        ("a.sub", "executable = /bin/true\nrequest_memroy = 1\nqueue\n", 0, "request_memory"),
        ("a.sub", "executable = /bin/true\nrequirements = (\nqueue\n", 1, "a.sub:2"),
        ("a.pbs", "#!/bin/sh\n#PBS -N a stray\ntrue\n", 0, "'stray' is ignored"),
        ("a.pbs", "#!/bin/sh\n#PBS -l walltime=soon\ntrue\n", 1, "a.pbs:2"),
        ("condor_config", "NUM_CPUS = 2\nSLOT_TYPE_1 = cpus=2\nNUM_SLOTS_TYPE_1 = 2\n", 1, "the slots need 4"),
        ("condor_config", "nonsense\n", 1, "condor_config:1"),
    ],
)
def test_check_gives_a_verdict_and_submits_nothing(offline, name, text, status, expected):
    offline.write(name, text)
    done = offline(f"roost check {name}", check=False)
    assert (done.returncode, expected in done.stdout + done.stderr) == (status, True), done
    assert not (offline.folder / "home").exists()

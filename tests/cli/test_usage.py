import csv
import json

import pytest


@pytest.fixture
def used(new_pool, shell_on):
    shell = shell_on(new_pool().up())
    body = 'executable = /bin/sleep\narguments = 0.2\nrequest_cpus = 2\nlog = log\n+AcctGroup = "{}"\nqueue\n'
    shell.write("a.sub", body.format("physics") + body.format("=1+1"))
    shell("condor_submit a.sub")
    shell("condor_wait log")
    return shell


def test_usage_by_user_and_group(used):
    (row,) = json.loads(used("roost usage --json").stdout)["usage"]
    assert (row["runs"], row["gpu_hours"], row["weight"]) == (2, 0, 1)
    assert row["core_hours"] * 3600 > 0.7
    assert 0 <= row["efficiency"] < 0.5
    used("roost usage --group-weight Physics=2")
    rows = csv.DictReader(used("roost usage --by group --period year --csv").stdout.splitlines())
    assert {row["group"]: row["weight"] for row in rows} == {"physics": "2.0", "'=1+1": ""}
    assert "physics" in used("roost usage --by group").stdout
    assert "No job ran" in used("roost usage --until 2001-01-01").stdout


def test_condor_userprio_shows_and_sets_the_same_accounts(used):
    name = used("condor_userprio -af Name").stdout.strip()
    assert "was set to 500.0" in used(f"condor_userprio -setfactor {name} 500").stdout
    used(f"condor_userprio -setprio {name} 10")
    assert json.loads(used("roost usage --json").stdout)["usage"][0]["weight"] == 2
    assert float(used("condor_userprio -af Priority").stdout) == pytest.approx(5000, rel=0.01)
    lines = used("condor_userprio -all").stdout.splitlines()
    assert (lines[4].split()[0], lines[4].split()[3], lines[-1][:18]) == (name, "500.00", "Number of users: 1")
    used(f"condor_userprio -delete {name}")
    assert used("condor_userprio -allusers -af Name").stdout == ""


def test_the_account_of_a_pbs_job_is_its_group(used):
    used("qsub -A Chemistry", stdin="true")
    used.until(lambda: "chemistry,1," in used("roost usage --by group --csv").stdout, "the charge")

"""What the conformance suite leaves out: tools' habits, the rarer commands, and jobs that came from qsub."""

import json

import pytest


@pytest.fixture
def waiting(condor):
    """A cluster of two idle jobs."""
    return condor.submit_sleeper("requirements = false", count=2)


def test_cancelling_as_parsl_does(sh, condor):
    kept = condor.submit_sleeper("requirements = false\nleave_in_queue = true")
    assert "not in `X' state" in condor.fails(f"condor_rm -forcex {kept}.0")
    gone = condor.submit_sleeper("requirements = false")
    sh(f"condor_rm {kept}.0 {gone}.0; condor_rm -forcex {kept}.0 {gone}.0")
    assert sh(f"condor_q {kept} {gone} -af:jr JobStatus").stdout == ""


def test_each_name_gets_its_own_answer(sh, waiting):
    done = sh(f"condor_hold {waiting}.0 {waiting}.7 -reason $'two\\nlines' -subcode 4 -totals", check=False)
    assert (done.returncode, done.stderr) == (1, f"\nJob {waiting}.7 not found\n")
    assert {f"Job {waiting}.0 held", "TotalSuccess = 1", "TotalNotFound = 1"} < set(done.stdout.splitlines())
    assert " 1/4 " in (row := sh(f"condor_q -hold {waiting} | grep two").stdout)
    assert "two lines (by user" in row
    assert sh(f"condor_hold {waiting}.0", check=False).stderr == f"\nJob {waiting}.0 already held\n"
    sh(f"condor_rm -held {waiting}")
    assert sh(f"condor_q {waiting} -af:j JobStatus").stdout == f"{waiting}.1 1\n"


@pytest.mark.parametrize("words", ["", "-all 99999999", "-constraint ''", "12.head"])
def test_an_unclear_selection_removes_nothing(condor, waiting, words):
    assert "condor_rm: " in condor.fails(f"condor_rm {words}")
    assert condor.attrs(waiting, "JobStatus") == ["1", "1"]


def test_suspend_continue_and_vacate(sh, condor):
    job = f"{condor.submit_sleeper('log = job.log')}.0"
    condor.event(1)
    assert condor.fails(f"condor_continue {job}").strip() == f"Job {job} already running"
    assert sh(f"condor_suspend {job}").stdout == f"Job {job} suspended\n"
    condor.wait_for(job, "suspended")
    assert sh(f"condor_continue {job}").stdout == f"Job {job} continued\n"
    assert sh(f"condor_vacate_job -fast {job}").stdout == f"Job {job} fast-vacated\n"
    sh.until(lambda: condor.story() == [0, 1, 10, 11, 4, 1], "the job to start again")


def test_the_forms_of_qedit(sh, condor, waiting):
    sh.write("edits", '\ufeff# Saved on Windows\r\nC = "x y"\r\n')
    output = sh(f"condor_qedit -constraint 'ClusterId == {waiting}' A=-5 B 'A + ProcId' -edits edits").stdout
    assert output == "".join(f'Set attribute "{name}" for 2 matching jobs.\n' for name in "ABC")
    assert sh(f"condor_qedit -dry-run {waiting}.1 A 1").stdout == 'Can Set attribute "A" for 1 matching jobs.\n'
    assert 'immutable attribute "ProcId"' in condor.fails(f"condor_qedit {waiting} A 1 ProcId 5")
    assert "illegal value '2 GB'" in condor.fails(f"condor_qedit {waiting} A 1 RequestMemory '2 GB'")
    assert "no such job" in condor.fails("condor_qedit 99999999 A 1")
    assert condor.table(f"condor_q {waiting}", "B", "C") == [["-5", "x y"], ["-4", "x y"]]


def test_jobs_from_qsub_look_like_any_other(sh, condor):
    cluster = int(sh("qsub -h -N tides -t 1-3", stdin="sleep 1").stdout.partition("[")[0])
    condor.clusters.append(cluster)
    row = condor.words(f"condor_q {cluster}")[2]
    assert row[:2] + row[4:] == [condor.user, "tides", "_", "_", "_", "3", "3", f"{cluster}.1-3"]
    row = condor.words(f"condor_q -nobatch {cluster}.2")[2]
    assert (row[0], row[5]) == (f"{cluster}.2", "H")


def test_the_configuration_chooses_the_usual_view(sh, waiting):
    output = sh(f"condor_q {waiting}", env={"_CONDOR_CONDOR_Q_DASH_BATCH_IS_DEFAULT": "False"}).stdout
    assert "\n ID " in output
    assert [line.partition(":")[0] for line in output.splitlines() if line.startswith("Total")] == [
        "Total for query",
        "Total for all users",
    ]


def test_watching_needs_no_log(sh, condor):
    cluster = condor.submit("executable = /bin/true\nbatch_name = quick\nqueue 3")
    output = sh(f"condor_watch_q -clusters {cluster} -interval 0.05 -exit all,done").stdout
    assert "Total: 3 jobs; 3 completed\n" in output


def test_the_other_kinds_of_ad(sh, condor, waiting):
    assert condor.table("condor_status -master", "Name", "DetectedCpus") == [["n1", "2"], ["n2", "2"], ["n3", "2"]]
    [queue] = json.loads(sh("condor_status -schedd -json").stdout)
    [[user, idle]] = condor.table("condor_status -submitters", "Name", "IdleJobs")
    assert user.startswith(f"{condor.user}@")
    assert min(queue["TotalIdleJobs"], int(idle)) >= 2


def test_draining_moves_jobs_away_until_it_is_cancelled(new_pool, shell_on):
    sh = shell_on(new_pool().up("lab.example.org"))
    sh("condor_submit", stdin="executable = /bin/sleep\narguments = 120\nqueue")
    sh("qsub -r n", stdin="sleep 120")

    def wait_for(*statuses):
        sh.until(lambda: sh("condor_q -af JobStatus").stdout.split() == list(statuses), f"states {statuses}")

    wait_for("2", "2")
    assert "was not drained" in sh("condor_drain -check 'Cpus > 5' lab", check=False).stderr
    sh("condor_drain -reason 'new disk' lab")
    wait_for("1", "2")
    assert sh("condor_status -compact -af State DrainReason").stdout == "Drained new disk\n"
    sh("condor_drain -cancel lab")
    wait_for("2", "2")

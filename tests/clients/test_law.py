import pytest

pytestmark = pytest.mark.clients


def test_a_workflow_runs_a_job_for_each_branch(user):
    user.run_example("law")
    assert [user.sh.read(f"square_{branch}.txt") for branch in range(3)] == ["4", "9", "16"]
    assert user.history("ExitCode") == ["0", "0", "0"]


def test_the_job_manager_sees_each_outcome_and_cancels(user):
    before, after = user.run_program("law_states.py")
    assert before == [
        ["finished", 0, None],
        ["failed", 3, "job status set to 'failed' due to non-zero exit code 3"],
        ["running", 0, None],
        ["failed", 0, "submitted on hold at user's request"],
    ]
    assert after[:2] == before[:2]
    assert all(status == "failed" and error.startswith("via condor_rm") for status, _, error in after[2:])

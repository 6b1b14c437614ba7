import pytest

pytestmark = pytest.mark.clients


@pytest.mark.parametrize(
    "provider", ["htcondor", *(pytest.param(it, marks=pytest.mark.heavy) for it in ("torque", "pbspro"))]
)
def test_an_app_runs_in_a_block_that_is_then_cancelled(user, provider):
    assert user.run_example("Parsl", provider).split() == ["42", "RUNNING"]
    assert user.history("NumJobStarts") == ["1"]


@pytest.mark.parametrize(
    ("provider", "hold", "held"),
    [
        ("CondorProvider", "hold = true", "FAILED"),
        ("TorqueProvider", "#PBS -h", "HELD"),
        ("PBSProProvider", "#PBS -h", "HELD"),
    ],
)
def test_a_provider_sees_each_state_and_cancels(user, provider, hold, held):
    seen = user.run_program("parsl_states.py", provider, hold)
    assert seen == {"states": ["COMPLETED", "RUNNING", held], "cancelled": [True, True]}
    user.sh.until(lambda: set(user.queue()) <= {"4"}, "the cancelled jobs to go")

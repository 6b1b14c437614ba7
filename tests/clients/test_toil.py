import os

import pytest

pytestmark = [pytest.mark.clients, pytest.mark.heavy]
each_system = pytest.mark.parametrize("system", ["torque", "htcondor"])


@each_system
def test_a_parent_with_two_children(user, system):
    # Toil's leader always listens for log messages on every address, so it gets a network of its own.
    apart = "unshare --net" if os.geteuid() == 0 else "unshare --map-current-user --net"
    if user.sh(f"{apart} true", check=False).returncode:
        pytest.skip("cannot make a network namespace")
    assert user.sh(f"{apart} env {user.copy_example('Toil', system)}").stdout == "[9, 16]\n"
    assert user.history("ExitCode") == ["0", "0", "0"]


@each_system
def test_the_batch_system_sees_a_failure_and_kills(user, system):
    switch = user.copy_example("Toil", system).partition("python")[0]
    seen = user.run_program("toil_states.py", system, prefix=switch)
    assert seen == {"exit_status": 3, "running": ["sleep 600"]}
    assert user.history("JobStatus")[1] == "3"

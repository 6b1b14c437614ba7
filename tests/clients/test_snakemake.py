import signal
import subprocess

import pytest

pytestmark = pytest.mark.clients
each_executor = pytest.mark.parametrize(
    "executor", [pytest.param("--executor cluster-generic", marks=pytest.mark.heavy), "--executor htcondor"]
)

TWO_SLEEPERS = """
rule all:
    input: "a", "b"

rule sleep:
    output: "{name}"
    shell: "touch {output}.started; sleep 600"
"""


@each_executor
def test_three_chained_rules(user, executor):
    user.run_example("Snakemake", executor)
    assert user.sh.read("count.txt") == "3\n"
    assert user.history("ExitCode") == ["0", "0", "0"]


@pytest.mark.heavy
@each_executor
def test_a_failing_rule_stops_the_chain(user, executor):
    command = user.copy_example("Snakemake", executor)
    user.sh.write("Snakefile", user.sh.read("Snakefile").replace("tr a-z A-Z", "false"))
    done = user.sh(command, check=False)
    assert done.returncode == 1
    assert "Error in rule shout" in done.stderr
    assert user.history("ExitCode") == ["0", "1"]


@pytest.mark.heavy
@each_executor
def test_an_interrupt_cancels_the_running_jobs(user, executor):
    command, sh = user.copy_example("Snakemake", executor), user.sh
    sh.write("Snakefile", TWO_SLEEPERS)
    interruptible = f"exec env --default-signal=INT {command}"  # Even if the tests run in the background.
    with subprocess.Popen(["bash", "-c", interruptible], cwd=sh.folder, env=sh.env) as snakemake:
        try:
            sh.until(lambda: len(list(sh.folder.glob("*.started"))) == 2, "both rules to start")
            snakemake.send_signal(signal.SIGINT)
            snakemake.wait(sh.patience)
        finally:
            snakemake.kill()
    assert user.history("JobStatus") == ["3", "3"]

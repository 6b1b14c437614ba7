"""GPUs in a real pool. NVIDIA's Python binding runs against a stand-in for its library: no real card takes part."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from roost.core.codec import Decoder
from roost.worker.gpus import Sight

DECLARED = """
[[gpus]]
id = "GPU-one"
memory_mb = 8000

[[gpus]]
id = "GPU-two"
memory_mb = 40000
capability = 8.0
"""


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """The folder of the library, and of the files that steer it."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    source, library = Path(__file__).with_name("nvml.c"), tmp_path / "libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", f'-DSTATE="{tmp_path}"', "-o", library, source], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path


def pool_with(new_pool, settings):
    pool = new_pool()
    pool.home("n1").mkdir(0o700)
    (pool.home("n1") / "roost.toml").write_text(settings)
    return pool.up("n1")


def look():
    return Decoder(Sight)(subprocess.check_output([sys.executable, "-m", "roost.worker.nvml", "/our/home"]))


def test_a_lost_card_does_not_hide_the_others(driver):
    (driver / "lost").write_text("1")
    (card,), trouble = look()
    assert (card.id, card.facts["DeviceIndex"], trouble) == ("GPU-bbbb-2", 1, "NVML cannot read GPU 0: GPU is lost")


@pytest.mark.parametrize(("home", "is_outsider"), [("/our/home", False), ("/another/home", True)])
def test_only_this_nodes_jobs_are_no_outsiders(driver, home, is_outsider):
    variables = {"ROOST_KEEPER": "k", "ROOST_HOME": home}
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env=variables) as user:
        (driver / "pid").write_text(str(user.pid))
        assert [bool(card.unusable) for card in look()[0]] == [False, is_outsider]


def test_detected_cards_are_withheld_while_they_are_busy_or_broken(driver, new_pool, shell_on):
    (driver / "pid").write_text(str(os.getpid()))
    pool = pool_with(new_pool, "health_interval_s = 0.5")
    sh = shell_on(pool)

    def worker():
        return pool.status()["workers"][0]

    assert (worker()["gpus"], worker()["free_gpus"]) == (2, 1)
    assert f"GPU-bbbb-2 is busy with process {os.getpid()}" in worker()["note"]
    assert (
        sh("condor_status -af GPUs_DriverVersion CUDADriverVersion GPUs_Capability").stdout == "12.4 12.4 undefined\n"
    )
    job = "shell = echo $CUDA_VISIBLE_DEVICES\noutput = out\nlog = log\nrequest_gpus = 1\n"
    sh("condor_submit", stdin=job + "gpus_minimum_capability = 8\ngpus_minimum_runtime = 12.1\nqueue")
    assert "short of free GPUs" in sh("condor_q -af WaitReason").stdout
    (driver / "pid").unlink()
    sh("condor_wait log")
    assert sh.read("out") == "GPU-bbbb-2\n"

    (driver / "error").write_text("18")
    sh.until(lambda: "version mismatch" in worker()["note"], "the failure to show")
    assert (worker()["gpus"], worker()["free_gpus"]) == (2, 0)


def test_declared_cards_reach_the_jobs_of_both_dialects_whatever_they_inherit(new_pool, shell_on):
    pool = pool_with(new_pool, DECLARED)
    sh = shell_on(pool)
    (pool.root / "user/.profile").write_text("export CUDA_VISIBLE_DEVICES=profile\n")
    job = """
        shell = echo "[$CUDA_VISIBLE_DEVICES]"; grep ^AssignedGPUs $_CONDOR_MACHINE_AD
        getenv = true
        output = out.$(request_gpus)
        log = log
        queue request_gpus in (0 2)
        """
    sh("condor_submit && condor_wait log", stdin=job, env={"CUDA_VISIBLE_DEVICES": "7"})
    assert sh.read("out.0") == '[]\nAssignedGPUs = ""\n'
    assert sh.read("out.2") == '[GPU-one,GPU-two]\nAssignedGPUs = "GPU-one,GPU-two"\n'

    sh.write("job.sh", "#PBS -l nodes=1:gpus=1 -o pbs.out\necho $CUDA_VISIBLE_DEVICES; cat $PBS_GPUFILE\n")
    sh("roost run job.sh")
    assert sh.read("pbs.out") == "GPU-one\nn1-gpu0\n"

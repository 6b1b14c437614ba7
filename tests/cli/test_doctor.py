"""`roost doctor`. Each check is made to fail for real; those that take several machines are in tests/shared."""

import json
import os
import signal
import sqlite3

import pytest

from roost.cli.processes import Process
from roost.home import Home
from tests.cli.test_upgrade import install
from tests.support.doctor import troubles
from tests.support.pool import running
from tests.support.shell import Shell


@pytest.fixture(scope="module")
def pool():
    with running("head", "n2") as pool:
        yield pool


@pytest.fixture
def sh(pool, tmp_path):
    return Shell(tmp_path, pool.env(), 30)


def test_a_healthy_pool_draws_no_remark_and_nothing_is_left_behind(sh, pool):
    report = json.loads(sh("roost doctor --json").stdout)
    checks = {"server", "store", "disk", "nodes", "versions", "clocks", "probe", "users", "folders"}
    assert {(it["check"], it["level"]) for it in report["findings"]} == {(it, "ok") for it in checks}
    assert [it["nodes"] for it in report["findings"] if it["check"] == "probe"] == [["head", "n2"]]
    assert not os.listdir(sh.folder) and not sh("condor_q -af ProcId").stdout
    assert sh("roost doctor", env=pool.env("n2")).stdout.endswith("Found nothing wrong, with 1 check skipped.\n")


@pytest.mark.heavy
def test_a_frozen_server(sh, pool):
    os.kill(pid := pool.status()["server"]["pid"], signal.SIGSTOP)
    try:
        assert "gave no answer" in troubles(sh, "--timeout 0")["server", "problem"]
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_full_node_is_skipped_and_a_drained_one_named(sh):
    busy = sh("echo sleep 600 | qsub -l nodes=n2:ppn=2").stdout.strip()
    sh("roost drain head --note 'new fan'")
    found = troubles(sh, "--timeout 0.2")
    sh(f"roost drain --undo head; qdel {busy}")
    assert found["nodes", "warning"].startswith("head: drained: new fan")
    assert found["probe", "skipped"].startswith("n2: no job could start")
    sh.until(lambda: not sh("condor_q -af ProcId").stdout, "the probes to be gone")


def test_another_batch_system_on_the_path(sh):
    sh.write("torque/qsub", "#!/bin/sh\n", executable=True)
    found = troubles(sh, before="PATH=$PWD/torque:$PATH")
    assert "jobs would go to Torque" in found["commands", "warning"]


@pytest.mark.heavy
def test_a_node_that_has_lost_its_supervisor(new_pool, shell_on):
    pool = new_pool().up("n1", "--no-worker")
    Process.find(Home(pool.home()), "supervisor").stop(signal.SIGKILL)
    assert "nothing would restart" in troubles(shell_on(pool))["server", "warning"]


def test_a_queue_that_is_stopped_or_disabled(sh):
    assert "batch is stopped" in troubles(sh, before="qstop batch")["probe", "warning"]
    assert "cannot submit" in troubles(sh, before="qstart batch; qdisable batch")["probe", "problem"]
    sh("qenable batch")


def test_a_node_that_cannot_run_jobs_and_one_that_is_paused(sh, pool):
    script = sh.write("fail.sh", "#!/bin/sh\necho ERROR no fan; exit 1\n", executable=True)
    settings = pool.home("n2") / "roost.toml"
    settings.write_text(f'prologue = "{script}"')
    pool.roost("n2", "reconfig")
    assert troubles(sh)["probe", "problem"].startswith("n2: a job was")
    settings.write_text(f'health_script = "{script}"')
    pool.roost("n2", "reconfig")
    sh.until(lambda: "paused" in sh("roost status").stdout, "the pause")
    assert "n2: paused: the health script failed: ERROR no fan" in troubles(sh)["nodes", "problem"]
    settings.unlink()
    pool.roost("n2", "reconfig")


@pytest.mark.heavy
def test_a_node_that_is_down_or_has_another_release_or_time(sh, pool, tmp_path):
    pool.roost("n2", "down")
    assert troubles(sh)["nodes", "problem"].startswith("n2: down")
    install(site := tmp_path / "site", "99.0")
    (site / "sitecustomize.py").write_text("import time\ntime.time = lambda real=time.time: real() - 600\n")
    sh("roost up", env=pool.env("n2") | {"PYTHONPATH": str(site)})
    found = troubles(sh)
    assert found["versions", "warning"].startswith("n2: Roost 99.0, while the server runs")
    assert found["clocks", "warning"].startswith(("n2: 10m", "n2: 9m5")) and "behind" in found["clocks", "warning"]
    sh.env = pool.env("n2")
    assert "but 99.0 is running run `roost restart`" in troubles(sh, "--timeout 0")["versions", "warning"]


@pytest.mark.heavy
def test_no_pool_is_started_and_a_damaged_store_is_found_whether_the_server_runs_or_not(new_pool, shell_on):
    pool = new_pool()
    sh = shell_on(pool, "n1")
    assert "no pool is running" in troubles(sh)["server", "problem"]
    assert not pool.home("n1").exists()

    pool.up("n1", "--no-worker").roost("n1", "down")
    database = sqlite3.connect(path := pool.home() / "store/queue.db")
    ((page,),) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'history'")
    database.close()
    pool.roost("n1", "up")
    assert troubles(sh).keys() == {("nodes", "problem"), ("probe", "skipped")}
    with open(path, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "is damaged" in troubles(sh)["store", "problem"]
    assert "roost restore" in troubles(sh, before="roost down")["store", "problem"]

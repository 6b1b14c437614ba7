"""What a node that is left alone for months does by itself."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import roost
from roost.cli.logs import LOG_LIMIT, OLD_LOGS
from roost.cli.processes import Process, members
from roost.cli.shadowing import shadowings
from roost.home import Home
from tests.support.terminal import Terminal


def test_processes_have_titles_and_logs_stay_small_under_a_writer_that_never_reopens(new_pool, shell_on):
    pool = new_pool().up()
    sh, home = shell_on(pool), Home(pool.home())
    for role in ("supervisor", "server", "worker"):
        pid = Process.find(home, role).pid
        assert sh(f"ps -ww -o args= -p {pid}").stdout.strip() == f"roost-{role} {home.path}"
        assert psutil.Process(pid).environ()["ROOST_DAEMON"] == home.path

    log = Path(home.logs, "worker.log")
    for number in range(1, OLD_LOGS + 1):
        Path(f"{log}.{number}").write_text(f"old {number}")
    with log.open("ab", buffering=0) as held:
        held.write(b"x" * 3 * LOG_LIMIT + b"the end\n")
        sh.until(lambda: log.stat().st_size < LOG_LIMIT, "the log to be rotated")
        held.write(b"afterwards\n")
    assert b"afterwards\n" in log.read_bytes() and log.stat().st_size < 1000
    newest, *older = (path.read_bytes() for path in sorted(log.parent.glob("worker.log.*")))
    assert b"the end\n" in newest[-1000:] and len(newest) <= 2 * LOG_LIMIT + 1000
    assert older == [b"old 1", b"old 2"]


@pytest.mark.heavy
def test_a_node_whose_package_has_gone_stops_instead_of_respawning(new_pool, shell_on, tmp_path):
    pool = new_pool()
    pool.nodes.append("n1")
    sh, home = shell_on(pool), Home(pool.home())
    shutil.copytree(Path(roost.__file__).parent, tmp_path / "site/roost")
    sh("PYTHONPATH=site roost up; echo 'touch $PBS_O_WORKDIR/begun; sleep 600' | qsub")
    sh.until((tmp_path / "begun").exists, "the job")
    shutil.rmtree(tmp_path / "site")
    Process.find(home, "worker").stop(signal.SIGKILL)
    sh.until(lambda: not members(home), "every process to end")
    assert "has been uninstalled" in Path(home.logs, "supervisor.log").read_text()


@pytest.mark.heavy
def test_the_foreground_replaces_a_supervisor_that_was_killed(new_pool, shell_on):
    pool = new_pool().up()
    sh, home = shell_on(pool), Home(pool.home())
    with subprocess.Popen(["roost", "up", "--foreground"], env=sh.env, stdout=subprocess.PIPE) as attendant:
        attendant.stdout.readline()
        Process.find(home, "supervisor").stop(signal.SIGKILL)
        sh.until(lambda: Process.find(home, "supervisor"), "another supervisor")
        sh("roost down")
    assert (attendant.returncode, members(home)) == (0, [])


def test_a_real_batch_system_on_the_path_is_pointed_out(tmp_path, monkeypatch):
    ours = os.path.dirname(shutil.which("roost"))
    (tmp_path / "qsub").write_bytes(b"\x7fELF")
    (tmp_path / "qsub").chmod(0o755)
    monkeypatch.setenv("PATH", f"{ours}:{ours}")
    assert list(shadowings()) == []
    monkeypatch.setenv("PATH", f"{ours}:{tmp_path}")
    assert ["hides the commands of Torque" in it for it in shadowings()] == [True]
    monkeypatch.setenv("PATH", f"{tmp_path}:{ours}")
    assert ["jobs would go to Torque" in it for it in shadowings()] == [True]


def test_a_pool_that_starts_by_itself_points_that_out_too(new_pool, shell_on):
    (pool := new_pool()).nodes.append("n1")
    sh = shell_on(pool)
    sh.write("other/qsub", "#!/bin/sh\n", executable=True)
    with contextlib.closing(Terminal(sh, "env PATH=$PATH:$PWD/other qstat")) as terminal:
        terminal.expect("hides the commands of Torque")

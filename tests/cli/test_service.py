"""`roost service`, judged by the real systemd. Units are written only inside a lab machine."""

import contextlib
import os
import shlex
import shutil
from pathlib import Path

import psutil
import pytest

from tests.support.lab import USERS, Lab

SYSTEMD = "/lib/systemd/systemd"
RUNTIME = f"/run/user/{USERS['alice']}"

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def test_system_units_pass_verification_and_are_removed_without_a_trace(lab):
    root = lab.machine("head").root
    root("mount -t tmpfs none /etc/systemd/system")
    root.env["ROOST_HOME"] = f'{lab.local}/100% "odd" home'
    assert "was not started" in root("roost service install --alias condor --alias torque").stdout
    verified = root("systemd-analyze verify --recursive-errors=no roost.service roost-node.service")
    assert verified.stdout + verified.stderr == ""
    assert root.out("systemctl is-enabled roost; readlink /etc/systemd/system/{condor,torque}.service").split() == [
        "enabled",
        *["/etc/systemd/system/roost.service"] * 2,
    ]
    assert "runs another home" in root.refused("ROOST_HOME=/var/lib/other roost service install")
    root(
        "roost service install; touch /etc/systemd/system/condor.service; test ! -L /etc/systemd/system/torque.service"
    )
    assert "condor.service already" in root.refused("roost service install --alias condor")
    root("roost service uninstall")
    assert root.out("find /etc/systemd/system ! -type d") == "/etc/systemd/system/condor.service"


@pytest.fixture
def alice():
    """Her shell, on a machine where a systemd of her own runs in a cgroup that is made for it."""
    mounts = [it.mountpoint for it in psutil.disk_partitions(all=True) if it.fstype == "cgroup2"]
    if not (mounts and os.access(mounts[0], os.W_OK) and os.path.exists(SYSTEMD)):
        pytest.skip("needs systemd, and a cgroup v2 tree that can be written")
    cgroup = Path(mounts[0], f"roost-test-{os.getpid()}")
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: [os.rmdir(folder) for folder, _, _ in os.walk(cgroup, topdown=False)])
        machine = stack.enter_context(contextlib.closing(Lab())).machine("desk")
        shell = machine.shell("alice", XDG_RUNTIME_DIR=RUNTIME)
        manager = (
            "mount -t cgroup2 none /sys/fs/cgroup; exec setpriv --reuid=alice --regid=alice --init-groups "
            f"env HOME={shell.env['HOME']} XDG_RUNTIME_DIR={RUNTIME} {SYSTEMD} --user --log-target=console"
        )
        machine.root(
            f"mkdir -p /run/systemd/system {RUNTIME} {cgroup} && chown -R alice {RUNTIME} {cgroup} && "
            f"echo $$ > {cgroup}/cgroup.procs && "
            f"setsid -f unshare --cgroup --mount --net --ipc sh -ec {shlex.quote(manager)} &> systemd.log < /dev/null"
        )
        shell.until(lambda: not shell("systemctl --user show-environment", check=False).returncode, "systemd")
        yield shell
        print(machine.root.read("systemd.log"))


@pytest.mark.heavy
def test_a_restart_leaves_jobs_running_and_a_stop_leaves_no_process(alice):
    def pids(title):
        return alice(f"pgrep {title}", check=False).stdout.split()

    def runs():
        return alice.read("runs").split() if (alice.folder / "runs").exists() else []

    alice.env["ROOST_HOME"] = f"{alice.folder}/100% odd"
    alice("roost up --cpus 1")
    assert "It is running" in alice("roost service install --alias condor").stdout
    verified = alice("systemd-analyze --user verify --recursive-errors=no roost.service roost-node.service")
    assert verified.stdout + verified.stderr == ""
    alice("qsub", stdin="echo started >> runs; sleep 600")
    job = alice.until(lambda: pids("sleep"), "the job")
    assert "roost-node.service/keeper-" in alice.out(f"cat /proc/{job[0]}/cgroup")
    assert alice.out("ps -o args= -C roost-keeper") == f"roost-keeper {alice.env['ROOST_HOME']}"

    before = pids("roost-server") + pids("roost-worker")
    alice("systemctl --user restart condor")
    after = pids("roost-server") + pids("roost-worker")
    assert len(after) == 2 and not set(after) & set(before)
    alice("echo 'title = ' > \"$ROOST_HOME/roost.toml\"; ! systemctl --user reload roost")
    alice('systemctl --user restart roost; rm "$ROOST_HOME/roost.toml"; systemctl --user reload roost')
    assert (pids("sleep"), alice.out("condor_q -af JobStatus"), len(runs())) == (job, "2", 1)

    alice("systemctl --user stop roost")
    assert pids("roost-") + pids("sleep") == []
    alice("systemctl --user start roost")
    alice.until(lambda: len(runs()) == 2, "the job to run again")

    alice("roost down")
    alice.until(lambda: alice.out("systemctl --user is-active roost || true") == "inactive", "systemd to notice")
    alice("systemctl --user start default.target; condor_q")  # As at boot.
    alice("roost service uninstall")
    assert pids("roost") + pids("sleep") == []
    assert alice.out("find .config ! -type d; systemctl --user list-units --all --no-legend 'roost*'") == ""

"""Starting, changing and stopping a node, with real daemons."""

import json
import os
import pwd
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from roost.cli.processes import Process, members
from roost.home import Home
from tests.support.shell import Shell

SLEEPER = "executable = job.sh\nlog = job.log\nshould_transfer_files = NO\nqueue\n"


@pytest.fixture
def fresh(new_pool, shell_on):
    """A home that has never been used, with a path too long for a socket's address."""
    pool = new_pool()
    pool.nodes.append("long" * 40)
    return pool, shell_on(pool)


def daemon(pool, role):
    return Process.find(Home(pool.home()), role)


def running(pool, title):
    ours = {process.pid for process in members(Home(pool.home()))}
    return [it.pid for it in psutil.process_iter(["cmdline"]) if it.pid in ours and title in (it.info["cmdline"] or ())]


def start_job(sh):
    sh.write("job.sh", "#!/bin/sh\necho $$ >> pids\nwhile [ ! -e finish ]; do sleep 0.05; done\n", executable=True)
    sh("condor_submit", stdin=SLEEPER)
    return Process(int(sh.until(lambda: (sh.folder / "pids").exists() and sh.read("pids"), "the job")))


def test_twenty_first_commands_start_one_pool_which_stays_down_once_taken_down(fresh):
    pool, sh = fresh
    sh("for i in $(seq 20); do condor_q >/dev/null & pids+=($!); done; for p in ${pids[@]}; do wait $p || exit; done")
    assert running(pool, "roost-server") == [pool.status()["server"]["pid"]]
    assert (pool.home() / "logs/supervisor.log").read_text() == ""
    sh("roost down")
    assert "roost up" in sh("condor_q", check=False).stderr
    assert members(Home(pool.home())) == []


def test_daemons_keep_nothing_of_the_command_that_started_them(fresh):
    pool, sh = fresh
    sh.write("json.py", "raise SystemExit('the wrong json')")

    def meddle():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGQUIT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGUSR2})

    reader, writer = os.pipe()
    subprocess.run(["roost", "up"], env=sh.env, cwd=sh.folder, pass_fds=[writer], preexec_fn=meddle, check=True)
    os.close(writer)
    with open(reader) as pipe:
        assert pipe.read() == ""
    pid = daemon(pool, "server").pid
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    assert not int(status["SigBlk"], 16)
    assert not int(status["SigIgn"], 16) >> (signal.SIGQUIT - 1) & 1
    assert (os.readlink(f"/proc/{pid}/cwd"), os.getsid(pid)) == ("/", pid)


def test_a_job_outlives_every_daemon_and_a_change_of_flags(new_pool, shell_on):
    pool = new_pool().up()
    sh = shell_on(pool)
    job = start_job(sh)
    for role in ("server", "worker", "supervisor"):
        victim = daemon(pool, role)
        victim.stop(signal.SIGKILL)
        sh("condor_q")
        sh.until(lambda role=role: daemon(pool, role), f"a new {role}")
    assert running(pool, "roost-server") == [pool.status()["server"]["pid"]]
    sh("roost up --cpus 5; roost restart")
    assert [(worker["name"], worker["cpus"], worker["memory_mb"]) for worker in pool.status()["workers"]] == [
        ("n1", 5, 4096)
    ]
    assert "jobs are in its queue" in sh("roost up --name other", check=False).stderr
    assert job.alive()
    sh("touch finish; condor_wait job.log")
    assert sh.read("pids") == f"{job.pid}\n"


@pytest.mark.parametrize("victims", [(), ("supervisor", "worker", "server")])
def test_down_leaves_no_process_and_the_job_runs_again(new_pool, shell_on, victims):
    pool = new_pool().up()
    sh = shell_on(pool)
    job = start_job(sh)
    processes = members(Home(pool.home()))
    for role in victims:
        daemon(pool, role).stop(signal.SIGKILL)
    sh("roost down")
    assert not [process.pid for process in (job, *processes) if process.alive()]
    sh("touch finish; roost up; condor_wait job.log")
    assert len(sh.read("pids").split()) == 2


def test_a_start_that_fails_says_why_and_is_not_remembered(fresh):
    pool, sh = fresh
    with socket.create_server(("127.0.0.1", 0)) as taken:
        up = f"roost up --listen 127.0.0.1:{taken.getsockname()[1]}"
        for _ in ("at the first start", "on a running pool"):
            failed = sh(up, check=False)
            assert failed.returncode == 1
            assert "Address already in use" in failed.stderr
            assert "--listen another" in failed.stderr
            sh("condor_q")
            assert pool.status()["server"]["address"] is None


def test_an_idle_node_can_be_renamed_and_reconfigured(new_pool):
    pool = new_pool().up()
    pool.roost(None, "up", "--name", "head")
    (pool.home() / "roost.toml").write_text("cpus = 7\n")
    assert "overridden by --cpus" in pool.roost(None, "reconfig").stderr
    pool.roost(None, "up", "--forget", "cpus")
    assert [(worker["name"], worker["cpus"]) for worker in pool.status()["workers"]] == [("head", 7)]
    (pool.home() / "roost.toml").write_text("cpus = 2\n[[slots]]\ncount = 3\n")
    assert "the slots need 3" in pool.roost(None, "reconfig", check=False).stderr
    pool.roost(None, "up", "--no-worker")
    assert pool.status()["workers"] == []
    assert "submits only" in pool.roost(None, "status").stdout


def test_a_home_in_use_by_another_machine_is_refused(new_pool):
    pool = new_pool().up()
    (pool.home() / "run/machine").write_text("elsewhere")
    assert "in use by another machine, elsewhere" in pool.roost(None, "up", check=False).stderr


def test_foreground_ends_with_its_pool(fresh):
    pool, sh = fresh
    with subprocess.Popen(["roost", "up", "--foreground"], env=sh.env, stdout=subprocess.PIPE, text=True) as roost:
        greeting = roost.stdout.readline()
        roost.terminate()
    assert "is up" in greeting
    assert (roost.returncode, members(Home(pool.home()))) == (0, [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("up --store mysql://db/roost", "only SQLite"),
        ("up --memory 4G", "no unit"),
        ("up --name a/b", "cannot be a node's name"),
        ("invite", "roost up --listen"),
        ("join nonsense", "not a Roost token"),
        ("status", "roost up"),
    ],
)
def test_a_wrong_command_starts_nothing(fresh, words, message):
    pool, sh = fresh
    failed = sh(f"roost {words}", check=False)
    assert failed.returncode
    assert message in failed.stderr
    assert not Home(pool.home()).used


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user_gets_a_private_pool_in_the_default_home(new_pool):
    pool, nobody = new_pool(), pwd.getpwnam("nobody")
    pool.root.chmod(0o755)
    os.chown(pool.root / "user", nobody.pw_uid, nobody.pw_gid)
    sh = Shell(pool.root / "user", {**pool.env("unused"), "ROOST_HOME": ""}, 30)
    become = f"setpriv --reuid {nobody.pw_uid} --regid {nobody.pw_gid} --clear-groups"
    if sh(f"{become} roost --version", check=False).returncode:
        pytest.skip("other users cannot read this installation")
    sh.write("id.sub", "executable = /usr/bin/id\narguments = -un\noutput = id.out\nqueue\n")
    try:
        assert sh(f"{become} roost run id.sub").stdout == "nobody\n"
        home = json.loads(sh(f"{become} roost status --json").stdout)["home"]
        assert os.stat(home).st_mode & 0o777 == 0o700
        assert "belongs to another user" in sh("roost up", check=False).stderr
    finally:
        sh(f"{become} roost down")

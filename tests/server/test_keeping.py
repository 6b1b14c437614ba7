"""A full disk, a damaged store, and going back to a backup, with real processes."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from roost.cli.processes import Process
from roost.client.connection import Connection
from roost.errors import RefusedError
from roost.home import Home
from tests.support.jobs import queue, runs, start, submit
from tests.support.shell import Shell


class SmallDisk(Shell):
    """A shell in a mount namespace of its own, where the home is a small tmpfs."""

    def __call__(self, command, **options):
        (self.folder / "command").write_text(command)
        enter = f"nsenter -t {self.holder} -m -U --preserve-credentials --wd={self.folder}"
        return super().__call__(f"{enter} bash command", **options)


@pytest.fixture
def small_disk(tmp_path, new_pool):
    pool = new_pool()
    (home := pool.home("n1")).mkdir()
    script = f"mount -t tmpfs -o size=24m,mode=700 none {home} && echo ready && read line"
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs util-linux")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], **pipes) as holder:
        if holder.stdout.readline() != b"ready\n":
            pytest.skip("may not make a mount namespace")
        sh = SmallDisk(tmp_path, pool.env("n1"), 60)
        sh.holder = holder.pid
        try:
            sh("roost up --name n1 --cpus 2 --memory 4096 --listen 127.0.0.1:0")
            yield sh
        finally:
            sh("roost down")


def test_a_full_disk_refuses_changes_answers_questions_and_loses_no_job(small_disk):
    sh = small_disk
    ends, stays = start(sh, "ends"), start(sh, "stays")
    sh.until(lambda: queue(sh) == {"ends": "2", "stays": "2"}, "both starts to be stored")
    sh("cat /dev/zero > $ROOST_HOME/filler", check=False)

    for refused in (
        submit(sh, "refused", check=False),
        sh("echo true | qsub", check=False),
        sh("condor_rm 1", check=False),
        sh("roost invite", check=False),
    ):
        assert refused.returncode and "store is full" in refused.stderr, refused.stderr
    sh("touch ends.go")
    sh.until(lambda: not ends.alive(), "the job to end")
    assert queue(sh) == {"ends": "2", "stays": "2"}
    report = json.loads(sh("roost status --json").stdout)
    assert "is full" in report["server"]["trouble"] and report["workers"][0]["state"] == "up"
    assert sh("grep -c 'refusing changes' $ROOST_HOME/logs/server.log").stdout == "1\n"

    sh("rm $ROOST_HOME/filler")
    sh.until(lambda: queue(sh) == {"stays": "2"}, "the end to be recorded")
    assert stays.alive()
    assert submit(sh, "accepted").stdout.startswith("3.0")
    sh("touch stays.go accepted.go; condor_wait jobs.log; roost restart")  # Which checks the store.
    assert [len(runs(sh, name)) for name in ("ends", "stays", "refused", "accepted")] == [1, 1, 0, 1]
    assert sh.read("jobs.log").count("Job terminated.") == 3


def test_a_damaged_store_is_refused_untouched_and_a_backup_brings_the_pool_back(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0", "--no-worker").join("n2", "--cpus", "3")
    sh, home = shell_on(pool), Home(pool.home())
    stays = start(sh, "stays")
    start(sh, "ends")
    submit(sh, "waits", "request_cpus = 2")
    sh.until(lambda: queue(sh) == {"stays": "2", "ends": "2", "waits": "1"}, "the starts to be stored")
    sh("roost backup saved")
    assert "exists already" in sh("roost backup saved", check=False).stderr
    assert "the pool is running" in sh("roost restore saved", check=False).stderr
    assert (sh.folder / "saved").stat().st_mode & 0o777 == 0o700

    sh("touch ends.go waits.go; condor_wait jobs.log 3")
    unknown = start(sh, "unknown")

    supervisor = Process.find(home, "supervisor")
    supervisor.send(signal.SIGSTOP)
    Process.find(home, "server").stop(signal.SIGTERM)
    with open(home.store, "r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 8 * 4096)
    before = {path.name: path.read_bytes() for path in pool.home().glob("store/*")}
    supervisor.send(signal.SIGCONT)
    sh.until(lambda: not supervisor.alive(), "the supervisor to give up")
    refusal = sh("condor_q", check=False).stderr
    assert "is damaged" in refusal and "roost restore" in refusal
    assert {path.name: path.read_bytes() for path in pool.home().glob("store/*")} == before

    release = sh("roost restore saved").stdout.splitlines()[-1]
    assert [path.read_bytes() for path in pool.home().glob("store/*replaced*/queue.db")] == [before["queue.db"]]
    sh("roost up")
    sh.until(lambda: queue(sh) == {"stays": "2", "ends": "5", "waits": "5"}, "n2 to say what it holds")
    sh.until(lambda: not unknown.alive(), "the job that the store does not know to be killed")
    assert "4.0" in (pool.home() / "logs/server.log").read_text().partition("does not know")[2]
    assert stays.alive()
    assert submit(sh, "new", "hold = true").stdout.startswith("1000000.0")
    sh("touch stays.go")
    sh.until(lambda: "stays" not in queue(sh), "the job that ran all along to end")
    sh(release)
    sh.until(lambda: queue(sh) == {"new": "5"}, "the released jobs to end")
    assert [len(runs(sh, name)) for name in ("stays", "ends", "waits")] == [1, 2, 2]


def test_a_backup_holds_up_nothing_and_has_the_spool(new_pool, shell_on):
    pool = new_pool().up("n1", "--no-worker")
    sh, home = shell_on(pool), Home(pool.home())
    sh.write("input", "precious")
    sh.write("spooled.sub", "executable = /bin/cat\ninput = input\noutput = out\nqueue")
    sh("condor_submit -spool spooled.sub; roost backup saved")

    with Connection(home) as connection, connection.stream("backup")[1]:
        still = (pool.home() / "store/queue.db").read_bytes()
        bulky = {"ad": {"Cmd": "/bin/true", "Iwd": "/", "Padding": "x" * 100_000}}
        for _ in range(50):  # Enough for a checkpoint to fall due.
            connection.call("submit", description=bulky)
        sh("condor_rm 1")
        with pytest.raises(RefusedError, match="another backup"):
            connection.stream("backup")
        assert (pool.home() / "store/queue.db").read_bytes() == still
        assert list(pool.home().glob("spool/**/input"))
    sh.until(lambda: not list(pool.home().glob("spool/**/input")), "the removed job's files to go")

    sh("roost down")
    shutil.rmtree(home.path)
    sh("roost restore saved && roost up --forget no-worker && condor_release -all")
    sh.until(lambda: sh("condor_q -af JobStatus").stdout == "4\n", "the job to run")
    sh("condor_transfer_data 1")
    assert sh.read("out") == "precious"
    assert not [name for name in os.listdir(sh.folder) if name.startswith(".roost")]

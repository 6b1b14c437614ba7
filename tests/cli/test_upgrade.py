"""Upgrading under running jobs. A release is a copy of the source, which each node finds through PYTHONPATH."""

import json
import shutil
from pathlib import Path

import psutil
import pytest

import roost
from roost.cli.processes import members
from roost.home import Home
from roost.protocol import VERSION
from tests.support.jobs import queue, runs, start, submit

# The next release tells its keepers, and its server, something that this one has never heard of.
NOVELTIES = """
class Novelty(__import__("msgspec").Struct, tag=True):
    pass

_take = Dispatcher.take
def take(self):
    out = _take(self)
    for messages in filter(None, [out.server, *out.keepers.values()]):
        messages.insert(0, Novelty())
    return out
Dispatcher.take = take
"""


def install(site, release=roost.__version__, protocol=VERSION):
    shutil.rmtree(site, ignore_errors=True)
    package = Path(shutil.copytree(Path(roost.__file__).parent, site / "roost"))
    if release != roost.__version__:
        for name, more in [
            ("__init__.py", f"__version__ = {release!r}"),
            ("protocol/__init__.py", f"VERSION = {protocol}"),
            ("worker/dispatch.py", NOVELTIES),
        ]:
            (package / name).write_text(f"{(package / name).read_text()}\n{more}\n")


def keepers(home):
    found = set()
    for process in members(Home(home)):
        try:
            found |= {process.pid} if psutil.Process(process.pid).name() == "roost-keeper" else set()
        except psutil.NoSuchProcess:
            continue
    return found


def report(sh):
    return json.loads(sh("roost status --json").stdout)


@pytest.fixture
def nodes(new_pool, shell_on, tmp_path):
    """Shells on a server and on a worker, which have an installation each."""
    pool = new_pool()
    pool.nodes += ["head", "n2"]
    head, n2 = shells = [shell_on(pool, name) for name in pool.nodes]
    for sh, name in zip(shells, pool.nodes, strict=True):
        install(tmp_path / name)
        sh.env["PYTHONPATH"] = str(tmp_path / name)
    head("roost up --name head --no-worker --listen 127.0.0.1:0")
    n2("roost join - --name n2 --cpus 4 --memory 4096", stdin=head("roost invite").stdout)
    return head, n2


def test_nodes_are_upgraded_one_at_a_time_and_no_job_notices(nodes, tmp_path):
    head, n2 = nodes
    long = start(head, "long")
    head.write("short.sh", f"#!/bin/sh\necho $1 >> {tmp_path}/short.runs; sleep 0.1", executable=True)
    head.write("short.sub", "executable = short.sh\narguments = $(Process)\nlog = jobs.log\nmax_idle = 9\nqueue 100")
    head("condor_submit short.sub")
    old_keepers = keepers(n2.env["ROOST_HOME"])

    shutil.rmtree(tmp_path / "n2")  # As in the middle of `pip install -U`.
    assert head("condor_ssh_to_job 1.0 echo inside").stdout == "inside\n"
    install(tmp_path / "n2", "99.0", VERSION + 1)
    assert f"Roost 99.0 is installed here, but {roost.__version__} is running" in n2("roost status").stdout
    n2("roost restart")
    assert report(head)["skew"] == ["n2"]
    assert "and these nodes 99.0: n2" in head("roost status").stdout

    install(tmp_path / "head", "99.0", VERSION + 1)
    head("roost restart")
    head.until(lambda: [it["state"] for it in report(head)["workers"]] == ["up"], "n2 to be back")
    assert report(head)["skew"] == []
    assert long.alive()
    head("touch long.go")
    head.until(lambda: not queue(head), "all jobs to end")
    assert len(runs(head, "long")) == 1
    assert sorted(map(int, head.read("short.runs").split())) == list(range(100))
    log = head.read("jobs.log")
    assert (log.count("Job executing"), log.count("return value 0")) == (101, 101)
    head.until(lambda: not keepers(n2.env["ROOST_HOME"]) & old_keepers, "the old keepers to retire")


@pytest.mark.heavy
def test_a_node_that_is_too_far_ahead_says_so_and_keeps_its_job(nodes, tmp_path):
    head, n2 = nodes
    job = start(head, "long")
    install(tmp_path / "n2", "99.0", VERSION + 2)
    refusal = n2("roost restart", check=False).stderr
    assert "version mismatch" in refusal and "upgrade the server" in refusal
    install(tmp_path / "head", "98.0", VERSION + 1)
    head("roost restart; touch long.go next.go")
    submit(head, "next")
    head.until(lambda: not queue(head), "both jobs to end")
    assert [it.pid for it in runs(head, "long")] == [job.pid]

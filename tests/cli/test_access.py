"""Invitations and revocation, as an admin uses them."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from roost.client.connection import Connection
from roost.core import attempts
from roost.core.reports import Ended
from roost.errors import RefusedError
from roost.home import Home
from roost.protocol.token import parse_token
from tests.support.jobs import runs, start, submit


def test_a_revoked_node_is_cut_off_and_its_job_goes_elsewhere(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0", "--no-worker")
    pool.nodes.append("n2")
    sh, n2 = shell_on(pool), shell_on(pool, "n2")
    brief, token = sh("roost invite --expires 1s").stdout, sh("roost invite").stdout.strip()

    command = ["roost", "join", token, "--name", "n2", "--foreground"]
    with subprocess.Popen(command, env=n2.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as attendant:
        try:
            assert "n2 is in the pool" in attendant.stdout.readline()
            assert token not in Path(f"/proc/{attendant.pid}/cmdline").read_text()
            first = start(sh, "job")
            sh("roost up --forget no-worker")
            assert "Jobs taken off it: 1" in sh("roost revoke n2").stdout
            assert "n2 has been revoked" in attendant.communicate(timeout=60)[1]
        finally:
            attendant.terminate()
    sh.until(lambda: len(runs(sh, "job")) == 2 and not first.alive(), "the job to move")
    assert "n2 has been revoked" in n2("condor_q", check=False).stderr
    assert "token has been revoked" in n2("roost join -", stdin=token, check=False).stderr
    assert "token expired" in n2("roost join -", stdin=brief, check=False).stderr
    assert "`roost access` lists" in sh("roost revoke nobody", check=False).stderr

    n2("roost join -", stdin=sh("roost invite --expires never").stdout)
    listed = json.loads(sh("roost access --json").stdout)
    assert [it["state"] for it in listed["invitations"]] == ["expired", "revoked", "open"]
    assert [(it["name"], it["state"]) for it in listed["nodes"]] == [("n2", "member")]
    sh(f"roost revoke {listed['invitations'][2]['id']}")
    assert "revoked" in n2("roost access").stdout.splitlines()[3]

    credential = json.loads((pool.home("n2") / "membership.json").read_text())["credential"]
    logs = "".join(path.read_text() for path in pool.root.glob("*/logs/*"))
    assert "has revoked the node n2" in logs
    assert [it for it in (token, parse_token(token).secret.hex(), credential) if it in logs] == []


def test_a_node_has_no_say_in_anothers_attempt(sh, shared_pool):
    cluster = int(submit(sh, "job", 'requirements = Machine == "n3"').stdout.partition(".")[0])
    sh.until(lambda: runs(sh, "job"), "the job to start")
    task = [cluster, 0, 1, 0]
    try:
        for op, more in [("upload", {"kind": "outputs"}), ("download", {"kind": "checkpoint"}), ("fetchinputs", {})]:
            with pytest.raises(RefusedError, match="that attempt is over"):
                Connection(Home(shared_pool.home("n2"))).stream(op, task=task, **more)
        Connection(Home(shared_pool.home("n3"))).stream("upload", task=task, kind="outputs")[1].close()
    finally:
        sh("touch job.go; condor_wait jobs.log")


def test_a_report_from_the_wrong_node_changes_nothing(core):
    cluster = core.run()
    attempts.on_ended(core.step, "stranger", Ended((cluster, 0, 1, 0), core.now, "exited", exit_code=0))
    assert core.statuses(cluster) == ["RUNNING"]
    core.end(cluster)
    assert core.statuses(cluster) == ["COMPLETED"]


def test_a_users_text_adds_no_entry_to_the_servers_log(shared_pool):
    ad = {"Cmd": "/bin/true", "Iwd": "/", "SubmitOnHold": True, "UserLog": "/dev/null/a\nforged entry"}
    with Connection(Home(shared_pool.home())) as connection:
        cluster = connection.call("submit", description={"ad": ad})["cluster"]
        connection.call("act", action="remove", select={"ids": [[cluster, None]]})
    assert "/dev/null/a forged entry" in (shared_pool.home() / "logs/server.log").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")
@pytest.mark.parametrize("node", ["n1", "n2"])
def test_a_personal_pool_serves_only_its_owner_even_if_its_home_is_open(shared_pool, node):
    script = """if True:
        import os, socket, sys
        sock = socket.socket(socket.AF_UNIX)
        os.chmod(sys.argv[1], 0o777)
        os.seteuid(65534)
        sock.connect(sys.argv[1])
        sock.sendall(b'{"op": "info", "version": 1}\\n')
        print(sock.makefile().readline())
    """
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        os.link(Home(shared_pool.home(node)).socket, path := f"{folder}/socket")
        answer = subprocess.run([sys.executable, "-c", script, path], stdout=subprocess.PIPE, check=True).stdout
    assert json.loads(answer)["error"]["code"] == "denied"

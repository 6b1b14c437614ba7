"""`roost join --ssh`, through a real sshd on each lab machine. They share a network of their own."""

import json
import os
import shutil
import subprocess

import pytest

SSHD = "/usr/sbin/sshd"
PORTS = {"node1": 2201, "node2": 2202, "gone": 2203}

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not (os.path.exists(SSHD) and shutil.which("ip")), reason="needs sshd and iproute2"),
]


@pytest.fixture
def login(lab):
    """Gives a user's shell on a machine."""
    command = ["unshare", "--net", "sh", "-ec", "ip link set lo up; echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as network:
        assert network.stdout.readline()

        def login(machine, user):
            shell = (lab.machines.get(machine) or lab.machine(machine)).shell(user)
            shell._enter[:0] = ["nsenter", f"--net=/proc/{network.pid}/ns/net"]
            return shell

        alice = login("head", "alice")
        hosts = "".join(f"Host {name}\n  Port {port}\n" for name, port in PORTS.items())
        alice("mkdir .ssh")
        alice.write(".ssh/config", f"{hosts}Host *\n  HostName 127.0.0.1\n  StrictHostKeyChecking accept-new\n")
        alice("ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519; cp .ssh/id_ed25519.pub .ssh/authorized_keys")
        for name in ("node1", "node2"):
            login(name, "root")(
                "echo sshd:x:999:999::/: >> /etc/passwd && mkdir /run/sshd && ssh-keygen -q -t ed25519 -N '' -f key && "
                f"{SSHD} -f /dev/null -h $PWD/key -o ListenAddress=127.0.0.1:{PORTS[name]} -o StrictModes=no"
            )
        yield login


def workers(shell):
    return sorted((it["name"], it["cpus"]) for it in json.loads(shell.out("roost status --json"))["workers"])


def test_machines_join_at_once_and_each_failure_gets_a_line(login):
    alice = login("head", "alice")
    alice("roost up --no-worker --listen 127.0.0.1:0")
    done = alice("roost join --ssh node1 gone node2 --cpus 3", check=False)
    assert sorted(line.split()[:4] for line in done.stdout.splitlines()) == [
        ["node1:", "node1", "is", "in"],
        ["node2:", "node2", "is", "in"],
    ]
    [failure] = [line for line in done.stderr.splitlines() if line.startswith("gone: failed")]
    assert "Connection refused" in failure and "1 of 3 did not join: gone" in done.stderr
    assert (done.returncode, workers(alice)) == (1, [("node1", 3), ("node2", 3)])
    assert "node2: failed: " in alice.refused("roost join --ssh node2 --name node1")


@pytest.mark.skipif(not shutil.which("sudo"), reason="needs sudo")
def test_a_shared_pool_is_joined_under_sudo(login):
    root, alice = login("head", "root"), login("head", "alice")
    root("roost up --shared --no-worker --listen 127.0.0.1:0")
    assert "--all-users" in alice.refused("roost join --ssh node1")
    for name, rule in (("node1", "alice ALL=(ALL) NOPASSWD: ALL"), ("node2", "alice ALL=(ALL) ALL")):
        rules = f"Defaults !fqdn, !pam_acct_mgmt, !pam_session\\n{rule}\\n"
        login(name, "root")(f"printf '{rules}' > sudoers; chmod 440 sudoers; mount --bind sudoers /etc/sudoers")
    done = alice("roost join - --ssh node1 node2 --cpus 1", stdin=root.out("roost invite --all-users"), check=False)
    assert "node2: failed: sudo: a password is required" in done.stderr
    assert workers(login("node1", "bob")) == [("node1", 1)]

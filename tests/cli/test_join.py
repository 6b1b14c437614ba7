import signal

from roost.cli.processes import Process
from roost.home import Home
from roost.protocol.token import parse_token


def states(pool):
    return {worker["name"]: worker["state"] for worker in pool.status()["workers"]}


def test_a_node_joins_and_finds_its_way_back(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0")
    token = pool.roost("n1", "invite").stdout
    pool.nodes += ["n2", "n3"]
    n2, n3 = shell_on(pool, "n2"), shell_on(pool, "n3")

    n2("condor_q")  # Starts a pool of its own, which gives way.
    n2("roost join - --name n2 --cpus 3 --slots static", stdin=token)
    n2(f"roost join {token}")
    assert states(pool) == {"n1": "up", "n2": "up"}
    assert n2("condor_status -af Name").stdout.count("@n2") == 3

    assert "already has a node named n2" in n3("roost join - --name n2", stdin=token, check=False).stderr
    assert not Home(pool.home("n3")).used
    assert "own pool" in pool.roost("n1", "join", token, "--name", "n4", check=False).stderr
    assert "for a pool's server" in n2("roost up --listen 127.0.0.1:0", check=False).stderr

    Process.find(Home(pool.home("n2")), "relay").stop(signal.SIGKILL)
    n2("condor_q")
    for node, command in [("n1", "down"), ("n2", "down"), ("n1", "up"), ("n2", "up")]:
        pool.roost(node, command)
    assert states(pool) == {"n1": "up", "n2": "up"}
    assert parse_token(n2("roost invite").stdout).addresses == parse_token(token).addresses

import contextlib
import socket
import subprocess
import urllib.error

import psutil
import pytest

from tests.support.web import Site


def servers(pool):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name() == "roost-web" and process.environ().get("ROOST_HOME") == str(pool.home()):
                found.append(process)
    return found


@pytest.mark.heavy
def test_the_life_of_a_page(new_pool, shell_on):
    sh = shell_on(pool := new_pool().up("n1", "--no-worker"))
    sh("roost submit --array 5 -- true")
    site = Site(sh("roost web --url").stdout)
    assert sh("roost web").stdout.splitlines()[0] == site.url
    (server,) = servers(pool)
    assert [it.laddr.ip for it in server.net_connections() if it.status == "LISTEN"] == ["127.0.0.1"]
    assert site.key not in str([server.cmdline(), server.environ()])

    # The trend is the server's own, so it is older than the page and outlasts a restart.
    sh.until(lambda: any(it["waiting"] for it in site.get("trend")["points"]), "the jobs to show")
    first, metrics_key = site.get("trend")["points"][0]["at"], sh("roost web --metrics-key").stdout.strip()
    sh("condor_rm -all")
    sh.until(lambda: site.get("trend")["now"]["waiting"] == 0, "the jobs to go")
    sh("roost restart; roost web --stop")
    assert not servers(pool)
    again = Site(sh("roost web --url").stdout)
    points = again.get("trend")["points"]
    assert points[0]["at"] == first and any(it["waiting"] for it in points)
    assert again.address == site.address
    assert again.request("/api/v1/pool", key=site.key).status == 401
    assert again.request("/metrics", key=metrics_key).status == 200

    sh("roost down")
    assert not servers(pool)
    with pytest.raises(urllib.error.URLError):
        again.get("pool")
    assert "roost up" in sh("roost web", check=False).stderr


def test_a_wrong_address_is_named_and_stops_nothing(site, sh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in sh(f"roost web --listen 127.0.0.1:{taken.getsockname()[1]}", check=False).stderr
    assert "HOST:PORT" in sh("roost web --listen 8080", check=False).stderr
    assert "no other flag" in sh("roost web --stop --url", check=False).stderr
    assert site.get("pool")["name"] == "n1"


def test_in_the_foreground_it_takes_over_at_the_address_given(site, pool):
    address = site.address.removeprefix("http://")
    command = ["roost", "web", "--foreground", "--url", "--listen", address]
    with subprocess.Popen(command, env=pool.env(), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert Site(process.stdout.readline()).get("pool")["name"] == "n1"
            assert [it.pid for it in servers(pool)] == [process.pid]
        finally:
            pool.roost(None, "web", "--stop")
    assert process.returncode == 0


def test_a_joined_node_serves_the_whole_pool(shared_pool):
    site = Site(shared_pool.roost("n2", "web", "--url").stdout)
    try:
        assert [it["name"] for it in site.get("pool")["nodes"]] == ["n1", "n2", "n3"]
        assert site.get("changes")["mark"] != "away"
    finally:
        shared_pool.roost("n2", "web", "--stop")


def test_in_a_shared_pool_each_user_has_their_own_rights(lab):
    head = lab.machine("head")
    head.root("roost up --shared --cpus 2")
    alice, bob = head.shell("alice"), head.shell("bob")
    ended = alice.out("roost submit -- echo private")
    alice(f"roost wait {ended}")
    job = alice.submit("executable = /bin/true", "requirements = false")
    hers, his = (Site(it.out("roost web --url")) for it in (alice, bob))
    assert (hers.get("pool")["user"], his.get("pool")["user"]) == ("alice", "bob")
    assert hers.request("/api/v1/pool", key=his.key).status == 401
    assert hers.get(f"jobs/{ended}/output")["text"] == "private\n"
    assert his.request(f"/api/v1/jobs/{ended}/output").status == 403
    assert his.get(f"jobs/{job}")["owner"] == "alice"
    assert [his.post(f"jobs/{job}/{it}").status for it in ("hold", "remove")] == [403, 403]
    assert hers.post(f"jobs/{job}/hold").json["done"] == 1
    assert his.post(f"jobs/{job}/release").status == 403
    head.root("qmgr -c 'set server operators += bob@*'")
    assert his.post(f"jobs/{job}/release").json["done"] == 1
    assert head.root.out("cat /proc/*/comm | grep -c roost-web") == "2"
    head.root("roost down; ! cat /proc/*/comm | grep roost-web")

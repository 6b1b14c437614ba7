"""Callers that leak, flood, trickle or never read. The server has few files, so that its limits are soon reached."""

import contextlib
import json
import resource
import socket

import pytest

from roost.cli.processes import wait_until
from roost.client.connection import Connection
from roost.errors import RefusedError
from roost.home import Home, connect_unix
from roost.protocol.limits import MAX_BRACKETS, MAX_LINE_BYTES, MAX_REQUEST_BYTES, MAX_REQUESTS_PER_SECOND
from roost.server import crowd
from roost.settings import split_address
from tests.support.pool import NODE_SIZE, Pool
from tests.support.shell import Shell

FILES = 256
MEMORY_KB = 1500 * 1024
HELD = {"ad": {"Cmd": "/bin/true", "Iwd": "/", "SubmitOnHold": True}, "parts": [{"count": 5000}]}


@pytest.fixture(scope="module")
def pool():
    with contextlib.closing(Pool()) as pool:
        pool.nodes.append("n1")
        up = f"roost up --name n1 {' '.join(NODE_SIZE)} --listen 127.0.0.1:0"
        Shell(pool.root, pool.env(), 30)(f"ulimit -n {FILES} && {up}")
        pid = pool.status()["server"]["pid"]
        resource.prlimit(pid, resource.RLIMIT_AS, (MEMORY_KB * 1024, MEMORY_KB * 1024))
        yield pool
        assert pool.status()["server"]["pid"] == pid


@pytest.fixture
def connection(pool):
    with Connection(Home(pool.home()), silence_s=60) as connection:
        yield connection


@pytest.fixture
def call(pool):
    """Opens a connection, sends these bytes, and reads nothing."""
    with contextlib.ExitStack() as stack:

        def call(data=b""):
            sock = stack.enter_context(connect_unix(Home(pool.home()).socket))
            sock.settimeout(60)
            with contextlib.suppress(ConnectionError):
                sock.sendall(data)
            return sock

        yield call


def line(op, **fields):
    return json.dumps({"op": op, "version": 1, **fields}).encode() + b"\n"


def answer(sock):
    with sock.makefile("rb") as lines:
        return json.loads(lines.readline())


def test_more_idle_and_trickling_connections_than_files_lock_out_nobody(pool, call, connection):
    connection.call("info")
    first, *_ = [call(b'{"op": "in' * (number % 2)) for number in range(FILES + 50)]
    assert first.recv(1) == b""
    assert connection.call("nodes")["rows"][0]["state"] == "up"


def test_a_node_joins_through_a_flooded_port_and_outlasts_the_next_flood(pool, connection):
    address = split_address(connection.call("info")["address"])
    with contextlib.ExitStack() as stack:

        def flood():
            first, *_ = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(FILES + 50)]
            with contextlib.suppress(ConnectionResetError):
                assert first.recv(1) == b""

        flood()
        pool.join("n2")
        with Connection(Home(pool.home("n2")), patience_s=0) as relayed:
            relayed.call("info")
            flood()
            assert [it["state"] for it in relayed.call("nodes")["rows"]] == ["up", "up"]


def test_callers_that_never_read_are_bounded_and_their_user_can_still_act(call, connection):
    cluster = connection.call("submit", description=HELD)["cluster"]
    stuck = [call(line("jobs")) for _ in range(FILES // 8)]
    assert all(sock.recv(1, socket.MSG_PEEK) == b"{" for sock in stuck)
    with pytest.raises(RefusedError, match="requests under way"):
        connection.call("wait", cluster=cluster)
    assert connection.call("act", action="remove", select={"ids": [[cluster, None]]})["results"] == [{"done": 5000}]
    for sock in stuck:
        sock.close()
    assert wait_until(lambda: "ok" in answer(call(line("wait", cluster=cluster))), 60)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (lambda: b"x" * (MAX_LINE_BYTES + 2**20), "at most 256 MB"),
        (lambda: b'{"op":"submit","description":{"ad":{"A":[' + b"[]," * 2 * MAX_BRACKETS, "brackets"),
        (lambda: b'{"op":"submit","description":{"ad":{"A":' + b"[" * 100_000 + b"\n", "nested too deeply"),
        (lambda: line("attach", cluster=1, index=0, wish={"a": json.loads("[" * 99 + "]" * 99)}), "levels deep"),
        (lambda: line("jobs", show=["x" * MAX_REQUEST_BYTES]), "larger than 4 MB"),
    ],
)
def test_an_outsized_request_is_refused_within_the_servers_memory(call, request_, cause):
    assert cause in answer(call(request_()))["error"]["cause"]


def test_requests_past_the_rate_are_delayed_for_that_caller_alone(monkeypatch):
    monkeypatch.setattr(crowd.time, "monotonic", lambda: 1000.0)
    eager, other = crowd.Share(), crowd.Share()
    delays = [eager.delay_s() for _ in range(3 * MAX_REQUESTS_PER_SECOND)]
    assert not any(delays[: 2 * MAX_REQUESTS_PER_SECOND - 1])
    assert (delays[-1], other.delay_s()) == (pytest.approx(1), 0)

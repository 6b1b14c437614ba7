"""The connection, against a server that follows a script."""

import json
import os
import threading

import pytest

from roost.client.connection import Connection
from roost.errors import RefusedError, RoostError
from roost.home import Home, listen_unix


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / ("long" * 50))
    home.create()
    return home


@pytest.fixture
def serve(home):
    """Each answer goes to a new connection, which is then closed. Gives the requests that came."""
    threads = []

    def serve(*answers):
        listener, requests = listen_unix(home.socket), []

        def follow_script():
            with listener:
                for answer in answers:
                    with listener.accept()[0] as sock, sock.makefile("rb") as lines:
                        requests.append(json.loads(os.fsdecode(lines.readline())))
                        sock.sendall(answer)

        threads.append(threading.Thread(target=follow_script, daemon=True))
        threads[-1].start()
        return requests

    yield serve
    for thread in threads:
        thread.join(30)


def test_a_request_is_repeated_with_the_same_key(home, serve):
    requests = serve(b"", b'{"rows": [1]}\n{"ok', b'{"rows": [2]}\n{"rows": [3]}\n{"ok": {"cluster": 7}}\n')
    with Connection(home) as connection:
        assert connection.call("submit") == {"rows": [2, 3], "cluster": 7}
    assert len(requests) == 3
    assert len({request["key"] for request in requests}) == 1


def test_half_a_listing_is_an_error(home, serve):
    serve(b'{"rows": [1]}\n')
    rows = Connection(home).rows("jobs")
    assert next(rows) == 1
    with pytest.raises(RoostError, match="middle of its answer"):
        next(rows)


def test_odd_bytes_pass_both_ways(home, serve):
    requests = serve(b'{"error": {"code": "invalid", "cause": "\xff", "fix": "", "subject": "x"}}\n')
    with pytest.raises(RefusedError) as refusal:
        Connection(home).call("jobs", name="\udcfe")
    assert (requests[0]["name"], refusal.value.cause, refusal.value.code) == ("\udcfe", "\udcff", "invalid")


def test_a_stream_keeps_the_bytes_that_follow_the_answer(home, serve):
    serve(b'{"ok": {"size": 4}}\nraw\n')
    result, sock = Connection(home).stream("download")
    with sock:
        assert (result, sock.recv(10)) == ({"size": 4}, b"raw\n")


def test_a_server_that_says_nothing_is_an_error(home):
    with listen_unix(home.socket), pytest.raises(RoostError, match="no answer"):
        Connection(home, silence_s=0.01).call("info")


@pytest.mark.parametrize(("variable", "message"), [("ROOST_TASK", "a job does not"), ("SUDO_USER", "under sudo")])
def test_where_a_pool_does_not_start_itself(tmp_path, monkeypatch, variable, message):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(RoostError, match=message):
        Connection(Home(tmp_path / "new")).call("info")
    assert not (tmp_path / "new").exists()

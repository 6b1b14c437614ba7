"""What a caller makes of a pool that has no leader for a while, against a relay that follows a script."""

import contextlib
import itertools
import socket
import threading

import pytest

from roost.client.api.session import Session
from roost.client.api.waiting import Deadline, wait_for_end
from roost.client.connection import IN_DOUBT, Connection
from roost.errors import RoostError
from roost.home import Home, leave_error, listen_unix


def hang_up_unread(sock):
    sock.recv(1, socket.MSG_PEEK)


def read_and_say(answer):
    def step(sock):
        with sock.makefile("rb") as lines:
            lines.readline()
        sock.sendall(answer)

    return step


@contextlib.contextmanager
def relay(tmp_path, *steps):
    """Each step takes one connection. After the last, nothing gets through."""
    (home := Home(tmp_path)).create()
    leave_error(home.trouble, RoostError("the pool's database is down", fix="wait"))

    def serve():
        with contextlib.suppress(OSError):
            for step in itertools.chain(steps, itertools.repeat(hang_up_unread)):
                with listener.accept()[0] as sock:
                    step(sock)

    with listen_unix(home.socket) as listener:
        (thread := threading.Thread(target=serve, daemon=True)).start()
        try:
            yield home
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join(30)


def test_a_wait_outlasts_it(tmp_path):
    with relay(tmp_path, hang_up_unread, read_and_say(b'{"ok": {"reached": true}}\n')) as home:
        assert wait_for_end(Session(home, start=False), (1, None), Deadline(None))["reached"]


@pytest.mark.parametrize(
    ("op", "first", "in_doubt"),
    [("submit", read_and_say(b""), True), ("submit", hang_up_unread, False), ("jobs", read_and_say(b""), False)],
)
def test_a_refusal_says_if_the_change_may_have_been_stored(tmp_path, op, first, in_doubt):
    with relay(tmp_path, first) as home, pytest.raises(RoostError, match="database is down") as refusal:
        Connection(home, start=False, patience_s=0.05).call(op)
    assert (IN_DOUBT in str(refusal.value)) == in_doubt

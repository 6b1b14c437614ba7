"""The door and a real relay process, with a stand-in for the rest of the server."""

import asyncio
import contextlib
import hashlib
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from unittest.mock import Mock

import msgspec
import pytest

from roost.cli.processes import wait_until
from roost.client.connection import Connection
from roost.errors import RoostError
from roost.home import Home, connect_unix
from roost.protocol import dial, tunnel
from roost.protocol.bulletin import Bulletin
from roost.protocol.token import Membership, parse_token
from roost.server.door import open_door
from roost.server.door_rules import broken_rule
from roost.settings import Settings, split_address


class MemoryVault(dict):
    put = dict.__setitem__
    delete = dict.pop

    def under(self, prefix):
        return {key: value for key, value in self.items() if key.startswith(prefix)}


class Head:
    """A door on its own thread. What it accepts is handed to the test as a blocking socket."""

    def __init__(self):
        self.vault = MemoryVault()
        self.callers = []
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()
        self.open()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(60)

    def open(self, listen="127.0.0.1:0"):
        async def accept(sock, member, login):
            sock.settimeout(30)
            self.callers.append((sock, member.name, login.is_worker))

        self.door = self.run(open_door(None, Settings(name="head", listen=listen), self.vault, accept))

    def invite(self, lifetime_s=None):
        return parse_token(self.door.token(self.door.credentials.invite("ada", lifetime_s)))

    def enrol(self, name="n2", credential="secret-of-n2", **changes):
        token = msgspec.structs.replace(self.invite(), **changes)
        membership = Membership(name, token.addresses, token.fingerprint, credential)
        self.run(dialling(membership, lambda dialler: dialler.enrol(token.secret)))
        return membership

    def next_caller(self):
        assert wait_until(lambda: self.callers, 30)
        return self.callers.pop(0)

    def close(self):
        self.run(self.door.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


async def dialling(membership, action):
    dialler = dial.Dialler(membership)
    try:
        return await action(dialler)
    finally:
        await dialler.close()


@pytest.fixture
def head():
    with contextlib.closing(Head()) as head:
        yield head


def wait_for_socket(home):
    """It exists a moment before it listens."""
    for _ in range(6000):
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return connect_unix(home.socket)
        time.sleep(0.01)
    raise TimeoutError


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("n2"))
    home.create()
    with contextlib.closing(Head()) as head:
        with open(home.membership, "wb") as file:
            file.write(msgspec.json.encode(head.enrol()))
        with open(home.settings, "w") as file:
            file.write("{}")
        with subprocess.Popen([sys.executable, "-m", "roost.worker.relay", home.path], stderr=subprocess.PIPE) as relay:
            try:
                with wait_for_socket(home):
                    head.next_caller()[0].close()
                yield head, home
            finally:
                relay.terminate()
            assert (relay.stderr.read(), relay.wait()) == (b"", 0)


@pytest.fixture
def ends(joined):
    head, home = joined
    with connect_unix(home.socket) as near:
        near.settimeout(30)
        far, node, is_worker = head.next_caller()
        assert (node, is_worker) == ("n2", True)
        with far:
            yield near, far


def read_all(sock):
    return sock.makefile("rb").read()


@pytest.mark.parametrize("way", [1, -1])
def test_bulk_arrives_whole_and_is_answered_after_a_half_close(ends, way):
    sender, receiver = ends[::way]
    data = os.urandom(1 << 20) * 24
    thread = threading.Thread(target=lambda: (sender.sendall(data), sender.shutdown(socket.SHUT_WR)))
    thread.start()
    receiver.sendall(hashlib.sha256(read_all(receiver)).digest())
    receiver.close()
    thread.join()
    assert read_all(sender) == hashlib.sha256(data).digest()


@pytest.mark.parametrize("way", [1, -1])
def test_a_reader_that_pauses_holds_up_the_writer_and_loses_nothing(ends, way):
    sender, receiver = ends[::way]
    sender.settimeout(0.3)
    sent = 0
    with pytest.raises(TimeoutError):
        while sent < 200 << 20:
            sent += sender.send(bytes(1 << 16))
    sender.close()
    assert len(read_all(receiver)) == sent


def test_last_words_reach_a_caller_who_is_still_writing(ends):
    near, far = ends
    near.sendall(b"unread")
    far.recv(1)
    far.sendall(b"too large\n")
    far.close()
    with pytest.raises(ConnectionError):
        while True:
            near.sendall(bytes(1 << 16))
    assert near.recv(100) == b"too large\n"


def test_a_server_that_is_away_is_named_and_comes_back_on_the_same_port(joined):
    head, home = joined
    address = head.door.address
    head.run(head.door.close())
    with pytest.raises(RoostError, match=f"at {address}: the connection was refused"):
        Connection(home, start=False, patience_s=0.1).call("info")
    head.open()
    with connect_unix(home.socket):
        head.next_caller()[0].close()
    assert head.door.address == address


def test_a_node_that_has_heard_of_a_later_leader_does_not_talk_to_an_earlier(head):
    async def call(dialler):
        await (await dialler.tunnel(is_worker=True)).close()
        return dialler.epoch, dialler.addresses[-1]

    membership = msgspec.structs.replace(head.enrol(), epoch=7)
    head.door._term = Mock(bulletin=Bulletin(6, "old"))
    with pytest.raises(RoostError, match="another server has taken over from it"):
        head.run(dialling(membership, call))
    assert read_all(head.next_caller()[0]) == b""
    head.door._term.bulletin = Bulletin(8, "new", [other := "127.0.0.2:7667"])
    assert head.run(dialling(membership, call)) == (8, other)
    head.next_caller()[0].close()


def test_a_silent_peer_is_given_up(head, monkeypatch):
    monkeypatch.setattr(tunnel, "SILENCE_S", 0.1)

    async def say_nothing(dialler):
        websocket = await dialler.tunnel(is_worker=False)
        return [message async for message in websocket]

    assert head.run(dialling(head.enrol(), say_nothing)) == []
    far, _, is_worker = head.next_caller()
    assert (read_all(far), is_worker) == (b"", False)


def test_a_forgotten_node_is_cut_off_and_its_name_is_free(head):
    async def be_forgotten(dialler):
        websocket = await dialler.tunnel(is_worker=True)
        head.door.credentials.forget("n2")
        head.door.cut_off("n2")
        assert [message async for message in websocket] == []
        await dialler.tunnel(is_worker=True)

    with pytest.raises(RoostError, match="does not know the node n2"):
        head.run(dialling(head.enrol(), be_forgotten))
    head.enrol(credential="another")


@pytest.mark.parametrize("name", ["n2", "N2", "head"])
def test_a_name_belongs_to_one_credential(head, name):
    head.enrol()
    head.enrol()
    with pytest.raises(RoostError, match=f"already has a node named {name}"):
        head.enrol(name, credential="another")


def test_nothing_is_served_without_the_right_credential(head):
    wrong = msgspec.structs.replace(head.enrol(), credential="another")
    with pytest.raises(RoostError, match="does not know the node"):
        head.run(dialling(wrong, lambda dialler: dialler.tunnel(is_worker=True)))
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
    )
    with pytest.raises(urllib.error.HTTPError, match="403"):
        browser.open(f"https://{head.door.address}{dial.TUNNEL_PATH}")
    assert not head.callers


def test_only_hashes_are_kept(head):
    secret = head.invite().secret
    head.enrol(secret=secret)
    assert "secret-of-n2" not in repr(head.vault)
    assert secret.hex() not in repr(head.vault)


def test_each_fault_in_joining_has_its_own_message(head, monkeypatch):
    with pytest.raises(RoostError, match="does not know this token"):
        head.enrol(secret=bytes(16))
    with pytest.raises(RoostError, match="another key"):
        head.enrol(fingerprint=bytes(32))
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{other.getsockname()[1]}"
        with pytest.raises(RoostError, match="refused"):
            head.enrol(addresses=[address])
        other.listen()
        head.enrol(addresses=[address, head.door.address])  # One address that works is enough.
        with monkeypatch.context() as patch, pytest.raises(RoostError, match="timed out"):
            patch.setattr(dial, "DIAL_S", 0.1)
            head.enrol(addresses=[address])
    with monkeypatch.context() as patch, pytest.raises(RoostError, match="does not resolve"):
        patch.setattr(socket, "getaddrinfo", Mock(side_effect=socket.gaierror(socket.EAI_NONAME, "unknown")))
        head.enrol(addresses=["head.invalid:1"])
    monkeypatch.setattr(dial, "VERSION", 99)
    with pytest.raises(RoostError, match=r"version mismatch.*protocol 99"):
        head.enrol()


def test_an_invitation_that_has_ended_lets_no_new_node_in_and_puts_none_out(head):
    with pytest.raises(RoostError, match="token expired at"):
        head.enrol(secret=head.invite(lifetime_s=-1).secret)
    secret = head.invite().secret
    head.enrol(secret=secret)
    head.door.credentials.revoke_invitation(head.door.credentials.member("n2").invitation.id)
    with pytest.raises(RoostError, match="token has been revoked"):
        head.enrol("n3", secret=secret)
    head.enrol(secret=secret)


def test_a_revoked_node_needs_a_new_invitation_under_any_name(head):
    secret = head.invite().secret
    membership = head.enrol(secret=secret)
    head.door.credentials.revoke_member(head.door.credentials.member("n2"))
    with pytest.raises(RoostError, match="n2 has been revoked"):
        head.run(dialling(membership, lambda dialler: dialler.tunnel(is_worker=True)))
    for name in ("n2", "n3"):
        with pytest.raises(RoostError, match="token has been revoked"):
            head.enrol(name, secret=secret)
    head.enrol(credential="another")


def test_a_refusal_names_its_rule(head):
    head.door.reconfigure(Settings(name="head", allow_join={"ALLOW_WRITE": ["192.0.2.0/24"]}))
    with pytest.raises(RoostError, match=r"rule ALLOW_WRITE does not let this machine \(127.0.0.1\)"):
        head.enrol()


@pytest.mark.parametrize(
    ("patterns", "allowed"),
    [
        (["*"], True),
        (["127.0.*"], True),
        (["127.0.0.0/255.0.0.0"], True),
        (["192.0.2.*", "*.LAB.example"], True),
        (["*.other.example"], False),
        (["!node7.*", "*"], False),
        (["127.0.0.1", "!*"], True),
        ([], False),
    ],
)
def test_patterns(patterns, allowed):
    rule = asyncio.run(broken_rule({"wide": ["*"], "lab": patterns}, "127.0.0.1", "node7.lab.example"))
    assert rule == (None if allowed else "lab")


def test_a_port_in_use_is_explained(head):
    with pytest.raises(RoostError, match=f"{split_address(head.door.address)[1]}: Address already in use"):
        head.open(head.door.address)

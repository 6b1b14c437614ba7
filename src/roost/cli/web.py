"""`roost web`: start the caller's own web server for this home, or find the one that runs, and print its URL.

Its record and keys are kept where only the caller can read them. It carries the home's mark, so `roost down` ends it.
"""

import contextlib
import fcntl
import hashlib
import ipaddress
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from roost import __version__
from roost.cli.node import daemon_environment
from roost.cli.processes import Process, wait_until
from roost.client.connection import Connection
from roost.client.starting import PYTHON
from roost.errors import InputError, RoostError
from roost.home import Home, state_folder, this_machine, write_atomically
from roost.protocol.listening import listen_tcp
from roost.settings import join_address, split_address

LOOPBACK = "127.0.0.1"
START_S = 60

Record = dict[str, Any]


def web(arguments: Namespace) -> int:
    if arguments.stop + arguments.metrics_key + bool(arguments.url or arguments.listen or arguments.foreground) > 1:
        raise InputError("--stop and --metrics-key each go with no other flag")
    if arguments.listen:
        split_address(arguments.listen)
    home = Home.current()
    if not arguments.stop:
        with Connection(home) as connection:
            user = connection.call("info")["user"]
    with _own_folder(home) as folder:
        running = Process.read(f"{folder}/pid")
        if arguments.stop:
            if running:
                running.stop(signal.SIGTERM)
            print("Stopped." if running else "The page was not being served.")
            return 0
        record = _read(folder)
        if arguments.metrics_key:
            print(record["metrics_key"])
            return 0
        is_as_asked = arguments.listen in (None, record.get("listen")) and record.get("release") == __version__
        if not (running and is_as_asked and not arguments.foreground):
            listen = arguments.listen or (record["listen"] if running else None)
            listener = _take_over(running, record, listen)
            write_atomically(f"{folder}/record.json", json.dumps(record).encode())
            command, descriptors = _command(home, listener, record)
            if arguments.foreground:
                Process(os.getpid()).write(f"{folder}/pid")
                _announce(record, user, only_url=arguments.url)
                os.execve(command[0], command, daemon_environment(home))
            _start(home, folder, command, descriptors)
        _announce(record, user, only_url=arguments.url)
    return 0


@contextlib.contextmanager
def _own_folder(home: Home) -> Iterator[str]:
    """One command at a time has it. A shared home is root's, so others use a folder in their own."""
    if os.path.isdir(home.run) and os.stat(home.path).st_uid == os.geteuid():
        folder = f"{home.run}/web"
    else:
        digest = hashlib.sha256(os.fsencode(os.path.realpath(home.path))).hexdigest()[:12]
        folder = f"{state_folder()}/web-{this_machine()}-{digest}"
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        os.chmod(folder, 0o700)
    except OSError as error:
        fix = "set XDG_STATE_HOME to a folder that you can write"
        raise RoostError(f"cannot keep the page's keys in {folder}: {error.strerror}", fix=fix) from None
    with open(f"{folder}/lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _read(folder: str) -> Record:
    """The key for metrics is made once, and outlasts restarts."""
    record: Record = {}
    with contextlib.suppress(FileNotFoundError, ValueError), open(f"{folder}/record.json", "rb") as file:
        record = json.load(file)
    if "metrics_key" not in record:
        record["metrics_key"] = secrets.token_urlsafe(24)
        write_atomically(f"{folder}/record.json", json.dumps(record).encode())
    return record


def _take_over(running: Process | None, record: Record, listen: str | None) -> socket.socket:
    """Unless a port is named, the last one is tried first, for the sake of tunnels. A wrong address stops nothing."""
    host, port = split_address(listen) if listen else (LOOPBACK, 0)
    if running and port in (0, record["port"]):
        listen_tcp(host, 0).close()
        running.stop(signal.SIGTERM)
    try:
        listener = listen_tcp(host, port or record.get("port", 0))
    except RoostError:
        if port:
            raise
        listener = listen_tcp(host, 0)
    if running:
        running.stop(signal.SIGTERM)
    bound, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound)
    shown = socket.gethostname() if address.is_unspecified else host
    names = ["localhost", shown, *([] if address.is_loopback else [socket.gethostname(), socket.getfqdn()])]
    key = secrets.token_urlsafe(24)
    record |= {"listen": listen, "port": port, "release": __version__, "key": key, "exposed": not address.is_loopback}
    record |= {"url": f"http://{join_address(shown, port)}/#key={key}", "names": [it.lower() for it in names]}
    return listener


def _command(home: Home, listener: socket.socket, record: Record) -> tuple[list[str], list[int]]:
    """The keys go through a pipe, since anyone can read a process's arguments."""
    orders, writing = os.pipe()
    with open(writing, "w") as pipe:
        json.dump({it: record[it] for it in ("key", "metrics_key", "names")}, pipe)
    descriptors = [listener.detach(), orders]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    return [*PYTHON, "-m", "roost.web", home.path, *map(str, descriptors)], descriptors


def _start(home: Home, folder: str, command: list[str], descriptors: list[int]) -> None:
    with open(f"{folder}/web.log", "wb") as log:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=descriptors,
            cwd="/",
            env=daemon_environment(home),
            start_new_session=True,
        )
    process = Process(child.pid)
    process.write(f"{folder}/pid")
    wait_until(lambda: process.catches(signal.SIGTERM) or not process.alive(), START_S)
    if not (process.alive() and process.catches(signal.SIGTERM)):
        process.stop(signal.SIGKILL)
        raise RoostError("the web server did not start", fix=f"its log is {folder}/web.log")


def _announce(record: Record, user: str, *, only_url: bool) -> None:
    if only_url:
        print(record["url"], flush=True)
        return
    port = record["port"]
    print(f"{record['url']}\n\nThis logs you in as {user}, so keep it to yourself. `roost web --stop` ends it.")
    if record["exposed"]:
        print("Other machines can reach it, and it is not encrypted: use it only on a network that you trust.")
    elif "SSH_CONNECTION" in os.environ:
        print(f"On your own machine, first run: ssh -N -L {port}:{LOOPBACK}:{port} {user}@{socket.gethostname()}")
    sys.stdout.flush()

"""Start, watch and stop the daemons of one home.

One command at a time does this, inside `in_charge`. Daemons are restarted by simply ending them: the supervisor
does the rest.
"""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from roost.cli.gather import Flags
from roost.cli.processes import GRACE_S, MARK, STEP_ASIDE, Process, kill_members, members, roles, wait_until
from roost.client.connection import Connection
from roost.client.starting import PYTHON, is_supervised
from roost.errors import RefusedError, RoostError
from roost.home import Home, error_left, this_machine, write_atomically
from roost.settings import Settings, load_settings
from roost.store.address import is_postgres

START_S = 120  # A server may have a long queue to load.
REACH_S = 10  # For a relay that has been turned away.
TAKEOVER_S = 10
STOP_S = 90
NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "afs", "9p", "fuse", "panfs", "weka")
NOT_INHERITED = ("ROOST_TASK", "PBS_", "_CONDOR_", "NOTIFY_SOCKET")


@contextlib.contextmanager
def in_charge(home: Home, *, to_stop: bool = False) -> Iterator[None]:
    home.create()
    with open(f"{home.run}/control.lock", "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:
            raise RoostError(
                f"cannot lock files in {home.path}: {error.strerror}",
                fix="set ROOST_HOME to a folder on this machine's own disk",
            ) from None
        if not (to_stop and Process.find(home, "supervisor")):  # A machine that was renamed can still stop its own.
            _claim(home)
        yield


def _claim(home: Home) -> None:
    """Two machines must never open one store. Locks tell if the other is still there, except over a network."""
    path = f"{home.run}/machine"
    other = ""
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        other = os.fsdecode(file.read())
    if other == this_machine():
        return
    if other and (is_supervised(home) or (not home.taken_down and _on_network(home.path))):
        raise RoostError(
            f"the home {home.path} is in use by another machine, {other}",
            fix="give each machine its own ROOST_HOME, or leave that unset; or run `roost down` there\n"
            f"if that machine is gone for good, delete {path}",
        )
    write_atomically(path, os.fsencode(this_machine()))


def _on_network(path: str) -> bool:
    device = os.stat(path).st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    with open("/proc/self/mountinfo", errors="surrogateescape") as mounts:
        kinds = [line.partition(" - ")[2] for line in mounts if line.split()[2] == number]
    return any(kind.startswith(NETWORK_FILE_SYSTEMS) for kind in kinds)


def remember(home: Home, flags: Flags, settings: Settings) -> None:
    write_atomically(home.flags, json.dumps(flags).encode())
    write_atomically(home.settings, msgspec.json.format(msgspec.json.encode(settings)))
    write_atomically(home.published, msgspec.json.encode(msgspec.structs.replace(settings, store=None)), 0o644)
    if is_postgres(settings.store):
        write_atomically(home.failover_mark, b"", 0o644)
    else:
        _remove(home.failover_mark, home.seat)


def start(home: Home) -> None:
    """See to it that a supervisor runs."""
    if home.taken_down and is_supervised(home):
        stop(home)  # Finish a `roost down` that was interrupted.
    _remove(home.down_mark)
    _launch(home)


def _launch(home: Home) -> None:
    if not is_supervised(home):
        _remove(home.failure, home.trouble, home.store_trouble)
        with open(home.supervisor_lock, "wb") as lock, open(f"{home.logs}/supervisor.log", "ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.Popen(
                [*PYTHON, "-m", "roost.cli.supervisor", home.path, str(lock.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                cwd="/",
                env=daemon_environment(home),
                start_new_session=True,
            )
    wait_until(lambda: Process.find(home, "supervisor") or not is_supervised(home), 3 * GRACE_S)


def daemon_environment(home: Home) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    if search := environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = ":".join(map(os.path.abspath, search.split(":")))
    return {**environment, "ROOST_HOME": home.path, MARK: home.path, "PWD": "/"}


def await_ready(home: Home) -> dict[str, Any]:
    """Return when the server knows this node's present worker. Gives the answer to `Nodes`."""
    name, began = load_settings(home).name, time.monotonic()
    reach_s = REACH_S + TAKEOVER_S * home.may_fail_over
    answer: dict[str, Any] = {}

    def give_up_over(path: str) -> None:
        if time.monotonic() - began > reach_s and (trouble := error_left(path)):
            trouble.fix += "\nthis node keeps trying, until `roost down`"
            raise trouble from None

    def ready() -> bool:
        if not is_supervised(home):
            raise why_stopped(home)
        if home.may_fail_over:
            give_up_over(home.store_trouble)
        try:
            with Connection(home, start=False, patience_s=0, silence_s=REACH_S) as connection:
                answer.update(connection.call("nodes"))
        except RefusedError as error:
            if error.code != "version":
                raise
            raise RoostError(error.cause, fix="after an upgrade, run `roost restart` on every node") from None
        except RoostError:
            give_up_over(home.trouble)
            return False
        row, worker = own_row(answer, name), Process.find(home, "worker")
        is_up = bool(row and worker and row["state"] == "up" and row["pid"] == worker.pid)
        return is_up and (not home.may_fail_over or _is_seated(home, name, answer))

    if not wait_until(ready, START_S):
        raise RoostError(f"the node was not ready after {START_S} s", fix=f"its logs are in {home.logs}")
    return answer


def _is_seated(home: Home, name: str, nodes: dict[str, Any]) -> bool:
    """Whether the leader knows this node's present server, and so has told every node where that is."""
    server, rows = Process.find(home, "server"), nodes["failover"]["servers"] if nodes["failover"] else ()
    return any(server and (it["name"], it["pid"]) == (name, server.pid) and it["role"] != "away" for it in rows)


def own_row(nodes: dict[str, Any], name: str) -> dict[str, Any]:
    return next((row for row in nodes["rows"] if row["name"] == name), {})


def why_stopped(home: Home) -> RoostError:
    return error_left(home.failure) or RoostError("the supervisor has gone", fix=f"its logs are in {home.logs}")


def restart(home: Home, *only: str) -> None:
    for role in reversed(only or roles(home)):
        if process := Process.find(home, role):
            process.stop(STEP_ASIDE[role])


def reread_settings(home: Home) -> None:
    for role in roles(home):
        if process := Process.find(home, role):
            process.send(signal.SIGHUP)


def stop(home: Home) -> bool:
    """Leave no process. Says whether there was any."""
    write_atomically(home.down_mark, b"")
    running = is_supervised(home) or bool(members(home))
    if running:
        if not is_supervised(home) and home.used:
            _launch(home)  # Only a worker and a server can put interrupted jobs back in the queue.
            with contextlib.suppress(RoostError):
                if not home.joined:
                    await_ready(home)
        if supervisor := Process.find(home, "supervisor"):
            supervisor.stop(signal.SIGTERM, STOP_S)
    if survivors := kill_members(home):
        raise RoostError(f"these processes will not end: {', '.join(str(process.pid) for process in survivors)}")
    if not wait_until(lambda: not is_supervised(home), 1):
        raise RoostError(
            f"the pool in {home.path} runs where its processes cannot be seen from here",
            fix="run `roost down` in the container or on the machine that started it",
        )
    _remove(home.socket, home.trouble, *(f"{home.run}/{role}.pid" for role in ("supervisor", *STEP_ASIDE)))
    return running


def _remove(*paths: str) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)

"""`roost up`, `down`, `restart` and `reconfig`: bring a home to the state that was asked for.

New settings are kept only if the node comes up with them. Otherwise the old ones are put back, so that one wrong
flag does not break every later start.
"""

import contextlib
import fcntl
import os
import re
import signal
import socket
import sys
from argparse import Namespace
from typing import Any

from msgspec.structs import replace

from roost.cli import logout, node, sharing
from roost.cli.gather import FLAG_NAMES, SERVER_ONLY, Flags, MustJoinError, gather, remembered_flags
from roost.cli.processes import Process, roles, wait_until
from roost.cli.shadowing import shadowings
from roost.client.command import hint
from roost.client.connection import Connection
from roost.client.starting import is_supervised
from roost.condor.config.source import FLAG, choose_source
from roost.errors import InputError, RoostError
from roost.home import Home
from roost.protocol.title import set_title
from roost.settings import Settings, load_settings
from roost.store.address import is_postgres, shown

REOFFER_S = 2


def up(arguments: Namespace) -> int:
    home = sharing.home_to_share() if arguments.shared else Home.current()
    if is_postgres(arguments.store):
        set_title("roost-up", home.path)  # Or a password in the URL would stay in the list of processes.
    if arguments.shared and home.joined and not home.shared:
        raise InputError("this node has joined a pool for one user", fix="a node is shared if root joins a shared pool")
    with node.in_charge(home), sharing.opened(home, warn, wanted=arguments.shared):
        flags = merge_flags(home, arguments)
        if home.joined and (wrong := [key for key in flags if key in SERVER_ONLY]):
            raise InputError(f"--{FLAG_NAMES[wrong[0]]} is for a pool's server, and this node has joined another's")
        try:
            nodes = settle(home, flags)
        except RoostError as error:
            keeps_trying = is_supervised(home) and any(map(os.path.exists, (home.trouble, home.store_trouble)))
            if not (arguments.foreground and keeps_trying):
                raise
            warn(error.cause)  # After a power cut the server may be the last to boot, and a service must outwait it.
            nodes = None
    for warning in shadowings():
        warn(warning)
    if nodes is None:
        return _attend(home, "This node keeps trying to reach its server.")
    for server in nodes["failover"]["servers"] if home.may_fail_over else ():
        if server["hidden"]:
            warn(
                f"if {server['name']} leads, other machines cannot reach it; run `roost up --listen 0.0.0.0:7667` there"
            )
    return announce(home, nodes, foreground=arguments.foreground)


def down(_: Namespace) -> int:
    home = Home.current()
    with node.in_charge(home, to_stop=True):
        print("Stopped." if node.stop(home) else f"Nothing was running in {home.path}.")
    return 0


def restart(_: Namespace) -> int:
    home = _running_home()
    with node.in_charge(home):
        node.start(home)
        node.restart(home)
        print(summary(home, node.await_ready(home)))
    return 0


def reconfig(_: Namespace) -> int:
    home = _running_home()
    print(summary(home, reconfigure(home)))
    return 0


def reconfigure(home: Home) -> dict[str, Any]:
    with node.in_charge(home):
        flags = remembered_flags(home)
        nodes = settle(home, flags | choose_source(home, flags, keep_variables=True).as_flags())
        node.reread_settings(home)  # Accounts and mounts may have changed where no setting has.
    return nodes


def _running_home() -> Home:
    home = Home.current()
    if home.taken_down or not home.used:
        raise RoostError(f"no pool is running in {home.path}", fix="start one with `roost up`")
    return home


def warn(text: str) -> None:
    print(f"roost: {text}", file=sys.stderr)


def merge_flags(home: Home, arguments: Namespace) -> Flags:
    kept = {key: value for key, value in remembered_flags(home).items() if FLAG_NAMES[key] not in arguments.forget}
    flags = kept | {key: value for key in FLAG_NAMES if (value := getattr(arguments, key, None)) is not None}
    return {key: value for key, value in flags.items() if key != FLAG} | choose_source(home, flags).as_flags()


def settle(home: Home, flags: Flags) -> dict[str, Any]:
    """Gather the settings and bring the node up, in another's pool if its condor_config says so."""
    try:
        return bring_up(home, flags, gather(home, flags, joined=home.joined, warn=warn))
    except MustJoinError as error:
        if error.token is None:
            raise
        from roost.cli.join import enter

        return enter(home, flags, error.token, error.token.addresses)


def bring_up(home: Home, flags: Flags, settings: Settings) -> dict[str, Any]:
    """Start the node with these settings, or change it to them. Gives the answer to `Nodes`."""
    old, old_flags = load_settings(home) if home.used else None, remembered_flags(home)
    was_down = home.taken_down
    was_running = is_supervised(home) and not was_down
    moves = old is not None and shown(old.store) != shown(settings.store)
    renames = old is not None and old.name != settings.name and not moves  # Elsewhere the old name may be another's.
    if old and (renames or (moves and was_running)):
        _check_may_start_afresh(home, old)
    try:
        nodes = _change(home, flags, old, settings)
    except RoostError:
        if is_supervised(home) or old == settings:  # The settings are not what is wrong.
            raise
        if old:
            node.remember(home, old_flags, old)
            if was_down:  # Or the next command would start it, perhaps on a store that has been copied elsewhere.
                node.stop(home)
        else:
            for path in filter(os.path.exists, (home.settings, home.published, home.flags, home.failover_mark)):
                os.unlink(path)
        if was_running:
            node.start(home)
            node.await_ready(home)
        raise
    if old and renames and node.own_row(nodes, old.name):
        with Connection(home, start=False) as connection:
            connection.call("configure", kind="node", action="delete", name=old.name)
    return nodes


def _check_may_start_afresh(home: Home, old: Settings) -> None:
    """Jobs name the node that they were submitted on, and live in the store."""
    if home.joined:
        raise InputError(
            f"this node joined its pool as {old.name}",
            fix="to rename it, run `roost down`, and then `roost join` with the new name",
        )
    node.start(home)
    if any(node.await_ready(home)["counts"].values()):
        raise InputError(
            f"the name and the store of {old.name} cannot change while jobs are in its queue",
            fix="wait for them, or remove them with `condor_rm -all`; `roost store copy` takes them to another store",
        )


def _change(home: Home, flags: Flags, old: Settings | None, new: Settings) -> dict[str, Any]:
    if old and is_supervised(home) and is_postgres(old.store) != is_postgres(new.store):
        node.stop(home)  # It needs other daemons. Its queue is empty.
    running = is_supervised(home) and not home.taken_down
    if not running or old is None or old == new:
        node.remember(home, flags, new)
        node.start(home)
        return node.await_ready(home)
    if (old.name, old.store) != (new.name, new.store):
        node.remember(home, flags, new)
        node.restart(home)
        return node.await_ready(home)
    from roost.worker.machine import make_offer

    make_offer(new, new.execute or home.execute)  # A running worker would complain only to its log.
    before = _offer(home, old.name) if old != replace(new, **{key: getattr(old, key) for key in SERVER_ONLY}) else None
    node.remember(home, flags, new)
    node.reread_settings(home)
    if old.listen != new.listen:
        node.restart(home, "server")
    if before:  # Signals get no answer, so we watch for the effect. Not every setting has one that shows.
        wait_until(lambda: _offer(home, new.name) != before, REOFFER_S)
    return node.await_ready(home)


def _offer(home: Home, name: str) -> list[Any] | None:
    with contextlib.suppress(RoostError), Connection(home, start=False, patience_s=1) as connection:
        row = node.own_row(connection.call("nodes"), name)
        return [row.get(key) for key in ("resources", "attributes", "slots")]
    return None


def summary(home: Home, nodes: dict[str, Any]) -> str:
    name = load_settings(home).name
    row = node.own_row(nodes, name)
    size = f"{row['resources']['cpus']} cores and {row['resources']['memory']} MB" if row["slots"] else "no worker"
    if home.joined:
        return f"{name} is in the pool of {nodes['name']}, with {size}."
    if (failover := nodes["failover"]) and failover["leader"] != name:
        return f"{name} is standing by for {failover['leader']}, with {size}."
    return f"{name} is up, with {size}" + (f", listening on {nodes['address']}." if nodes["listening"] else ".")


def announce(home: Home, nodes: dict[str, Any], *, foreground: bool) -> int:
    if foreground:
        return _attend(home, summary(home, nodes))
    print(summary(home, nodes))
    if logout.dies_at_logout():
        hint(logout.WARNING)
    return 0


def _attend(home: Home, greeting: str) -> int:
    """Stay until the node has stopped, and take the node down if we are told to go first."""
    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        print(greeting, flush=True)
        _tell_systemd(b"READY=1")
        while _outlive_supervisor(home):
            with node.in_charge(home):  # Were we to exit, systemd would end the jobs.
                if not home.taken_down:
                    node.start(home)
    except KeyboardInterrupt:
        with node.in_charge(home, to_stop=True):
            node.stop(home)
    if not home.taken_down:
        raise node.why_stopped(home)
    return 0


def _outlive_supervisor(home: Home) -> bool:
    """Return when it has gone. Says whether it was killed, leaving a node that still works."""
    with open(home.supervisor_lock, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
    return not home.taken_down and any(Process.find(home, role) for role in roles(home))


def _tell_systemd(news: bytes) -> None:
    """See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.sendto(news, re.sub("^@", "\0", address))

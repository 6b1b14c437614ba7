"""Which pool the name of a schedd or a collector means. A job that was meant for another must not run here."""

from __future__ import annotations

import os

from roost.client.connection import Connection
from roost.errors import InputError, quote


def check_pool_name(connection: Connection, given: str) -> None:
    info = connection.call("info")
    ours = [info["name"], info["node"], info["title"], info["address"] or "", os.uname().nodename]
    if _host(given) not in {"localhost", "127.0.0.1", *map(_host, ours)} - {""}:
        fix = f"this pool is {quote(info['name'])}; ROOST_HOME chooses another, and `roost flock` lists its partners"
        raise InputError(f"Can't find address of schedd {quote(given)}", fix=fix)


def pool_named(given: str | None) -> Connection:
    """For looking at: this pool, or one that it flocks with."""
    if given is None:
        return Connection()
    with Connection() as own:
        partners: dict[str, list[str]] = own.call("partners")["pools"]
        wanted = given.strip().strip("<>").partition("?")[0].lower()
        for name, addresses in partners.items():
            if wanted in map(str.lower, (name, *addresses)):
                return abroad(name)
        try:
            check_pool_name(own, given)
        except InputError:
            for name, addresses in partners.items():
                if _host(given) in map(_host, (name, *addresses)):
                    return abroad(name)
            raise
    return own


def abroad(name: str) -> Connection:
    from roost.client.abroad import Abroad

    return Abroad(name)


def _host(name: str) -> str:
    """The short host name in `user@host.domain:port`, or the address in `<address:port?...>`."""
    host = name.lower().strip("<>").partition("?")[0].rpartition("@")[2].partition(":")[0]
    return host if host.replace(".", "").isdigit() else host.partition(".")[0]

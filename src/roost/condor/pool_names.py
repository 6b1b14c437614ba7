"""Whether the name of a schedd or a collector means this pool. A job that was meant for another must not run here."""

from __future__ import annotations

import os

from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.client.connection import Connection


def check_pool_name(connection: Connection, given: str) -> None:
    info = connection.call("info")
    ours = [info["name"], info["node"], info["title"], info["address"] or "", os.uname().nodename]
    if _host(given) not in {"localhost", "127.0.0.1", *map(_host, ours)} - {""}:
        fix = f"this pool is {quote(info['name'])}; ROOST_HOME chooses another"
        raise InputError(f"Can't find address of schedd {quote(given)}", fix=fix)


def _host(name: str) -> str:
    """The short host name in `user@host.domain:port`, or the address in `<address:port?...>`."""
    host = name.lower().strip("<>").partition("?")[0].rpartition("@")[2].partition(":")[0]
    return host if host.replace(".", "").isdigit() else host.partition(".")[0]

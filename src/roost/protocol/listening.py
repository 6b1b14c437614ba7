"""Opening a TCP port, or saying why that cannot be done."""

import errno
import os
import socket

from roost.errors import RoostError
from roost.settings import join_address

BACKLOG = 1024


def listen_tcp(host: str, port: int, *, kept: bool = False) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 first.
        return socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
    except OSError as error:
        fixes = {
            errno.EADDRINUSE: "stop what is using that port, or give --listen another"
            + (" (port 0 keeps the port that it first picked, since joined nodes dial that)" if kept else ""),
            errno.EACCES: "choose a port above 1023",
        }
        reason = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise RoostError(
            f"cannot listen on {join_address(host, port)}: {reason}",
            fix=fixes.get(error.errno or 0, "give --listen one of this machine's addresses, or 0.0.0.0 for all"),
        ) from None

"""A network namespace with only a loopback device, for peers whose daemons listen on every address."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.peers.peer import find
from benchmarks.processes import Shell, hear

# glibc's getaddrinfo, given AI_ADDRCONFIG, finds nothing on a machine whose only address is 127.0.0.1.
SET_UP = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo ready && exec cat"
UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
ENTER = ["nsenter", "--net", *(["--user", "--preserve-credentials"] if os.geteuid() else [])]


def no_namespace() -> str | None:
    """What to do, if one cannot be made."""
    if not all(map(find, ("unshare", "nsenter", "ip"))):
        return "apt install util-linux iproute2"
    if subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode:
        return "run as a user who may make network namespaces"
    return None


@contextlib.contextmanager
def isolated_shell(folder: Path, variables: Mapping[str, str]) -> Iterator[Shell]:
    with Shell(folder, variables).start(*UNSHARE, "sh", "-c", SET_UP) as holder:
        hear(holder)
        yield Shell(folder, variables, prefix=[*ENTER, f"--target={holder.pid}"])

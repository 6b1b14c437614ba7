"""A home: the folder that holds one node's state and socket.

Homes are independent, so many can live on one machine. Labs share $HOME between machines, so the default home has
the machine in its name. Every command imports this module; it needs only the standard library.
"""

from __future__ import annotations

import os
import socket
import stat

from roost.errors import RoostError

BACKLOG = 4096


class Home:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path = os.path.abspath(path)
        self.config = f"{path}/roost.toml"  # The only file here that a person writes.
        self.flags = f"{path}/flags.json"  # What `roost up` and `roost join` were told.
        self.settings = f"{path}/settings.json"  # All sources, gathered for the daemons.
        self.membership = f"{path}/membership.json"  # On a joined node: where the server is, and our credential.
        self.key = f"{path}/node.key"  # The secret from which a joined node's credential is made.
        self.store = f"{path}/store/queue.db"
        self.spool = f"{path}/spool"
        self.archives = f"{path}/archives"
        self.execute = f"{path}/execute"
        self.logs = f"{path}/logs"
        self.run = f"{path}/run"
        self.socket = f"{self.run}/socket"
        self.supervisor_lock = f"{self.run}/supervisor.lock"  # Held for as long as the supervisor lives.
        self.down_mark = f"{self.run}/down"  # Left by `roost down`, so that no command undoes it.
        self.failure = f"{self.run}/failure"  # Why the supervisor gave up.
        self.trouble = f"{self.run}/trouble"  # Why the relay last failed to reach the server.

    @classmethod
    def current(cls) -> Home:
        if path := os.environ.get("ROOST_HOME"):
            return cls(os.path.expanduser(path))
        state = os.environ.get("XDG_STATE_HOME", "")
        if not os.path.isabs(state):  # The XDG specification says to ignore a relative one.
            state = os.path.expanduser("~/.local/state")
        return cls(f"{state}/roost/{this_machine()}")

    @property
    def joined(self) -> bool:
        """Whether the server is elsewhere."""
        return os.path.exists(self.membership)

    @property
    def used(self) -> bool:
        return os.path.exists(self.settings)

    @property
    def taken_down(self) -> bool:
        return os.path.exists(self.down_mark)

    def create(self) -> None:
        """Make the folders, for this user alone: whoever can reach the socket can run jobs as its owner."""
        try:
            os.makedirs(self.path, mode=0o700, exist_ok=True)
            self.check_owner()
            mode = os.stat(self.path).st_mode
            if mode & 0o077 and {*os.listdir(self.path)} <= {"roost.toml"}:  # A folder with other uses keeps its mode.
                os.chmod(self.path, 0o700)
            elif mode & stat.S_IWOTH:
                raise RoostError(
                    f"anyone can write to {self.path}, so it cannot be a home",
                    fix="set ROOST_HOME to a folder of its own",
                )
            for folder in (self.run, self.logs, self.spool, self.archives, self.execute, os.path.dirname(self.store)):
                os.makedirs(folder, mode=0o700, exist_ok=True)
            os.chmod(self.run, 0o700)
        except OSError as error:
            raise RoostError(
                f"cannot make the home {self.path}: {error.strerror}",
                fix="set ROOST_HOME to a folder that you can write",
            ) from None

    def check_owner(self) -> None:
        if (owner := os.stat(self.path).st_uid) != os.geteuid():
            raise RoostError(
                f"the home {self.path} belongs to another user (uid {owner})",
                fix="run this as that user, or set ROOST_HOME to a folder of your own",
            )


def this_machine() -> str:
    """A name that differs between machines. Clones share a machine id and careless installs a host name: use both."""
    host = os.uname().nodename.replace("/", "_")
    try:
        with open("/etc/machine-id", "rb") as file:
            return f"{host}-{os.fsdecode(file.read(8).strip())}".rstrip("-")
    except OSError:
        return host


def write_atomically(path: str, data: bytes) -> None:
    """Replace a private file, so that a reader or a crash finds either the old contents or the new."""
    draft = f"{path}.{os.getpid()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)


def leave_error(path: str, error: RoostError) -> None:
    """Daemons have no terminal, so they leave an error in a file, for the next command to show."""
    write_atomically(path, os.fsencode(str(error)))


def error_left(path: str) -> RoostError | None:
    try:
        with open(path, "rb") as file:
            cause, _, fix = os.fsdecode(file.read()).partition("\n")
    except OSError:
        return None
    return RoostError(cause, fix=fix)


def connect_unix(path: str) -> socket.socket:
    return _unix_socket(path, listen=False)


def listen_unix(path: str) -> socket.socket:
    """Replaces whatever socket was there."""
    if os.path.lexists(path):
        os.unlink(path)
    return _unix_socket(path, listen=True)


def _unix_socket(path: str, *, listen: bool) -> socket.socket:
    """A socket's address holds only 107 bytes, so we name its folder by a descriptor."""
    folder, name = os.path.split(path)
    descriptor = os.open(folder or ".", os.O_PATH | os.O_DIRECTORY)
    address = f"/proc/self/fd/{descriptor}/{name}"
    sock = socket.socket(socket.AF_UNIX)
    try:
        if listen:
            sock.bind(address)
            sock.listen(BACKLOG)
        else:
            sock.connect(address)
    except OSError as error:
        sock.close()
        error.filename = path
        raise
    finally:
        os.close(descriptor)
    return sock

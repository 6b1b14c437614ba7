"""A home: the folder that holds one node's state and socket.

Homes are independent, so many can live on one machine. Labs share $HOME between machines, so the default home has
the machine in its name. A shared home is root's, and other users can reach only its `public` folder, their own spooled
files and their own jobs' scratch folders. Every command imports this module; it needs only the standard library.
"""

from __future__ import annotations

import os
import socket
import stat

from roost.errors import RoostError

BACKLOG = 4096
SHARED_PATH = "/var/lib/roost"


class Home:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path = os.path.abspath(path)
        self.config = f"{path}/roost.toml"  # The only file here that a person writes.
        self.flags = f"{path}/flags.json"  # What `roost up` and `roost join` were told.
        self.settings = f"{path}/settings.json"  # All sources, gathered for the daemons.
        self.membership = f"{path}/membership.json"  # On a joined node: where the server is, and our credential.
        self.seat = f"{path}/seat.json"  # The like, on one of a PostgreSQL store's servers.
        self.key = f"{path}/node.key"  # The secret from which a joined node's credential is made.
        self.store = f"{path}/store/queue.db"
        self.spool = f"{path}/spool"
        self.archives = f"{path}/archives"
        self.execute = f"{path}/execute"
        self.logs = f"{path}/logs"
        self.run = f"{path}/run"
        self.supervisor_lock = f"{self.run}/supervisor.lock"  # Held for as long as the supervisor lives.
        self.failure = f"{self.run}/failure"  # Why the supervisor gave up.
        self.store_trouble = f"{self.run}/store-trouble"  # Why its server cannot use PostgreSQL.
        self.leader_socket = f"{self.run}/leader"  # Where the relay hands callers over, while this server leads.
        self.public = f"{path}/public"  # What commands need.
        self.socket = f"{self.public}/socket"
        self.shared_mark = f"{self.public}/shared"
        self.failover_mark = f"{self.public}/failover"
        self.published = f"{self.public}/settings.json"  # The settings that are no secret.
        self.down_mark = f"{self.public}/down"  # Left by `roost down`, so that no command undoes it.
        self.trouble = f"{self.public}/trouble"  # Why the relay last failed to reach the server.

    @classmethod
    def current(cls) -> Home:
        if path := os.environ.get("ROOST_HOME"):
            return cls(os.path.expanduser(path))
        if (machines := cls(SHARED_PATH)).shared:
            return machines
        return cls(f"{state_folder()}/{this_machine()}")

    @property
    def shared(self) -> bool:
        """Whether it serves every user of the machine."""
        return os.path.exists(self.shared_mark)

    @property
    def socket_mode(self) -> int:
        return 0o666 if self.shared else 0o600

    @property
    def joined(self) -> bool:
        """Whether the server is elsewhere."""
        return os.path.exists(self.membership)

    @property
    def may_fail_over(self) -> bool:
        """Whether its server shares a store with others, and so may be standing by."""
        return os.path.exists(self.failover_mark) and not self.joined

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
            private = (self.run, self.logs, self.archives, os.path.dirname(self.store))
            for folder in (*private, self.public, self.spool, self.execute):
                os.makedirs(folder, mode=0o700, exist_ok=True)
            for folder in private:
                os.chmod(folder, 0o700)
        except OSError as error:
            raise RoostError(
                f"cannot make the home {self.path}: {error.strerror}",
                fix="set ROOST_HOME to a folder that you can write",
            ) from None

    def set_shared(self, shared: bool) -> None:
        """Anyone can put a folder in a shared spool, but nobody can list it or remove another's."""
        modes = {self.path: 0o755, self.public: 0o755, self.execute: 0o755, self.spool: 0o1733}
        for folder, mode in modes.items():
            os.chmod(folder, mode if shared else 0o700)
        if shared:
            write_atomically(self.shared_mark, b"", 0o644)
        else:
            os.unlink(self.shared_mark)

    def check_owner(self) -> None:
        if (owner := os.stat(self.path).st_uid) != os.geteuid():
            if self.shared:
                raise RoostError(
                    f"only root can start, stop or change the shared pool in {self.path}",
                    fix="run this under sudo, or set ROOST_HOME to a folder of your own for a personal node",
                )
            raise RoostError(
                f"the home {self.path} belongs to another user (uid {owner})",
                fix="run this as that user, or set ROOST_HOME to a folder of your own",
            )


def state_folder() -> str:
    """The user's own. The XDG specification says to ignore a relative path."""
    state = os.environ.get("XDG_STATE_HOME", "")
    return f"{state if os.path.isabs(state) else os.path.expanduser('~/.local/state')}/roost"


def this_machine() -> str:
    """A name that differs between machines. Clones share a machine id and careless installs a host name: use both."""
    host = os.uname().nodename.replace("/", "_")
    try:
        with open("/etc/machine-id", "rb") as file:
            return f"{host}-{os.fsdecode(file.read(8).strip())}".rstrip("-")
    except OSError:
        return host


def write_atomically(path: str, data: bytes, mode: int = 0o600) -> None:
    """Replace a file, so that a reader or a crash finds either the old contents or the new."""
    draft = f"{path}.{os.getpid()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)


def leave_error(path: str, error: RoostError) -> None:
    """Daemons have no terminal, so they leave an error in a file, for the next command to show."""
    write_atomically(path, os.fsencode(str(error)), 0o644)


def error_left(path: str) -> RoostError | None:
    try:
        with open(path, "rb") as file:
            cause, _, fix = os.fsdecode(file.read()).partition("\n")
    except OSError:
        return None
    return RoostError(cause, fix=fix)


def connect_unix(path: str) -> socket.socket:
    return _unix_socket(path, None)


def listen_unix(path: str, mode: int = 0o600) -> socket.socket:
    """Replaces whatever socket was there."""
    if os.path.lexists(path):
        os.unlink(path)
    return _unix_socket(path, mode)


def _unix_socket(path: str, listening_mode: int | None) -> socket.socket:
    """A socket's address holds only 107 bytes, so we name its folder by a descriptor."""
    folder, name = os.path.split(path)
    descriptor = os.open(folder or ".", os.O_PATH | os.O_DIRECTORY)
    address = f"/proc/self/fd/{descriptor}/{name}"
    sock = socket.socket(socket.AF_UNIX)
    try:
        if listening_mode is not None:
            os.fchmod(sock.fileno(), listening_mode)  # So that it is never more open than this.
            sock.bind(address)
            os.chmod(address, listening_mode)  # And whatever the umask, no less.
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

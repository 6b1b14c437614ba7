"""A real PostgreSQL server in a temporary folder. It refuses to run as root, so root runs it as nobody."""

import contextlib
import glob
import os
import pwd
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil
import psycopg

PASSWORD = "s3cret-pw"
PATIENCE_S = 120


def programs():
    """The folder of the server's programs, or None."""
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True)]
    return next((Path(it).resolve().parent for it in found if it), None)


def _within_reach():
    folder = Path(tempfile.gettempdir())
    is_open = all(it.stat().st_mode & stat.S_IXOTH for it in (folder, *folder.parents))
    return folder if is_open or os.geteuid() else "/tmp"


class Server:
    """It listens on a Unix socket, and on `host` too if it is given one, with `enter` to get into its network."""

    def __init__(self, *, durable=False, host="", enter=()):
        self.folder = Path(tempfile.mkdtemp(prefix="roost-pg-", dir=_within_reach()))
        self._host, self._enter, self._numbers, self._process = host, list(enter), count(), None
        self._settings = {"listen_addresses": host, "unix_socket_directories": self.folder, "port": 5432}
        self._settings |= {"fsync": durable, "dynamic_shared_memory_type": "mmap"}
        self._become = ["setpriv", "--pdeathsig=QUIT"]
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._become += [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
        self.folder.chmod(0o755)
        initdb = [programs() / "initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "admin", "-A", "trust", "data"]
        subprocess.run([*self._become, *initdb], cwd=self.folder, check=True, capture_output=True)
        rules = "local all admin trust\nlocal all all password\nhost all all all password\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)
        self.start()
        self.administer(f"CREATE ROLE roost LOGIN PASSWORD '{PASSWORD}'")

    def start(self):
        command = [programs() / "postgres", "-D", "data", *(f"--{key}={it}" for key, it in self._settings.items())]
        with open(self.folder / "log", "ab") as log:
            self._process = subprocess.Popen([*self._enter, *self._become, *command], cwd=self.folder, stderr=log)
        deadline = time.monotonic() + PATIENCE_S
        while True:
            with contextlib.suppress(psycopg.OperationalError):
                return self.administer("SELECT")
            assert self._process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.05)

    def crash(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(PATIENCE_S)

    @contextlib.contextmanager
    def crashed(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        (main := psutil.Process(self._process.pid)).suspend()
        for child in main.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                child.suspend()
        try:
            yield
        finally:
            for process in (*main.children(), main):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()

    def administer(self, statement, url=None):
        url = url or f"postgresql://admin@/postgres?host={self.folder}&port=5432"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, options=""):
        """The URL of one that an ordinary role owns."""
        self.administer(f"CREATE DATABASE {(name := f'pool{next(self._numbers)}')} OWNER roost {options}")
        return f"postgresql://roost:{PASSWORD}@{self._host}/{name}?port=5432" + f"&host={self.folder}" * (
            not self._host
        )

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)

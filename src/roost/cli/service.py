"""`roost service install` and `uninstall`: have systemd run this node. Root gets system units, and others their own."""

import contextlib
import os
import pwd
import shutil
import subprocess
from argparse import Namespace

from roost.cli import node
from roost.cli.units import HANDLE, HEADING, NODE, home_line, unit_texts
from roost.client.starting import is_supervised
from roost.errors import InputError, RoostError
from roost.home import Home, write_atomically
from roost.settings import load_settings

SYSTEM_FOLDER = "/etc/systemd/system"
PACKAGES_FOLDERS = ("/usr/lib/systemd/system", "/lib/systemd/system")
BOOTED = "/run/systemd/system"  # See sd_booted(3).


class Systemd:
    def __init__(self, *, user: bool) -> None:
        self.user = user
        self.command = ["systemctl", "--user"] if user else ["systemctl"]
        config = os.environ.get("XDG_CONFIG_HOME", "")
        config = config if os.path.isabs(config) else os.path.expanduser("~/.config")
        self.folder = f"{config}/systemd/user" if user else SYSTEM_FOLDER
        self.runs = os.path.isdir(BOOTED)

    def __call__(self, *words: str) -> None:
        done = subprocess.run([*self.command, *words], capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            fix = f"its log: journalctl {'--user ' * self.user}-u roost -u roost-node"
            if self.user and "XDG_RUNTIME_DIR" not in os.environ:
                fix = "log in as this user directly, and not through su or sudo"
            raise RoostError(f"`{self.typed(*words)}` failed: {done.stderr.strip()}", fix=fix)

    def typed(self, *words: str) -> str:
        return " ".join([*self.command, *words])

    def is_active(self, unit: str) -> bool:
        return subprocess.run([*self.command, "is-active", "--quiet", unit], check=False).returncode == 0

    def lines(self, unit: str) -> list[str]:
        """Empty if there is no such file in our folder."""
        with contextlib.suppress(FileNotFoundError), open(f"{self.folder}/{unit}", errors="replace") as file:
            return file.read().splitlines()
        return []


def service(arguments: Namespace) -> int:
    systemd = Systemd(user=arguments.user or os.geteuid() != 0)
    if arguments.action == "install":
        _install(systemd, Home.current(), list(dict.fromkeys(arguments.alias)))
    elif arguments.alias:
        raise InputError("--alias goes with install", fix="uninstall removes every alias")
    elif HEADING in systemd.lines(NODE):
        _uninstall(systemd)
    else:
        print(f"No service of Roost's is installed in {systemd.folder}.")
    return 0


def remove_for(home: Home) -> None:
    for systemd in (Systemd(user=True), Systemd(user=False)):
        if (systemd.user or os.geteuid() == 0) and home_line(home) in systemd.lines(NODE):
            _uninstall(systemd)


def _install(systemd: Systemd, home: Home, aliases: list[str]) -> None:
    if not shutil.which("systemctl"):
        raise RoostError("this machine has no systemd", fix=f"put `@reboot {shutil.which('roost')} up` in your crontab")
    if os.path.isdir(home.path):
        home.check_owner()
    texts = unit_texts(home, aliases, user=systemd.user)
    _check_names_are_free(systemd, home, aliases)
    if systemd.lines(HANDLE):
        systemd("disable", HANDLE)  # Drops the aliases that are no longer wanted.
    os.makedirs(systemd.folder, exist_ok=True)
    for name, text in texts.items():
        write_atomically(f"{systemd.folder}/{name}", os.fsencode(text), 0o644)
    systemd("enable", HANDLE)
    print(f"Installed {HANDLE} and {NODE} in {systemd.folder}, for the home {home.path}.")
    if not systemd.runs:
        print("systemd is not running here, so the service was not started.")
    elif not home.used:
        print(f"Start it with `{systemd.typed('start', 'roost')}`.")
    else:
        _hand_over(systemd, home)
    if systemd.user and not os.path.exists(f"/var/lib/systemd/linger/{pwd.getpwuid(os.geteuid()).pw_name}"):
        print("For it to start at boot and outlast your logins, run `loginctl enable-linger`.")


def _check_names_are_free(systemd: Systemd, home: Home, aliases: list[str]) -> None:
    for name in (HANDLE, NODE):
        if (lines := systemd.lines(name)) and HEADING not in lines:
            raise InputError(f"{systemd.folder}/{name} was not written by this command", fix="move it away first")
        if lines and home_line(home) not in lines:
            fix = "run `roost service uninstall` first, which stops that node"
            raise InputError(f"{systemd.folder}/{name} runs another home than {home.path}", fix=fix)
    for alias in aliases:
        for folder in (systemd.folder, *(() if systemd.user else PACKAGES_FOLDERS)):
            path = f"{folder}/{alias}.service"
            if os.path.lexists(path) and os.path.basename(os.path.realpath(path)) != HANDLE:
                raise InputError(f"there is a {path} already", fix=f"remove that, or leave out --alias {alias}")


def _hand_over(systemd: Systemd, home: Home) -> None:
    """Processes that were started by hand cannot be moved into the service, so they are started afresh."""
    start = systemd.typed("start", "roost")
    if not systemd.is_active(NODE) and is_supervised(home):
        with node.in_charge(home):
            if node.own_row(node.await_ready(home), load_settings(home).name)["jobs"]:
                print(f"Jobs are running, so the service takes over at the next boot, or after: roost down; {start}")
                return
            node.stop(home)
    systemd("start", HANDLE)
    print(f"It is running. `{systemd.typed('restart', 'roost')}` leaves jobs running.")


def _uninstall(systemd: Systemd) -> None:
    if systemd.runs:
        systemd("stop", HANDLE, NODE)
    if systemd.lines(HANDLE):
        systemd("disable", HANDLE)
    for name in (HANDLE, NODE):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{systemd.folder}/{name}")
    if systemd.runs:
        systemd("daemon-reload")
    print(f"Removed {HANDLE} and {NODE} from {systemd.folder}.")

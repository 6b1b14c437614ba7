"""Becoming a job's owner. In a shared pool the worker and the nursery are root, and touch nothing that a user controls.

Keepers and file helpers give up root for good before they read a single message, so a link to a file of root's gains a
user nothing, and a file server that squashes root is never asked by root. The kernel lets no user trace a process that
was once root, so the worker can still believe them.

    python -m roost.worker.identity FOLDER    empties a dead keeper's folder
"""

import contextlib
import os
import pwd
import signal
import subprocess
import sys
from typing import NamedTuple

from roost.client.starting import PYTHON
from roost.worker.files.cache import cache_folder
from roost.worker.scratch import empty_folder, remove_tree
from roost.worker.wire import Birth, keeper_folder

NOBODY = 65534
STRANGER_S = 60  # How long a file helper lives without its owner's account, before another looks for that again.
_OF_ROOT = ("SUDO_", "XDG_", "SSH_", "DBUS_", "KRB5CCNAME", "MAIL", "TMP")


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str
    shell: str


def look_up(name: str) -> Account | None:
    """The server decides whether root may run jobs, and knows root by that name. So no other name gets root's id."""
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        return None
    if entry.pw_uid == 0 and name != "root":
        return None
    groups = sorted(os.getgrouplist(name, entry.pw_gid))
    return Account(name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_shell)


def assume(birth: Birth) -> None:
    """In a child of the nursery. A helper whose owner has been deleted must still answer, so it becomes nobody."""
    account = look_up(birth.owner)
    if account is None:
        print(f"this machine has no account {birth.owner}", file=sys.stderr, flush=True)
        if birth.keeper:
            os._exit(1)
        signal.alarm(STRANGER_S)
        account = Account("nobody", NOBODY, NOBODY, [], "/", "")
    if birth.keeper:
        for folder in (keeper_folder(birth.execute, birth.keeper), cache_folder(birth.execute, birth.owner)):
            with contextlib.suppress(OSError):  # The keeper tries again when it needs it, and reports why it cannot.
                os.mkdir(folder, 0o700)
                os.chown(folder, account.uid, account.gid, follow_symlinks=False)
    os.setgroups(account.groups)
    os.setresgid(account.gid, account.gid, account.gid)
    os.setresuid(account.uid, account.uid, account.uid)
    for name in [name for name in os.environ if name.startswith(_OF_ROOT)]:
        del os.environ[name]
    os.environ.update(HOME=account.home, USER=account.name, LOGNAME=account.name)


def remove_keeper_folder(path: str) -> None:
    """What is in it is deleted with its owner's rights, since the owner could swap a folder for a link meanwhile."""
    try:
        found = os.lstat(path)
        if found.st_uid == os.geteuid():
            remove_tree(path)
            return
        try:
            os.rmdir(path)
        except OSError:
            command = [*PYTHON, "-m", __name__, path]
            subprocess.run(command, user=found.st_uid, group=found.st_gid, extra_groups=[], check=False)
            os.rmdir(path)
    except FileNotFoundError:
        pass
    except OSError as error:
        print(f"cannot delete {path}: {error}", file=sys.stderr)


if __name__ == "__main__":
    try:
        empty_folder(sys.argv[1])
    except OSError as error:
        sys.exit(str(error))

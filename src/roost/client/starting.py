"""When a command starts the pool by itself, and what it says when it must not.

It starts one in a home that has never been used, and again after a crash or a reboot. It does not after `roost down`,
inside a job or under sudo, where a new pool would be a surprise. The work is left to `roost.cli.autostart`, in a
process of its own, so that commands need not import it.
"""

from __future__ import annotations

import fcntl
import os
import sys

from roost.client.command import hint
from roost.errors import RoostError
from roost.home import Home

PYTHON = (sys.executable, "-X", "utf8", "-P")  # -P: a file in the user's folder must not stand in for a module.

is_lent = False  # Roost is not installed for this Python, which therefore cannot run its daemons.


def is_supervised(home: Home) -> bool:
    try:
        with open(home.supervisor_lock, "rb", buffering=0) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def replace_lost_supervisor(home: Home) -> None:
    """Daemons outlive a supervisor that was killed, but nobody would restart them."""
    if is_supervised(home) or not os.path.exists(home.supervisor_lock):
        return
    if not _objection(home) and os.stat(home.path).st_uid == os.geteuid():
        _start(home)


def start_or_explain(home: Home, *, wanted: bool) -> None:
    """Nothing listens in this home. Return if it is worth trying again."""
    if home.shared and os.geteuid() != 0:  # Only root can see whether it is supervised, or start it.
        if home.taken_down:
            raise RoostError(f"the shared pool in {home.path} was stopped", fix="an admin can run `sudo roost up`")
        return
    if is_supervised(home) and not home.taken_down:
        return
    objection = _objection(home)
    if wanted and not objection:
        _start(home)
    elif home.taken_down or not home.used or (wanted and not _inside_job()):
        raise objection or RoostError(f"no pool is running in {home.path}", fix="start one with `roost up`")


def _objection(home: Home) -> RoostError | None:
    if home.taken_down:
        return RoostError(f"the pool in {home.path} was stopped by `roost down`", fix="start it with `roost up`")
    if _inside_job():
        return RoostError(
            f"no pool is running in {home.path}, and a job does not start one",
            fix="leave ROOST_HOME as the job got it, or run `roost up` outside the job",
        )
    if "SUDO_USER" in os.environ or "SUDO_UID" in os.environ:
        return RoostError(
            f"no pool is running in {home.path}, and a command under sudo does not start one",
            fix="run it without sudo, or start a pool for this user with `roost up`",
        )
    return None


def _inside_job() -> bool:
    return "ROOST_TASK" in os.environ


def _start(home: Home) -> None:
    import subprocess

    if is_lent:
        from roost.client.installation import commands_folder

        if not os.path.exists(roost := f"{commands_folder()}/roost"):
            raise RoostError(f"no pool is running in {home.path}", fix="start one with `roost up`")
        env = {**os.environ, "ROOST_HOME": home.path}
        asked = subprocess.run([roost, "jobs"], env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if asked.returncode:
            raise RoostError(os.fsdecode(asked.stderr).strip().removeprefix("roost: "))
        return
    home.create()
    with open(f"{home.run}/autostart.lock", "wb") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # Of twenty first commands, nineteen wait here and find the work done.
        if is_supervised(home):
            return
        command = [*PYTHON, "-m", "roost.cli.autostart", home.path]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        cause, _, fix = os.fsdecode(done.stderr).strip().partition("\n")
        raise RoostError(f"cannot start the pool: {cause}", fix=fix)
    if done.stdout:
        hint(os.fsdecode(done.stdout).strip())

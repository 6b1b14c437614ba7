"""The worker's side of the admin's prologue and epilogue: run one for a keeper, with the worker's own rights.

A script gets a bare environment and its arguments as they are, with no shell between. It ends with the worker, since
the keeper will ask the next worker to run it again.
"""

import asyncio
import contextlib
import logging
import os
import signal
import stat
from collections.abc import Callable
from subprocess import DEVNULL, Popen

from roost.core.reports import TaskId
from roost.protocol.memfd import memfd_create
from roost.settings import Settings
from roost.worker.processes import die_with_parent
from roost.worker.wire import RunScript, ScriptRan

log = logging.getLogger("worker")

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
OUTPUT_KEPT = 64 * 1024
WORDS_SHOWN = 200
LONGEST_PAUSE_S = 0.25


class Scripts:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # Ours are how `roost down` finds what a script has left running.
        self._variables = {name: it for name, it in os.environ.items() if name.startswith("ROOST_")} | {"PATH": PATH}
        self._wanted: dict[TaskId, RunScript] = {}  # The epilogue of a job that is removed early ends its prologue.

    async def run(self, wish: RunScript, answer: Callable[[list[ScriptRan]], None]) -> None:
        ran = ScriptRan(wish.task, wish.which)
        self._wanted[wish.task] = wish
        if path := self.settings.prologue if wish.which == "prologue" else self.settings.epilogue:
            try:
                fault = _distrust(path) or await self._execute(path, wish, ran)
            except (OSError, ValueError) as error:
                fault = f"cannot be run: {getattr(error, 'strerror', error)}"
            if fault:
                ran.fault = f"the {wish.which} {path} {fault}"
                log.warning("job %s: %s", wish.arguments[0], ran.fault)
        if self._wanted.get(wish.task) is wish:
            del self._wanted[wish.task]
            answer([ran])

    async def _execute(self, path: str, wish: RunScript, ran: ScriptRan) -> str:
        """Gives what went wrong, if anything."""
        # Not pipes, which something left in the background would keep open.
        with open(memfd_create("stdout"), "rb") as stdout, open(memfd_create("stderr"), "rb") as stderr:
            script = Popen(
                [path, *wish.arguments],
                stdin=DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=self._variables | wish.variables,
                cwd="/",
                start_new_session=True,
                preexec_fn=die_with_parent,  # noqa: PLW1509 (it is one system call, and takes no lock)
            )
            timeout_s, pause_s = self.settings.script_timeout_s, 0.001
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    while script.poll() is None and self._wanted.get(wish.task) is wish:
                        await asyncio.sleep(pause_s := min(pause_s * 1.3, LONGEST_PAUSE_S))
            ran.stdout, ran.stderr = (os.pread(file.fileno(), OUTPUT_KEPT, 0) for file in (stdout, stderr))
        if script.poll() is None:
            os.killpg(script.pid, signal.SIGKILL)
            asyncio.get_running_loop().call_later(1, script.poll)  # It may be in no hurry, in a hung file system.
            return f"took more than {timeout_s:g} s" if self._wanted.get(wish.task) is wish else "was called off"
        ran.status = status = script.returncode
        if not status:
            return ""
        last_line = b"".join((ran.stderr.strip() or ran.stdout.strip()).splitlines()[-1:]).decode(errors="replace")
        words = "".join(it if it.isprintable() else " " for it in last_line[:WORDS_SHOWN])
        return (f"exited with status {status}" if status > 0 else f"got signal {-status}") + (words and f": {words}")


def _distrust(path: str) -> str:
    found = os.stat(path)
    if found.st_uid not in (0, os.geteuid()):
        return "belongs to another user; chown it"
    return (
        "can be changed by other users; run chmod go-w on it" if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH) else ""
    )

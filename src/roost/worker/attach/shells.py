"""Start a visitor's shell, in the job's folder and with the job's environment."""

from __future__ import annotations

import errno
import os
import shlex
import shutil
from typing import TYPE_CHECKING

from msgspec.structs import replace

from roost.worker.attach.wishes import Run
from roost.worker.program import Programs, enter, spawn
from roost.worker.trouble import TroubleError

if TYPE_CHECKING:
    from roost.worker.task import Task

_SHELL_OF_IMAGE = ("/bin/sh", "-c", 'exec "$(command -v bash || echo /bin/sh)" "$@"', "sh")


def start_shell(programs: Programs, task: Task, wish: Run, streams: list[int]) -> tuple[int, str]:
    """`streams` is one terminal or three pipes. Gives the process id, and what must be its first input."""
    launch, shells, arguments, typed = task.launch, wish.shells, wish.arguments, ""
    added = wish.variables | ({wish.pid_variable: str(task.pid or "")} if wish.pid_variable else {})
    variables = programs.environment(task.id, replace(launch, environment=launch.environment | added))
    shell = next(filter(None, (shutil.which(name, path=variables["PATH"]) for name in shells)), "/bin/sh")
    if wish.session and launch.login_shell is not None:
        shell = programs.login_shell(launch)
    name = os.path.basename(shell)
    if task.box:
        argv, variables = task.box.command([*_SHELL_OF_IMAGE, *arguments], variables, terminal=bool(wish.terminal))
        shell, name, arguments = argv[0], argv[0], argv[1:]
    elif not arguments:
        mend_path = programs.mend_path(shell, launch)
        if wish.session and launch.script is not None:
            arguments = ["-c", f"{mend_path}\n{shlex.join([programs.program(launch), *launch.arguments])}"]
        elif wish.terminal:
            variables |= _after_profile(programs, name, mend_path, variables)
        else:
            typed = mend_path + "\n"
        name = "-" + name
    terminal = bool(wish.terminal)
    stdin, stdout, stderr = streams * 3 if terminal else streams
    try:
        enter(programs.directory(launch))
        return spawn(shell, [name, *arguments], variables, (stdin, stdout, stderr), launch.nice, terminal), typed
    except ValueError as error:  # A NUL in some string, or "=" in a variable's name.
        raise TroubleError("execute", errno.EINVAL, f"Failed to execute '{shell}': {error}") from None
    finally:
        os.chdir("/")


def _after_profile(programs: Programs, shell: str, line: str, variables: dict[str, str]) -> dict[str, str]:
    """Variables that make an interactive shell run `line` once, between its profile and its first prompt."""
    if shell == "bash":
        once = 'eval "${ROOST_ONCE-}"; unset ROOST_ONCE'
        return {"ROOST_ONCE": line, "PROMPT_COMMAND": "\n".join(filter(None, (once, variables.get("PROMPT_COMMAND"))))}
    if shell in ("sh", "dash", "ksh") and "ENV" not in variables:
        return {"ENV": programs.write("shrc", f"{line}\nunset ENV\n")}
    return {}

"""What a failed job left in its stderr, and whether it failed for want of its submitter's environment.

The server opens no user's file. It asks the node that has the file, where a helper reads it as the job's owner.
"""

import glob
import os
import re
from fnmatch import fnmatchcase
from typing import Any

from roost.condor.text import one_line
from roost.core.ad import JobAd
from roost.core.job import Job
from roost.core.pool import Pool
from roost.core.words import split_environment
from roost.errors import RefusedError
from roost.protocol import link
from roost.scheduling.reasons import Reason, Remedy
from roost.server.outputs import place_of
from roost.server.streams import Streams

TAIL_BYTES = 8192
TAIL_LINES = 10
LINE_CHARACTERS = 300
NOT_FOUND = 127
SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")  # On every job's PATH.

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NAME = r"([\w.+-]{1,100})"
# How shells, env, the dynamic loader and Python say that something is missing.
_COMPLAINTS = (
    ("library", rf"{_NAME}: cannot open shared object file"),
    ("Python module", r"No module named '?(\w{1,100})"),
    ("command", rf"command not found: {_NAME}$"),
    ("command", rf"(?:^|\s){_NAME}: (?:[Cc]ommand )?not found\.?$"),
    ("command", rf"env: \W?{_NAME}\W?: No such file or directory"),
)


async def examine(streams: Streams, pool: Pool, job: Job, reason: Reason, option: str) -> dict[str, Any] | None:
    """Gives the end of stderr, and adds to the reason what that shows. `option` would have kept the environment."""
    if (place := place_of(pool, job, "Err")) is None:
        reason.evidence.append("Its stderr was not kept, because no file was named for it")
        return None
    node, account, path = place
    try:
        answer = await streams.ask(node, account, link.SendTail(path, TAIL_BYTES))
        if "error" in answer:
            raise RefusedError("invalid", str(answer["error"]))
    except RefusedError as error:
        reason.evidence.append(f"Its stderr, {path} on {node}, cannot be read: {error.cause}")
        return None
    lines = _harmless(str(answer.get("text", "")))
    if job.last is not None and job.last.exit_code and reason.kind != "removed":
        await _blame_environment(streams, job, lines, reason, option)
    if not lines:
        reason.evidence.append(f"Its stderr, {path}, is empty")
        return None
    return {"node": node, "path": one_line(path), "lines": lines[-TAIL_LINES:]}


def _harmless(text: str) -> list[str]:
    """Of a progress bar, only its last state is left."""
    lines = (line.rstrip().rpartition("\r")[2] for line in _COLOURS.sub("", text).split("\n"))
    return [one_line(line[:LINE_CHARACTERS].expandtabs()) for line in lines if line]


async def _blame_environment(streams: Streams, job: Job, lines: list[str], reason: Reason, option: str) -> None:
    found = (
        (kind, match[1])
        for line in reversed(lines[-TAIL_LINES:])
        for kind, pattern in _COMPLAINTS
        if (match := re.search(pattern, line))
    )
    kind, name = next(found, ("", ""))
    if not kind or job.last is None:
        return
    origin, description = job.submission.origin, job.submission.origin.description
    theirs = {"PATH": description.path, **description.search_paths}
    own = split_environment(JobAd(job).text("Environment"))
    lost = {key: value for key, value in theirs.items() if own.get(key) != value}
    try:
        answer = await streams.ask(origin.node, origin.owner, link.Locate(_places(kind, name, theirs)))
    except RefusedError:
        return
    where = answer.get("path")
    if where is None:
        if kind == "command" and job.last.exit_code == NOT_FOUND:
            reason.evidence[0:0] = [
                f"The command {name} is not on the PATH of the shell that submitted it either",
                "If that is a shell function or an alias, as module and conda are, the script must load it itself",
            ]
        return
    ran_on = job.last.allocation[0][0] if job.last.allocation else origin.node
    is_lost = any(fnmatchcase(str(where), it) for it in _places(kind, name, lost))
    if is_lost and os.path.dirname(str(where)) not in SYSTEM_FOLDERS:
        reason.evidence[0:0] = [f"The shell that submitted it finds that at {where}", reason.cause]
        reason.cause = (
            f"It could not find the {kind} {name}, which your shell can: without {option}, "
            "a job does not get the environment that it was submitted from"
        )
        reason.remedies.insert(0, Remedy("again with environment"))
    elif ran_on != origin.node:
        reason.evidence.insert(0, f"The {kind} {name} is at {where} on {origin.node}, but the job ran on {ran_on}")


def _places(kind: str, name: str, paths: dict[str, str]) -> list[str]:
    """Patterns for where a shell with these search paths would find the thing, in order."""

    def folders(variable: str) -> list[str]:
        return [glob.escape(it.rstrip("/")) for it in paths.get(variable, "").split(":")[:200] if it.startswith("/")]

    if kind != "Python module":
        return [f"{it}/{name}" for it in folders("PATH" if kind == "command" else "LD_LIBRARY_PATH")]
    prefixes = [os.path.dirname(it) for it in folders("PATH") if it not in SYSTEM_FOLDERS]
    roots = [*folders("PYTHONPATH"), *(f"{it}/lib/python3*/site-packages" for it in prefixes)]
    return [f"{root}/{name}{ending}" for root in roots for ending in ("", ".py", ".*.so")]

"""condor_ssh_to_job: a shell or a command inside a running job. It uses the pool's own link, so there is no ssh."""

from __future__ import annotations

import os
import sys

from roost.client.command import run
from roost.client.terminal import run_in_job
from roost.client.visiting import Signalled, raise_on_signals, remove, until_running
from roost.condor.connecting import own_pool
from roost.condor.flags import ABSENT, DEBUG, NAME, NO_EFFECT, POOL, Command, Flag, read_integer
from roost.condor.selection import job_id

COMMAND = Command(
    "condor_ssh_to_job",
    "[flags] CLUSTER[.PROC[.NODE]] [COMMAND...]",
    "Run a shell or a command inside a running job, with its folder and environment.",
    (
        Flag("sh|ells", "SHELL,...", "Use the first of these that the node has. By default $SHELL, then /bin/sh."),
        Flag("auto|-retry", "", "Wait for a job that is not running yet."),
        Flag("remove|-on-interrupt", "", "Remove the job if this command is interrupted."),
        Flag("ssh", "COMMAND", "No ssh is involved. Copy files with: rsync -e condor_ssh_to_job 12.0:FILE .", ABSENT),
        Flag("X Y", "", "X11 is not forwarded.", ABSENT),
        Flag("x", "", "X11 is never forwarded.", NO_EFFECT),
        Flag("keygen|-options", "OPTIONS", "No keys are needed.", NO_EFFECT),
        NAME,
        POOL,
        DEBUG,
    ),
)


def _place(word: str) -> dict[str, int] | None:
    head, node = word.rsplit(".", 1) if word.count(".") == 2 else (word, "0")
    if not (job := job_id(head)):
        return None
    return {"cluster": job[0], "index": job[1] or 0, "rank": read_integer(node, "the node's number")}


def condor_ssh_to_job(arguments: list[str]) -> int:
    # What follows the job is the command's, flags and all.
    count, place = next(((n, it) for n, it in enumerate(map(_place, arguments)) if it), (len(arguments), None))
    line, command = COMMAND.parse(arguments[:count]), " ".join(arguments[count + 1 :])
    if line.operands or not place:
        raise COMMAND.misuse("name a job, such as 12.0")
    terminal = not command and os.isatty(0)
    wish = {
        "shells": [name.strip() for name in (line.value("shells") or os.environ.get("SHELL", "")).split(",")],
        "arguments": ["-c", command] if command else [],
        "pid_variable": "_CONDOR_JOB_PIDS",
    }

    def welcome(ready: dict[str, object]) -> None:
        print(f"Welcome to {ready['node']}!")
        if ready["pid"]:
            print(f"Your condor job is running with pid(s) {ready['pid']}.")
        sys.stdout.flush()

    raise_on_signals()
    with own_pool(line) as connection:
        try:
            patience_s = until_running(connection, place, wait="auto-retry" in line)
            return run_in_job(
                connection.home,
                place,
                wish,
                patience_s=patience_s,
                terminal=terminal,
                on_ready=welcome if terminal else None,
            )
        except Signalled:
            if "remove-on-interrupt" in line:
                remove(connection, place, "condor_ssh_to_job was interrupted")
            raise


def main() -> int:
    return run("condor_ssh_to_job", condor_ssh_to_job)

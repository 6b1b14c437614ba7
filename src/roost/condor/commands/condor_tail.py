"""condor_tail: show the end of a running job's output, or of a file in its folder, from the node that it runs on."""

from __future__ import annotations

from roost.client.command import run
from roost.client.visiting import Visit, converse, raise_on_signals, until_running
from roost.condor.connecting import own_pool
from roost.condor.flags import DEBUG, DIFFERENT, NAME, POOL, Command, Flag
from roost.condor.selection import job_id
from roost.errors import quote

USUAL_BYTES = 1024

COMMAND = Command(
    "condor_tail",
    "[flags] CLUSTER[.PROC] [FILE...]",
    "Show the end of a running job's standard output, or of files in its working folder.",
    (
        Flag("f|ollow", "", "Go on until the job ends. Nothing is skipped, however fast it is written.", DIFFERENT),
        Flag("max|bytes", "BYTES", f"How much of each file's end to show; {USUAL_BYTES} unless given."),
        Flag("stderr", "", "Show standard error instead of standard output."),
        Flag("no-stdout", "", "Do not show standard output."),
        Flag("auto|-retry", "", "Wait for a job that is not running yet."),
        NAME,
        POOL,
        DEBUG,
    ),
)


def condor_tail(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    if not line.operands:
        raise COMMAND.misuse("Job ID not specified.")
    name, *files = line.operands
    if not (job := job_id(name)):
        raise COMMAND.misuse(f"Invalid Job ID: {quote(name)}")
    if "no-stdout" in line and not (files or "stderr" in line):
        raise COMMAND.misuse("No file transfer specified.")
    most_bytes = line.integer("maxbytes")
    place = {"cluster": job[0], "index": job[1] or 0}
    wish = {
        "kind": "tail",
        "most_bytes": USUAL_BYTES if most_bytes is None else most_bytes,
        "stdout": not (files or "stderr" in line),
        "stderr": "stderr" in line,
        "files": files,
        "follow": "follow" in line,
    }
    raise_on_signals()
    with own_pool(line) as connection:
        visit = Visit(connection.home, place, wish, until_running(connection, place, wait="auto-retry" in line))
    try:
        visit.open()
        return converse(visit, stdin=False)
    finally:
        visit.leave()


def main() -> int:
    return run("condor_tail", condor_tail)

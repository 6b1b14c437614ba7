"""qsub: submit a script, print its id, and with `-I` or `-W block=true` stay until it ends."""

from __future__ import annotations

import os

from roost.client.command import run
from roost.client.statuses import REMOVED
from roost.errors import RoostError
from roost.pbs.control import connect
from roost.pbs.submit import Submission

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.client.connection import Connection

DELETED = 3  # PBS Pro's status for a job that was deleted while qsub waited.


def main() -> int:
    return run("qsub", qsub)


def qsub(arguments: list[str]) -> int:
    submission = Submission(arguments)
    wishes = submission.wishes
    block = submission.is_true("W block")
    with connect(wishes.get("b") or os.environ.get("PBS_CLIENTRETRY", "")) as connection:
        cluster, job = submission.send(connection)
        if submission.interactive:
            return _interact(connection, cluster, job)
        if "z" not in wishes:
            print(job, flush=True)
        return _block(connection, cluster, job, bool(submission.array)) if block else 0


def _block(connection: Connection, cluster: int, job: str, is_array: bool) -> int:
    from roost.pbs import view

    outcome = connection.call("wait", cluster=cluster)
    if is_array:
        return int(outcome["succeeded"] < outcome["size"])
    for ended in view.Reader(connection, view.ENDING, "all").jobs({"ids": [[cluster, None]]}):
        if ended["JobStatus"] != REMOVED:
            return (view.exit_status(ended) or 0) & 0xFF
    raise RoostError(f"job {job} was deleted", status=DELETED)


def _interact(connection: Connection, cluster: int, job: str) -> int:
    try:
        print(f"qsub: waiting for job {job} to start", flush=True)  # From here on, people press Ctrl-C.
        from roost.client.terminal import attach_interactive

        status = attach_interactive(connection, cluster, 0, lambda: print(f"qsub: job {job} ready\n", flush=True))
    except BaseException:  # Nobody else can attach, so the job must not wait for its turn and then sit there.
        connection.call("act", action="remove", select={"ids": [[cluster, None]]}, reason="qsub -I gave up")
        raise
    print(f"\nqsub: job {job} completed")
    return status

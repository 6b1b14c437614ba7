"""hyperqueue_driver.py SLOTS: start HyperQueue, and run a job for each line of input. It needs only that wheel.

A line is JSON: the command, how many tasks, and their output file or null. The answer is two times, of the submission
and of the end. A task that fails ends the program.
"""

import contextlib
import json
import os
import sys
import time
from typing import Any

from hyperqueue import Job  # type: ignore[import-not-found]
from hyperqueue.cluster import LocalCluster, WorkerConfig  # type: ignore[import-not-found]

POLL_S = 0.02


class UnfinishedError(Exception):
    pass


def wait(connection: Any, job: int) -> Any:
    """The failed jobs. The wheel's own wait looks only once a second, which would count against it."""

    def leave_unless_over(jobs: dict[int, Any]) -> None:
        if any(it["finished"] + it["failed"] < it["total"] for it in jobs.values()):
            raise UnfinishedError

    while True:
        time.sleep(POLL_S)
        with contextlib.suppress(UnfinishedError):
            return connection.wait_for_jobs([job], leave_unless_over)


def main(slots: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Its server prints a table there.
    with LocalCluster(os.path.abspath("server"), WorkerConfig(cores=slots)) as cluster:
        client = cluster.client()
        for line in sys.stdin:
            command, tasks, output = json.loads(line)
            job = Job()
            for _ in range(tasks):
                job.program(command, stdout=output, stderr=None)
            # The client's own methods would add this, and a progress bar, to its time.
            description = job._build(client)
            began = time.time()
            failed = wait(client.connection, client.connection.submit_job(description))
            ended = time.time()
            if failed:
                sys.exit(f"HyperQueue's tasks failed: {client.connection.get_failed_tasks(failed)}")
            print(began, ended, file=answers, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))

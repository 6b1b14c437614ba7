"""condor_dagman: the program of the job that `condor_submit_dag` queues."""

from __future__ import annotations

import os

from roost.client.command import run
from roost.condor.dag.options import RUNNING, UNNEEDED, DagCommand
from roost.condor.dag.starting import manage
from roost.condor.flags import Flag
from roost.errors import InputError

# Not called COMMAND, since the reference need not list flags that nobody types.
FLAGS = DagCommand(
    "condor_dagman",
    "-Dag FILE [flags]",
    "Manage a DAG. This runs only as a job, which condor_submit_dag submits.",
    (Flag("dag", "FILE", "A DAG file."), *RUNNING, *UNNEEDED),
)


def main() -> int:
    return run("condor_dagman", condor_dagman)


def condor_dagman(arguments: list[str]) -> int:
    line = FLAGS.parse(arguments)
    line.operands = line.values("dag")
    if "ROOST_TASK" not in os.environ or not line.operands:
        raise InputError("this runs only as the job that manages a DAG", fix="run: condor_submit_dag FILE")
    return manage(line, int(os.environ["ROOST_TASK"].partition(".")[0]))

"""condor_submit_dag: check a workflow, and queue the job that manages it."""

from __future__ import annotations

import sys

from roost.client.command import hint, run
from roost.client.connection import Connection
from roost.condor.dag.submitting import COMMAND, Plan
from roost.condor.flags import Line
from roost.condor.submit import show, submit_file
from roost.errors import InputError, RefusedError

RULE = "-" * 71


def main() -> int:
    return run("condor_submit_dag", condor_submit_dag)


def condor_submit_dag(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    try:
        _submit(line)
    except (InputError, RefusedError) as error:
        print("ERROR: " + str(error).replace("\n", "\n       "), file=sys.stderr)
        return error.status
    return 0


def _submit(line: Line) -> None:
    plan = Plan(line)
    files = plan.files
    with Connection() as connection:
        plan.refuse_if_queued(connection)
        plan.write()
        remarks = plan.remarks()  # Before any node has run, and changed what is there.
        if plan.rescue_number:
            print(f"Running rescue DAG {plan.rescue_number}")
        if "no_submit" not in line:
            cluster = submit_file(connection, files.submit)
            print(f"Submitting job(s).\n1 job(s) submitted to cluster {cluster}.")
    print(f"\n{RULE}")
    for what, path in (
        ("File for submitting this DAG to HTCondor", files.submit),
        ("Log of DAGMan debugging messages", files.diary),
        ("Log of HTCondor library output", files.output),
        ("Log of HTCondor library error messages", files.error),
        ("Log of the life of condor_dagman itself", files.log),
    ):
        print(f"{what:<51}: {path}")
    print()
    if "no_submit" in line:
        print(
            f'-no_submit given, not submitting DAG to HTCondor. You can do this with:\n"condor_submit {files.submit}"'
        )
    print(RULE, flush=True)
    show(remarks)
    if plan.is_unfinished:
        hint("Hint: an earlier run never finished. Its successful nodes are kept; -force would run them again.")

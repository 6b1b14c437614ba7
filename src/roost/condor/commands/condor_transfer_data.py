"""condor_transfer_data: fetch the results of jobs that were submitted with -spool, and so let them leave the queue."""

from __future__ import annotations

from roost.client.command import complain, run
from roost.client.statuses import COMPLETED
from roost.condor.connecting import own_pool
from roost.condor.flags import DEBUG, NAME, OWN_ADDRESS, POOL, Command, Flag
from roost.condor.selection import constraint_of, select
from roost.condor.submit.spool import bring_back
from roost.errors import RoostError

_SHOWN = ["ClusterId", "ProcId", "JobStatus", "SubmitHost", "Iwd", "SUBMIT_Iwd", "SUBMIT_Out", "SUBMIT_Err"]
_SHOWN += ["SUBMIT_TransferOutputRemaps"]

COMMAND = Command(
    "condor_transfer_data",
    "((CLUSTER | CLUSTER.PROC | OWNER)... | -constraint EXPR | -all)",
    "Copy the results of finished jobs that were submitted with -spool to where they were submitted.",
    (
        Flag("al|l", "", "All your spooled jobs."),
        Flag("c|onstraint", "EXPR", "The jobs for which this is true."),
        NAME,
        POOL,
        OWN_ADDRESS,
        DEBUG,
    ),
)


def condor_transfer_data(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    if not (line.operands or "all" in line or "constraint" in line):
        raise COMMAND.misuse("name some jobs, or else use -all")
    selection = {**select(line.operands, constraint_of(line.values("constraint"))), "mine": True}
    status = 0
    fetched = []
    with own_pool(line) as connection:
        rows = [row for row in connection.rows("jobs", select=selection, show=_SHOWN) if isinstance(row[5], str)]
        if not rows:
            raise RoostError("no job of yours in the queue matches and was submitted with -spool")
        here = connection.call("info")["node"]
        print("Fetching data files...")
        for cluster, index, state, node, folder, home, out, err, remaps in rows:
            try:
                if state != COMPLETED:
                    raise RoostError("it has not finished", fix="try again when condor_q shows it as completed")
                if node != here:
                    raise RoostError(f"its files are on {node}", fix="run this command there")
                streams = {name: place for name, place in (("Out", out), ("Err", err)) if place}
                bring_back(folder, home, streams, remaps or "")
                fetched.append((cluster, index))
            except (RoostError, OSError) as error:
                fix = error.fix if isinstance(error, RoostError) else "put that right and try again; nothing is lost"
                cause = error.cause if isinstance(error, RoostError) else str(error)
                complain(COMMAND.name, RoostError(cause, where=f"job {cluster}.{index}", fix=fix))
                status = 1
        if fetched:
            edits = {"StageOutFinish": {"expr": "time()"}}
            connection.call("act", action="edit", select={"ids": fetched}, edits=edits, evaluate=True)
    return status


def main() -> int:
    return run("condor_transfer_data", condor_transfer_data)

"""condor_rm: remove jobs from the queue."""

from roost.client.command import run
from roost.condor.acting import FORCE, REMOVE, act, acting_command
from roost.condor.flags import Flag

COMMAND = acting_command(
    "condor_rm",
    "Stop jobs and remove them from the queue.",
    Flag("r|eason", "TEXT", "Record this as the RemoveReason."),
    Flag("f|orcex", "", "Drop jobs that are already being removed, without waiting for their machines."),
    Flag("tr|ansfer", "", "Bring back the output files of a running job first."),
    Flag("held hold", "", "Only jobs that are held."),
)


def condor_rm(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    action = FORCE if "forcex" in line else REMOVE
    return act(COMMAND, line, action, only="JobStatus == 5" if "held" in line else None, collect="transfer" in line)


def main() -> int:
    return run("condor_rm", condor_rm)

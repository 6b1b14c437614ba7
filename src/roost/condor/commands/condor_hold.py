"""condor_hold: stop jobs and keep them from running until they are released."""

from roost.client.command import run
from roost.condor.acting import HOLD, act, acting_command
from roost.condor.flags import Flag

COMMAND = acting_command(
    "condor_hold",
    "Stop jobs, and keep them from running until they are released.",
    Flag("r|eason", "TEXT", "Record this as the HoldReason."),
    Flag("s|ubcode", "N", "Record this as the HoldReasonSubCode."),
)


def condor_hold(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    return act(COMMAND, line, HOLD, holds=["user"], subcode=line.integer("subcode", minimum=None) or 0)


def main() -> int:
    return run("condor_hold", condor_hold)

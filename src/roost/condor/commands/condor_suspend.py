"""condor_suspend: freeze running jobs where they are."""

from roost.client.command import run
from roost.condor.acting import SUSPEND, act, acting_command

COMMAND = acting_command("condor_suspend", "Freeze running jobs. They keep their slots.")


def condor_suspend(arguments: list[str]) -> int:
    return act(COMMAND, COMMAND.parse(arguments), SUSPEND)


def main() -> int:
    return run("condor_suspend", condor_suspend)

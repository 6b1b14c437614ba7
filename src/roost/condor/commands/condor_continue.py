"""condor_continue: let suspended jobs go on."""

from roost.client.command import run
from roost.condor.acting import CONTINUE, act, acting_command

COMMAND = acting_command("condor_continue", "Let suspended jobs go on.")


def condor_continue(arguments: list[str]) -> int:
    return act(COMMAND, COMMAND.parse(arguments), CONTINUE)


def main() -> int:
    return run("condor_continue", condor_continue)

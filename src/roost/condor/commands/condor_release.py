"""condor_release: let held jobs run again."""

from roost.client.command import run
from roost.condor.acting import RELEASE, act, acting_command
from roost.condor.flags import Flag

COMMAND = acting_command(
    "condor_release",
    "Let held jobs run again.",
    Flag("r|eason", "TEXT", "Record this as the ReleaseReason."),
)


def condor_release(arguments: list[str]) -> int:
    return act(COMMAND, COMMAND.parse(arguments), RELEASE)


def main() -> int:
    return run("condor_release", condor_release)

"""condor_vacate_job: stop running jobs and put them back in the queue."""

from roost.client.command import run
from roost.condor.acting import FAST_VACATE, VACATE, act, acting_command
from roost.condor.flags import Flag

COMMAND = acting_command(
    "condor_vacate_job",
    "Stop running jobs and put them back in the queue.",
    Flag("f|ast", "", "Kill them at once, with no time to clean up."),
)


def condor_vacate_job(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    return act(COMMAND, line, FAST_VACATE, grace_s=0) if "fast" in line else act(COMMAND, line, VACATE)


def main() -> int:
    return run("condor_vacate_job", condor_vacate_job)

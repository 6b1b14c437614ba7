"""condor_master: start this node from its configuration."""

import os

from roost.client.command import run
from roost.client.starting import PYTHON
from roost.condor.flags import ABSENT, DIFFERENT, NO_EFFECT, Command, Flag

COMMAND = Command(
    "condor_master",
    "[flags]",
    "Start this node, as `roost up` does, and return when it takes jobs.",
    (
        Flag("f|oreground", "", "Stay until stopped, and take the node down on Ctrl-C or SIGTERM."),
        Flag("b|ackground", "", "Return once the node is up; the default."),
        Flag("n|ame", "NAME", "The node's name, which is remembered.", DIFFERENT),
        Flag("c|onfig", "FILE", "Read this file in place of the one that CONDOR_CONFIG names."),
        Flag("t", "", "The logs are in the node's home.", NO_EFFECT),
        Flag("pi|dfile", "FILE", "`roost status --json` gives the processes, and `roost down` stops them.", ABSENT),
    ),
)


def condor_master(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    if line.operands:
        raise COMMAND.misuse("it takes flags only")
    if path := line.value("config"):
        os.environ["CONDOR_CONFIG"] = path
    mode = line.last("foreground", "background")
    flags = [f"--name={name}" for name in line.values("name")]
    flags += ["--foreground"] if mode and mode.name == "foreground" else []
    os.execv(PYTHON[0], [*PYTHON, "-m", "roost.cli", "up", *flags])  # So that a service manager's signals arrive.


def main() -> int:
    return run("condor_master", condor_master)

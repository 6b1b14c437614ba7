"""condor_version: say which HTCondor's behaviour this is, and which Roost."""

import os

from roost.client.command import run
from roost.condor.flags import ABSENT, Command, Flag
from roost.condor.version import BANNER
from roost.errors import quote

COMMAND = Command(
    "condor_version",
    "[flags]",
    "Print the release of HTCondor that Roost follows, with Roost's own, and the platform.",
    (
        Flag("a|rch", "", "Print only the architecture."),
        Flag("o|psys", "", "Print only the operating system."),
        Flag("s|yscall", "", "There is no standard universe.", ABSENT),
    ),
)


def condor_version(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    if line.operands:
        raise COMMAND.misuse(f"unexpected argument {quote(line.operands[0])}")
    facts = {"arch": os.uname().machine.upper(), "opsys": "LINUX"}
    print("\n".join(fact for flag, fact in facts.items() if flag in line) or BANNER)
    return 0


def main() -> int:
    return run("condor_version", condor_version)

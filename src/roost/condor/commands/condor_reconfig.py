"""condor_reconfig: have this node read its configuration again."""

from roost.client.command import run
from roost.condor.config.control import TARGETS, on_this_node
from roost.condor.flags import NO_EFFECT, Command, Flag

COMMAND = Command(
    "condor_reconfig",
    "[flags] [MACHINE]",
    "Read this node's configuration again, as `roost reconfig` does. Jobs go on. Run it on each node.",
    (*TARGETS, Flag("fu|ll", "", "Every setting is always read again.", NO_EFFECT)),
)


def condor_reconfig(arguments: list[str]) -> int:
    return on_this_node(COMMAND.name, "Reconfig", COMMAND.parse(arguments), "reconfig")


def main() -> int:
    return run("condor_reconfig", condor_reconfig)

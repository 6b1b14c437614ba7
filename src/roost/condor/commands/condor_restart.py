"""condor_restart: restart this node's daemons, with the configuration as it now is."""

from roost.client.command import run
from roost.condor.config.control import TARGETS, on_this_node
from roost.condor.flags import ABSENT, NO_EFFECT, Command, Flag

COMMAND = Command(
    "condor_restart",
    "[flags] [MACHINE]",
    "Read this node's configuration again, and restart all its daemons. Jobs go on. Run it on each node.",
    (
        *TARGETS,
        Flag("g|raceful fa|st pe|aceful dr|ain", "", "A restart does not disturb jobs.", NO_EFFECT),
        Flag("reason request-id check start", "VALUE", "These go with -drain, which is not needed.", NO_EFFECT),
        Flag("ex|ec", "NAME", "Run the program yourself.", ABSENT),
    ),
)


def condor_restart(arguments: list[str]) -> int:
    return on_this_node(COMMAND.name, "Restart", COMMAND.parse(arguments), "reconfig", "restart")


def main() -> int:
    return run("condor_restart", condor_restart)

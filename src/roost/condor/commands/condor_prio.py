"""condor_prio: change the order in which a user's jobs start."""

import sys

from roost.client.command import run
from roost.condor.connecting import own_pool
from roost.condor.flags import DEBUG, NAME, POOL, Command, Flag, read_integer
from roost.condor.selection import describe, select, subjects

COMMAND = Command(
    "condor_prio",
    "(-p PRIORITY | +N | -N) ((CLUSTER | CLUSTER.PROC | OWNER)... | -a)",
    "Set, raise or lower the priority of jobs. Higher goes first.",
    (
        Flag("p|riority", "PRIORITY", "Set the priority to this."),
        Flag("a|ll", "", "All the jobs that you may change."),
        NAME,
        POOL,
        DEBUG,
    ),
)


def condor_prio(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    steps = [word for word in line.operands if word.startswith(("+", "-"))]
    named = [word for word in line.operands if word not in steps]
    if len(steps) + len(line.values("priority")) != 1:
        raise COMMAND.misuse("give one new priority, or one amount to add")
    if bool(named) == ("all" in line):
        raise COMMAND.misuse("name some jobs, or else use -a")
    priority: object = line.integer("priority", minimum=None)
    if steps:
        priority = {"expr": f"JobPrio + {read_integer(steps[0], 'a change of priority', minimum=None)}"}

    selection = select(named)
    with own_pool(line) as connection:
        answer = connection.call("act", action="edit", select=selection, edits={"JobPrio": priority}, evaluate=True)
    status = 0
    for subject, result in zip(subjects(selection), answer["results"], strict=True):
        if not result.get("done"):
            why = "Permission denied to change" if result.get("denied") else "Couldn't find"
            print(f"{why} {describe(subject)}", file=sys.stderr)
            status = 1
    return status


def main() -> int:
    return run("condor_prio", condor_prio)

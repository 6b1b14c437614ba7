"""condor_rm, condor_hold and their kin: one request, and a sentence for each job, cluster or owner that was named."""

from __future__ import annotations

import sys

from roost.client.command import hint
from roost.condor.connecting import own_pool
from roost.condor.flags import DEBUG, DIFFERENT, NAME, OWN_ADDRESS, POOL, Command, Flag
from roost.condor.selection import constraint_of, describe, select, subjects
from roost.condor.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.condor.flags import Line
    from roost.condor.selection import Subject

TOTALS = {
    "TotalAlreadyDone": ("already",),
    "TotalBadStatus": ("wrong_state", "not_rerunnable"),
    "TotalNotFound": ("missing", "finished"),
    "TotalPermissionDenied": ("denied",),
    "TotalSuccess": ("done",),
}


class Action:
    """An action of the server's `Act`, and HTCondor's words for its outcomes."""

    def __init__(self, name: str, verb: str, done: str, *, already: str = "", wrong_state: str = "") -> None:
        self.name = name
        self.verb = verb
        self.done = done
        self.wrong_state = wrong_state or f"not in a state to be {done}"
        self.already = already or self.wrong_state


REMOVE = Action("remove", "remove", "marked for removal", already="already marked for removal")
FORCE = Action(
    "force",
    "force removal of",
    "removed locally (remote state unknown)",
    already="already marked for forced removal",
    wrong_state="not in `X' state to be forcibly removed",
)
HOLD = Action("hold", "hold", "held", already="already held")
RELEASE = Action("release", "release", "released", wrong_state="not held to be released")
VACATE = Action("vacate", "vacate", "vacated", wrong_state="not running to be vacated")
FAST_VACATE = Action("vacate", "fast-vacate", "fast-vacated", wrong_state="not running to be fast-vacated")
SUSPEND = Action(
    "suspend", "suspend", "suspended", already="already suspended", wrong_state="not running to be suspended"
)
CONTINUE = Action(
    "continue", "continue", "continued", already="already running", wrong_state="not running to be continued"
)


def acting_command(name: str, summary: str, *own_flags: Flag) -> Command:
    return Command(
        name,
        "[flags] (CLUSTER | CLUSTER.PROC | OWNER)... | -constraint EXPR | -all",
        summary,
        (
            Flag("c|onstraint", "EXPR", "Only jobs for which this is true, whichever way they were named."),
            Flag("a|ll", "", "All the jobs that you may change."),
            *own_flags,
            Flag("t|otals", "", "Also print how many jobs had each outcome, as an ad."),
            Flag("l|ong", "", "The same as -totals: single jobs are not listed.", DIFFERENT),
            NAME,
            POOL,
            OWN_ADDRESS,
            DEBUG,
        ),
    )


def act(command: Command, line: Line, action: Action, *, only: str | None = None, **fields: Any) -> int:
    """Act on the jobs that the line names and for which `only` is true. The status is 1 if any name had no effect."""
    typed = line.values("constraint")
    if "all" in line and (line.operands or typed):
        raise command.misuse("-all cannot be used with job ids, owners or a constraint")
    if not (line.operands or typed or only or "all" in line):
        raise command.misuse("You did not specify any jobs")
    selection = select(line.operands, constraint_of(typed, only))
    reason = line.value("reason") or f"via {command.name}"
    with own_pool(line) as connection:
        results = connection.call("act", action=action.name, select=selection, reason=reason, **fields)["results"]

    matching = f" matching constraint ({one_line(' && '.join(typed))})" if typed else ""
    outcomes = [_report(action, *pair, matching) for pair in zip(subjects(selection), results, strict=True)]
    if line.last("totals", "long"):
        for name, keys in TOTALS.items():
            print(f"{name} = {sum((result or {'missing': 1}).get(key, 0) for result in results for key in keys)}")
    return 0 if all(outcomes) else 1


def _report(action: Action, subject: Subject, result: dict[str, int], matching: str) -> bool:
    # A removed job leaves the queue in milliseconds, and tools follow condor_rm with -forcex and expect success.
    succeeded = bool(result.get("done") or (action is FORCE and result.get("finished")))
    if isinstance(subject, tuple) and subject[1] is not None:
        job = f"{subject[0]}.{subject[1]}"
        message = f"Job {job} {action.done}" if succeeded else _why_not(action, job, result)
    else:
        jobs = describe(subject) + matching
        message = f"All {jobs} have been {action.done}" if succeeded else f"Couldn't find/{action.verb} all {jobs}"

    if succeeded:
        print(message)
        return True
    sys.stdout.flush()
    print(f"\n{message}", file=sys.stderr)
    if result.get("denied"):
        hint("Only a job's owner and the pool's managers may change it.")
    elif result.get("finished"):
        hint("A job that has left the queue cannot be changed; condor_history lists it.")
    return False


def _why_not(action: Action, job: str, result: dict[str, int]) -> str:
    if result.get("denied"):
        return f"Permission denied to {action.verb} job {job}"
    if result.get("already"):
        return f"Job {job} {action.already}"
    if result.get("wrong_state"):
        return f"Job {job} {action.wrong_state}"
    if result.get("not_rerunnable"):
        return f"Job {job} is not rerunnable, so it cannot be {action.done}"
    return f"Job {job} not found"

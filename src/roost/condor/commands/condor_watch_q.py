"""condor_watch_q: show the progress of jobs until told to stop."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import termios
import time
import tty

from roost.client.command import run
from roost.client.connection import Connection
from roost.condor.flags import ABSENT, DEBUG, DIFFERENT, NO_EFFECT, Command, Flag, read_integer
from roost.condor.query import watching
from roost.condor.query.batches import sum_counts
from roost.condor.query.job_tables import COMPLETED, HELD, IDLE
from roost.condor.query.table import print_lines
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from roost.condor.flags import Line
    from roost.condor.query.batches import Submission

# Each has a `-no-` form too. These are on unless turned off,
SWITCHES = {
    "table": "the table",
    "progress": "the progress bar",
    "row-progress": "a progress bar in each row",
    "summary": "the line of totals",
    "updated-at": "the time of the last look",
    "display-exited": "rows whose jobs have all ended",
}
# and these only at a terminal.
TERMINAL_SWITCHES = {
    "color": "colours",
    "refresh": "drawing over the last picture",
    "exit-on-key-press": "leaving at any key",
}

COMMAND = Command(
    "condor_watch_q",
    "[flags]",
    "Show the progress of your jobs, or those that are named, until a key is pressed.",
    (
        Flag("u|sers", "OWNER...", "Watch the jobs that these users now have in the queue."),
        Flag("cl|usters", "CLUSTER...", "Watch these clusters, which need no log and may have ended.", DIFFERENT),
        Flag("l|arger-than", "CLUSTER", "Watch the clusters in the queue from this number up."),
        Flag("b|atches", "NAME...", "Watch the jobs with these batch names."),
        Flag("f|iles", "LOG...", "Watch the jobs in these user logs."),
        Flag(
            "exit",
            "WHO,STATE[,STATUS]",
            "Leave with STATUS when all, any or none of the jobs are active, done, idle or held. It may be repeated.",
        ),
        Flag("i|nterval", "SECONDS", "The time between looks; 0.5 by default."),
        Flag("g|roupby", "batch|log|cluster", "What a row stands for."),
        Flag("summary-t|ype", "totals|percentages", "What the line of totals shows."),
        *(
            Flag(f"{prefix}{name}", "", f"Turn {turn} {what}.")
            for name, what in (SWITCHES | TERMINAL_SWITCHES).items()
            for prefix, turn in (("", "on"), ("no-", "off"))
        ),
        Flag("no-abbreviate", "", "Show paths in full; the default."),
        Flag("coll|ector", "HOST", "ROOST_HOME chooses the pool.", NO_EFFECT),
        Flag("sch|edd", "SCHEDD", "A pool has one queue.", NO_EFFECT),
        DEBUG,
        Flag("abbreviate", "", "Use -groupby batch for shorter rows.", ABSENT),
        Flag("exited-row-decay decay-start-at-read", "", "-no-display-exited hides ended rows at once.", ABSENT),
        Flag("no-decay-start-at-read", "", "Rows do not decay.", NO_EFFECT),
    ),
)

QUANTIFIERS: dict[str, Callable[[int, int], bool]] = {
    "all": lambda count, total: count == total,
    "any": lambda count, total: count > 0,
    "none": lambda count, total: count == 0,
}
STATES = {"active": watching.ACTIVE, "done": (COMPLETED,), "idle": (IDLE,), "held": (HELD,)}
LONGEST_INTERVAL_S = 86400


class Exit:
    def __init__(self, text: str) -> None:
        words = [word.strip() for word in text.lower().split(",")]
        if len(words) not in (2, 3) or words[0] not in QUANTIFIERS or words[1] not in STATES:
            raise InputError(
                f"cannot read -exit {quote(text)}",
                fix=f"write ({'|'.join(QUANTIFIERS)}),({'|'.join(STATES)}) and perhaps a status, such as all,done,0",
            )
        self.who, self.state = words[:2]
        self.status = read_integer(words[2], "the status of -exit") if words[2:] else 0

    def is_met(self, counts: dict[str, int]) -> bool:
        count = sum(counts.get(status, 0) for status in STATES[self.state])
        return QUANTIFIERS[self.who](count, sum(counts.values()))


class Screen:
    def __init__(self, line: Line) -> None:
        self.on = {name for name in SWITCHES if _is_on(line, name, True)}
        self.on |= {name for name in TERMINAL_SWITCHES if _is_on(line, name, sys.stdout.isatty())}
        self._grouping = _choice(line, "groupby", list(watching.GROUPINGS))
        self._percentages = _choice(line, "summary-type", ["totals", "percentages"]) == "percentages"
        self._height = 0

    def draw(self, submissions: list[Submission]) -> None:
        lines = list(self._lines(submissions))
        if "refresh" in self.on:  # Back to the top of the last picture, and with no wrapping, which would lose count.
            sys.stdout.write(f"\x1b[{self._height}A\x1b[J" * bool(self._height) + "\x1b[?7l")
        print_lines(lines)
        sys.stdout.write("\x1b[?7h" * ("refresh" in self.on))
        sys.stdout.flush()
        self._height = len(lines)

    def _lines(self, submissions: list[Submission]) -> Iterator[str]:
        on, counts = self.on, sum_counts(submissions)
        colour = "color" in on
        if "table" in on:
            bars, exited = "row-progress" in on, "display-exited" in on
            yield from (*watching.table(submissions, self._grouping, bars=bars, exited=exited, colour=colour), "")
        if "progress" in on:
            yield from (watching.bar(counts, watching.WIDEST_BAR, colour=colour), "")
        if "summary" in on:
            yield from (watching.summary(counts, percentages=self._percentages), "")
        if "updated-at" in on:
            yield f"Updated at {watching.clock()}"
        if "exit-on-key-press" in on:
            yield "Press any key to exit"


def condor_watch_q(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    if line.operands:
        raise InputError(f"unexpected argument {quote(line.operands[0])}", fix="name clusters with -clusters")
    exits, screen, interval_s = [Exit(text) for text in line.values("exit")], Screen(line), _interval_s(line)
    with (
        contextlib.suppress(KeyboardInterrupt),
        Connection() as connection,
        _keyboard(wanted="exit-on-key-press" in screen.on) as key_pressed,
    ):
        pool = watching.PoolWatch(connection, _clusters(line, connection))
        logs = [watching.LogWatch(path) for path in line.values("files")]
        while True:
            submissions = pool.submissions() + [submission for log in logs for submission in log.submissions()]
            if not (submissions or logs):
                print("No jobs found, exiting...", file=sys.stderr)
                break
            if submissions:
                screen.draw(submissions)
                counts = sum_counts(submissions)
                if met := next((condition for condition in exits if condition.is_met(counts)), None):
                    why = f'condition "{met.who} {met.state}" at {watching.clock()}'
                    print(f"Exiting with code {met.status} because of {why}")
                    return met.status
            if key_pressed(interval_s):
                break
    return 0


def _clusters(line: Line, connection: Connection) -> list[int]:
    clusters = [read_integer(word, "-clusters") for word in line.values("clusters")]
    mine = not line.last("users", "clusters", "larger-than", "batches", "files")
    owners, names, smallest = line.values("users"), line.values("batches"), line.integer("larger-than")
    if mine or owners or names or smallest is not None:
        for row in connection.call("batches", select={"mine": mine}, show=["Owner", "JobBatchName"])["rows"]:
            owner, name = row["values"]
            if mine or owner in owners or name in names or (smallest is not None and row["cluster"] >= smallest):
                clusters.append(row["cluster"])
    return clusters


@contextlib.contextmanager
def _keyboard(*, wanted: bool) -> Iterator[Callable[[float], object]]:
    """Gives a function that waits for so many seconds, and returns something true if a key was pressed."""
    if not (wanted and sys.stdin.isatty() and os.tcgetpgrp(0) == os.getpgrp()):
        yield time.sleep
        return
    before = termios.tcgetattr(0)
    tty.setcbreak(0)
    try:
        yield lambda timeout_s: select.select([0], [], [], timeout_s)[0]
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, before)


def _is_on(line: Line, name: str, default: bool) -> bool:
    given = line.last(name, f"no-{name}")
    return default if given is None else given.name == name


def _choice(line: Line, flag: str, choices: list[str]) -> str:
    """The first choice is the default."""
    chosen = (line.value(flag) or choices[0]).lower()
    if chosen not in choices:
        raise InputError(f"-{flag} cannot be {quote(chosen)}", fix=f"choose from {', '.join(choices)}")
    return chosen


def _interval_s(line: Line) -> float:
    text = line.value("interval") or "0.5"
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= LONGEST_INTERVAL_S:
            return float(text)
    raise InputError(f"-interval needs a number of seconds above 0 and up to {LONGEST_INTERVAL_S}, not {quote(text)}")


def main() -> int:
    return run("condor_watch_q", condor_watch_q)

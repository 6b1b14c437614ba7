"""condor_wait: return when the jobs in a user log have ended. It needs only the log."""

from __future__ import annotations

import os
import sys
import time

from roost.client.command import hint, run
from roost.condor.flags import DEBUG, DIFFERENT, Command, Flag, read_integer
from roost.condor.logreader import ABORTED, EXECUTE, HELD, RELEASED, SUBMIT, TERMINATED, LogReader, whole_text
from roost.condor.selection import job_id
from roost.errors import InputError, RoostError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.flags import Line

COMMAND = Command(
    "condor_wait",
    "[flags] LOG [CLUSTER | CLUSTER.PROC]",
    "Wait until all the jobs in a user log, or those named, have completed or been removed.",
    (
        Flag("w|ait", "SECONDS", "Fail after this long. With 0, fail unless the jobs have already ended."),
        Flag("n|um", "N", "Wait only until this many jobs have ended."),
        Flag("s|tatus", "", "Print a line when a job is submitted, starts or ends."),
        Flag("ec|ho", "", "Print the jobs' events as they stand in the log; there is no choice of format.", DIFFERENT),
        Flag("all|events", "", "Read to the end of the log, or for as long as -wait says, whatever has ended."),
        Flag("ev|ent-id", "NUMBER", "Wait for an event with this number, or with :N for N of them.", modifiers=True),
        Flag("l|og", "LOG", "Another way to name the log."),
        DEBUG,
    ),
)

STATUS_WORDS = {SUBMIT: "submitted", TERMINATED: "completed", ABORTED: "aborted"}
# No pool ends jobs faster than this, so while many remain we can let the log grow in peace.
QUICKEST_JOB_S, LONGEST_NAP_S = 0.00005, 0.05
FIRST_SILENCE_S, NEXT_SILENCE_S = 2.0, 30.0


class Progress:
    """What the log has said so far about the jobs that were asked for."""

    def __init__(self, line: Line, job: str | None) -> None:
        self.cluster, self.index = _wanted(job)
        self.enough = line.integer("num", minimum=1)
        self.event = line.integer("event-id")
        awaited = line.last("event-id")
        self.enough_events = read_integer(awaited.modifiers or "1", "-event-id:", minimum=1) if awaited else None
        self.echo, self.status, self.endless = "echo" in line, "status" in line, "allevents" in line
        self.pending: set[tuple[int, int]] = set()
        self.held: set[tuple[int, int]] = set()
        self.ended = self.events_seen = 0

    def read(self, log: LogReader) -> bool:
        """Say whether there was anything new."""
        number = None
        for number, cluster, index, text in log.events():
            if self.cluster not in (None, cluster) or self.index not in (None, index):
                continue
            if number == SUBMIT:
                self.pending.add((cluster, index))
            elif number in (TERMINATED, ABORTED):
                self.pending.discard((cluster, index))
                self.ended += 1
            elif number == HELD:
                self.held.add((cluster, index))
            elif number == RELEASED:
                self.held.discard((cluster, index))
            self.events_seen += number == self.event
            if self.echo or self.status:
                self._print(number, f"{cluster}.{index}.0", text)
        return number is not None

    def verdict(self) -> str | None:
        """What to say if the wait is over."""
        if self.enough and self.ended >= self.enough:
            return f"Specifed number of jobs ({self.enough}) done."  # HTCondor's spelling, which scripts may match.
        if self.enough_events and self.events_seen >= self.enough_events:
            return f"Got {self.events_seen} events of id {self.event}"
        return None if self.pending or self.enough or self.enough_events or self.endless else "All jobs done."

    def least_wait_s(self) -> float:
        remaining = 0 if self.enough_events else self.enough - self.ended if self.enough else len(self.pending)
        return min(remaining * QUICKEST_JOB_S, LONGEST_NAP_S)

    def _print(self, number: int, job: str, text: bytes) -> None:
        if self.echo:
            sys.stdout.write(whole_text(text))
        if self.status and number == EXECUTE:
            host = os.fsdecode(text).replace("&lt;", "<").replace("&gt;", ">")
            host = host.partition('"ExecuteHost"><s>' if text.startswith(b"<") else "on host: ")[2]
            print(f"{job} executing on host {host.partition('>')[0]}>")
        elif self.status and number in STATUS_WORDS:
            print(f"{job} {STATUS_WORDS[number]}")


def condor_wait(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    words = line.values("log") + line.operands
    if not 1 <= len(words) <= 2:
        raise COMMAND.misuse(f"Extra argument: {quote(words[2])}" if words else "no log was named")
    if "num" in line and "allevents" in line:
        raise COMMAND.misuse("-allevents cannot be used with -num")
    progress = Progress(line, words[1] if len(words) == 2 else None)
    patience_s = line.integer("wait")
    if patience_s is None and progress.endless:
        patience_s = 0
    try:
        log = LogReader(words[0])
    except OSError as error:
        print(f"Couldn't open {words[0]}: {error.strerror}", file=sys.stderr)
        return 1

    verdict = _follow(log, progress, float("inf") if patience_s is None else time.monotonic() + patience_s)
    if verdict is None and progress.endless and not patience_s:
        return 0
    print(verdict or "Time expired.")
    if verdict and not (progress.ended or progress.events_seen):
        hint("condor_wait: this log mentions no such job, so there was nothing to wait for")
    return 0 if verdict else 1


def _follow(log: LogReader, progress: Progress, deadline: float) -> str | None:
    worry_at = time.monotonic() + FIRST_SILENCE_S
    while True:
        grew = progress.read(log)
        sys.stdout.flush()
        now = time.monotonic()
        if (verdict := progress.verdict()) or now >= deadline:
            return verdict
        if grew:
            worry_at = now + FIRST_SILENCE_S
            time.sleep(progress.least_wait_s())
        elif now >= worry_at:
            worry_at = now + NEXT_SILENCE_S
            _mention_holds(progress)
            _revive_pool()
        log.wait(deadline - now)


def _wanted(job: str | None) -> tuple[int | None, int | None]:
    if job in (None, "-1"):
        return None, None
    assert job is not None
    if found := job_id(job.removesuffix(".0") if job.count(".") == 2 else job):
        return found
    raise InputError(f"Couldn't understand job number: {quote(job)}", fix="write CLUSTER or CLUSTER.PROC")


def _mention_holds(progress: Progress) -> None:
    if held := progress.held & progress.pending:
        job = "{}.{}".format(*min(held))
        hint(f"condor_wait: {len(held)} job(s) are held, and will not end by themselves; `roost why {job}` says why")
    progress.held.clear()


def _revive_pool() -> None:
    """The jobs cannot end while their pool lies crashed, and any request starts it again. Never start a new one."""
    from roost.client.connection import Connection

    try:
        with Connection(patience_s=0, silence_s=1) as connection:
            if os.path.exists(connection.home.store) or connection.home.may_fail_over:
                connection.call("info")
    except (RoostError, OSError):
        pass  # The log may be another pool's.


def main() -> int:
    return run("condor_wait", condor_wait)

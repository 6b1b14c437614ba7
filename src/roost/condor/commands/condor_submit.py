"""condor_submit: queue the jobs that a submit file describes, all or none."""

from __future__ import annotations

import os
import sys

from roost.client.command import hint, run
from roost.client.connection import Connection
from roost.condor.connecting import own_pool
from roost.condor.flags import ABSENT, DEBUG, DIFFERENT, NO_EFFECT, Command, Flag, read_integer
from roost.condor.submit import send, show
from roost.condor.submit.job import Options
from roost.condor.submit.submission import COMMAND_LINE, Submission
from roost.errors import InputError, RefusedError, quote
from roost.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.condor.flags import Line

MAX_DOTS = 1000

COMMAND = Command(
    "condor_submit",
    "[flags] [KEY=VALUE...] [FILE]",
    "Queue the jobs that FILE, or standard input, describes. KEY=VALUE counts as written before the file.",
    (
        Flag("a|ppend", "LINE", "Read this line just before each queue statement."),
        Flag("q|ueue", "[ARGUMENTS...]", "The queue statement, for a file that has none."),
        Flag("b|atch-name", "NAME", "Name the submission, whatever the file says."),
        Flag("batch-i|d", "ID", "Set JobBatchId."),
        Flag("fi|le", "FILE", "The submit file."),
        Flag("ter|se", "", "Print only the range of job ids."),
        Flag("v|erbose", "", "Print the jobs' ads too."),
        Flag("dry|-run", "FILE", "Write the ads to FILE, or - for the terminal, and queue nothing.", modifiers=True),
        Flag("du|mp", "FILE", "The same as -dry-run:full, which writes every ad whole.", DIFFERENT),
        Flag("s|pool", "", "Copy the inputs now, and keep the results for condor_transfer_data."),
        Flag("i|nteractive", "", "Start one job that is a shell on this terminal."),
        Flag("maxjobs", "N", "Refuse to queue more jobs than this."),
        Flag("u|nused", "", "Do not warn of lines that nothing reads."),
        Flag("dis|able", "", "Do not look at the log and the inputs."),
        Flag("allow-cr|lf-script", "", "Only warn of a script with DOS line ends."),
        Flag("n|ame", "SCHEDD", "Must name this pool.", DIFFERENT),
        Flag("po|ol", "HOST", "Must name this pool.", DIFFERENT),
        Flag("r|emote", "SCHEDD", "-name and -spool together.", DIFFERENT),
        Flag("fa|ctory", "", "Jobs are always made as they are needed.", NO_EFFECT),
        Flag("single-cluster", "", "A submission is always one cluster.", NO_EFFECT),
        DEBUG,
        Flag("ad|dress", "ADDRESS", "ROOST_HOME chooses the pool.", ABSENT),
        Flag("password", "PASSPHRASE", "Roost stores no passwords.", ABSENT),
        Flag("cap|abilities", "", "The reference page lists the submit keys.", ABSENT, modifiers=True),
    ),
)


def main() -> int:
    return run("condor_submit", condor_submit)


def condor_submit(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    try:
        return _Run(line).submit()
    except (InputError, RefusedError) as error:
        # Scripts look for HTCondor's "ERROR: ..." at the start of a line.
        advice = ": ".join(filter(None, (error.where, error.fix)))
        print(f"ERROR: {error.cause}" + "".join(f"\n       {each}" for each in advice.splitlines()), file=sys.stderr)
        return error.status


class _Run:
    def __init__(self, line: Line) -> None:
        self.line = line
        self.ads_file = line.value("dry-run") or line.value("dump")
        self.in_full = "dump" in line
        self.dry_cluster = 1
        self.connection: Connection | None = None
        dry_run = line.last("dry-run")
        for modifier in filter(None, dry_run.modifiers.split(",") if dry_run else ()):
            if modifier == "full":
                self.in_full = True
            elif modifier.startswith("cluster="):
                self.dry_cluster = read_integer(modifier.removeprefix("cluster="), "cluster=", minimum=1)
            else:
                raise InputError(f"unknown option {quote(modifier)} for -dry-run", fix="there are full and cluster=N")

    def submit(self) -> int:
        line = self.line
        path, queue = self._source()
        submission = Submission(
            "standard input" if path == "-" else path or COMMAND_LINE, self._reserve, self._options()
        )
        for assignment in filter(_is_assignment, line.operands):
            name, _, value = assignment.partition("=")
            submission.define(name.strip(), value.strip(), COMMAND_LINE)
        submission.appended = [*(text for text in line.values("append") if _queue_in(text) is None), *self._labels()]
        spool = None
        if submission.options.spool:
            from roost.condor.submit.spool import Spool

            spool = Spool()
            submission.last_rule = spool.relocate
        submission.read_all(path, queue)
        if not self._has_jobs(submission):
            return 0
        if self.ads_file is not None:
            return self._dry_run(submission, self.ads_file)
        connection = self._connect()
        try:
            if spool:
                spool.fill()
            cluster = int(send(connection, submission)["cluster"])
        except BaseException as error:
            # After any other failure the jobs may have been queued, and then they need their files.
            if spool and (isinstance(error, RefusedError) or not spool.is_filled):
                spool.discard()
            raise
        self._report(submission, cluster, verbose="verbose" in line or "-" in line.operands)
        if "interactive" not in line:
            return 0

        from roost.client.terminal import attach_interactive

        return attach_interactive(connection, cluster, 0)

    def _source(self) -> tuple[str | None, str | None]:
        """The file, and the command line's queue statement. Keys and a statement are enough without a file."""
        line = self.line
        paths = [operand for operand in line.operands if not _is_assignment(operand)] + line.values("file")
        words = line.values("queue")
        if words[-1:] == ["-"] and words[-2:-1] != ["from"]:
            paths.append(words.pop())
        queues = [" ".join(words)] if "queue" in line else []
        queues += [queue for text in line.values("append") if (queue := _queue_in(text)) is not None]
        if len(paths) > 1:
            raise COMMAND.misuse(f"there is more than one submit file: {quote(paths[0])} and {quote(paths[1])}")
        if len(queues) > 1:
            raise COMMAND.misuse("there is more than one queue statement on the command line")
        if not paths and self.ads_file not in (None, "-") and not line.operands and sys.stdin.isatty():
            raise COMMAND.misuse(f"No submit filename was provided, and {quote(self.ads_file or '')} is the output")
        stands_alone = "interactive" in line or (bool(queues) and bool(line.operands))
        return paths[0] if paths else None if stands_alone else "-", queues[0] if queues else None

    def _options(self) -> Options:
        options = Options()
        options.interactive = "interactive" in self.line
        options.allow_crlf = "allow-crlf-script" in self.line
        options.check_files = "disable" not in self.line
        if "spool" in self.line or "remote" in self.line:
            options.spool = f"{Home.current().spool}/{os.urandom(8).hex()}."
        return options

    def _labels(self) -> Iterator[str]:
        for flag, attribute in (("batch-name", "JobBatchName"), ("batch-id", "JobBatchId")):
            if (label := self.line.value(flag)) is not None:
                bare = label[1:-1] if len(label) > 1 and label[0] == label[-1] == '"' else label
                yield f'MY.{attribute} = "' + " ".join(bare.splitlines()).replace('"', '\\"') + '"'

    def _has_jobs(self, submission: Submission) -> bool:
        most = self.line.integer("maxjobs", minimum=None) or 0
        if 0 < most < submission.count:
            raise InputError(f"the file makes {submission.count} jobs, and -maxjobs allows {most}")
        if not submission.count:
            submission.remarks.warn(f'"{submission.name}" has only empty "queue" commands -- no jobs queued')
            show(submission.remarks)
        elif sum(given.name == "unused" for given in self.line.given) % 2 == 0:
            submission.warn_of_unused()
        return bool(submission.count)

    def _connect(self) -> Connection:
        self.connection = self.connection or own_pool(self.line)
        return self.connection

    def _reserve(self) -> int:
        return self.dry_cluster if self.ads_file is not None else int(self._connect().call("reserve")["cluster"])

    def _dry_run(self, submission: Submission, path: str) -> int:
        with open(sys.stdout.fileno() if path == "-" else path, "wb", closefd=path != "-") as file:
            for index, ad in enumerate(_ads(submission, self.dry_cluster, "=", in_full=self.in_full)):
                file.write(os.fsencode(f"\n{ad}" if index else ad))
        self._report(submission, self.dry_cluster, verbose=False)
        return 0

    def _report(self, submission: Submission, cluster: int, *, verbose: bool) -> None:
        count, is_dry = submission.count, self.ads_file is not None
        if "terse" in self.line:
            print(f"{cluster}.0 - {cluster}.{count - 1}")
        else:
            print(f"{'Dry-Run' if is_dry else 'Submitting'} job(s){'.' * min(count, MAX_DOTS)}")
            for index, ad in enumerate(_ads(submission, cluster, " = ") if verbose else ()):
                print(f"\n** Proc {cluster}.{index}:\n{ad}")
            print(f"{count} job(s) {'dry-run' if is_dry else 'submitted'} to cluster {cluster}.")
        sys.stdout.flush()
        if not (is_dry or "terse" in self.line or "interactive" in self.line):
            hint(f"To monitor your job(s), run: condor_watch_q -clusters {cluster}")
        show(submission.remarks)


def _is_assignment(operand: str) -> bool:
    return "=" in operand and not os.path.isfile(operand)


def _queue_in(text: str) -> str | None:
    keyword, *rest = text.split(None, 1) or [""]
    return "".join(rest) if keyword.lower() == "queue" else None


def _ads(submission: Submission, cluster: int, equals: str, *, in_full: bool = False) -> Iterator[str]:
    """The first job's ad, then how each of the others differs from it."""
    from roost.classad import unparse
    from roost.condor.submit.parts import ads_of

    first: dict[str, object] = {}
    for ad in ads_of(submission.description(), cluster):
        fields = dict(ad.items())
        changed = {name: field for name, field in fields.items() if name not in first or first[name] != field}
        lines = [f"{name}{equals}{unparse(field, old=True)}\n" for name, field in changed.items()]
        yield "".join(lines + [f"{name}{equals}undefined\n" for name in first if name not in fields])
        if not (first or in_full):
            first = dict(fields)

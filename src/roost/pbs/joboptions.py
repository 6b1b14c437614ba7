"""The options that describe a job, whether they come from a `#PBS` line, from qsub's command line or from qalter's.

A row with a reader turns its value into attributes and is done. The other options depend on each other or on the
request, and `roost.pbs.wishes` gathers them.
"""

from __future__ import annotations

import os
import re
import time

from roost.core.words import join_words
from roost.errors import InputError, quote
from roost.pbs import units
from roost.pbs.fields import expression, literal
from roost.pbs.options import ABSENT, DIFFERENT, NO_MEANING, SUPPORTED, Option, Syntax
from roost.pbs.streams import JOINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.pbs.fields import Attributes

    Reader = Callable[[str], Attributes]

NAME_LIMIT = 256
MAIL_POINTS = {"a": "abort", "b": "begin", "e": "end", "f": "fail"}
_CHECKPOINTS = ("n", "s", "c", "u", "w", "none", "enabled", "shutdown", "periodic", "interval", "depth", "dir")


class JobOption(Option):
    """`warning` is for an option that is accepted although Roost does not do what it asks."""

    def __init__(
        self, name: str, value: str, help: str, read: Reader | None = None, status: str = SUPPORTED, warning: str = ""
    ) -> None:
        super().__init__(name, value, help, status)
        self.read = read
        self.warning = warning


def _text(attribute: str) -> Reader:
    return lambda value: {attribute: value}


def _name(value: str) -> Attributes:
    if not value or len(value) > NAME_LIMIT or any(letter.isspace() or letter < " " for letter in value):
        raise InputError(f"{quote(value)} cannot name a job", fix=f"use up to {NAME_LIMIT} characters and no blanks")
    return {"JobName": value}


def _letters(value: str, letters: str, alone: str, fix: str) -> str:
    value = value.lower()
    if not value or not (set(value) <= set(letters) or (len(set(value)) == 1 and value[0] in alone)):
        raise InputError(f"cannot read {quote(value)}", fix=fix)
    return "".join(dict.fromkeys(value))


def _join(value: str) -> Attributes:
    if value.lower() not in (*JOINS, "n"):
        raise InputError(f"cannot read {quote(value)}", fix="write oe (both in the output file), eo or n")
    return {"PbsJoin": value.lower()}


def _keep(value: str) -> Attributes:
    return {"PbsKeep": _letters(value, "oed", "n", "write o, e or oe, with d to write straight to -o and -e; or n")}


def _mail_points(value: str) -> Attributes:
    points = _letters(
        value.replace(",", ""), "abefj", "np", "write any of a (abort), b (begin), e (end), f (fail); or n"
    )
    return {"PbsMailPoints": points, "MailOn": " ".join(MAIL_POINTS[point] for point in points if point in MAIL_POINTS)}


def _mail_users(value: str) -> Attributes:
    users = [user.strip() for user in value.split(",")]
    if not all(user and user.isprintable() and not user.startswith(("-", "@")) for user in users):
        raise InputError(f"cannot read {quote(value)} as addresses", fix="write USER[@HOST], joined by commas")
    return {"NotifyUser": ",".join(users)}


def parse_priority(value: str) -> int:
    digits = value[value.startswith(("+", "-")) :]
    if not units.is_number(digits) or not -1024 <= int(value) <= 1023:
        raise InputError(f"cannot read {quote(value)} as a priority", fix="write a number from -1024 to 1023")
    return int(value)


def _shells(value: str) -> Attributes:
    entries = [entry.partition("@") for entry in value.split(",")]
    if value and not all(path.startswith("/") for path, _, _ in entries):
        raise InputError(f"{quote(value)} is not an absolute path", fix="write, for example, /bin/bash")
    usual = next((path for path, _, host in entries if not host), "")
    cases = [
        f"TARGET.ShortName == {literal(host.partition('.')[0])} ? {literal(path)} : "
        for path, _, host in entries
        if host
    ]
    return {"PbsShells": value, "LoginShell": expression("".join(cases) + literal(usual)) if cases else usual}


def _checkpoint(value: str) -> Attributes:
    if not all(word.partition("=")[0] in _CHECKPOINTS for word in value.split(",")):
        raise InputError(f"cannot read {quote(value)}", fix="write none, or leave -c out: Roost takes no checkpoints")
    return {"PbsCheckpoint": value}


def _arguments(value: str) -> Attributes:
    import shlex

    try:
        return {"Arguments": join_words(shlex.split(value))}
    except ValueError as error:
        raise InputError(f"cannot split {quote(value)} into words: {error}", fix="quote as in a shell") from None


def _umask(value: str) -> Attributes:
    octal = value.startswith("0")
    if not units.is_number(value) or (octal and set(value) & set("89")) or int(value, 8 if octal else 10) > 0o777:
        raise InputError(f"cannot read {quote(value)} as a umask", fix="write it in octal with a leading 0, as in 022")
    return {"OutputUmask": int(value, 8 if octal else 10)}


def _staging(attribute: str) -> Reader:
    def read(value: str) -> Attributes:
        home, words = os.path.expanduser("~"), []
        for item in value.split(","):
            if not (match := re.fullmatch(r"(.+?)@[\w.@-]+:(.+)", item.strip())):
                fix = "write LOCAL@HOST:REMOTE, such as /tmp/data@head:project/data, joined by commas"
                raise InputError(f"cannot read {quote(item)} as a file to copy", fix=fix)
            if set(item) & set("*?"):
                raise InputError(f"{quote(item)} has a wildcard", fix="name each file, or their folder")
            remote = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?:/+|\Z)", "", match[2])
            words += [match[1], remote if remote.startswith("$") else os.path.join(home, remote)]
        return {attribute: join_words(words), f"Pbs{attribute}": value}

    return read


def _truth(attribute: str) -> Reader:
    return lambda value: {attribute: units.parse_truth(value)}


def _extensions(value: str) -> Attributes:
    exclusive = "naccesspolicy:singlejob" in value.lower().replace("=", ":")
    return {"PbsExtensions": value} | ({"Exclusive": True} if exclusive else {})


_LOSING_A_NODE = "a job that loses any of its nodes ends, or is queued again"

# fmt: off
SHARED = (
    JobOption("a", "date_time", "Do not start before [[[[CC]YY]MM]DD]hhmm[.SS].",
              lambda value: {"DeferralTime": units.parse_date(value, time.time())}),
    JobOption("A", "account", "The accounting group, which is charged in fair share.", _text("AcctGroup")),
    JobOption("c", "checkpoint", "Recorded; as on a Torque without BLCR, no checkpoints are taken.", _checkpoint,
              NO_MEANING),
    JobOption("e", "path", "The file or folder for standard error, on the node where the job was submitted."),
    JobOption("j", "oe|eo|n", "Merge both streams into the output file (oe) or the error file (eo).", _join),
    JobOption("k", "keep", "Write these streams (o, e) in the home folder as the job runs; with d, at -o and -e.",
              _keep),
    JobOption("l", "resources", "Ask for resources: name=value, joined by commas."),
    JobOption("L", "request", "Torque's NUMA syntax: tasks, lprocs, memory and gpus are read as `select`.", None,
              DIFFERENT),
    JobOption("m", "points", "Send mail on abort (a), begin (b), end (e) or failure (f); or never (n, p).",
              _mail_points),
    JobOption("M", "users", "Send the mail to these addresses.", _mail_users),
    JobOption("N", "name", "Name the job.", _name),
    JobOption("o", "path", "The file or folder for standard output, on the node where the job was submitted."),
    JobOption("p", "priority", "From -1024 to 1023; higher goes first.",
              lambda value: {"JobPrio": parse_priority(value)}),
    JobOption("P", "project", "Record a project, as in PBS Pro. It never changes the user.", _text("PbsProject"),
              DIFFERENT),
    JobOption("r", "y|n", "Whether the job may run again after an interruption.", _truth("Rerunnable")),
    JobOption("R", "streams", "Recorded, with a warning: unlike in PBS Pro, a successful job's output is kept.",
              _text("PbsRemoveFiles"), DIFFERENT, "the output files are kept, even if the job succeeds"),
    JobOption("S", "path", "The login shell that starts the script.", _shells),
    JobOption("u", "user", "A job runs as whoever submitted it, so any other name is refused.", _text("PbsUsers"),
              DIFFERENT),
    JobOption("v", "variables", "Give the job these variables: NAME or NAME=value, joined by commas."),
    JobOption("W", "attributes", "Further attributes: name=value, joined by commas."),
)

SUBMITTING = (
    JobOption("b", "seconds", "How long to keep trying while the server is away; negative means for ever."),
    JobOption("C", "prefix", "What starts a directive, in place of #PBS; with '' there are none."),
    JobOption("d", "path", "The folder where the job starts, and PBS_O_WORKDIR."),
    JobOption("D", "path", "Roost does not change a job's root folder.", None, ABSENT),
    JobOption("E", "", "The same as -n.", lambda _: {"Exclusive": True}),
    JobOption("f", "", f"Recorded, with a warning: {_LOSING_A_NODE}.", lambda _: {"PbsFaultTolerant": True}, DIFFERENT,
              _LOSING_A_NODE),
    JobOption("F", "arguments", "Arguments for the script.", _arguments),
    JobOption("h", "", "Hold the job until qrls.", lambda _: {"SubmitOnHold": True}),
    JobOption("i", "count", "Keep at most this many elements of the array waiting in the queue."),
    JobOption("I", "", "Open a terminal on the job's first node."),
    JobOption("J", "range", "An array, as in PBS Pro: FIRST-LAST[:STEP][%LIMIT]."),
    JobOption("K", "seconds", "The time between SIGTERM and SIGKILL when the job is stopped.",
              lambda value: {"JobMaxVacateTime": units.parse_count(value)}),
    JobOption("n", "", "Take whole nodes.", lambda _: {"Exclusive": True}),
    JobOption("q", "queue", "The queue. A pool has one server, so one named after @ is passed over."),
    JobOption("t", "indices", "An array: indices and ranges, joined by commas, and then %LIMIT."),
    JobOption("T", "name", "Recorded, with a warning: a node has one prologue for all jobs.", _text("PbsPrologue"),
              DIFFERENT, "a node has one prologue and one epilogue for all jobs"),
    JobOption("V", "", "Give the job all of this environment."),
    JobOption("w", "path", "PBS_O_WORKDIR, and the folder for the default output files."),
    JobOption("x", "", "With -I, run the operands as a command in place of a shell."),
    JobOption("X", "", "Roost does not forward X11: leave -X out.", None, ABSENT),
    JobOption("z", "", "Do not print the job's id."),
)

ALTERING = (
    JobOption("h", "holds", "Add holds (u, o, s), or with n clear them."),
    JobOption("n", "y|n", "Whether the job takes whole nodes.", _truth("Exclusive")),
    JobOption("q", "", "Do not wait for the node to answer; qalter never does.", None, NO_MEANING),
    JobOption("t", "indices", "Change only these elements of an array; %LIMIT changes how many run at once."),
    JobOption("x", "hosts", "To choose a job's nodes, use -l nodes= or qrun -H.", None, ABSENT),
)

_STAGING = "the other end is the node where the job was submitted, and nothing is deleted afterwards"

# What follows -W.
ATTRIBUTES = {row.name: row for row in (
    JobOption("block", "true", "Wait for the job's end, and exit with its status."),
    JobOption("depend", "list", "Wait for other jobs, finished or not. With `synccount` and `syncwith`, the first job "
              "waits until the others have begun."),
    JobOption("fault_tolerant", "true", "The same as -f.", _truth("PbsFaultTolerant"), DIFFERENT, _LOSING_A_NODE),
    JobOption("group_list", "groups", "Recorded, with a warning: a job has its owner's usual groups.",
              _text("PbsGroups"), DIFFERENT, "a job runs with its owner's usual groups"),
    JobOption("interactive", "true", "The same as -I."),
    JobOption("job_radix", "count", "Nodes do not talk to each other, so there is no tree to shape.",
              lambda value: {"PbsRadix": units.parse_count(value, 2)}, NO_MEANING),
    JobOption("max_run_subjobs", "count", "The same as %LIMIT after an array's indices."),
    JobOption("sandbox", "place", "Recorded, with a warning: the job starts in the home folder, or at -d.",
              _text("PbsSandbox"), DIFFERENT, "the job starts in the home folder; $TMPDIR is private to it"),
    JobOption("stagein", "files", f"Copy LOCAL@HOST:REMOTE,... to the job's first node before it starts; {_STAGING}.",
              _staging("StageIn"), DIFFERENT, _STAGING),
    JobOption("stageout", "files", f"Copy LOCAL@HOST:REMOTE,... from that node when the job ends; {_STAGING}.",
              _staging("StageOut"), DIFFERENT, _STAGING),
    JobOption("umask", "mask", "The umask of the output files; by default 077.", _umask),
    JobOption("x", "extensions", "Moab's extensions. NACCESSPOLICY:SINGLEJOB takes whole nodes; the rest is recorded.",
              _extensions, DIFFERENT, "of Moab's extensions only NACCESSPOLICY:SINGLEJOB has an effect"),
)}
# fmt: on


def _syntax(command: str, operands: str, own: tuple[JobOption, ...]) -> Syntax:
    return Syntax(command, operands, sorted(SHARED + own, key=lambda row: (row.name.lower(), row.name.isupper())))


QSUB = _syntax("qsub", "[script | -- program [argument ...]]", SUBMITTING)
QALTER = _syntax("qalter", "job ...", ALTERING)

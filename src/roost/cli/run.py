"""`roost run`: tell what kind of file this is, submit it, and follow its jobs."""

import importlib
import os
import re
from argparse import Namespace

from roost.cli.follower import Follower
from roost.client.command import INTERRUPTED, read_text
from roost.client.connection import Connection
from roost.condor.limits import MAX_FILE_BYTES
from roost.errors import InputError

_COMMENTS = r"(?:\s++|#.*+|//.*+)*+"
# Signs of what a file is, strongest first: in its text, or in its name.
SIGNS = (
    ("condor", r"\A#!.*condor_submit", ()),
    ("pbs", r"\A#!|^[ \t]*#PBS\b", ()),
    ("dag", rf"(?i)\A{_COMMENTS}(job|subdag|splice|submit.description|final|config|parent|vars)[ \t]+\w", (".dag",)),
    ("condor", r"(?i)^[ \t]*queue\b(?![ \t]*=)", (".sub", ".submit", ".condor", ".jdl")),
    ("dag", r"(?i)^[ \t]*(job|subdag)[ \t]+[^\s=]+[ \t]+\S", ()),
    ("pbs", r"\$\{?PBS_", (".pbs", ".sh", ".bash", ".qsub")),
    ("condor", r"(?i)^[ \t]*executable[ \t]*=", ()),
)


def run(arguments: Namespace) -> int:
    kind = dialect_of(arguments.file)
    follower = Follower
    if kind == "dag":
        from roost.cli.workflow import Workflow

        follower = Workflow
    dialect = importlib.import_module("roost.condor.dag.submitting" if kind == "dag" else f"roost.{kind}.submit")
    with Connection() as connection:
        batch = follower(connection, dialect.submit_file(connection, arguments.file))
        try:
            return batch.follow()
        except KeyboardInterrupt:
            batch.say(f"Interrupted. Batch {batch.cluster} goes on, with {batch.progress}.")
            batch.say(f"`roost watch {batch.cluster}` follows it, and `roost cancel {batch.cluster}` removes it.")
            return INTERRUPTED


def dialect_of(path: str) -> str:
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        raise InputError("this is not a file", where=path, fix="condor_submit and qsub can read from a pipe")
    text = read_text(path, MAX_FILE_BYTES)
    for kind, pattern, suffixes in SIGNS:
        if re.search(pattern, text, re.MULTILINE) or path.lower().endswith(suffixes):
            return kind
    raise InputError(
        "this looks like neither a submit file, a DAG nor a PBS script",
        where=path,
        fix="a submit file has a `queue` line and a DAG has JOB lines; a script starts with #! or has #PBS lines",
    )

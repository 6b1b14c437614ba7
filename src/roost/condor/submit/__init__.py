"""Submit files: from their text to the description that the server takes.

`submission` reads the file. At each `queue` statement (`items`), `rules` turns the keys that are set (`keys`) into
attributes. It does so for all the statement's jobs at once (`sheet`, `job`), so that the cost follows what differs
between jobs, not their number.
"""

from __future__ import annotations

import sys

from roost.client.command import hint
from roost.condor.submit.job import Options
from roost.condor.submit.submission import SET_BY_DAGMAN, Submission
from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.client.connection import Connection
    from roost.condor.submit.job import Remarks

__all__ = ["check_file", "submit_file"]


def submit_file(connection: Connection, path: str) -> int:
    """Submit a file as it is, print its warnings, and return the cluster."""
    submission = Submission(path, lambda: int(connection.call("reserve")["cluster"]))
    _read(submission, path)
    cluster = int(send(connection, submission)["cluster"])
    show(submission.remarks)
    return cluster


def check_file(path: str) -> Submission:
    """Read a file without a pool, for all its remarks. Raises InputError if the file would be refused."""
    options = Options(advise=True)
    options.optional = SET_BY_DAGMAN  # It may be a node's.
    submission = Submission(path, lambda: 1, options)
    _read(submission, path)
    return submission


def _read(submission: Submission, path: str) -> None:
    submission.read_all(path)
    if not submission.count:
        raise InputError("its queue statements make no jobs", where=path, fix="\n".join(submission.remarks.warnings))
    submission.warn_of_unused()


def send(
    connection: Connection, submission: Submission, *, key: str = "", manager: int | None = None
) -> dict[str, Any]:
    """With a `key`, only the first call submits anything."""
    description = submission.description() | ({} if manager is None else {"manager": manager})
    answer = connection.call(
        "submit", description=description, cluster=submission.cluster, **({"key": key} if key else {})
    )
    for sentence in answer.get("hints", ()):
        submission.remarks.hint(sentence)
    return answer


def show(remarks: Remarks) -> None:
    for warning in remarks.warnings:
        print("WARNING: " + warning.replace("\n", "\n         "), file=sys.stderr)
    for sentence in remarks.hints:
        hint("Hint: " + sentence.replace("\n", "\n      "))

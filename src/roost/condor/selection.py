"""Which jobs a command line means: ids, owners and constraints, as the server's `Selection`."""

from __future__ import annotations

from roost.condor.text import one_line
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    JobId = tuple[int, int | None]
    Subject = JobId | str | None  # A job or a cluster, an owner, or all jobs.

LONGEST_NUMBER = 15


def is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def expression(text: str, what: str = "expression") -> str:
    """Turn what a user typed, in the old syntax, into what the server reads."""
    if is_name(text) and text.lower() not in ("is", "isnt"):
        return text

    from roost.classad import ClassAdSyntaxError, parse

    try:
        return str(parse(text, old=True))
    except ClassAdSyntaxError as error:
        raise InputError(f"invalid {what} {quote(text)}: {error.cause}", fix=error.fix) from None


def all_of(conditions: Iterable[str | None]) -> str | None:
    return " && ".join(f"({condition})" for condition in conditions if condition) or None


def constraint_of(typed: Iterable[str], *ours: str | None) -> str | None:
    return all_of([*(expression(text, "constraint") for text in typed), *ours])


def job_id(word: str) -> JobId | None:
    """Read "12" or "12.3". Anything else is no id."""
    cluster, _, index = word.strip().partition(".")
    if not all(part.isascii() and part.isdigit() and len(part) <= LONGEST_NUMBER for part in (cluster, index or "0")):
        return None
    return int(cluster), int(index) if index else None


def id_condition(job: JobId) -> str:
    cluster, index = job
    return f"ClusterId == {cluster}" + ("" if index is None else f" && ProcId == {index}")


def select(words: Iterable[str], constraint: str | None = None) -> dict[str, Any]:
    """Each word names a job, a cluster or an owner."""
    ids: dict[JobId, None] = {}
    owners: dict[str, None] = {}
    for word in words:
        owner = word.strip().partition("@")[0]
        if job := job_id(word):
            ids[job] = None
        elif owner.replace("[", ".").partition(".")[0].lstrip("0123456789+-"):
            owners[owner] = None
        else:
            raise InputError(
                f"{quote(word)} is not a job id or a user's name",
                fix="write CLUSTER or CLUSTER.PROC; qsub's 12.head is 12.0, and its 12[3].head is 12.3",
            )
    return {"ids": list(ids), "owners": list(owners), "constraint": constraint}


def subjects(selection: dict[str, Any]) -> list[Subject]:
    """What each of the results of an `Act` is about."""
    return [*selection["ids"], *selection["owners"]] or [None]


def describe(subject: Subject) -> str:
    """Such as "job 12.3" or "jobs in cluster 12"."""
    if isinstance(subject, tuple):
        cluster, index = subject
        return f"jobs in cluster {cluster}" if index is None else f"job {cluster}.{index}"
    return "jobs" if subject is None else f"jobs of user {one_line(subject)}"

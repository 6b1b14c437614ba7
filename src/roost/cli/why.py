"""`roost why`: show the server's answer as a person reads it. First the cause, then the evidence, then what to type."""

import json
import re
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from roost.client.connection import Connection
from roost.errors import InputError, RoostError, quote
from roost.pbs.ids import JobId, parse_id

WIDEST = 110
BRIEF_TAIL = 3  # Lines of stderr.


def why(arguments: Namespace) -> int:
    job = read_id(arguments.job)
    with Connection() as connection:
        if job.server and not job.belongs_to(name := connection.call("info")["name"]):
            raise RoostError(f"{quote(job.text)} is a job of another server: this pool's is {name}")
        answer = connection.call("why", cluster=job.cluster, index=job.index)
    del answer["rows"]
    print(json.dumps(answer, indent=2) if arguments.json else "\n".join(_report(answer)))
    return 0


def read_id(text: str) -> JobId:
    """An id of either dialect."""
    if match := re.fullmatch(r"(?a)\s*(\d{1,15})\.(\d{1,15})?\s*", text):
        return JobId(int(match[1]), int(match[2]) if match[2] else None, False, "", text)
    try:
        return parse_id(text)
    except InputError:
        fix = "write it as condor_q or qstat shows it, such as 12, 12.3, 12.head or '12[3]'"
        raise InputError(f"{quote(text)} is not a job's id", fix=fix) from None


def causes(answer: dict[str, Any]) -> list[dict[str, Any]]:
    """The parts of an answer that are about a job: its own, unless it is a batch's, and each group's."""
    return ([] if answer["kind"] == "batch" else [answer]) + list(answer["groups"])


def headline(answer: dict[str, Any]) -> str:
    """The cause alone, as a sentence about the job."""
    others = answer.get("jobs", 1) - 1
    subject = "Batch" if answer["kind"] == "batch" else "Job"
    subject += f" {answer['id']}" + (f", like {others:,} more," if others else "")
    cause: str = answer["cause"]
    return subject + (cause[2:] if cause.startswith("It ") else f" is {answer['state']}. {cause}")


def failures(connection: Connection, cluster: int, margin: str = "", *, tails: bool = True) -> Iterator[str]:
    """In brief, for the commands that follow a submission to its end."""
    answer = connection.call("why", cluster=cluster)
    for it in causes(answer):
        if it["state"] in ("failed", "removed"):
            yield from _sentence(headline(it), margin, margin).splitlines()
            if tails and it["stderr"]:
                yield from (f"{margin}  | {line}" for line in it["stderr"]["lines"][-BRIEF_TAIL:])
    yield from _steps(answer, "")
    yield f"To hear more:  roost why {cluster}"


def _report(answer: dict[str, Any]) -> Iterator[str]:
    groups = answer["groups"]
    yield from _told(headline(answer), answer | {"next": []} if groups else answer, "")
    for group in groups:
        such_as = f"job: {group['id']}" if group["jobs"] == 1 else f"jobs, such as {group['id']}"
        yield from ("", f"{group['jobs']:,} {group['state']} {such_as}")
        yield from _told(group["cause"], group, "  ")
    if groups and answer["next"]:
        yield from ("", *_steps(answer, ""))


def _told(cause: str, answer: dict[str, Any], margin: str) -> Iterator[str]:
    yield _sentence(cause, margin, margin)
    for fact in answer["evidence"]:
        yield _sentence(fact, f"{margin}  - ", f"{margin}    ")
    if tail := answer["stderr"]:
        yield f"{margin}The end of its stderr, {tail['path']}:"
        yield from (f"{margin}  | {line}" for line in tail["lines"])
    yield from _steps(answer, margin)


def _steps(answer: dict[str, Any], margin: str) -> list[str]:
    return [f"{margin}{step['purpose']}:  {step['command']}" for step in answer["next"]]


def _sentence(text: str, first: str, later: str) -> str:
    """A pipe gets it on one line, for grep. One that ends in a path or a command gets no full stop."""
    ends_in_words = re.search(r"(?<!\S)[^\s/]*[\w)\"']$", text)
    text += "." if ends_in_words else ""
    if not sys.stdout.isatty():
        return first + text
    width = min(WIDEST, shutil.get_terminal_size().columns)
    return textwrap.fill(
        text, width, initial_indent=first, subsequent_indent=later, break_long_words=False, break_on_hyphens=False
    )

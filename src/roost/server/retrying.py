"""Submitting the failures of a finished submission again, from what the store has kept of it.

A retry's key follows from that of the submission that it retries. So each has at most one, they form a chain, and
asking again never reruns a job that has since succeeded.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

from roost.core import dependencies, rights
from roost.core.ad import JobAd
from roost.core.job import Submission
from roost.core.pool import Caller
from roost.core.repeating import Edits, describe_again
from roost.errors import RefusedError
from roost.protocol import requests
from roost.server import acting
from roost.server.engine import Engine
from roost.server.selecting import Selector
from roost.store.history import History


async def retry(engine: Engine, caller: Caller, request: requests.Retry) -> dict[str, Any]:
    history = engine.store.history
    if (submission := history.submission(request.cluster)) is None:
        raise RefusedError("unknown_job", f"there is no job {request.cluster}")
    rights.require(caller.user == submission.origin.owner, "its owner", "retry a job")
    for later in retries_of(history, submission):
        if JobAd(later.newborn(0)).text("RetryKey") == request.key:  # This very request, sent again.
            return {"cluster": later.cluster}
        submission = later
    _check(submission, caller, request)
    if submission.progress.succeeded == submission.template.size:
        return {"cluster": None}
    ordinals, edits = await _failures(engine, caller, submission)
    description = describe_again(submission, ordinals, edits, {"RetryOf": submission.cluster, "RetryKey": request.key})
    again = requests.Submit(
        version=request.version, key=_next_key(submission), description=description, after=request.after
    )
    return await acting.submit(engine, caller, again)


def retries_of(history: History, submission: Submission) -> Iterator[Submission]:
    while (cluster := history.cluster_with_key(_next_key(submission))) and (later := history.submission(cluster)):
        yield (submission := later)


def _next_key(submission: Submission) -> str:
    return hashlib.sha256(f"retry {submission.cluster} {submission.origin.key}".encode()).hexdigest()


def _check(submission: Submission, caller: Caller, request: requests.Retry) -> None:
    name, progress, origin = submission.cluster, submission.progress, submission.origin
    ad = JobAd(submission.newborn(0))
    unmet = [dependencies.name_of(it) for it in progress.waits_on if not it.met]
    if progress.succeeded + progress.failed < progress.size:
        cause, fix = f"not every job of {name} has ended", f"run `roost wait {name}` or `roost cancel {name}` first"
    elif caller.node != origin.node:
        cause, fix = f"the paths of {name} are those of the node {origin.node}", "retry it there"
    elif origin.description.manager is not None:
        cause, fix = f"{name} is a part of the workflow {origin.description.manager}", "submit that again"
    elif ad.flag("InteractiveJob") or ad.flag("DiscardIwd"):
        cause, fix = f"{name} was interactive, or its spooled files are gone", "submit it again"
    elif unmet and not request.after:
        cause, fix = (
            f"{name} never ran, because it waited for {unmet[0]}",
            "retry that first, and name the retry with --after",
        )
    else:
        return
    raise RefusedError("wrong_state", cause, fix=fix)


async def _failures(engine: Engine, caller: Caller, submission: Submission) -> tuple[list[int], dict[int, Edits]]:
    ordinals, edits = [], dict[int, Edits]()
    selector = Selector(engine, caller, requests.Selection(ids=[(submission.cluster, None)]), "all")
    for job in selector.candidates(submission):
        if not job.succeeded:
            ordinals.append(job.ordinal)
            if job.edits:
                edits[job.ordinal] = job.edits
        if engine.slice_is_over():
            await engine.give_way()
    never_born = range(submission.progress.size, submission.template.size)
    return [*ordinals, *never_born], edits

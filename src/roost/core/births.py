"""Bringing a submission's jobs into the queue.

Usually all are born at once, at the cost of a byte each. They come a few at a time under max_materialize or max_idle,
and a slice at a time if each needs an entry in a log, so that a huge submission holds up nobody.
"""

from roost.core.ad import JobAd
from roost.core.job import Status, Submission
from roost.core.journal import is_logged, write_each
from roost.core.notes import Submitted
from roost.core.pool import Pool, Step

SLICE = 10_000

_NOTED = ("JobBatchName", "DAGNodeName", "SubmitEventUserNotes")


def room_for(submission: Submission) -> int:
    """How many more of its jobs may be born now."""
    progress, description, counts = submission.progress, submission.origin.description, submission.counts
    room = progress.size - progress.born
    if description.max_materialize:
        room = min(room, description.max_materialize - (progress.born - counts[Status.GONE]))
    if description.max_idle:
        room = min(room, description.max_idle - counts[Status.IDLE] - counts[Status.HELD])
    return max(room, 0)


def give_birth(step: Step, submission: Submission) -> None:
    """As many jobs as the submission's limits and this step's share of work allow."""
    progress = submission.progress
    while (room := room_for(submission)) and step.births < SLICE:
        start, layer = progress.born, submission.template.layer_of(progress.born)
        stop = min(start + room, layer.stop)
        if is_logged(layer):
            stop = min(stop, start + SLICE - step.births)
            step.births += stop - start
            write_each(step, submission, range(start, stop), Submitted, attributes=_NOTED)
        progress.born = stop
        extend_statuses(step.pool, submission, stop)
        step.submissions[submission.cluster] = submission
        step.waiting.append((submission, start, stop))
    if room:
        step.pool.overdue[submission.cluster] = submission
    else:
        step.pool.overdue.pop(submission.cluster, None)


def release_unborn(step: Step, submission: Submission) -> None:
    """The submission has been released as a whole, so its later jobs are not born held."""
    if not submission.counts[Status.HELD]:
        submission.progress.released = True
        step.submissions[submission.cluster] = submission


def extend_statuses(pool: Pool, submission: Submission, stop: int) -> None:
    """Give each job up to `stop` the status that it is born with."""
    statuses = submission.statuses
    start = len(statuses)
    while (first := len(statuses)) < stop:
        layer = submission.template.layer_of(first)
        ordinals = range(first, min(stop, layer.stop))
        if len(ordinals) > 1 and JobAd(submission.newborn(first)).varies(["submitonhold"]):
            statuses.extend(_first_status(submission, ordinal) for ordinal in ordinals)
        else:
            statuses.extend(bytes([_first_status(submission, first)]) * len(ordinals))
    for status in (Status.IDLE, Status.HELD):
        pool.count(submission, int(status), statuses.count(status, start))


def _first_status(submission: Submission, ordinal: int) -> Status:
    held = not submission.progress.released and JobAd(submission.newborn(ordinal)).flag("SubmitOnHold")
    return Status.HELD if held else Status.IDLE

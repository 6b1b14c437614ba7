"""Bringing a submission's jobs into the queue: all at once, or a few at a time under max_materialize or max_idle."""

from roost.core.ad import JobAd
from roost.core.job import Status, Submission
from roost.core.journal import Journal
from roost.core.notes import Submitted
from roost.core.pool import Pool, Step


def give_birth(step: Step, submission: Submission) -> None:
    """As many jobs as the submission's limits now allow."""
    progress, description = submission.progress, submission.origin.description
    room = progress.size - progress.born
    if description.max_materialize:
        room = min(room, description.max_materialize - (progress.born - submission.counts[Status.GONE]))
    if description.max_idle:
        room = min(room, description.max_idle - submission.counts[Status.IDLE] - submission.counts[Status.HELD])
    if room <= 0:
        return
    start, stop = progress.born, progress.born + room
    progress.born = stop
    extend_statuses(step.pool, submission, stop)
    step.submissions[submission.cluster] = submission
    step.waiting.append((submission, start, stop))
    for layer in submission.template.layers:
        for ordinal in range(max(start, layer.start), min(stop, layer.stop)) if layer.has("userlog") else ():
            job = submission.job(ordinal)
            ad = JobAd(job)
            facts = ad.text("JobBatchName"), ad.text("DAGNodeName"), ad.text("SubmitEventUserNotes")
            Journal(step, job).write(Submitted, *facts)


def extend_statuses(pool: Pool, submission: Submission, stop: int) -> None:
    """Give each job up to `stop` the status that it is born with."""
    statuses = submission.statuses
    start = len(statuses)
    while (ordinal := len(statuses)) < stop:
        layer = submission.template.layer_of(ordinal)
        ad = JobAd(submission.newborn(ordinal))
        status = Status.HELD if ad.flag("SubmitOnHold") else Status.IDLE
        alike = not ad.varies(["submitonhold"])
        statuses.extend(bytes([status]) * (min(stop, layer.stop) - ordinal if alike else 1))
    for status in (Status.IDLE, Status.HELD):
        pool.count(submission, int(status), statuses.count(status, start))

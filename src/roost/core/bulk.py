"""Dealing with a submission's untouched jobs all at once, since they differ only in what their template says."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator

from roost.classad.effort import EFFORT
from roost.core import lifecycle
from roost.core.ad import JobAd
from roost.core.job import Job, Status, Submission
from roost.core.journal import is_logged, write_each
from roost.core.notes import Aborted
from roost.core.pool import Pool, Step
from roost.core.template import Layer

SHORTEST_RUN = 100  # Fewer jobs than this are not worth a shared record.
LONGEST_LOGGED_RUN = 10_000
SIFTING_STEPS = 200_000  # Past this, each job is left to the caller, who can give way between them.

_WAITING = (Status.IDLE, Status.HELD)
_RUNS = re.compile(b"%c{%d,}|%c{%d,}" % (Status.IDLE, SHORTEST_RUN, Status.HELD, SHORTEST_RUN))

# Attributes that make a job's end its own affair.
_PARTICULAR = ("mailon", "leavejobinqueue", "discardiwd")


def sift(submission: Submission, names: Collection[str], matters: Callable[[Job], bool]) -> Iterator[Job]:
    """The jobs in the queue, in order, less untouched ones for which `matters` is sure to be false.

    `names` are the attributes that `matters` reads. The queue may change between one job and the next.
    """
    if len(submission.statuses) < SHORTEST_RUN:
        yield from submission.queued()
        return
    touched, steps = sorted(submission.jobs), 0
    for layer in submission.template.layers:
        samples = [submission.newborn(layer.start, status) for status in _WAITING if submission.counts[status]]
        before = EFFORT.spent
        in_doubt = samples and (steps > SIFTING_STEPS or JobAd(samples[0]).varies(names) or any(map(matters, samples)))
        steps += EFFORT.spent - before
        if in_doubt:
            yield from submission.queued(layer.start, layer.stop)
        else:
            own = touched[bisect_left(touched, layer.start) : bisect_left(touched, layer.stop)]
            yield from (submission.jobs[ordinal] for ordinal in own if ordinal in submission.jobs)


def removable_runs(pool: Pool, submission: Submission) -> Iterator[range]:
    """Long runs of untouched jobs that one record can stand for. Call it once no touched job is idle or held."""
    for layer in submission.template.layers:
        start = layer.start
        while _ends_plainly(submission, layer):
            stop = min(layer.stop, start + LONGEST_LOGGED_RUN) if is_logged(layer) else layer.stop
            run = _find_run(submission.statuses, start, stop)
            if run and submission.cluster not in pool.dependents and not any(it in run for it in submission.jobs):
                yield run
            if (start := run.stop if run else stop) >= layer.stop:
                break


def remove_run(step: Step, submission: Submission, run: range, reason: str) -> None:
    job = submission.job(run.start)
    if is_logged(job.layer):
        write_each(step, submission, run, Aborted, reason)
    step.pool.set_statuses(submission, run, Status.GONE)
    submission.progress.failed += len(run)
    job.mark_removed(reason)
    job.entered_at = job.finished_at = step.now
    job.gone = True
    step.runs.append((job, len(run)))
    step.submissions[submission.cluster] = submission
    lifecycle.close_if_over(step.pool, submission)


def _find_run(statuses: bytearray, start: int, stop: int) -> range:
    """A match holds on to the bytes, which could then not grow, so it must not outlive this call."""
    return range(*found.span()) if (found := _RUNS.search(statuses, start, stop)) else range(0)


def _ends_plainly(submission: Submission, layer: Layer) -> bool:
    plain = all(name not in layer.varying and not layer.fixed.get(name) for name in _PARTICULAR)
    return plain and not JobAd(submission.newborn(layer.start)).varies(["linger"])

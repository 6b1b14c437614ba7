"""Submissions that wait for other jobs.

A dependency is judged from a tally, and one job is a tally of one, so jobs and arrays, queued or long finished, all
take the same path.
"""

from collections.abc import Callable, Iterator

from msgspec import Struct

from roost.core.description import Dependency
from roost.core.job import Job, Progress, Submission
from roost.core.pool import Pool, Step
from roost.errors import RefusedError

# Finds what has left the queue: a job, or with no index a whole submission.
Past = Callable[[int, int | None], Job | Progress | None]


class Tally(Struct):
    size: int
    started: int
    succeeded: int
    failed: int


def tally(subject: Job | Progress) -> Tally:
    if isinstance(subject, Progress):
        return Tally(subject.size, subject.started, subject.succeeded, subject.failed)
    finished = subject.finished_at is not None
    return Tally(
        1, int(subject.starts > 0), int(finished and subject.succeeded), int(finished and not subject.succeeded)
    )


def _verdict(dependency: Dependency, subject: Job | Progress) -> bool | None:
    """True if it is met, False if it never can be, and None until then."""
    so_far = tally(subject)
    ended = so_far.succeeded + so_far.failed
    have = ended if dependency.until == "ended" else getattr(so_far, dependency.until)
    # An array has failed if any of its jobs has, so one failure is enough once all have ended.
    any_failure = dependency.until == "failed" and dependency.count is None
    if any_failure:
        return None if ended < so_far.size else have > 0
    wanted = dependency.count or so_far.size
    if not wanted:  # It was removed before any of its jobs was born.
        return dependency.until == "ended"
    if have >= wanted:
        return True
    return False if have + (so_far.size - ended) < wanted else None


def _subject(pool: Pool, dependency: Dependency, past: Past) -> Job | Progress | None:
    submission = pool.submissions.get(dependency.cluster)
    if submission is None:
        return past(dependency.cluster, dependency.index)
    if dependency.index is None:
        return submission.progress
    ordinal = submission.template.ordinal_of(dependency.index)
    if ordinal is not None and ordinal >= len(submission.statuses):
        return Progress(size=1, failed=int(ordinal >= submission.progress.size))  # Not born yet, or never to be.
    return pool.find(dependency.cluster, dependency.index) or past(dependency.cluster, dependency.index)


def settle(pool: Pool, wanted: list[Dependency], past: Past) -> Dependency | None:
    """Mark those that are met already, and return one that never can be. Refuses any on an unknown job."""
    hopeless = None
    for dependency in wanted:
        subject = _subject(pool, dependency, past)
        if subject is None:
            raise RefusedError("bad_dependency", f"there is no job {name_of(dependency)} to wait for")
        verdict = _verdict(dependency, subject)
        dependency.met = verdict is True
        hopeless = dependency if verdict is False else hopeless
    return hopeless


def refuse_cycle(pool: Pool, waiters: set[int], wanted: list[Dependency]) -> None:
    """Refuse to let these clusters wait for anything that waits for them."""
    seen: set[int] = set()
    frontier = list(wanted)
    while frontier:
        dependency = frontier.pop()
        if dependency.met or dependency.cluster in seen:
            continue
        if dependency.cluster in waiters:
            raise RefusedError("bad_dependency", f"job {dependency.cluster} would end up waiting for itself")
        seen.add(dependency.cluster)
        if submission := pool.submissions.get(dependency.cluster):
            frontier += submission.progress.waits_on


def register(pool: Pool, submission: Submission) -> None:
    for dependency in submission.progress.waits_on:
        if not dependency.met:
            pool.dependents.setdefault(dependency.cluster, set()).add(submission.cluster)


def review(step: Step, job: Job) -> Iterator[tuple[Submission, Dependency]]:
    """The job has started or ended. Free those that waited for this, and yield those that now wait in vain."""
    return _review(step, job.submission, lambda index: job if index == job.index else None)


def review_unborn(step: Step, submission: Submission) -> Iterator[tuple[Submission, Dependency]]:
    """The jobs that were yet to be born never will be, and count as removed."""

    def unborn(index: int) -> Progress | None:
        ordinal = submission.template.ordinal_of(index)
        return Progress(size=1, failed=1) if ordinal is not None and ordinal >= submission.progress.size else None

    return _review(step, submission, unborn)


def _review(
    step: Step, changed: Submission, news_of: Callable[[int], Job | Progress | None]
) -> Iterator[tuple[Submission, Dependency]]:
    pool = step.pool
    for waiter in sorted(pool.dependents.get(changed.cluster, ())):
        if (submission := pool.submissions.get(waiter)) is None:
            continue
        for dependency in submission.progress.waits_on:
            if dependency.cluster != changed.cluster or dependency.met:
                continue
            subject = changed.progress if dependency.index is None else news_of(dependency.index)
            verdict = None if subject is None else _verdict(dependency, subject)
            if verdict:
                dependency.met = True
                step.submissions[waiter] = submission
                if not submission.awaits_others:
                    step.wake(submission)
            elif verdict is False:
                yield submission, dependency


def name_of(dependency: Dependency) -> str:
    return f"{dependency.cluster}" if dependency.index is None else f"{dependency.cluster}.{dependency.index}"

"""How many jobs may run at once. Queues, users, arrays and concurrency limits are all counted in this one way.

A job always counts against every limit that could apply to it, so a limit set later starts from the true figure.
"""

from collections.abc import Iterator

from roost.core.ad import JobAd
from roost.core.job import Job
from roost.core.pool import Limit, Pool


def concurrency_of(ad: JobAd) -> dict[str, float]:
    amounts = {}
    for item in ad.text("ConcurrencyLimits").lower().replace(",", " ").split():
        name, _, amount = item.partition(":")
        amounts[name] = float(amount) if amount.replace(".", "", 1).isdecimal() else 1
    return amounts


def limits_of(job: Job, concurrency: dict[str, float]) -> Iterator[tuple[Limit, float]]:
    owner, queue = job.submission.origin.owner, JobAd(job).text("JobQueue")
    yield ("pool",), 1
    yield ("user", owner), 1
    yield ("queue", queue), 1
    yield ("queue user", queue, owner), 1
    yield ("array", str(job.submission.cluster)), 1
    for name, amount in concurrency.items():
        yield ("concurrency", name), amount


def capacity(pool: Pool, limit: Limit) -> float | None:
    match limit:
        case ("pool",):
            return pool.ledger.rules.max_running
        case ("user", _):
            return pool.ledger.rules.max_user_running
        case ("queue", queue):
            return pool.ledger.queues[queue].max_running
        case ("queue user", queue, _):
            return pool.ledger.queues[queue].max_user_running
        case ("array", cluster):
            submission = pool.submissions.get(int(cluster))
            return submission.progress.max_running if submission else None
        case _:
            limits, name = pool.site.concurrency_limits, limit[1]
            return next((limits[key] for key in (name, f"{name.partition('.')[0]}.*", "*") if key in limits), None)

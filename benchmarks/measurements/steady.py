"""The last jobs of a long run should go as fast as the first."""

import time

from benchmarks.bench import CORES, Bench
from benchmarks.pool import TRUE, running_pool
from benchmarks.race import RATE
from benchmarks.results import AS_FAST, Figure, Goal, Result

STRETCHES = 12


def measure(bench: Bench) -> Result:
    stretch = bench.scaled(1_000, least=20)
    firsts, lasts = zip(*bench.repeat(lambda: _rates(stretch), 3), strict=True)
    first, last = Figure(f"first {stretch:,}", RATE, [*firsts]), Figure(f"last {stretch:,}", RATE, [*lasts])
    return Result(
        f"One submission of {stretch * STRETCHES:,} /bin/true jobs.",
        [first, last],
        [Goal("last / first", last / first, "x", "at least", AS_FAST)],
    )


def _rates(stretch: int) -> tuple[float, float]:
    jobs = stretch * STRETCHES
    with running_pool() as pool, pool.connect() as connection:

        def ended_at(index: int) -> float:
            connection.call("wait", cluster=cluster, index=index)
            return time.perf_counter()

        def rate_from(index: int) -> float:
            began = ended_at(index)
            return (stretch - 1) / (ended_at(index + stretch - 1) - began)

        pool.run_jobs(TRUE, CORES)
        cluster = connection.call("submit", description=pool.describe(f"{TRUE}queue {jobs}"))["cluster"]
        rates = rate_from(0), rate_from(jobs - stretch)
        pool.await_events("succeeded", jobs)
        pool.check_success(jobs)
    return rates

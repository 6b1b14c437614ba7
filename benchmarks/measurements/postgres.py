"""A store in PostgreSQL: the job rate beside SQLite's, and how long the pool is without a leader."""

import contextlib
import os
import signal
import time
from functools import partial

from benchmarks.bench import CORES, Bench
from benchmarks.pool import TRUE, Pool, cores, running_pool
from benchmarks.processes import wait_until
from benchmarks.race import RATE
from benchmarks.results import Figure, Goal, Result

FAULTS = {"kill -9": signal.SIGKILL, "a freeze": signal.SIGSTOP}


def measure(bench: Bench) -> Result:
    from tests.support import postgres  # It needs psycopg, which the other measurements do not.

    if not postgres.programs():
        return Result("Not measured: PostgreSQL's server is not installed.")
    jobs = bench.scaled(5_000)
    with contextlib.closing(postgres.Server(durable=True)) as server:
        trials = {"SQLite": partial(_rate, jobs), "PostgreSQL": lambda: _rate(jobs, f"--store={server.new_database()}")}
        sqlite, theirs = (Figure(name, RATE, rates) for name, rates in bench.alternate(trials, 3).items())
        with running_pool(*cores(CORES), store := f"--store={server.new_database()}") as pool:
            pool.add_node("standby", "up", "--no-worker", store)
            pauses = bench.alternate({name: partial(_takeover_s, pool, it) for name, it in FAULTS.items()}, 3)
    takeovers = [Figure(f"takeover after {name}", "s", samples) for name, samples in pauses.items()]
    return Result(
        f"{jobs:,} /bin/true jobs on {CORES} cores, which PostgreSQL shares, with fsync on. A takeover lasts from the "
        "signal to the leading server until another has answered a request.",
        [sqlite, theirs, *takeovers],
        [
            Goal("PostgreSQL / SQLite", theirs / sqlite, "x", "at least", 0.5),
            Goal("slowest takeover", max(max(it.samples) for it in takeovers), "s", "at most", 10),
        ],
        baseline=sqlite,
    )


def _rate(jobs: int, *flags: str) -> float:
    with running_pool(*cores(CORES), *flags) as pool:
        pool.run_jobs(TRUE, CORES)
        return jobs / pool.run_jobs(TRUE, jobs)


def _takeover_s(pool: Pool, number: int) -> float:
    wait_until("a standby", lambda: any(it["role"] == "standby" for it in pool.info()["failover"]["servers"]))
    pid, began = pool.server_pid, time.perf_counter()
    os.kill(pid, number)
    try:
        wait_until("another leader", lambda: pool.server_pid != pid)
        return time.perf_counter() - began
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)

"""Short jobs behind a million that no machine can run, while clients poll."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.bench import CORES, Bench
from benchmarks.pool import TRUE, Pool, running_pool
from benchmarks.race import RATE
from benchmarks.results import Figure, Goal, Result, expect

CLIENTS = 10
POLL_S = 2  # As `watch condor_q` does.


def measure(bench: Bench) -> Result:
    jobs, shapes, each = bench.scaled(5_000), bench.scaled(1_000), 1_000
    with running_pool() as empty, running_pool() as crowded:
        with crowded.connect() as connection:
            for shape in range(shapes):
                text = f"executable = /bin/true\nrequest_memory = {128 + shape}\nrequirements = Rack =?= {shape}\n"
                connection.call("submit", description=crowded.describe(f"{text}queue {each}"))
        for pool in (empty, crowded):
            pool.run_jobs(TRUE, CORES)
        trials = {
            "empty queue": partial(_rate, empty, jobs, clients=0),
            "empty queue, polled": partial(_rate, empty, jobs, CLIENTS),
            "crowded queue, polled": partial(_rate, crowded, jobs, CLIENTS),
        }
        figures = [Figure(name, RATE, rates) for name, rates in bench.alternate(trials, 3).items()]
        expect("jobs that still wait", crowded.totals()["idle"], shapes * each)
    return Result(
        f"{jobs:,} /bin/true jobs behind {shapes * each:,} unmatchable ones, in {shapes:,} submissions of as many "
        f"shapes. {CLIENTS} clients each run condor_q every {POLL_S} s, on the same cores.",
        figures,
        [Goal("crowded and polled / empty", figures[-1] / figures[0], "x", "at least", 0.5, 0.9)],
        baseline=figures[0],
    )


def _rate(pool: Pool, jobs: int, clients: int) -> float:
    with _polling(pool, clients):
        return jobs / pool.run_jobs(TRUE, jobs)


@contextlib.contextmanager
def _polling(pool: Pool, clients: int) -> Iterator[None]:
    over = threading.Event()

    def poll(pause_s: float) -> None:
        while not over.wait(pause_s):
            pool.run("condor_q")
            pause_s = POLL_S

    with ThreadPoolExecutor(CLIENTS) as threads:
        try:
            pollers = [threads.submit(poll, POLL_S * place / clients) for place in range(clients)]
            yield
        finally:
            over.set()
    for poller in pollers:
        poller.result()

"""Jobs that were submitted one by one should behave as well as one large submission."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from benchmarks.bench import Bench
from benchmarks.pool import LISTEN, NO_WORKER, TRUE, Pool, running_pool
from benchmarks.processes import memory_mb, seconds, stopwatch
from benchmarks.race import RATE
from benchmarks.results import FLAT, Figure, Goal, Result, expect

CONNECTIONS = 8
WORKERS, CPUS = 4, 16
LISTINGS = ("condor_q -totals", "condor_q", "condor_q -nobatch")
UNITS = {"submitted": RATE, **dict.fromkeys(LISTINGS, "s"), "restart": "s", "dispatched": RATE, "server's peak": "MB"}


def measure(bench: Bench) -> Result:
    jobs = bench.scaled(100_000 // CONNECTIONS) * CONNECTIONS
    lives = bench.alternate({"as one": partial(_life, 1, jobs), "separate": partial(_life, jobs, 1)}, 1)
    figures = {
        (step, way): Figure(f"{step}, {way}", unit, [life[step] for life in lives[way]])
        for step, unit in UNITS.items()
        for way in lives
    }
    ratios = {step: figures[step, "separate"] / figures[step, "as one"] for step in UNITS}
    by_row = figures["condor_q", "separate"] / figures["condor_q -nobatch", "as one"]
    return Result(
        f"{jobs:,} jobs, submitted as one or separately over {CONNECTIONS} open connections; after a restart, "
        "stand-in workers finish them. Each job has an argument of its own. A plain `condor_q` prints a row for each "
        "submission, so it is judged against as many rows of `-nobatch`. The other bounds are those for a crowded "
        "queue and for a million jobs.",
        list(figures.values()),
        [
            Goal("dispatched, separate / as one", ratios["dispatched"], "x", "at least", 0.5, 0.9),
            Goal("condor_q -totals, separate / as one", ratios["condor_q -totals"], "x", "at most", 3),
            Goal("condor_q, separate / condor_q -nobatch, as one", by_row, "x", "at most", 3, FLAT),
            Goal("server's peak, separate", figures["server's peak", "separate"].median, "MB", "at most", 500, 150),
        ],
    )


def _life(submissions: int, each: int) -> dict[str, float]:
    jobs, found = submissions * each, {}
    with running_pool(NO_WORKER, LISTEN) as pool:
        description = pool.describe(f"{TRUE}queue {each}")
        found["submitted"] = jobs / seconds(lambda: _submit(pool, description, submissions))
        first_peak_mb = memory_mb(pool.server_pid, peak=True)
        for listing in LISTINGS:
            with stopwatch() as watch:
                expect(f"idle jobs in {listing}", pool.totals(*listing.split()[1:])["idle"], jobs)
            found[listing] = watch.seconds
        found["restart"] = seconds(lambda: pool.run("roost", "restart"))
        stand_ins = pool.add_stand_ins(WORKERS, CPUS, finish=True)
        with stopwatch() as watch:
            pool.await_events("succeeded", jobs)
        found["dispatched"] = jobs / watch.seconds
        found["server's peak"] = max(first_peak_mb, memory_mb(pool.server_pid, peak=True))
        expect("tasks that reached the workers", stand_ins.tasks_started(), jobs)
        pool.check_success(jobs)
    return found


def _submit(pool: Pool, description: dict[str, Any], submissions: int) -> None:
    tickets = list(range(submissions))

    def keep_submitting(place: int) -> None:
        with pool.connect() as connection:
            while place < len(tickets):
                own = {"Args": {"text": f"{place} {{index}}"}}
                connection.call("submit", description=description | {"ad": description["ad"] | own})
                place += CONNECTIONS

    with ThreadPoolExecutor(CONNECTIONS) as threads:
        try:
            list(threads.map(keep_submitting, range(CONNECTIONS)))
        finally:
            tickets.clear()  # After Ctrl-C, this ends the threads.

"""What a large pool's running jobs cost the server."""

import time

from benchmarks.bench import Bench
from benchmarks.pool import LISTEN, NO_WORKER, TRUE, running_pool
from benchmarks.processes import cpu_s, memory_mb, stopwatch
from benchmarks.results import Figure, Goal, Result, expect

CPUS = 100


def measure(bench: Bench) -> Result:
    workers, rest_s = bench.scaled(1_000), bench.scaled(10, least=1)
    rounds = bench.repeat(lambda: _fill(workers, rest_s), 1)
    figures = [Figure(label, unit, [found[label, unit] for found in rounds]) for label, unit in rounds[0]]
    return Result(
        f"{workers * CPUS:,} jobs run on {workers:,} stand-in workers, each with its own TLS connection.",
        figures,
        [Goal("memory for each job, workers included", figures[0].median, "kB", "at most", 5, 2)],
    )


def _fill(workers: int, rest_s: float) -> dict[tuple[str, str], float]:
    jobs = workers * CPUS
    with running_pool(NO_WORKER, LISTEN) as pool:
        server = pool.server_pid
        empty_mb = memory_mb(server)
        stand_ins = pool.add_stand_ins(workers, CPUS, finish=False)
        joined_mb = memory_mb(server)
        with stopwatch() as filling:
            pool.submit(f"{TRUE}arguments = $(Process)\nqueue {jobs}")
            pool.await_events("started", jobs)
        busy_s = cpu_s(server)
        time.sleep(rest_s)
        busy_s, full_mb = cpu_s(server) - busy_s, memory_mb(server)
        expect("running jobs", pool.totals()["running"], jobs)
        expect("tasks that reached the workers", stand_ins.tasks_started(), jobs)
        pool.check_log(submitted=jobs, started=jobs)
    return {
        ("server's growth, workers included", "kB/job"): (full_mb - empty_mb) * 1000 / jobs,
        ("growth for the jobs alone", "kB/job"): (full_mb - joined_mb) * 1000 / jobs,
        ("growth for each worker", "kB"): (joined_mb - empty_mb) * 1000 / workers,
        ("server's memory in all", "MB"): full_mb,
        ("from submit until all run", "s"): filling.seconds,
        ("server's CPU while they run", "%"): 100 * busy_s / rest_s,
    }

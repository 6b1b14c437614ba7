"""A long listing should stream, and stall no one else."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.bench import Bench
from benchmarks.pool import NO_WORKER, Pool, running_pool
from benchmarks.processes import hear, memory_mb, seconds
from benchmarks.results import Figure, Goal, Result, expect

PAUSE_S = 0.01
UNNOTICED_MS = 100
LONGEST_WAIT = "another client's longest wait"
FIRST_ROW = "until the first row"


def measure(bench: Bench) -> Result:
    jobs = bench.scaled(200_000)
    rounds = bench.repeat(lambda: _list(jobs), 1)
    figures = {label: Figure(label, unit, [found[label, unit] for found in rounds]) for label, unit in rounds[0]}
    return Result(
        f"`condor_q -af` lists {jobs:,} jobs, while another client asks for the totals every {PAUSE_S} s.",
        list(figures.values()),
        [
            Goal(FIRST_ROW, figures[FIRST_ROW].median, "ms", "at most", 5 * UNNOTICED_MS, UNNOTICED_MS),
            Goal(LONGEST_WAIT, figures[LONGEST_WAIT].median, "ms", "at most", UNNOTICED_MS),
        ],
    )


def _list(jobs: int) -> dict[tuple[str, str], float]:
    with running_pool(NO_WORKER) as pool:
        pool.submit(f"executable = /bin/true\narguments = item-$(Process)\nqueue {jobs}")
        before_mb = memory_mb(pool.server_pid, peak=True)
        with ThreadPoolExecutor(1) as thread, pool.connect() as connection:
            reading, waits = thread.submit(_read, pool, jobs), list[float]()
            while not (waits and reading.done()):
                waits.append(seconds(lambda: connection.call("info")))
                time.sleep(PAUSE_S)
        first_s, all_s = reading.result()
        return {
            (FIRST_ROW, "ms"): first_s * 1000,
            ("listed", "rows/s"): jobs / all_s,
            (LONGEST_WAIT, "ms"): max(waits) * 1000,
            ("growth of the server's peak", "MB"): memory_mb(pool.server_pid, peak=True) - before_mb,
        }


def _read(pool: Pool, jobs: int) -> tuple[float, float]:
    began = time.perf_counter()
    with pool.shell.start("condor_q", "-af", "ProcId", "JobStatus", "Args") as process:
        expect("the first row", hear(process), "0 1 item-0")
        first_s = time.perf_counter() - began
        for index in range(1, jobs):
            expect("a row", hear(process), f"{index} 1 item-{index}")
        expect("condor_q's exit status", process.wait(), 0)
    return first_s, time.perf_counter() - began

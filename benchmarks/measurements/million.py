"""A million queued jobs: memory, and how times grow from a tenth as many."""

from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks.bench import Bench
from benchmarks.pool import LOG, NO_WORKER, Pool, running_pool
from benchmarks.processes import memory_mb, program, seconds, wait_until
from benchmarks.results import FLAT, Figure, Goal, Result, expect

GROWTH = {"submit": 12, "restart": 12, "condor_rm -all": 12, "condor_q": 3, "condor_history ID": 3}
MEMORY = ("server's peak", "condor_submit's peak")
QUERIES = 7


@dataclass(frozen=True)
class Kind:
    name: str
    items: bool  # From an item file and with a user log, or else by count and with none.


BY_COUNT = Kind("by count, no log", items=False)
FROM_ITEMS = Kind("item file, with log", items=True)


def measure(bench: Bench, kind: Kind) -> Result:
    few, many = sizes = bench.scaled(100_000), bench.scaled(100_000) * 10
    lives = bench.alternate({jobs: partial(_life_of_a_queue, kind, jobs) for jobs in sizes}, 1 if kind.items else 3)
    result = Result(f"{few:,} and {many:,} jobs ({kind.name}) are queued with no worker, and removed after a restart.")
    for step, must in GROWTH.items():
        small, large = (Figure(f"{step}, {jobs:,}", "s", [life[step] for life in lives[jobs]]) for jobs in sizes)
        aim = None if kind.items and must == GROWTH["submit"] else FLAT
        result.figures += [small, large]
        result.goals.append(Goal(f"growth of {step}", large / small, "x", "at most", must, aim))
    for name in MEMORY:
        result.figures.append(peak := Figure(f"{name}, {many:,}", "MB", [life[name] for life in lives[many]]))
        result.goals.append(Goal(f"{name} memory", peak.median, "MB", "at most", 500, 150))
    return result


def _life_of_a_queue(kind: Kind, jobs: int) -> dict[str, float]:
    found = {}
    with running_pool(NO_WORKER) as pool:
        *said, weight = pool.run(*program("weigh", "condor_submit", pool.write(_text(pool, kind, jobs)))).splitlines()
        expect("condor_submit's answer", said[-1], f"{jobs} job(s) submitted to cluster 1.")
        found["submit"], peak_kb = map(float, weight.split())
        found["condor_submit's peak"] = peak_kb / 1000

        def see_all() -> None:
            expect("idle jobs", pool.totals()["idle"], jobs)

        def find_in_history() -> None:
            index = jobs // 2
            row = pool.run("condor_history", f"1.{index}", "-af", "JobStatus", "Args").split()
            expect("the job in history", row, ["3", *(_row(index).split() if kind.items else [str(index)])])

        def remove_all() -> None:
            pool.run("condor_rm", "-all")
            wait_until("the queue to empty", lambda: not any(pool.info()["counts"].values()))
            if kind.items:
                pool.await_events("removed", jobs)

        found["condor_q"] = median(seconds(see_all) for _ in range(QUERIES))
        first_peak_mb = memory_mb(pool.server_pid, peak=True)
        found["restart"] = seconds(lambda: pool.run("roost", "restart")) + seconds(see_all)
        found["condor_rm -all"] = seconds(remove_all)
        found["condor_history ID"] = median(seconds(find_in_history) for _ in range(QUERIES))
        found["server's peak"] = max(first_peak_mb, memory_mb(pool.server_pid, peak=True))
        if kind.items:
            pool.check_log(submitted=jobs, removed=jobs)
    return found


def _text(pool: Pool, kind: Kind, jobs: int) -> str:
    if not kind.items:
        return f"executable = /bin/true\narguments = $(Process)\nqueue {jobs}"
    with open(pool.folder / "items", "w") as file:
        file.writelines(f"{_row(index)}\n" for index in range(jobs))
    return f"executable = /bin/true\narguments = $(sample) $(seed)\nlog = {LOG}\nqueue sample, seed from items"


def _row(index: int) -> str:
    return f"samples/{index:07}.dat {index * 7919 % 100_003}"

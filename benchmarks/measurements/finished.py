"""The server's memory over a million finished jobs, and how fast it can feed workers that take no time."""

from benchmarks.bench import Bench
from benchmarks.pool import LISTEN, NO_WORKER, TRUE, running_pool
from benchmarks.processes import memory_mb, stopwatch
from benchmarks.race import RATE, Costs
from benchmarks.results import FLAT, Figure, Goal, Result, expect

WAVES = 20
EARLY = 2  # By the end of this wave the caches are full.
WORKERS, CPUS = 8, 16


def measure(bench: Bench) -> Result:
    wave, costs, rates = bench.scaled(1_000_000 // WAVES), Costs(), list[float]()
    rounds = bench.repeat(lambda: _memory_after_each(wave, costs, rates), 1)
    early, late = (
        Figure(f"server after {waves * wave:,} jobs", "MB", [sizes[waves - 1] for sizes in rounds])
        for waves in (EARLY, WAVES)
    )
    return Result(
        f"{WAVES} submissions of {wave:,} jobs, which {WORKERS} stand-in workers of {CPUS} cores end at once.",
        [early, late, Figure("submitted, finished and logged", RATE, rates), *costs.figures()],
        [Goal("memory, late / early", late / early, "x", "at most", FLAT)],
    )


def _memory_after_each(wave: int, costs: Costs, rates: list[float]) -> list[float]:
    def run_wave() -> float:
        with stopwatch() as watch:
            pool.submit(f"{TRUE}arguments = $(Process)\nqueue {wave}")
            pool.await_events("succeeded", wave)
        return wave / watch.seconds

    sizes_mb = []
    with running_pool(NO_WORKER, LISTEN) as pool:
        stand_ins = pool.add_stand_ins(WORKERS, CPUS, finish=True)
        for _ in range(WAVES):
            rates.append(costs.charge(pool, wave, run_wave))
            pool.check_success(wave)
            sizes_mb.append(memory_mb(pool.server_pid))
        expect("tasks that reached the workers", stand_ins.tasks_started(), WAVES * wave)
    return sizes_mb

"""How well short jobs keep many cores busy."""

from benchmarks.bench import Bench
from benchmarks.race import ROOST, Costs, Work, race
from benchmarks.results import Figure, Goal, Result

SLOTS = 16
JOB_S = 0.1


def measure(bench: Bench) -> Result:
    work = Work(["/bin/sleep", str(JOB_S)], bench.scaled(2_000 // SLOTS) * SLOTS, SLOTS)
    shares = {
        name: Figure(name, "%", [100 * rate * JOB_S / SLOTS for rate in rates.samples], rates.note)
        for name, rates in race(bench, work, Costs(), repeats=1, same_slots=True).items()
    }
    return Result(
        f"{work.jobs:,} jobs that sleep {JOB_S} s, on {SLOTS} declared cores: the ideal time over the time taken.",
        list(shares.values()),
        [Goal("Roost's share of the ideal", shares[ROOST].median, "%", "at least", 95, 99)],
    )

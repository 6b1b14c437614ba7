"""Jobs that do nothing, against every peer."""

from benchmarks.bench import CORES, Bench
from benchmarks.peers import Scheduler
from benchmarks.peers.xargs import Xargs
from benchmarks.race import ROOST, Costs, Work, race
from benchmarks.results import Goal, Result


def measure(bench: Bench) -> Result:
    work, costs = Work(["/bin/true"], bench.scaled(5_000), CORES), Costs()
    rates = race(bench, work, costs, repeats=3, same_slots=False)
    goals = [Goal("Roost / xargs", rates[ROOST] / rates[Xargs.name], "x", "at least", 0.6, 1.0)]
    goals += [
        Goal(f"Roost / {peer.name}", rates[ROOST] / rates[peer.name], "x", "at least", 1.0)
        for peer in bench.peers
        if isinstance(peer, Scheduler)
    ]
    method = f"{work.jobs:,} /bin/true jobs on {CORES} cores, from condor_submit to the return of condor_wait."
    return Result(method, [*rates.values(), *costs.figures()], goals, baseline=rates[Xargs.name])

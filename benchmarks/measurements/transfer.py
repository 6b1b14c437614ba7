"""Jobs that each run in a scratch folder and send an output file back."""

from functools import partial

from benchmarks.bench import CORES, Bench
from benchmarks.peers.xargs import Xargs
from benchmarks.pool import LOG, running_pool
from benchmarks.race import RATE, ROOST, Costs, Work, peer_rate
from benchmarks.results import Figure, Goal, Result, expect

JOB = f"""
executable = /bin/echo
arguments = $(Process)
output = out.$(Process)
log = {LOG}
should_transfer_files = YES
"""


def measure(bench: Bench) -> Result:
    jobs, costs = bench.scaled(5_000), Costs()
    trials = {
        ROOST: partial(_rate, f"{JOB}transfer_executable = false", jobs, costs),
        "Roost sending the program too": partial(_rate, JOB, jobs, Costs()),
        Xargs.name: partial(peer_rate, Xargs(), Work(["/bin/true"], jobs, CORES)),
    }
    roost, with_program, xargs = (Figure(name, RATE, rates) for name, rates in bench.alternate(trials, 3).items())
    return Result(
        f"{jobs:,} /bin/echo jobs in scratch folders, each sending its output back; xargs runs plain /bin/true.",
        [roost, with_program, xargs, *costs.figures()],
        [Goal(f"{it.label} / xargs", it / xargs, "x", "at least", 0.25, 0.5) for it in (roost, with_program)],
        baseline=xargs,
    )


def _rate(text: str, jobs: int, costs: Costs) -> float:
    with running_pool() as pool:
        pool.run_jobs(f"{text}\noutput = warm-up", CORES)
        taken_s = costs.charge(pool, jobs, lambda: pool.run_jobs(text, jobs))
        outputs = {path.name: path.read_text() for path in pool.folder.glob("out.*")}
        expect("the output files", outputs, {f"out.{index}": f"{index}\n" for index in range(jobs)})
    return jobs / taken_s

"""Give Roost and each peer the same command to run many times, in turns. Each turn has a fresh, warmed-up system."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from benchmarks.bench import CORES, Bench
from benchmarks.peers import Peer
from benchmarks.pool import LOG, Pool, cores, running_pool
from benchmarks.results import Figure

ROOST = "Roost"
RATE = "jobs/s"


@dataclass
class Work:
    command: Sequence[str]
    jobs: int
    slots: int

    @property
    def submit_text(self) -> str:
        return f"executable = {self.command[0]}\narguments = {' '.join(self.command[1:])}\nlog = {LOG}\n"


class Costs:
    """The CPU time that each of Roost's processes spends on a job."""

    def __init__(self) -> None:
        self._by_role: dict[str, list[float]] = {}

    def charge(self, pool: Pool, jobs: int, action: Callable[[], float]) -> float:
        before = pool.cpu_s()
        outcome = action()
        for role, used_s in pool.cpu_s().items():
            self._by_role.setdefault(role, []).append((used_s - before[role]) / jobs * 1e6)
        return outcome

    def figures(self) -> list[Figure]:
        figures = [Figure(f"CPU time: {role}", "µs/job", samples) for role, samples in self._by_role.items()]
        return sorted((figure for figure in figures if figure.median >= 1), key=lambda figure: -figure.median)


def race(bench: Bench, work: Work, costs: Costs, repeats: int, *, same_slots: bool) -> dict[str, Figure]:
    """Jobs per second, by the system's name."""
    trials: dict[str, Callable[[], float]] = {ROOST: partial(_roost_rate, work, costs)}
    notes = {}
    for peer in bench.peers:
        if same_slots and peer.own_slots:
            continue
        share = replace(work, slots=work.slots if same_slots else peer.fastest_slots)
        if (most := peer.most_jobs(share.slots)) and (jobs := bench.scaled(most, least=work.slots)) < work.jobs:
            share.jobs, notes[peer.name] = jobs, f"given only {jobs:,} jobs"
        trials[peer.name] = partial(peer_rate, peer, share)
    rates = bench.alternate(trials, repeats)
    return {name: Figure(name, RATE, samples, notes.get(name, "")) for name, samples in rates.items()}


def peer_rate(peer: Peer, work: Work) -> float:
    with peer.start(work.slots) as run:
        run(work.command, CORES)
        return work.jobs / run(work.command, work.jobs)


def _roost_rate(work: Work, costs: Costs) -> float:
    with running_pool(*cores(work.slots)) as pool:
        pool.run_jobs(work.submit_text, work.slots)
        return work.jobs / costs.charge(pool, work.jobs, lambda: pool.run_jobs(work.submit_text, work.jobs))

"""How full the pool is kept, and who waits, under three scheduling policies."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import mean

from benchmarks.bench import Bench
from benchmarks.replay.policies import Easy, FirstComeFirstServed, Roost
from benchmarks.replay.workload import CORES, HABITS, HOUR_S, NODES, Job, generate, play
from benchmarks.results import Figure, Goal, Result, expect

POLICIES = {"Roost": Roost, "EASY": Easy, "FCFS": FirstComeFirstServed}
SHORTEST_S = 600  # Slowdown is bounded: a shorter job counts as this long.


def measure(bench: Bench) -> Result:
    hours, seeds = bench.scaled(7 * 24), bench.repeats or 5
    samples: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(seeds):
        for name, policy in POLICIES.items():
            jobs = generate(seed, hours * HOUR_S)
            play(jobs, policy())
            expect(f"jobs that {name} never started", sum(job.started_at == math.inf for job in jobs), 0)
            for label, unit, value in _judge(jobs, hours * HOUR_S):
                samples[label, unit][name].append(value)
    figures = [Figure(f"{label}: {name}", unit, it[name]) for (label, unit), it in samples.items() for name in POLICIES]
    full = samples["utilisation", "%"]
    return Result(
        f"{seeds} generated workloads of {hours} hours, each as much work as {NODES} nodes of {CORES} cores can do in "
        "that time, on a pretend clock. Utilisation and shares are of those hours; waits are of all jobs.",
        figures,
        [Goal("utilisation, Roost / EASY", mean(full["Roost"]) / mean(full["EASY"]), "x", "at least", 0.98, 1.0)],
    )


def _judge(jobs: list[Job], span_s: float) -> Iterator[tuple[str, str, float]]:
    def used_s(some: list[Job]) -> float:
        return sum(job.nodes * job.cores * max(0, min(job.run_s, span_s - job.started_at)) for job in some)

    def slowdown(some: list[Job]) -> float:
        return mean(max(1, (job.started_at - job.at + job.run_s) / max(job.run_s, SHORTEST_S)) for job in some)

    yield "utilisation", "%", 100 * used_s(jobs) / (NODES * CORES * span_s)
    yield "mean bounded slowdown", "x", slowdown(jobs)
    yield "longest wait", "h", max(job.started_at - job.at for job in jobs) / HOUR_S
    for habit in HABITS:
        theirs = [job for job in jobs if job.user == habit.user]
        yield f"share of {habit.user}, who asks for {habit.part:.0%}", "%", 100 * used_s(theirs) / used_s(jobs)
        yield f"slowdown of {habit.user}", "x", slowdown(theirs)

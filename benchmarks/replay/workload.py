"""A lab's mixed work, and the loop that plays it to a policy."""

import heapq
import math
from dataclasses import dataclass
from random import Random
from typing import Protocol

NODES, CORES = 16, 16
LOAD = 1.0  # Of the pool's capacity, so that it is the policy and not a lack of work that leaves cores idle.
HOUR_S = 3600


@dataclass(frozen=True)
class Habit:
    user: str
    part: float  # Of all the work.
    burst: tuple[int, int]  # Jobs submitted together.
    sizes: tuple[tuple[int, int], ...]  # Nodes, and cores on each.
    hours: tuple[float, float]


HABITS = (
    Habit("sweeps", 0.30, (50, 400), ((1, 1),), (0.25, 3)),
    Habit("threads", 0.20, (1, 12), ((1, 4), (1, 8), (1, 16)), (0.5, 8)),
    Habit("mpi", 0.25, (1, 2), ((2, 16), (4, 16), (4, 8)), (0.5, 8)),
    Habit("widest", 0.20, (1, 1), ((8, 16), (12, 16)), (0.5, 4)),
    Habit("trials", 0.05, (1, 4), ((1, 1), (1, 2), (1, 8)), (0.05, 1)),
)


@dataclass(eq=False)
class Job:
    user: str
    at: float
    nodes: int
    cores: int
    run_s: float
    limit_s: float
    started_at: float = math.inf


class Policy(Protocol):
    def submit(self, job: Job, now: float) -> None: ...
    def end(self, job: Job, now: float) -> None: ...
    def schedule(self, now: float) -> list[Job]: ...


def generate(seed: int, span_s: float) -> list[Job]:
    """Run times are log-uniform, and limits are up to three times too long, rounded up to a quarter of an hour."""
    random, jobs = Random(seed), []
    for habit in HABITS:
        left_s = habit.part * LOAD * NODES * CORES * span_s
        while left_s > 0:
            at, (nodes, cores) = random.uniform(0, span_s), random.choice(habit.sizes)
            usual_s = HOUR_S * math.exp(random.uniform(*map(math.log, habit.hours)))
            limit_s = math.ceil(usual_s * random.uniform(1, 3) / 900) * 900
            for _ in range(random.randint(*habit.burst)):
                if left_s > 0:
                    jobs.append(Job(habit.user, at, nodes, cores, usual_s * random.uniform(0.6, 1), limit_s))
                    left_s -= nodes * cores * jobs[-1].run_s
    return sorted(jobs, key=lambda job: job.at)


def play(jobs: list[Job], policy: Policy) -> None:
    """Sets `started_at` on every job that the policy ever starts."""
    numbers = {job: number for number, job in enumerate(jobs)}
    events = [(job.at, number) for job, number in numbers.items()]
    while events:
        now = events[0][0]
        while events and events[0][0] == now:
            job = jobs[heapq.heappop(events)[1]]
            (policy.submit if job.started_at == math.inf else policy.end)(job, now)
        for job in policy.schedule(now):
            job.started_at = now
            heapq.heappush(events, (now + job.run_s, numbers[job]))

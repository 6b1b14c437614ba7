"""ROOST_SEEDS=5000 runs more seeds than the usual few."""

import os

import pytest

from roost.core import leases, limits, pool
from tests.simulation import invariants
from tests.simulation.world import World

SEEDS = int(os.environ.get("ROOST_SEEDS", "40"))


def live_through(seed):
    world = World(seed)
    world.run(3000)
    world.heal_and_drain()
    invariants.the_store_equals_memory(world.core)
    invariants.every_job_ended_once(world.core, world.accepted)
    assert not world.core.pool.in_use
    return world


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_accepted_job_ends_exactly_once(seed):
    live_through(seed)


def test_a_seed_repeats_itself():
    first, second = live_through(1).core.notes, live_through(1).core.notes
    assert len(first) > 100
    assert first == second


def trusting_any_attempt(self, task, node):
    job = self.find(*task[:2])
    return (
        job if job and job.attempt and task[3] < len(job.attempt.shares) and job.attempt.shares[task[3]].live else None
    )


@pytest.mark.parametrize(
    ("subject", "name", "bug"),
    [
        (leases, "_lost_after_s", lambda site: site.down_after_s),
        (leases, "_standing_orders", lambda job, task: []),
        (pool.Pool, "running", trusting_any_attempt),
        (limits, "capacity", lambda pool, limit: None),
    ],
    ids=["requeue within the lease", "forget orders on reconnection", "believe stale reports", "ignore limits"],
)
def test_a_planted_bug_is_caught(monkeypatch, subject, name, bug):
    monkeypatch.setattr(subject, name, bug)
    with pytest.raises((AssertionError, KeyError)):
        for seed in range(200):
            live_through(seed)

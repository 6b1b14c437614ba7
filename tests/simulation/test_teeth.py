"""The simulation must catch a bug planted in each part, and by the promise that the bug breaks."""

import pytest
from msgspec.structs import replace

from roost.core import attempts, leases, limits
from roost.core.job import Submission
from roost.protocol.link import Deliver
from roost.scheduling import matching
from roost.server.spool import Spool
from roost.store import store
from roost.store.outbox import Outbox
from roost.worker.dispatch import Dispatcher
from roost.worker.files import logs
from roost.worker.task import Task
from tests.simulation import faults
from tests.simulation.world import World

MOST_SEEDS = 300


def nothing(real):
    return lambda *arguments, **options: None


def reusing_numbers(real):
    def on_placed(step, job, *arguments, **options):
        job.attempts = 0
        real(step, job, *arguments, **options)

    return on_placed


def forgetting_ends(real):
    return lambda step, name, offer, waiting, started, ended, **more: real(
        step, name, offer, waiting, started, [], **more
    )


def repeating_old_deliveries(real):
    def assign(self, chore):
        if isinstance(chore, Deliver):
            real(self, vars(self).setdefault("first_delivery", chore))
        real(self, chore)

    return assign


def inventing_success(real):
    return lambda step, node, report: real(step, node, replace(report, exit_code=0))


# For each: what is replaced, by what (given the real thing), and the complaint that must follow.
BUGS = {
    "core: requeue within the lease": (leases, "_lost_after_s", lambda _: lambda site: 0, "thrown away|twice at once"),
    "core: ignore the ends in a hello": (leases, "on_connected", forgetting_ends, "thrown away|never finishes"),
    "core: reuse attempt numbers": (attempts, "on_placed", reusing_numbers, "an id is reused"),
    "core: record the wrong outcome": (attempts, "on_ended", inventing_success, "outcome is not"),
    "core: ignore dependencies": (Submission, "awaits_others", lambda _: False, "a dependency is ignored"),
    "scheduler: ignore limits": (limits, "capacity", nothing, "double booking"),
    "scheduler: overfill a slot": (matching, "shortage", nothing, "double booking"),
    "store: drop holds": (store, "job_record", lambda real: lambda job: real(replace(job, holds=None)), "differs"),
    "store: drop unwritten events": (Outbox, "waiting", lambda _: lambda self: [], "a user log is wrong"),
    "server: keep delivered archives": (Spool, "drop", nothing, "leaked"),
    "dispatcher: pass on no lease": (Dispatcher, "_pass_on_lease", nothing, "twice at once"),
    "dispatcher: deliver again": (Dispatcher, "_assign", repeating_old_deliveries, "a stale attempt delivers"),
    "dispatcher: overlook a dead keeper": (Dispatcher, "on_keeper_gone", nothing, "never finishes"),
    "keeper: never freeze": (Task, "_follow_freezes", lambda _: lambda self, now: float("inf"), "twice at once"),
    "helper: write events in doubt again": (logs, "_unwritten", lambda _: lambda text, *_: text, "a user log is wrong"),
}

# Only to save time: with the usual mixture these take some tens of seeds.
FAULTS = {
    "dispatcher: pass on no lease": [faults.partition],
    "dispatcher: overlook a dead keeper": [faults.kill_keeper],
    "keeper: never freeze": [faults.partition],
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(monkeypatch, bug):
    subject, name, spoil, complaint = BUGS[bug]
    monkeypatch.setattr(subject, name, spoil(getattr(subject, name)))
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(MOST_SEEDS):
            World(seed, FAULTS.get(bug)).live()

"""What is borrowed for waiting jobs, and what borrowed machines take."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from roost.core import administration, leases
from roost.core.loans import Lender, Size, Terms
from roost.core.reports import Loan
from roost.scheduling import growth
from tests.support.core import expr, offer

BIG = Size(64, 2**18, 4)
sizes = st.builds(Size, st.integers(1, 12), st.integers(0, 9000), st.integers(0, 2))


def lender(core=None, room=(BIG,), foreign=False, **terms):
    made = Lender(name="far", terms=Terms(**{"max_workers": 10, **terms}), room=list(room), foreign=foreign)
    if core:
        core.pool.lenders["far"] = made
    return made


def orders(core, made):
    return growth.plan(made, growth.demand(core.scheduler, made, core.now), {}).orders


def borrowed(core, ends_at=None, foreign=False):
    core.connect("far-1", replace(offer(), loan=Loan("far", foreign, ends_at)))
    leases.on_readings(core.step, core.pool.nodes["far-1"], {"MyCurrentTime": core.now + 3600})
    core.commit()


@given(st.lists(st.tuples(sizes, st.integers(0, 30)), max_size=5), st.lists(sizes, max_size=4), st.integers(1, 6))
def test_a_plan_keeps_to_the_terms_the_room_and_the_need(wanted, room, most):
    made = lender(room=[it for it in room if it.memory_mb], max_workers=most, memory_mb=6000)
    plan = growth.plan(made, wanted, {})
    assert len(plan.orders) <= most
    assert all(it.cpus <= 8 and it.memory_mb <= 6000 and any(map(it.times_in, room)) for it in plan.orders)
    assert sum(it.cpus for it in plan.orders) <= min(sum(it.cpus for it in room), sum(it.cpus * n for it, n in wanted))
    assert all(any(need.times_in(it) for need, _ in wanted) for it in plan.orders)
    fits = any(n and need.times_in(Size(8, 6000, 2)) and any(map(need.times_in, made.room)) for need, n in wanted)
    assert bool(plan.orders) == fits


def test_only_jobs_that_cannot_start_are_borrowed_for_and_only_once(core):
    made = lender(core)
    core.run(2)
    assert orders(core, made) == []
    core.run(11, RequestMemory=2000)
    core.run(1, RequestGpus=2)
    asked = orders(core, made)
    assert (sum(it.cpus for it in asked), sum(it.gpus for it in asked), len(asked)) == (12, 2, 2)
    awaited = {f"w{number}": size for number, size in enumerate([*asked, BIG])}
    wanted = growth.demand(core.scheduler, made, core.now)
    assert growth.plan(made, wanted, awaited) == growth.Plan([], ["w2"], unserved=False)


def test_a_limit_on_running_jobs_limits_what_is_borrowed(core):
    core.run(100, limits={"max_running": 5})
    assert [it.cpus for it in orders(core, lender(core))] == [3]


def test_requirements_are_judged_by_the_latest_worker(core):
    made, cluster = lender(core), core.run(Requirements=expr("TARGET.HasFoo"))
    assert orders(core, made) and core.why(cluster)[0] == "resources"
    made.models[False] = offer()
    assert not orders(core, made) and core.why(cluster)[0] == "match"
    made.models[False] = offer(HasFoo=True)
    assert orders(core, made)


def test_a_worker_is_as_large_as_the_requirements_want(core):
    made = lender(core)
    made.models[False] = offer()
    core.run(RequestMemory=100, Requirements=expr("TARGET.Memory >= 5000"))
    assert orders(core, made) == [Size(1, 8192)]


def test_a_job_that_a_fresh_worker_did_not_take_gets_no_other_for_a_time_and_delays_nobody(core):
    made, picky = lender(core), core.run(Requirements=expr("TARGET.HasFoo"))
    borrowed(core)
    growth.note_spurned(core.scheduler, made, core.pool.nodes["far-1"], core.now)
    assert "did not suit it" in next(growth.prospects(core.pool, core.job(picky), core.now))
    core.run(RequestCpus=5)
    assert [it.cpus for it in orders(core, made)] == [5]
    core.pass_time(growth.FIRST_SPURN_S)
    assert [it.cpus for it in orders(core, made)] == [6]


@pytest.mark.parametrize(
    ("ad", "why"),
    [
        ({"Rerunnable": False}, "not rerunnable"),
        ({"ShouldTransferFiles": "NO"}, "does not transfer its files"),
        ({"Chunks": expr("{[Count = 2; Cpus = 1]}")}, "several parts"),
        ({"WallTimeLimit": 601}, "would end before its time limit"),
    ],
)
def test_what_is_not_borrowed_for_is_not_placed_on_a_borrowed_machine(core, ad, why):
    administration.configure_node(core.step, "change", "n1", {"offline": True})
    borrowed(core, ends_at=core.now + 3600 + 600, foreign=True)
    made, unfit, fit = lender(core, foreign=True, time_s=600), core.run(**ad), core.run()
    assert (core.statuses(unfit), core.statuses(fit)) == (["IDLE"], ["RUNNING"])
    assert why in next(growth.prospects(core.pool, core.job(unfit), core.now)) and not orders(core, made)


def test_the_time_left_counts_down_by_the_workers_own_clock(core):
    administration.configure_node(core.step, "change", "n1", {"offline": True})
    borrowed(core, ends_at=core.now + 3600 + 130)
    assert core.statuses(core.run(WallTimeLimit=100)) == ["RUNNING"]
    core.tick(15)
    assert core.statuses(core.run(WallTimeLimit=100)) == ["IDLE"]


def test_a_queue_that_yields_is_preempted_where_no_other_is(core):
    for name, yields in (("low", False), ("flock", True)):
        rules = {"enabled": True, "started": True, "priority": -1, "yields": yields}
        administration.configure_queue(core.step, "create", name, rules)
    low, guest = core.run(JobQueue="low"), core.run(JobQueue="flock")
    core.run(2)
    assert core.job(guest).attempt.stopping and not core.job(low).attempt.stopping


def guests_on(core, machines):
    rules = {"enabled": True, "started": True, "priority": -1, "yields": True}
    administration.configure_queue(core.step, "create", "flock", rules)
    for number in range(2, machines + 1):
        core.connect(f"n{number}")
    guests = core.run(2 * machines, JobQueue="flock")
    return lambda: sum(core.job(guests, it).attempt.stopping is not None for it in range(2 * machines))


def test_a_burst_evicts_at_once_as_many_guests_as_it_needs(core):
    evicted = guests_on(core, 4)
    core.run(5)
    assert evicted() == 5


def test_a_drained_node_evicts_its_guests(core):
    evicted = guests_on(core, 2)
    administration.configure_node(core.step, "change", "n2", {"offline": True})
    assert evicted() == 2

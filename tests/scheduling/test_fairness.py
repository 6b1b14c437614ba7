from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.core import actions, administration
from roost.core.accounts import AccountKey
from roost.core.orders import Recall, Stop
from roost.core.pool import Caller
from tests.support.core import Core, expr, offer

ANN, BOB, CAT = (Caller(name, "n1", ("lab",)) for name in ("ann", "bob", "cat"))


def pool_of(*cores, **site):
    core = Core(**site)
    for number, cpus in enumerate(cores, 1):
        core.connect(f"n{number}", offer(cpus=cpus, memory=4096 * cpus))
    return core


def running(core):
    jobs = {job: None for node in core.pool.nodes.values() for _, job in node.tasks()}
    return sorted(jobs, key=lambda job: job.attempt.at)


def end_oldest(core, took_s=600):
    job = running(core)[0]
    core.end(job.submission.cluster, job.index, took_s=took_s)


def cores_by_cluster(core, turns):
    """Summed over so many ends of jobs."""
    held = Counter()
    for _ in range(turns):
        end_oldest(core)
        held.update(job.submission.cluster for job in running(core))
    return held


def test_behind_a_thousand_jobs_another_user_takes_the_next_core(core):
    first = core.run(1000, caller=ANN, JobPrio=100)
    second = core.run(caller=BOB)
    assert "ann" not in core.why(second)[1]
    assert "bob" in core.why(first, 2)[1]
    core.end(first)
    assert core.statuses(second) == ["RUNNING"]


def test_that_holds_for_a_user_who_has_had_more():
    core = pool_of(4)
    past = core.run(caller=BOB, RequestCpus=4)
    core.end(past, took_s=86400)
    first, second = core.run(1000, caller=ANN), core.run(caller=BOB)
    core.end(first)
    assert core.statuses(second) == ["RUNNING"]


def test_short_jobs_that_are_held_ready_make_way_for_another_user(core):
    first = core.run(1000, caller=ANN)
    core.end(first, took_s=0.001)
    core.submit(caller=BOB)
    assert any(isinstance(getattr(it, "order", None), Recall) for it in core.commit())


def test_two_users_short_jobs_are_both_held_ready(core):
    clusters = [core.submit(1000, caller=it) for it in (ANN, BOB)]
    core.commit()
    for cluster in clusters:
        core.end(cluster, took_s=0.001)
    assert {job.submission.cluster for job in running(core) if job.attempt.ready} == set(clusters)


def test_cores_are_shared_by_weight():
    core = pool_of(12, half_life_s=3600)
    administration.configure_pool(core.step, {"user_weights": {"ann": 3}})
    ann, bob = core.run(1000, caller=ANN), core.run(1000, caller=BOB)
    cores_by_cluster(core, 50)
    held = cores_by_cluster(core, 50)
    assert held[ann] / held[bob] == pytest.approx(3, rel=0.15)


def test_a_group_shares_as_one_and_an_invented_name_gains_nothing():
    core = pool_of(12, half_life_s=3600)
    administration.configure_pool(core.step, {"group_weights": {"physics": 1}})
    ann = core.run(1000, caller=ANN, AcctGroup="Physics")
    bob = core.run(1000, caller=BOB, AccountingGroup="physics.lasers.bob")
    cats = [core.run(1000, caller=CAT, AccountingGroup=f"invented{it}.cat") for it in range(3)]
    cores_by_cluster(core, 50)
    held = cores_by_cluster(core, 50)
    assert [held[it] / 50 for it in (ann, bob, *cats)] == pytest.approx([3, 3, 2, 2, 2], abs=0.3)


def test_recent_use_decays_and_outlasts_a_restart():
    core = pool_of(8, half_life_s=1000)
    core.end(core.run(caller=ANN, RequestCpus=8), took_s=1000)
    core.store.commit(core.step, receipts_too=True)
    core.restart()
    account = core.pool.accounts[AccountKey("", "ann")]
    assert [account.recent_at(core.now + it, 1000) for it in (0, 1000)] == pytest.approx([4, 2])


def test_a_job_is_charged_for_the_memory_that_it_keeps_from_others():
    core = pool_of(8)
    core.run(caller=ANN, RequestMemory=4 * 4096)
    assert core.pool.accounts[AccountKey("", "ann")].held == 4


@pytest.fixture
def passed():
    """A 4-core job has waited ten minutes on a node of 4, where one job has 3,000 s left and one core is free."""
    core = pool_of(4)
    core.run(RequestCpus=3, WallTimeLimit=3600)
    wide = core.run(RequestCpus=4)
    early = core.run()
    assert core.statuses(early) == ["RUNNING"]
    core.end(early, took_s=600)
    return core, wide


def test_only_a_job_whose_limit_fits_may_backfill(passed):
    core, wide = passed
    endless, long, short = core.run(), core.run(WallTimeLimit=3001), core.run(WallTimeLimit=3000)
    assert [core.statuses(it) for it in (endless, long, short)] == [["IDLE"], ["IDLE"], ["RUNNING"]]
    core.end(short)
    assert f"reserved for job {wide}.0" in core.why(endless)[1]
    assert "reserved for it on n1" in core.why(wide)[1]
    end_oldest(core)
    assert core.statuses(wide) == ["RUNNING"]


def test_a_reservation_binds_a_user_of_better_standing_and_ends_with_its_job(passed):
    core, wide = passed
    core.run()
    other = core.run(caller=BOB)
    assert core.statuses(other) == ["IDLE"]
    actions.remove(core.step, core.job(wide), "")
    core.commit()
    assert core.statuses(other) == ["RUNNING"]


def test_a_wide_job_is_owed_room_only_by_those_who_have_had_more():
    def is_passed(bob_ran_s):
        core = pool_of(4)
        core.end(core.run(caller=BOB, RequestCpus=4), took_s=bob_ran_s)
        core.run(RequestCpus=3)
        last, _ = core.run(), core.run(RequestCpus=4)
        small = core.run(caller=BOB)
        core.end(last, took_s=3600)
        return core.statuses(small) == ["RUNNING"]

    assert (is_passed(60), is_passed(86400)) == (True, False)


def test_a_reservation_leaves_other_nodes_alone(passed):
    core, _ = passed
    cluster = core.run(2)
    core.connect("n2", offer(cpus=2))
    assert core.statuses(cluster) == ["RUNNING", "RUNNING"]


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from([None, 900, 5000])), min_size=1, max_size=4), st.randoms())
def test_a_wide_job_is_not_passed_for_ever(kinds, random):
    core = pool_of(4, 4, 4)
    core.run(12)
    wide = core.run(Chunks=expr("{[Count = 2; Cpus = 4]}"), Placement="scatter")
    for cpus, limit_s in kinds:
        core.run(200, RequestCpus=cpus, WallTimeLimit=limit_s)
    for _ in range(60):
        if core.statuses(wide) == ["RUNNING"]:
            break
        job = random.choice(running(core)[:3])
        core.end(job.submission.cluster, job.index, took_s=120)
        assert all(min(slot.free.values()) >= 0 for node in core.pool.nodes.values() for slot in node.slots)
    assert core.statuses(wide) == ["RUNNING"]


def test_jobs_without_gpus_do_not_keep_a_card_idle():
    core = Core()
    core.connect(machine=offer(cpus=3, resources={"gpus": 1}))
    plain, card = core.run(1000), core.run(RequestGpus=1, RequestCpus=2)
    core.end(plain, 0)
    core.end(plain, 1)
    assert core.statuses(card) == ["RUNNING"]
    waiting = core.run(RequestGpus=1)
    core.end(plain, 2)
    assert (core.statuses(waiting), core.statuses(plain)[3]) == (["IDLE"], "RUNNING")


def test_cores_can_be_kept_beside_each_free_card():
    core = Core(cores_per_gpu=1)
    core.connect(machine=offer(cpus=3, resources={"gpus": 2}))
    plain = core.run(2)
    assert core.statuses(plain) == ["RUNNING", "IDLE"]
    assert "cores_per_gpu" in core.why(plain, 1)[1]


def stopped(effects):
    return [it.order.task[:2] for it in effects if isinstance(getattr(it, "order", None), Stop)]


@pytest.mark.parametrize("preemption", [False, True])
def test_a_higher_queue_preempts_only_if_allowed_and_no_more_than_it_must(preemption):
    core = pool_of(3, preemption=preemption)
    administration.configure_queue(core.step, "create", "urgent", {"enabled": True, "started": True, "priority": 1})
    core.run()
    core.pass_time(5)
    young = core.run()
    core.pass_time(5)
    core.run(Rerunnable=False)
    urgent = core.submit(JobQueue="urgent")
    assert stopped(core.commit()) == [(young, 0)] * preemption
    assert not stopped(core.tick(1))
    if preemption:
        core.end(young, cause="stopped")
        assert [core.statuses(it) for it in (urgent, young)] == [["RUNNING"], ["IDLE"]]


def test_a_machine_preempts_for_the_jobs_that_it_prefers():
    core = Core(preemption=True)
    core.connect(machine=offer(cpus=1, Rank=expr('Owner == "bob"')))
    guest = core.run(caller=ANN)
    core.submit(caller=CAT)
    assert not stopped(core.commit())
    core.submit(caller=BOB)
    assert stopped(core.commit()) == [(guest, 0)]

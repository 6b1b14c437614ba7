import time

import pytest

from roost.core import actions, administration, leases
from roost.core.description import Part
from roost.core.orders import Recall, Stop
from roost.core.reports import Offer, SlotOffer
from roost.scheduling import matching
from roost.scheduling.scheduler import MAX_STARTS
from tests.support.core import Core, expr, offer


def nodes_of(core, cluster, index=0):
    return [(node, len(cores)) for node, cores in core.get(cluster, "Allocation", index)]


def ready(core, cluster):
    return [job.index for job in core.pool.submissions[cluster].jobs.values() if job.attempt and job.attempt.ready]


def test_a_shape_is_matched_once_for_each_kind_of_machine(core, monkeypatch):
    for number in range(2, 30):
        core.connect(f"n{number}", offer(memory=4096 if number % 2 else 8192))
    calls = []
    monkeypatch.setattr(matching, "assess", lambda *it, real=matching.assess: calls.append(it) or real(*it))
    sizes = Part(3000, columns=[[100, 200, 300] * 1000])
    core.run(parts=[sizes], RequestMemory={"column": 0}, Requirements=expr("Memory > RequestMemory"), UserLog=None)
    core.run(50, RequestMemory=100, Requirements=expr("Memory > RequestMemory"))
    assert len(calls) == 3 * 2


def test_jobs_of_different_shapes_still_start_in_order(core):
    cluster = core.run(parts=[Part(4, columns=[[100, 200, 100, 200]])], RequestMemory={"column": 0})
    assert core.statuses(cluster) == ["RUNNING", "RUNNING", "IDLE", "IDLE"]


def test_named_resources_are_counted(core):
    core.connect("n2", offer(cpus=8, resources={"licence": 2}))
    cluster = core.run(3, RequestLicence=1)
    assert core.statuses(cluster) == ["RUNNING", "RUNNING", "IDLE"]
    assert "short of free licence" in core.why(cluster, 2)[1]


def test_a_static_slot_is_taken_whole():
    core = Core()
    core.connect(machine=Offer([SlotOffer({"cpus": 2, "memory": 500, "disk": 9999}, partitionable=False)] * 2, {}))
    cluster = core.run(3)
    assert [core.get(cluster, "RemoteHost", it) for it in (0, 1)] == ["slot1@n1", "slot2@n1"]
    assert core.statuses(cluster)[2] == "IDLE"


def test_a_machine_can_prefer_and_refuse_jobs():
    core = Core()
    core.connect(machine=offer(cpus=1, Start=expr('Project =!= "banned"'), Rank=expr('Project == "ours"')))
    banned, other, ours = (core.submit(Project=it) for it in ("banned", "other", "ours"))
    core.commit()
    assert [core.statuses(it) for it in (other, ours)] == [["IDLE"], ["RUNNING"]]
    assert "START" in core.why(banned)[1]


def test_a_verdict_that_read_the_load_expires(core):
    leases.on_readings(core.step, core.pool.nodes["n1"], {"LoadAvg": 3.0})
    cluster = core.run(Requirements=expr("LoadAvg < 1"))
    leases.on_readings(core.step, core.pool.nodes["n1"], {"LoadAvg": 0.5})
    core.tick(core.scheduler.alarm - core.now)
    assert core.statuses(cluster) == ["RUNNING"]


def test_a_wide_job_takes_all_its_nodes_or_none(core):
    core.connect("n2")
    small = core.run()
    wide = core.run(Chunks=expr("{[Count = 2; Cpus = 2]}"), Placement="scatter")
    assert (core.statuses(wide), core.pool.nodes["n2"].lanes) == (["IDLE"], {})
    core.end(small)
    assert nodes_of(core, wide) == [("n1", 2), ("n2", 2)]


def test_a_chunk_leaves_a_node_to_the_chunk_that_needs_it(core):
    core.connect("n2")
    cluster = core.run(Chunks=expr('{[Cpus = 1], [Cpus = 2; Requirements = Machine == "n1"]}'), Placement="scatter")
    assert nodes_of(core, cluster) == [("n2", 1), ("n1", 2)]


def test_losing_one_node_stops_the_whole_job(core):
    core.connect("n2")
    cluster = core.run(Chunks=expr("{[Count = 2; Cpus = 2]}"), Placement="scatter")
    core.start(cluster)
    effects = core.end(cluster, rank=1, cause="interrupted")
    stops = [it.node for it in effects if isinstance(getattr(it, "order", None), Stop)]
    assert stops == ["n1"]
    core.end(cluster, cause="stopped")
    assert (core.job(cluster).attempts, core.story(cluster)) == (2, ["Submitted", "Executing", "Evicted"])


def test_only_jobs_seen_to_be_short_are_held_ready_and_they_show_as_idle(core):
    cluster = core.run(100)
    core.end(cluster, 0, took_s=5)
    assert ready(core, cluster) == []
    for index in range(1, 15):
        core.end(cluster, index, took_s=0.01)
    assert ready(core, cluster)
    assert {core.get(cluster, "JobStatus", index) for index in ready(core, cluster)} == {1}


@pytest.mark.parametrize("traits", [{"Rerunnable": False}, {"limits": {"max_running": 50}}])
def test_some_jobs_are_never_held_ready(core, traits):
    cluster = core.run(100, **traits)
    core.end(cluster, took_s=0.001)
    assert ready(core, cluster) == []


@pytest.mark.parametrize(
    "news",
    [
        lambda core, cluster: core.submit(JobPrio=1),
        lambda core, cluster: administration.configure_queue(core.step, "change", "batch", {"started": False}),
        lambda core, cluster: [actions.edit(core.step, core.job(cluster, it), {"A": 1}) for it in ready(core, cluster)],
    ],
    ids=["a better job", "a stopped queue", "an edit"],
)
def test_ready_jobs_are_recalled(core, news):
    cluster = core.run(100)
    core.end(cluster, took_s=0.001)
    expected = ready(core, cluster)
    news(core, cluster)
    assert [it.order.task[1] for it in core.commit() if isinstance(it.order, Recall)] == expected != []


def test_removed_jobs_that_matched_nothing_are_forgotten(core):
    for number in range(20):
        cluster = core.run(Requirements=expr(f"Colour == {number}"))
        actions.remove(core.step, core.job(cluster), "")
        core.commit()
    assert len(core.scheduler.lines.all) <= 2


@pytest.mark.parametrize(
    ("traits", "word", "words"),
    [
        ({"RequestGPUs": 1}, "match", "it asks for 1 GPU, too much"),
        ({"RequestMemory": 10**6}, "match", "1000000 MB of memory, too much for any machine (the largest has 4096)"),
        ({"Requirements": expr("Cpus > 0 && HasDragons")}, "match", "the requirement HasDragons is not true"),
        ({"RequestCpus": "many"}, "match", "RequestCpus is not a number"),
        ({"Chunks": expr("{[Count = 2]}"), "Placement": "scatter"}, "match", "too few or too small"),
        ({"RequestCpus": 2}, "resources", "short of free cores"),
        ({"DeferralTime": 2 * 10**9}, "time", time.strftime("before %F %T %Z", time.localtime(2e9))),
        ({"ConcurrencyLimits": "db.main:3"}, "limit", "db.main may run 2 at once"),
    ],
)
def test_a_waiting_job_says_why(core, traits, word, words):
    core.pool.site.concurrency_limits = {"db.*": 2}
    core.run()
    found = core.why(core.run(**traits))
    assert found[0] == word
    assert words in found[1]


def test_a_large_pool_is_filled_in_several_steps(core):
    core.connect("large", offer(cpus=MAX_STARTS + 8, memory=10**6))
    cluster = core.submit(1000)
    core.commit()
    assert (len(core.pool.submissions[cluster].jobs), core.scheduler.alarm) == (MAX_STARTS, 0)
    core.commit()
    assert (len(core.pool.submissions[cluster].jobs), core.scheduler.alarm) == (MAX_STARTS + 10, None)

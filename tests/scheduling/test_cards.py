"""Which cards a job gets."""

from msgspec.structs import replace

from roost.core import leases, slot_ads
from roost.core.reports import Card
from tests.support.core import Core, expr, offer

SMALL = Card("small", {"GlobalMemoryMb": 8000, "Capability": 7.5})
BIG = Card("big", {"GlobalMemoryMb": 40000, "Capability": 8.0})
ROOMY = expr("GlobalMemoryMb >= Wanted")


def machine(*cards):
    return replace(offer(cpus=8, resources={"gpus": len(cards)}), cards=list(cards))


def with_cards(*cards, **options):
    core = Core(**options)
    core.connect(machine=machine(*cards))
    return core


def assigned(core, cluster, jobs=1):
    return [core.job(cluster, it).attempt and core.job(cluster, it).attempt.shares[0].gpus for it in range(jobs)]


def test_each_job_has_its_own_card_also_after_a_restart(tmp_path):
    core = with_cards(BIG, SMALL, path=str(tmp_path / "store"))
    cluster = core.run(3, RequestGpus=1)
    assert assigned(core, cluster, 3) == [["small"], ["big"], None]
    tasks = [core.job(cluster, index).task(0) for index in (0, 1)]
    core.restart()
    core.connect(machine=machine(BIG, SMALL), waiting=tasks)
    assert assigned(core, cluster, 3) == [["small"], ["big"], None]
    core.end(cluster, 1)
    assert core.get(cluster, "AssignedGPUs", 2) == "big"


def test_a_job_waits_for_a_card_that_suits_it_while_another_is_free():
    core = with_cards(SMALL, BIG)
    cluster = core.run(2, RequestGpus=1, RequireGPUs=ROOMY, Wanted=20000)
    assert assigned(core, cluster, 2) == [["big"], None]
    assert "short of free GPUs" in core.why(cluster, 1)[1]
    assert assigned(core, core.run(RequestGpus=1, RequireGPUs=ROOMY, Wanted=100)) == [["small"]]
    assert (
        "2 different GPUs with GlobalMemoryMb" in core.why(core.run(RequestGpus=2, RequireGPUs=ROOMY, Wanted=9000))[1]
    )


def test_a_shared_card_takes_several_jobs_but_counts_once_for_each():
    core = with_cards(SMALL, SMALL, BIG, BIG)
    assert assigned(core, core.run(RequestGpus=2)) == [["small", "big"]]
    assert assigned(core, core.run(3, RequestGpus=1), 3) == [["small"], ["big"], None]


def test_a_card_that_becomes_unusable_under_a_job_costs_no_other():
    core = with_cards(SMALL, BIG)
    first = core.run(RequestGpus=1)
    node = core.pool.nodes["n1"]
    leases.on_offered(core.step, node, machine(replace(SMALL, unusable="busy"), BIG))
    second = core.run(2, RequestGpus=1)
    core.end(first)
    assert assigned(core, second, 2) == [["big"], None]
    assert next(slot_ads.listing(node)).lookup("availablegpus") == []
    leases.on_offered(core.step, node, machine(SMALL, BIG))
    core.commit()
    assert assigned(core, second, 2) == [["big"], ["small"]]


def test_chunks_on_one_node_get_different_cards():
    core = with_cards(SMALL, BIG)
    cluster = core.run(Chunks=expr("{[Count = 2; Cpus = 1; Gpus = 1]}"))
    assert assigned(core, cluster) == [["small", "big"]]


def test_a_reservation_keeps_the_very_cards_that_it_needs():
    core = with_cards(SMALL, BIG, replace(BIG, id="big too"))
    needs = {"RequireGPUs": ROOMY, "Wanted": 20000}
    first = core.run(RequestGpus=1, **needs)
    wide = core.run(RequestGpus=2, **needs)
    core.pass_time(3600)
    assert assigned(core, core.run(RequestGpus=1, **needs)) == [None]
    core.end(first)
    assert assigned(core, wide) == [["big", "big too"]]

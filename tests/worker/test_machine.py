import os

import pytest

from roost.errors import RoostError
from roost.hardware import detect_cpus, detect_memory_mb
from roost.settings import Settings, SlotSettings
from roost.worker.machine import has_policy, make_offer
from roost.worker.readings import Readings
from roost.worker.slots import divide

TOTALS = {"cpus": 6, "memory": 6000, "gpus": 2}


def test_static_slots_split_the_machine_evenly():
    slots = divide(TOTALS, [], static=True)
    assert [tuple(slot.resources.values()) for slot in slots] == [(1, 1000, 1)] * 2 + [(1, 1000, 0)] * 4
    assert not any(slot.partitionable for slot in slots)


def test_shares_come_first_and_the_rest_is_automatic():
    big = SlotSettings(shares={"cpus": "1/2", "memory": "25%", "gpus": "2"}, partitionable=True)
    slots = divide(TOTALS, [big, SlotSettings(count=3)], static=False)
    assert [tuple(slot.resources.values()) for slot in slots] == [(3, 1500, 2)] + [(1, 1500, 0)] * 3


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (SlotSettings(count=7), "need 7 of cpus"),
        (SlotSettings(count=2, shares={"memory": "2/3"}), "need 8000 of memory"),
        (SlotSettings(shares={"cpus": "many"}), "cannot read 'many'"),
        (SlotSettings(shares={"lasers": "1"}), "lasers"),
    ],
)
def test_impossible_slots_are_refused(kind, cause):
    with pytest.raises(RoostError, match=cause):
        divide(TOTALS, [kind], static=False)


def test_the_admins_attributes_win_in_any_case(tmp_path):
    attributes = {"OPSYS": '"PLAN9"', "START": "KeyboardIdle > 60"}
    offer = make_offer(Settings(name="n", resources={"Lasers": 2}, attributes=attributes), str(tmp_path / "new"))
    assert (offer.attributes["OPSYS"], offer.attributes["START"]) == ("PLAN9", {"expr": "KeyboardIdle > 60"})
    assert "OpSys" not in offer.attributes
    assert offer.attributes["FileSystemDomain"] == os.uname().nodename
    assert offer.slots[0].resources["lasers"] == 2
    assert has_policy(offer)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": 2**27}),
        ("0::/", {"cpu.max": "100000 100000", "memory.max": 2**27}),
        (
            "2:cpu,cpuacct:/docker/x\n1:memory:/docker/x",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 100000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 2**27,
            },
        ),
    ],
)
def test_container_limits_count(tmp_path, membership, files):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    places = str(tmp_path), str(tmp_path / "membership")
    assert (detect_cpus(*places), detect_memory_mb(*places)) == (1, 128)


def test_the_load_of_jobs_fades_as_the_kernels_average_does(monkeypatch):
    monkeypatch.setattr("os.getloadavg", lambda: (9, 0, 0))
    monkeypatch.setattr("roost.worker.readings.time.monotonic", iter([0, 6000, 6060]).__next__)
    readings = Readings()
    loads = [readings.take(cores_busy)["CondorLoadAvg"] for cores_busy in (2, 0)]
    monkeypatch.undo()
    assert loads == [2, 0.74]

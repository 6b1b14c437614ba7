from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.core.accounts import Spell
from roost.core.reports import Usage
from roost.store.usage import Tally, Use

NOON = datetime(2026, 3, 1, 12).timestamp()


def test_a_run_is_spread_over_its_days():
    tally = Tally()
    tally.add(Spell("ann", "lab", NOON, NOON + 18 * 3600, cpus=2, gpus=1, cpu_s=300))
    assert tally.uses == {
        ("2026-03-01", "ann", "lab"): Use(0, 24 * 3600, 12 * 3600, 200),
        ("2026-03-02", "ann", "lab"): Use(1, 12 * 3600, 6 * 3600, 100),
    }


@given(st.lists(st.tuples(st.floats(0, 3e7), st.floats(0, 1e6)), max_size=5))
def test_nothing_is_lost_between_days(runs):
    tally = Tally()
    for at, length_s in runs:
        tally.add(Spell("ann", "", NOON + at, NOON + at + length_s, cpus=3, gpus=0, cpu_s=7))
    sums = [sum(getattr(use, it) for use in tally.uses.values()) for it in ("runs", "cpu_s", "core_s")]
    assert sums == pytest.approx([len(runs), 7 * len(runs), 3 * sum(it for _, it in runs)], abs=1e-3)


def test_every_run_is_recorded_with_its_end(core):
    cluster = core.run(RequestCpus=2, AcctGroup="Lab")
    core.end(cluster, cause="interrupted", took_s=10)
    core.end(cluster, took_s=20, usage=Usage(wall_s=20, user_s=15))
    core.restart()
    ((key, use),) = core.store.usage.between("2000", "3000")
    assert (key[1:], use) == (("owner", "lab"), Use(2, 60, 0, 15))

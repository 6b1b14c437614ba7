"""Launches that are made from an earlier one must be what they would have been anyway."""

import pytest

from roost.core.description import Part
from roost.server.launching import Launcher
from tests.support.core import Core, expr, offer

ITEMS = ["a", "b c", "", "/dev/null", "d", "$$(Machine)", "$$(Nothing)", "e"]
ITEM = {"text": "{0}"}


@pytest.mark.parametrize("mode", ["YES", "NO"])
@pytest.mark.parametrize(
    "ad",
    [
        {"Args": ITEM},
        {"Arguments": ITEM, "Out": ITEM, "Err": {"text": "err.{index}"}},
        {"Out": ITEM, "SpoolOut": True, "TransferOutputRemaps": "d = elsewhere/"},
        {"Args": ITEM, "Environment": expr('strcat("X=", Args)')},
        {"Args": ITEM, "In": ITEM},
    ],
)
def test_each_job_of_a_sweep_gets_its_own_launch(ad, mode):
    core = Core()
    core.connect(machine=offer(cpus=1))
    launcher = Launcher(core.pool)
    cluster = core.run(parts=[Part(len(ITEMS), columns=[ITEMS])], ShouldTransferFiles=mode, **ad)
    for index in range(len(ITEMS)):
        job = core.job(cluster, index)
        assert launcher.launch(job, 0) == Launcher(core.pool).launch(job, 0)
        core.end(cluster, index)

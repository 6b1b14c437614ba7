"""The pytest plugin. Every run of pytest in this environment loads it, so it imports nothing until it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.client.api.pool import Pool


@pytest.fixture
def roost_pool(monkeypatch: pytest.MonkeyPatch) -> Iterator[Pool]:
    """A new Roost pool of 4 cores and 8 GB, which condor_submit, qsub and their kin reach during this test."""
    import os
    import sys

    if sys.platform != "linux":
        pytest.skip("Roost runs only on Linux")

    from roost.client.api.temporary import temporary_pool
    from roost.client.installation import commands_folder

    with temporary_pool(cpus=4, memory_mb=8192) as pool:
        monkeypatch.setenv("ROOST_HOME", str(pool.home))
        monkeypatch.setenv("PATH", f"{commands_folder()}:{os.environ.get('PATH', os.defpath)}")
        yield pool

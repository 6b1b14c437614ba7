import pytest

import roost


@pytest.fixture
def pool(shared_pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with roost.connect(shared_pool.home()) as pool:
        yield pool

import pytest

from tests.support.pool import base_environment
from tests.support.shell import Shell


@pytest.fixture
def offline(tmp_path):
    """A shell with no pool, and the promise that none is started."""
    home = tmp_path / "home"
    yield Shell(tmp_path, {**base_environment(tmp_path), "ROOST_HOME": str(home), "TZ": "UTC"}, 30)
    assert not home.exists()

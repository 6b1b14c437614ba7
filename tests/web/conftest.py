import pytest

from tests.support.pool import running
from tests.support.shell import Shell
from tests.support.web import Site


@pytest.fixture(scope="module")
def pool():
    with running("n1") as pool:
        yield pool


@pytest.fixture(scope="module")
def site(pool):
    return Site(pool.roost(None, "web", "--url").stdout)


@pytest.fixture
def sh(pool, tmp_path):
    """Leaves the queue empty."""
    shell = Shell(tmp_path, pool.env(), 30)
    yield shell
    shell("condor_rm -all", check=False)
    shell.until(lambda: not any(pool.status()["jobs"].values()), "the queue to empty")


@pytest.fixture
def submit(sh):
    """Gives the cluster."""

    def submit(*lines, queue=1):
        text = "\n".join(["executable = /bin/true", *lines, f"queue {queue}\n"])
        return sh("condor_submit -terse -", stdin=text).stdout.partition(".")[0]

    return submit

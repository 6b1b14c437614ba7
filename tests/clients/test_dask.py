import pytest

pytestmark = pytest.mark.clients


@pytest.mark.parametrize("dialect", ["htcondor", "pbs"])
def test_two_workers_compute_and_go_away(user, dialect):
    assert user.run_example("Dask", dialect) == "285\n"
    assert user.history("NumJobStarts") == ["1", "1"]
    logs = [path.read_text() for path in (user.sh.folder / "logs").iterdir()]
    assert sum("Start worker at" in text for text in logs) == 2

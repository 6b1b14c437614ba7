"""The Python API on real pools."""

import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import roost
from tests.support.guides import blocks

AWKWARD = [
    "a b",
    "it's",
    '"; touch pwned; "',
    "$(touch pwned)",
    "$$(Cpus)",
    "#pArAlLeLnOdE#",
    "{0}",
    "",
    "a\nb",
    "\udcff",
]
UNTIL_GO = ["sh", "-c", "until [ -e go ]; do sleep 0.05; done"]


def test_importing_roost_loads_nothing_else():
    program = "import sys; before = set(sys.modules); import roost; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["roost"]
    assert all(getattr(roost, name) for name in roost.__all__)


def test_a_job_runs_in_this_folder_and_environment(pool, tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "it's $$(x)")
    job = pool.submit(["sh", "-c", 'echo "$MINE $MORE"; pwd -P >&2; exit 3'], env={"MORE": 1})
    status = job.wait(60)
    assert (status.state, status.exit_code, status.reason) == ("failed", 3, "it exited with status 3")
    assert (status.stdout(), status.stderr()) == ("it's $$(x) 1\n", f"{tmp_path}\n")
    assert pool.job(job.id) == job == pool.batch(job.batch.id)[0]


@pytest.mark.parametrize(
    "command",
    [
        ["printf", "<%s>", "{}"],
        ["sh", "-c", "# It's bare.\nprintf '<%s>' {}"],
        ["env", "sh", "-ec", "printf %s \"<{}\" '>'"],
        ["bash", "-eo", "pipefail", "-c", "printf %s \"$(printf '<%s' {})$(printf %.0s '\\' '{}')>\""],
    ],
    ids=["word", "script", "quoted", "nested"],
)
def test_items_stay_text(pool, command):
    outputs = {it.job.index: it.stdout() for it in roost.as_completed(pool.sweep(command, iter(AWKWARD)), 60)}
    assert outputs == {index: f"<{item}>" for index, item in enumerate(AWKWARD)}
    assert not Path("pwned").exists()


def test_blanks_take_keys_and_indices_and_other_braces_stay(pool):
    batch = pool.sweep(["echo", "{index}:{lr}", "{{lr}} {x} {print $1}"], [{"lr": 0.1}, {"lr": Path("a")}])
    assert batch.wait(60).ok
    assert [it.stdout() for it in batch.statuses()] == [f"{it} {{lr}} {{x}} {{print $1}}\n" for it in ("0:0.1", "1:a")]
    array = pool.sweep(["sh", "-c", "echo {} $ROOST_INDEX"], range(5, 10, 4))
    assert pool.sweep(["sh", "-c", "echo $(( (1 + {}) * 2 )) '{}'"], [4])[0].wait(60).stdout() == "10 4\n"
    assert array[9].wait(60).stdout() == "9 9\n"
    assert [job.index for job in pool.batch(array.id)] == [5, 9]


def test_dependencies_reasons_and_holds(pool):
    first = pool.submit(["false"], held=True)
    second, cleanup = pool.submit(["true"], after=first), pool.submit(["true"], after_end=[first])
    assert (first.status().state, second.status().state) == ("held", "waiting")
    assert first.id in second.status().reason
    assert first.batch in [it.batch for it in pool.batches() if it.held]
    for wait in (first.wait, lambda timeout: list(roost.as_completed([first, second], timeout))):
        with pytest.raises(TimeoutError):
            wait(0.1)
    assert (first.release(), first.release()) == (1, 0)
    states = {it.job: it.state for it in roost.as_completed([first, first.batch, second, cleanup], 60)}
    assert states == {first: "failed", second: "failed", cleanup: "succeeded"}


def test_a_wait_for_a_job_that_cannot_start_says_so(pool):
    Path("broken").write_text("#!/no/such/interpreter\n")
    Path("broken").chmod(0o755)
    batch = pool.sweep(["./broken"], range(2))
    for wait in (batch.wait, batch[1].wait, lambda timeout: list(roost.as_completed(batch, timeout))):
        with pytest.raises(roost.HeldError, match="broken"):
            wait(60)
    assert batch.remove() == 2
    assert [it.state for it in batch.failures()] == ["removed"] * 2


def test_limits_and_machines(pool):
    assert pool.submit(["sleep", 60], time_s=1).wait(60).reason == "it went over its time limit"
    assert [(it.name, it.cpus, it.up) for it in pool.nodes()] == [(name, 2, True) for name in ("n1", "n2", "n3")]
    with pytest.warns(UserWarning, match="will wait"):
        pool.submit(["true"], cpus=99).remove()


def test_inputs_travel_and_new_files_come_back(pool, tmp_path):
    Path("in").write_text("text")
    status = pool.submit(["sh", "-c", "cp in out; pwd"], inputs=["in"]).wait(60)
    assert Path("out").read_text() == "text"
    assert status.stdout().strip() not in ("", str(tmp_path))


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda pool: pool.submit("echo hi"), TypeError, "list of words"),
        (lambda pool: pool.submit(["echo hi"]), roost.RoostError, "no shell reads"),
        (lambda pool: pool.submit(["true"], memory=1), TypeError, "memory_mb"),
        (lambda pool: pool.submit(["true"], cpus=0), roost.RoostError, "above 0"),
        (lambda pool: pool.submit(["true"], after="1"), TypeError, "pool.job"),
        (lambda pool: pool.sweep(["true"], []), roost.RoostError, "no items"),
        (lambda pool: pool.sweep(["true"], range(10**30)), roost.RoostError, "at most"),
        (lambda pool: pool.sweep(["true"], [{"a": 1}, {"b": 1}]), roost.RoostError, "item 1"),
        (lambda pool: pool.sweep(["{}"], ["true"]), roost.RoostError, "sh -c"),
        (lambda pool: pool.job("999999.1"), roost.RoostError, "no job"),
    ],
)
def test_mistakes_are_named(pool, mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake(pool)


def test_threads_share_a_pool_and_one_wait_holds_up_no_other(pool):
    with ThreadPoolExecutor(5) as threads:
        blocked = threads.submit(pool.submit(UNTIL_GO).wait, 60)
        outputs = threads.map(lambda number: pool.submit(["echo", number]).wait(60).stdout(), range(12))
        try:
            assert list(outputs) == [f"{number}\n" for number in range(12)]
        finally:
            Path("go").touch()
        assert blocked.result().ok


def test_a_million_jobs_have_no_objects(new_pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pool = roost.connect(new_pool().up().home())  # In the shared pool, every later search of history would meet them.
    tracemalloc.start()
    try:
        batch = pool.sweep(["true"], range(1_000_000), held=True)
        assert (len(batch), batch.progress().held, batch[999_999].status().state) == (10**6, 10**6, "held")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert batch.remove() == 10**6


def test_waits_outlast_a_crash_of_the_server_and_a_temporary_pool_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with roost.temporary_pool(cpus=3) as pool, ThreadPoolExecutor(1) as threads:
        quick, slow = pool.submit(["true"]), pool.sweep(UNTIL_GO, range(2))
        waiting, endings = threads.submit(slow.wait, 120), roost.as_completed([quick, slow], 120)
        assert next(endings).job == quick
        os.kill(int((pool.home / "run/server.pid").read_text().split()[0]), signal.SIGKILL)
        Path("go").touch()
        assert sorted(it.job.id for it in endings) == [job.id for job in slow]
        assert waiting.result().ok
    with pytest.raises(roost.RoostError, match="no pool is running"):
        quick.status()
    assert not pool.home.exists()


def test_a_temporary_pool_goes_when_its_program_is_killed(sh):
    program = "import os, roost\nwith roost.temporary_pool() as p: print(p.home, flush=True); os.kill(os.getpid(), 9)"
    home = Path(sh("python - 2>/dev/null", stdin=program, check=False).stdout.strip())
    assert home.name.startswith("roost-")
    sh.until(lambda: not home.exists(), "the pool to go")


def test_other_projects_get_a_fixture_that_costs_nothing_until_it_is_used(sh):
    ((_, example),) = blocks("python.md", "A pool for tests")
    unused = 'import sys\ndef test_unused(): assert "roost.client.connection" not in sys.modules\n'
    sh.write("test_theirs.py", unused + example)
    assert "2 passed" in sh("python -m pytest -q -p no:hypothesispytest").stdout

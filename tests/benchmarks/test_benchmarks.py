"""The benchmark at tiny sizes. Each measurement checks its own work; here nothing is asserted about time."""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from benchmarks import report
from benchmarks.measurements import MEASUREMENTS
from benchmarks.peers.existing import HTCondor, Torque
from benchmarks.peers.slurm import Slurm
from benchmarks.peers.spawn import Spawn
from benchmarks.peers.spooler import Spooler
from benchmarks.peers.xargs import Xargs
from benchmarks.pool import running_pool
from benchmarks.processes import wait_until
from benchmarks.results import BenchmarkError, Figure, Goal, Result

COMMAND = (sys.executable, "-m", "benchmarks")
TINY = ("--scale=0.002", "--repeats=1", "--skip=slurm", "--skip=task-spooler", "--skip=hyperqueue")
QUICK = ("million-items", "finished", "large-input")


def heavy(value):
    return pytest.param(value, marks=pytest.mark.heavy)


@pytest.fixture
def start(tmp_path):
    """Starts the benchmark, and afterwards sees that it has left no file and no process."""
    (scratch := tmp_path / "scratch").mkdir()
    yield lambda *arguments: subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert not list(scratch.iterdir())
    assert not processes_in(scratch)


def processes_in(folder):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if any(str(folder) in text for text in (process.cwd(), *process.cmdline())):
                found.append(process)
    return found


def finish(process, status=0):
    output = process.communicate()[0]
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


@pytest.mark.parametrize("name", [name if name in QUICK else heavy(name) for name in MEASUREMENTS])
def test_a_measurement_does_its_work(name, start, tmp_path):
    output = finish(start(name, *TINY, "--json", tmp_path / "out.json"))

    figures = json.loads((tmp_path / "out.json").read_text())["results"][name]["figures"]
    assert figures
    assert all(math.isfinite(figure["median"]) and figure["label"] in output for figure in figures)


def test_a_run_rewrites_its_own_parts_of_the_page(start, tmp_path):
    kept = "| `idle` | kept | 1 % | at most 1 |  | holds |"
    (page := tmp_path / "page.md").write_text(
        f"Prose.\n<!-- targets -->\n| `throughput` | old |\n{kept}\n<!-- /targets -->\n"
        "<!-- throughput -->\nold\n<!-- /throughput -->\n<!-- idle -->\nkept too\n<!-- /idle -->\n"
    )
    output = finish(start("throughput", *TINY, "--page", page))

    text = page.read_text()
    assert all(it in text for it in ("Prose.", kept, "kept too", "| `throughput` | Roost / xargs |", "| xargs |"))
    assert "old" not in text.split()
    bars = ElementTree.parse(tmp_path / "page.svg").findall("{*}g")
    assert {bar.find("{*}text").text for bar in bars} == {"Roost", "xargs", "posix_spawn loop"}
    assert "HTCondor: skipped: start a pool" in output


def test_ctrl_c_leaves_nothing_behind(start, tmp_path):
    process = start("steady", "--scale=10")
    wait_until("the jobs", lambda: list(tmp_path.glob("scratch/*/work/jobs.log")), patience_s=60)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in finish(process, 130)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["thruput"], "no measurement 'thruput'"),
        (["--scale=0"], "--scale must be"),
        (["--skip=xargs"], "cannot skip 'xargs'"),
        (["idle", "--page=absent.md"], "there is no page"),
    ],
)
def test_a_mistake_is_named_before_any_work(arguments, complaint, start):
    assert complaint in finish(start(*arguments), 2)


def test_jobs_that_fail_are_not_counted_as_done():
    with running_pool() as pool, pytest.raises(BenchmarkError, match="events in the user log"):
        pool.run_jobs("executable = /bin/false\nlog = jobs.log", 2)


def check_peer(peer):
    if fix := peer.missing():
        pytest.skip(fix)
    with peer.start(2) as run:
        assert run(["/bin/true"], 3) > 0
        with pytest.raises(BenchmarkError):
            run(["/bin/false"], 3)


@pytest.mark.parametrize("peer", [Xargs, Spawn, Spooler, heavy(Slurm)])
def test_a_peer_notices_jobs_that_fail(peer):
    check_peer(peer())


@pytest.mark.parametrize("peer", [HTCondor, Torque])
def test_a_given_pool_is_driven_through_its_commands(peer, monkeypatch):
    """Roost's own commands stand in for the originals."""
    with running_pool() as pool:
        monkeypatch.setenv("ROOST_HOME", pool.shell.variables["ROOST_HOME"])
        check_peer(peer(Path(sys.executable).parent))


def test_the_report_gives_medians_ratios_and_verdicts():
    ours, theirs = Figure("ours", "jobs/s", [900, 700, 1400]), Figure("theirs", "jobs/s", [1800])
    goals = [Goal("rate", ours / theirs, "x", "at least", 0.5, 1), Goal("size", 501, "MB", "at most", 500)]

    lines = report.as_text(Result("Method.", [ours, theirs], goals, baseline=theirs)).splitlines()

    assert [" ".join(line.split()) for line in lines[1:]] == [
        "ours 900 jobs/s 700 to 1,400, n=3 0.500 x",
        "theirs 1,800 jobs/s n=1 1.00 x",
        "> rate 0.500 x must be at least 0.5: holds aim 1: not reached",
        "> size 501 MB must be at most 500: MISSED",
    ]

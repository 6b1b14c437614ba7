"""`roost watch` and `roost status`, in terminals and pipes."""

import contextlib
import re
import subprocess
from unittest.mock import Mock

import pytest
from rich.cells import cell_len

from roost.cli import time_left
from roost.cli.progress import Tally
from tests.support.pool import running
from tests.support.shell import Shell
from tests.support.terminal import COLOUR, Terminal, plain, screenful

WAIT = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture(scope="module")
def pool():
    with running("head") as pool:
        (pool.home() / "roost.toml").write_text('[[gpus]]\nid = "0"\n[[gpus]]\nid = "1"\n')
        pool.roost(None, "reconfig")
        yield pool


@pytest.fixture
def sh(pool, tmp_path):
    sh = Shell(tmp_path, pool.env() | {"LANG": "C.UTF-8"}, 30)
    yield sh
    sh("roost cancel --all")


def test_a_batch_is_redrawn_as_it_goes_and_its_failures_are_listed(sh):
    batch = sh(
        f"roost submit --name sweep --array 4 -- sh -c 'test {{}} -lt 2 || {WAIT}; test {{}} != 1'"
    ).stdout.strip()
    with contextlib.closing(Terminal(sh, "roost watch")) as terminal:
        terminal.expect(r"sweep .*━.*\u2573.*╍.*1/4.*1 failed.*2 running")
        later = sh("roost submit --name later -- true").stdout.strip()
        terminal.expect(r"later ")
        sh("touch go")
        terminal.expect(rf"(?s)3/4.*{batch}\.1 failed with exit code 1.*roost retry {batch}")
        assert terminal.status() == 1
    assert sh(f"roost watch {later}").stdout == f"{later} later: 1 of 1 job succeeded; done\n"


def test_a_dag_is_one_line_counted_in_nodes(sh):
    sh.write("true.sub", "executable = /bin/true\nqueue\n")
    sh.write("slow.sub", f"executable = /bin/sh\narguments = \"-c '{WAIT}; exit 4'\"\nqueue\n")
    sh.write("my.dag", "JOB a true.sub\nJOB b slow.sub\nJOB c true.sub\nPARENT a CHILD b\nPARENT b CHILD c\n")
    sh("condor_submit_dag my.dag")
    with subprocess.Popen(["roost", "watch"], env=sh.env, stdout=subprocess.PIPE, text=True) as watch:
        lines = [watch.stdout.readline()]
        while lines[-1] and "1 of 3 nodes succeeded" not in lines[-1]:
            lines.append(watch.stdout.readline())
        sh("touch go")
        progress, _, failures = "".join([*lines, watch.stdout.read()]).partition("\n\n")
    assert all("my.dag" in line for line in progress.splitlines())
    assert progress.endswith("1 of 3 nodes succeeded, 1 failed; ended")
    assert "Node b failed" in failures and watch.returncode == 1


def test_every_width_is_kept_to_and_colour_and_bars_are_for_terminals(sh):
    name = "[red]\x1b[2J漢字" + "x" * 40
    sh(f"roost submit --name '{name}' --gpus 1 --memory 1G -- sh -c '{WAIT}'; roost submit --memory 1T -- true")
    sh.until(lambda: "1/2  " in (status := sh("roost status").stdout) and "1.0/4.0" in status, "the job to start")
    sh("roost drain head --note 'a note that is long enough to need several lines in a narrow terminal'")
    try:
        for command, words in (("roost status", "1.0/4.0"), ("roost watch --once", "0/1")):
            for width in (30, 50, 100):
                shown = screenful(sh, command, width)
                assert re.search(COLOUR, shown) and words in shown and "\x1b[2J" not in shown
                assert all(cell_len(it) <= width for it in plain(shown).splitlines() if not it.startswith("Home /"))
            assert "··" in shown
            assert not re.search(COLOUR, screenful(sh, f"env NO_COLOR=1 {command}"))
            assert screenful(sh, f"env PYTHONIOENCODING=ascii {command}").isascii()
            piped = sh(command, env={"COLUMNS": "20"}).stdout
            assert not re.search("[\x1b·]", piped) and re.search("narrow terminal$|too much for any", piped, re.M)
        assert re.search(r"^head +up +1 +1/2 +1.0/4.0 +1/2 +[\d.]+ +offline; a note", sh("roost status").stdout, re.M)
    finally:
        sh("roost drain --undo head")


def test_more_batches_than_lines_are_summed_up_and_ctrl_c_leaves_them(sh):
    sh("for i in 1 2 3 4 5 6; do echo true | qsub -h; done")
    with contextlib.closing(Terminal(sh, "roost watch", rows=5)) as terminal:
        terminal.expect("and 3 more batches")
        terminal.type("\x03")
        assert terminal.status() == 130
    assert sh("roost watch --once").stdout.count("1 held") == 6


def test_the_time_left_comes_from_run_times_and_then_from_the_rate(monkeypatch):
    clock, server = Mock(), Mock()
    monkeypatch.setattr(time_left, "time", clock)
    server.call = lambda op, scope, **_: {"rows": [[60], [60]] if scope == "history" else [[20], [20]]}
    estimate = time_left.Estimate(1)

    def at(now, ended):
        clock.monotonic.return_value = now
        estimate.update(server, Tally(42, ended, 0, {2: 2}, over=False, ok=False))
        return estimate.left_s

    assert at(0, 0) is None
    assert at(80, 2) == 40 + 19 * 60
    assert at(90, 2) == 30 + 19 * 60
    assert at(200, 22) == pytest.approx(20 / (20 / 120))
    assert at(400, 22) is None
    assert [time_left.span(it) for it in (0.2, 59, 200, 7500, 273600)] == ["1s", "59s", "3m20s", "2h05m", "3d04h"]

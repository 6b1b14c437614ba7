"""What a job finds, how it ends, and what the server hears."""

import errno
import os
import signal
import sys

import pytest

from roost.client.installation import commands_folder
from roost.core.orders import Freeze, Limits, Recall, Relimit, Signal, Stop
from roost.core.reports import Started
from roost.protocol.launch import Stream
from roost.protocol.link import Measured
from tests.worker.standin import state, until

FOREVER = "touch ready; while :; do sleep 0.05; done"
ADS = {"facts": {"JOB": "job_ad_file", "SLOT": "machine_ad_file", "HERE": "scratch"}, "machine_ad": "Cpus = 1\n"}


def test_a_program_gets_its_arguments_and_streams_and_its_exit_is_reported(node):
    (node.folder / "in").write_text("input\n")
    ended = node.run(
        command="/bin/sh",
        arguments=["-c", 'cat; echo "$1" >&2; exit 3', "sh", "caf\udce9 *"],
        stdin=Stream(str(node.folder / "in")),
        stdout=Stream(str(node.folder / "new/folder/out")),
    )
    assert (ended.cause, ended.exit_code, ended.signal, ended.started.task) == ("exited", 3, None, ended.task)
    assert (node.read("new/folder/out"), node.read()) == ("input\n", "caf\udce9 *\n")
    assert node.run("kill -USR1 $$").signal == signal.SIGUSR1


def test_the_environment(node):
    ended = node.run(command="/usr/bin/env", cpus=3, environment={"GOMAXPROCS": "7", "ROOST_HOME": "/x"}, **ADS)
    found = dict(line.split("=", 1) for line in node.read().splitlines())
    assert (found["OMP_NUM_THREADS"], found["GOMAXPROCS"], found["HOME"]) == ("3", "7", node.env["HOME"])
    assert (found["ROOST_HOME"], found["ROOST_TASK"]) == (node.home.path, ".".join(map(str, ended.task)))
    assert found["TMPDIR"] == found["HERE"] == ended.started.scratch
    assert commands_folder() in found["PATH"].split(":")
    assert "PYTEST_VERSION" not in found


def test_a_job_inherits_no_descriptor_and_no_ignored_signal(node):
    node.run(command="/bin/ls", arguments=["/proc/self/fd"])
    assert node.read().split() == ["0", "1", "2", "3"]  # The last is ls's own.
    node.run(command="/bin/cat", arguments=["/proc/self/status"])
    status = dict(line.split(":\t", 1) for line in node.read().splitlines())
    assert (int(status["SigIgn"], 16) & 0x7FFFFFFF, int(status["SigBlk"], 16), status["Umask"]) == (0, 0, "0022")


def test_niceness_is_that_jobs_alone(node):
    node.run(command="/usr/bin/nice", nice=19, lane=1)
    assert node.read() == "19\n"
    node.run(command="/usr/bin/nice", lane=1)
    assert int(node.read()) == os.nice(0)


@pytest.mark.parametrize(
    "mess",
    [
        ":",
        "mkdir -p a/b; touch a/b/c; chmod 0 a/b a .. $PWD || chmod 0 .",
        "echo appended >> .job.ad",
        "chmod 0 .job.ad",
        "rm .job.ad; echo other > .job.ad",
        'cd ..; rm -r "$HERE"; ln -s "$OUTSIDE" "$HERE"',
        "d=$(printf 'x/%.0s' $(seq 1500)); mkdir -p $d",
    ],
)
def test_scratch_is_gone_afterwards_and_the_next_job_finds_no_trace(node, mess):
    (node.folder / "precious").touch()
    messy = node.run(mess, directory="", job_ad="Long = true\n" * 9, environment={"OUTSIDE": str(node.folder)}, **ADS)
    assert messy.exit_code == 0
    assert not os.path.lexists(messy.started.scratch)
    node.run('ls -A; stat -c %a . .job.ad; cat "$JOB" "$SLOT"', directory="", job_ad="B = 2\n", **ADS)
    assert node.read() == ".job.ad\n.machine.ad\n755\n644\nB = 2\nCpus = 1\n"
    assert (node.folder / "precious").exists()


@pytest.mark.parametrize(
    ("text", "mode", "number", "fix"),
    [
        (b"#!/bin/sh\n", 0o644, errno.EACCES, "chmod +x"),
        (b"#!/bin/sh\r\n", 0o755, errno.ENOENT, "CRLF"),
        (b"#!/no/such/python -u\n", 0o755, errno.ENOENT, "interpreter '/no/such/python'"),
        (b"echo hi\n", 0o755, errno.ENOEXEC, "no #! line"),
        (b"\xef\xbb\xbf#!/bin/sh\n", 0o755, errno.ENOEXEC, "byte-order mark"),
    ],
)
def test_a_program_that_cannot_start_is_explained(node, text, mode, number, fix):
    (program := node.folder / "job").write_bytes(text)
    program.chmod(mode)
    ended = node.run(command=str(program))
    assert (ended.cause, ended.started, ended.trouble.step, ended.trouble.errno) == ("trouble", None, "execute", number)
    assert ended.trouble.text.startswith(f"Failed to execute '{program}': (errno={number}: '{os.strerror(number)}')")
    assert fix in ended.trouble.text


@pytest.mark.parametrize(
    ("fields", "step"),
    [
        ({"directory": "/no/such"}, "directory"),
        ({"stdin": Stream("/no/such")}, "stdin"),
        ({"stdout": Stream("/dev/null/out")}, "stdout"),
        ({"environment": {"A": "nul\0"}}, "execute"),
    ],
)
def test_other_troubles_name_their_step(node, fields, step):
    assert node.run("true", **fields).trouble.step == step


def test_a_login_shell_reads_the_profile_and_starts_the_script_as_a_command(node):
    (node.folder / ".bash_profile").write_text("export SHELL_NAME=$0 PATH=/usr/bin:/bin\n")
    script = 'words=(a b); echo $SHELL_NAME ${#words[@]} "$1" $SHELL; command -v roost; cat "$NODES"'
    shell = {"login_shell": "/bin/bash", "environment": {"HOME": str(node.folder)}}
    nodes = {"facts": {"NODES": "node_file"}, "nodes": [("n2", 2), ("n1", 1)]}
    node.run(script=script, arguments=["it's"], **shell, **nodes)
    assert node.read() == f"-bash 2 it's /bin/bash\n{commands_folder()}/roost\nn2\nn2\nn1\n"
    assert node.run(script="#!/bin/sh\nkill -KILL $$", **shell).exit_code == 137


def test_a_signal_kills_the_login_shell_but_its_script_may_still_handle_it(node):
    script = f"#!/bin/sh\ntrap 'sleep 0.3; echo caught; exit' USR1\n{FOREVER}"
    task = node.running(script=script, login_shell="/bin/sh").task
    node.send(Signal(task, signal.SIGUSR1))
    assert node.end(task).signal == signal.SIGUSR1
    assert "caught\n" in node.read()


def test_no_process_is_left_however_it_hides(node):
    hide = """env -i setsid sh -c 'trap "" TERM; echo $$ > pid; exec sleep 600' &"""
    assert node.run(f"({hide}); until [ -s pid ]; do sleep 0.01; done").exit_code == 0
    assert state(int(node.read("pid"))) == "gone"


def test_stop_asks_first_and_then_insists(node):
    task = node.running(f"trap 'echo asked' USR2; {FOREVER}", stop_signal=signal.SIGUSR2).task
    node.send(Stop(task, grace_s=600))
    until(lambda: node.read() == "asked\n")
    node.send(Stop(task, grace_s=0))
    ended = node.end(task)
    assert (ended.cause, ended.signal) == ("stopped", signal.SIGKILL)


def test_a_frozen_task_thaws_on_order_and_to_be_stopped(node):
    started = node.running(f"trap 'exit 7' TERM; sleep 600 & echo $! > pid; {FOREVER}")
    for frozen in (True, False, True):
        node.send(Freeze(started.task, frozen))
        until(lambda frozen=frozen: (state(int(node.read("pid"))) == "stopped") == frozen)
    node.send(Stop(started.task, grace_s=600))
    assert node.end(started.task).exit_code == 7


def test_a_task_with_no_program_holds_its_place(node):
    task = node.start()
    assert node.expect(Started, task).pid == 0
    node.send(Stop(task, grace_s=600))
    assert node.end(task).cause == "stopped"


def test_limits_stop_a_task_and_say_so(node):
    notice = {"limit_notice": "killed: {resource} {used} exceeded limit {limit}"}
    hog = "import time; x = b'x' * 80_000_000; time.sleep(600)"
    wall = node.start("sleep 600", limits=Limits(wall_s=600), **notice)
    cpu = node.start("while :; do :; done", limits=Limits(cpu_s=0.05), stdout=Stream(), stderr=Stream())
    memory = node.start(
        f'{sys.executable} -c "{hog}"; :', limits=Limits(memory_mb=50), stdout=Stream(), stderr=Stream()
    )
    assert node.expect(Measured, wall).usage.processes >= 1
    node.send(Relimit(wall, Limits(wall_s=1)))
    ends = [node.end(task) for task in (wall, cpu, memory)]
    assert [ended.cause for ended in ends] == ["walltime", "cputime", "memory"]
    assert ends[1].usage.user_s + ends[1].usage.system_s > 0.05
    assert ends[2].usage.memory_kb > 50 * 1024
    assert node.read().startswith("killed: walltime ")
    assert node.read().endswith(" exceeded limit 1\n")


def test_memory_that_forked_processes_share_counts_once(node):
    sharers = "import os, time; x = b'x' * 60_000_000; os.fork(); os.fork(); time.sleep(600)"
    task = node.start(command=sys.executable, arguments=["-c", sharers], limits=Limits(memory_mb=150))
    assert until(lambda: (usage := node.expect(Measured, task).usage).processes == 4 and usage).memory_kb < 150 * 1024
    node.send(Stop(task, 0))
    assert node.end(task).cause == "stopped"


def test_a_lane_runs_its_tasks_one_after_another(node):
    starts = [node.order(f"mkdir lock && echo {n} >> order && rmdir lock", lane=1) for n in range(5)]
    node.send(*starts)
    ends = [node.end(start.task) for start in starts]
    ran = [str(n) for n, ended in enumerate(ends) if ended.cause != "recalled"]  # As on a very slow machine.
    assert node.read("order").split() == ran


def test_tasks_behind_a_long_one_are_handed_back_and_never_start(node):
    first = node.running(FOREVER, lane=1).task
    recalled, stopped, overdue = (node.order("touch ran", lane=1) for _ in range(3))
    node.send(recalled, stopped, overdue, Recall(recalled.task), Stop(stopped.task, 0), Recall(first))
    assert [node.end(start.task).cause for start in (recalled, stopped, overdue)] == ["recalled", "stopped", "recalled"]
    node.send(Stop(first, 0), Stop(unknown := (999_999, 0, 1, 0), 0))
    assert (node.end(first).cause, node.end(unknown).cause) == ("stopped", "recalled")
    assert not (node.folder / "ran").exists()

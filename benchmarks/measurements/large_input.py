"""A large input on its way to a worker, against a plain TLS copy."""

import os
import time
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, temporary_folder
from benchmarks.pool import LISTEN, LOG, NO_WORKER, running_pool
from benchmarks.processes import MB, Shell, environment, program
from benchmarks.race import ROOST
from benchmarks.results import Figure, Goal, Result
from benchmarks.stamp import STAMP_COMMAND, STAMP_FILE, take_stamp


def measure(bench: Bench) -> Result:
    size_mb = bench.scaled(2_000)
    with temporary_folder() as folder:
        write_noise(source := folder / "input", size_mb)
        trials = {ROOST: partial(_roost_s, source), "plain TLS copy": partial(_plain_s, source)}
        times = bench.alternate(trials, 3)
    roost, plain = (Figure(name, "MB/s", [size_mb / taken_s for taken_s in times[name]]) for name in trials)
    return Result(
        f"{size_mb:,} MB to a worker that joined over loopback, from condor_submit until the job runs.",
        [roost, plain],
        [Goal("Roost / plain TLS copy", roost / plain, "x", "at least", 0.6, 0.9)],
        baseline=plain,
    )


def write_noise(path: Path, size_mb: int) -> None:
    with open(path, "wb") as file:
        file.writelines(os.urandom(int(MB)) for _ in range(size_mb))
        os.fsync(file.fileno())  # Or the first contender would share the disk with it.


def comparing_job(source: Path) -> str:
    """It writes down the time, and succeeds only if its copy of the input is whole."""
    return f"""
        executable = /bin/sh
        transfer_executable = false
        arguments = "-c '{" ".join(STAMP_COMMAND)} && ! test {source.name} -ef {source} && cmp {source.name} {source}'"
        should_transfer_files = YES
        transfer_input_files = {source}
        output = {STAMP_FILE}
        log = {LOG}
    """


def _roost_s(source: Path) -> float:
    with running_pool(NO_WORKER, LISTEN) as pool:
        pool.add_node("worker", "join", pool.invite())
        began = time.time()
        pool.run_jobs(comparing_job(source), 1)
        return take_stamp(pool.folder) - began


def _plain_s(source: Path) -> float:
    with temporary_folder() as folder:
        shell = Shell(folder, environment())
        taken_s = float(shell.run(*program("tls_copy", source, "copy")))
        shell.run("cmp", source, "copy")
    return taken_s

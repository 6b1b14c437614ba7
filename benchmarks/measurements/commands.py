"""Whole commands, from exec to exit, against a Python that does nothing."""

import sys
import time
from functools import partial

from benchmarks.bench import Bench
from benchmarks.pool import LOG, NO_WORKER, TRUE, Pool, running_pool
from benchmarks.processes import seconds
from benchmarks.results import Figure, Goal, Result, expect
from benchmarks.stamp import STAMP_JOB, take_stamp

PYTHON = "python -c pass"
TO_RUNNING = "condor_submit to the job running"
TARGETS = {"condor_q": (4, 3), "qstat": (4, 3), "condor_submit": (6, 4), "qsub": (6, 4), TO_RUNNING: (8, 5)}
LISTED = 10


def measure(bench: Bench) -> Result:
    with running_pool(NO_WORKER) as listed, running_pool(NO_WORKER) as growing, running_pool() as working:
        for _ in range(LISTED):
            listed.submit(f"{TRUE}queue")
        (growing.folder / "job.sh").write_text("#!/bin/sh\n#PBS -N job\n#PBS -l walltime=1:00\n/bin/true\n")
        trials = {
            PYTHON: partial(_time_ms, listed, sys.executable, "-c", "pass"),
            "the same, without site": partial(_time_ms, listed, sys.executable, "-S", "-c", "pass"),
            "condor_q": partial(_time_ms, listed, "condor_q"),
            "qstat": partial(_time_ms, listed, "qstat"),
            "condor_submit": partial(_time_ms, growing, "condor_submit", str(growing.write(f"{TRUE}queue"))),
            "qsub": partial(_time_ms, growing, "qsub", "job.sh"),
            TO_RUNNING: partial(_time_to_running_ms, working),
        }
        for warm_up in trials.values():
            warm_up()
        figures = {name: Figure(name, "ms", times) for name, times in bench.alternate(trials, 30).items()}
        expect("jobs that condor_q lists", listed.totals()["jobs"], LISTED)
        expect("jobs that qstat lists", listed.run("qstat").count(" Q "), LISTED)
        expect("jobs submitted", growing.totals()["jobs"], 2 * (len(figures[PYTHON].samples) + 1))
    return Result(
        f"Whole processes. The listings show {LISTED} jobs; each submission is of one.",
        list(figures.values()),
        [Goal(f"{name} / python", figures[name] / figures[PYTHON], "x", "at most", *TARGETS[name]) for name in TARGETS],
        baseline=figures[PYTHON],
    )


def _time_ms(pool: Pool, *command: str) -> float:
    return seconds(lambda: pool.run(*command)) * 1000


def _time_to_running_ms(pool: Pool) -> float:
    path = pool.write(f"{STAMP_JOB}queue")
    began = time.time()
    pool.run("condor_submit", path)
    pool.run("condor_wait", LOG)
    pool.check_success(1)
    return (take_stamp(pool.folder) - began) * 1000

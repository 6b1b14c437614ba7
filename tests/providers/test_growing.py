"""`roost grow`, against a real Slurm and a real Ray."""

import json
import os
import signal
import sys

import psutil
import pytest

from tests.support.borrowing import lenders, nodes, starts, submit_waiters, workers

pytestmark = pytest.mark.heavy
both = pytest.mark.parametrize("provider", ["slurm", "ray"])

IN_RAY = "import ray; ray.init(namespace='roost', logging_level=40); "


def allocations(sh, provider):
    if provider == "slurm":
        return sh("squeue --noheader --format %j").stdout.replace("roost-", "").split()
    return sh(f'{sys.executable} -c "{IN_RAY}print(*ray.util.list_named_actors())"').stdout.split()


def take_away(sh, provider, name):
    if provider == "slurm":
        sh(f"scancel --name roost-{name}")
    else:
        sh(f"""{sys.executable} -c "{IN_RAY}ray.kill(ray.get_actor('{name}'))" """)


@both
def test_workers_are_sized_to_the_jobs_kept_to_the_limit_and_given_back(beside, provider):
    sh = beside(provider)
    sh(f"roost grow {provider} --max-workers 1 --cpus 3 --idle 2s")
    assert allocations(sh, provider) == []
    cluster = submit_waiters(sh, 2)
    sh.until(lambda: len(starts(sh)) == 2, "the jobs to start")
    (worker,) = workers(sh)
    assert worker["cpus"] == 2 and allocations(sh, provider) == [worker["name"]]

    more = submit_waiters(sh, 1, "request_cpus = 3")
    sh.until(lambda: f"has all that it may borrow from {provider}" in sh(f"roost why {more}").stdout, "the reason")
    too_wide = submit_waiters(sh, 1, "request_cpus = 4")
    assert "more than the 3 cores that one worker may have" in sh(f"roost why {too_wide}").stdout
    sh(f"touch go; condor_wait log {cluster}; condor_wait log {more}")
    assert sh.read(f"result.{more}.0") == f"done {more}.0\n" and len(starts(sh)) == 3
    sh.write("job.pbs", "#PBS -l nodes=1:ppn=2 -o out\necho true | qsub 2>&1\nwc -l < $PBS_NODEFILE\n")
    sh("roost run job.pbs")
    assert "may not submit" in sh.read("out") and sh.read("out").endswith("\n2\n")

    sh.until(lambda: not (nodes(sh) or workers(sh) or allocations(sh, provider)), "the workers to be given back")
    assert json.loads(sh("roost access --json").stdout) == {"invitations": [], "nodes": []}


@both
def test_the_jobs_of_a_worker_that_is_taken_away_run_again(beside, provider):
    sh = beside(provider)
    sh(f"roost grow {provider} --max-workers 2")
    cluster = submit_waiters(sh, 1)
    sh.until(lambda: starts(sh), "the job to start")
    (first,) = json.loads(sh("roost status --json").stdout)["workers"]
    home = psutil.Process(first["pid"]).environ()["ROOST_HOME"]
    os.kill(json.loads(sh("roost status --json").stdout)["server"]["pid"], signal.SIGKILL)
    take_away(sh, provider, first["name"])
    sh.until(lambda: len(starts(sh)) == 2, "the job to start again")
    sh(f"touch go; condor_wait log {cluster}")
    assert sh(f"condor_history {cluster} -af ExitCode NumJobStarts").stdout == "0 2\n"
    sh.until(lambda: first["name"] not in nodes(sh) and not os.path.exists(home), "the first worker to be cleared away")


@both
def test_failures_to_start_back_off_and_are_explained(beside, provider):
    sh = beside(provider)
    sh(f"roost grow {provider} --max-workers 4 --cpus 1 --python /no/such/python")
    cluster = submit_waiters(sh, 4)
    sh.until(lambda: lenders(sh)[0]["failures"] > 1, "a second failure")
    said = " ".join(sh(f"roost why {cluster}.0").stdout.split())
    assert f"Borrowing from {provider} has failed" in said and "/no/such/python" in said
    assert sh.read("head/logs/server.log").count("asking for") <= 4 + lenders(sh)[0]["failures"]
    sh(f"touch go; roost grow {provider} --max-workers 1; condor_wait log {cluster}")


def test_a_worker_whose_first_process_is_killed_leaves_nothing_running(beside):
    sh = beside("slurm")
    sh("roost grow slurm --max-workers 1")
    submit_waiters(sh, 1)
    sh.until(lambda: starts(sh), "the job to start")
    worker = psutil.Process(json.loads(sh("roost status --json").stdout)["workers"][0]["pid"])
    home, first = worker.environ()["ROOST_HOME"], worker.parent().parent()
    assert "roost.cli.borrowed" in first.cmdline()
    family = first.children(recursive=True)
    first.kill()
    sh.until(lambda: len(starts(sh)) == 2, "the job to start again")
    sh.until(lambda: not (psutil.wait_procs(family, 0)[1] or os.path.exists(home)), "the first worker to go")


def test_a_worker_takes_no_job_that_would_outlast_its_allocation(beside):
    sh = beside("slurm")
    sh("roost grow slurm --max-workers 1 --time 1h --sbatch=--time=5")  # Slurm gives less than the pool expects.
    brief = submit_waiters(sh, 1, "allowed_execute_duration = 200")
    sh.until(lambda: starts(sh), "the brief job to start")
    sh("touch go")
    long, endless = (submit_waiters(sh, 1, f"allowed_execute_duration = {it}") for it in (400, 7200))
    sh(f"condor_wait log {brief}")
    assert "the allocation would end before its time limit" in " ".join(sh(f"roost why {endless}").stdout.split())
    sh.until(lambda: "did not suit it" in " ".join(sh(f"roost why {long}").stdout.split()), "a fresh worker's no")
    assert starts(sh) == [f"{brief}.0"]
    sh(f"roost grow slurm --max-workers 1 --time 1h; condor_wait log {long}")


def test_no_more_time_is_asked_for_than_the_partition_gives(beside):
    sh = beside("slurm")
    sh("scontrol create PartitionName=short Nodes=ALL MaxTime=90; touch go")
    assert "for 90 minutes each" in sh("roost grow slurm --max-workers 1 --partition short").stdout
    sh(f"condor_wait log {submit_waiters(sh, 1)}")
    assert sh("squeue --noheader --format '%P %l'").stdout == "short 1:30:00\n"


def test_a_wrong_partition_is_refused_at_once_and_a_needless_worker_withdrawn(beside):
    sh = beside("slurm")
    assert "no nodes in the partition" in sh("roost grow slurm --max-workers 1 --partition x", check=False).stderr
    sh("roost grow slurm --max-workers 1 --idle 1s --sbatch=--hold")
    cluster = submit_waiters(sh, 1)
    sh.until(lambda: "Slurm's reason: JobHeld" in " ".join(sh(f"roost why {cluster}").stdout.split()), "the reason")
    sh(f"condor_rm {cluster}")
    sh.until(lambda: not allocations(sh, "slurm"), "the request to be withdrawn")

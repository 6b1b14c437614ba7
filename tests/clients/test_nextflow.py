"""Nextflow's files and command lines, read back by its rules. It merges stderr into all that it parses."""

import re

import pytest

pytestmark = pytest.mark.clients

SUBMIT_FILE = """
universe = vanilla
executable = .command.run
log = .command.log
getenv = true
request_cpus = 2
machine_count = 1
request_memory = 1.5 GB
request_disk = 100 MB
periodic_remove = (RemoteWallClockTime - CumulativeSuspensionTime) > {seconds}
queue
"""
STATES = "set -o pipefail; {} | {{ grep -E '(Job Id:|job_state =)' || true; }}"
PBS = {
    "resources": "#PBS -l nodes=1:ppn=2\n#PBS -l mem=1.5gb\n#PBS -P genomes",
    "array": "#PBS -t 0-1",
    "index": "PBS_ARRAYID",
    "listing": STATES.format("qstat -f -1 batch"),
}
PBS_PRO = {
    "resources": "#PBS -l select=1:ncpus=2:mem=1536mb",
    "array": "#PBS -J 0-1",
    "index": "PBS_ARRAY_INDEX",
    "listing": STATES.format("qstat -f $(qstat -B | grep -E -v '^Server|^---' | awk '{print \"@\" $1}')"),
}
each_pbs = pytest.mark.parametrize("executor", [PBS, PBS_PRO], ids=["pbs", "pbspro"])


def said(sh, command):
    return sh(f"exec 2>&1; {command}").stdout


def condor_submit(condor, script, seconds=3600):
    condor.script(script, ".command.run")
    condor.sh.write(".command.condor", SUBMIT_FILE.format(seconds=seconds))
    job = re.fullmatch(r"(\d+\.0) - \1\n", said(condor.sh, "condor_submit --terse .command.condor"))[1]
    condor.clusters.append(job)
    return job


def condor_states(sh):
    table = said(sh, "condor_q -nobatch").partition("\n ID ")[2].partition("\n\n")[0]
    return {row[0]: row[5] for row in map(str.split, table.splitlines()[1:])}


def qsub(pbs, directives, script):
    head = f"#PBS -N nf-align_1\n#PBS -o {pbs.sh.folder}/.command.log\n#PBS -j oe\n#PBS -q batch"
    body = f"NXF_CHDIR={pbs.sh.folder}\ncd $NXF_CHDIR\n{script}"
    pbs.sh.write(".command.run", f"#!/bin/bash\n{head}\n#PBS -l walltime=01:00:00\n{directives}\n{body}\n")
    (job,) = said(pbs.sh, "qsub -N nf-align_1 .command.run").splitlines()
    pbs.jobs.append(job)
    return job


def pbs_states(sh, executor):
    return dict(re.findall(r"^Job Id: (\S+)\n +job_state = (\w)$", said(sh, executor["listing"]), re.MULTILINE))


def test_condor_tasks_are_listed_and_cancelled(condor, sh):
    running = condor_submit(condor, "echo > .command.begin; sleep 600")
    condor.wait_for_file(".command.begin")
    held = condor_submit(condor, "sleep 600")
    sh(f"condor_hold {held}")
    states = condor_states(sh)
    assert (states[running], states[held]) == ("R", "H")
    said(sh, f"condor_rm {running} {held}")
    sh.until(lambda: not {running, held} & condor_states(sh).keys(), "both to leave the listing")


@pytest.mark.heavy
def test_a_condor_task_is_removed_at_its_time_limit(condor):
    job = condor_submit(condor, "sleep 600", seconds=1)
    condor.wait(job)
    assert "PeriodicRemove" in condor.history(job, "RemoveReason")


@each_pbs
def test_pbs_tasks_are_listed_and_cancelled(pbs, sh, executor):
    running = qsub(pbs, executor["resources"], "echo out; echo err >&2; touch .command.begin; sleep 600")
    sh.until((sh.folder / ".command.begin").exists, "the task to begin")
    held = qsub(pbs, "#PBS -h", "true")
    states = pbs_states(sh, executor)
    assert (states[running], states[held]) == ("R", "H")
    assert said(sh, f"qdel {running} {held}") == ""
    assert pbs.output(running).startswith("out\nerr\n")


@each_pbs
def test_the_tasks_of_an_array_have_ids_of_their_own(pbs, sh, executor):
    array = qsub(pbs, executor["array"], f"touch begun.${executor['index']}; sleep 600")
    sh.until(lambda: all((sh.folder / f"begun.{index}").exists() for index in (0, 1)), "both tasks to begin")
    assert pbs_states(sh, executor)[array] == "R"
    first, second = (array.replace("[]", f"[{index}]") for index in (0, 1))
    said(sh, f"qdel '{first}'")
    pbs.wait(first)
    assert pbs.state(second) == "R"

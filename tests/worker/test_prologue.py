"""The admin's prologue and epilogue, on real nodes."""

import getpass
import grp
import os
import signal

import pytest

from roost.cli.processes import Process
from roost.home import Home

# It keeps a record of its calls, and does what the job's name says.
SCRIPT = """\
    #!/bin/sh
    which=$(basename $0)
    (IFS='|'; echo "$which $PBS_NODENUM|$*") >> {folder}/calls
    echo "$which speaks"
    case $which:$4 in
    prologue:veto) echo no licence >&2; exit 1;;
    prologue:sick) exit 2;;
    prologue:slow) while [ ! -e {folder}/go ]; do sleep 0.05; done;;
    epilogue:*) exit 9;;
    esac
"""


def write_scripts(sh, folder):
    for name in ("prologue", "epilogue"):
        sh.write(f"{folder}/{name}", SCRIPT.format(folder=sh.folder), executable=True)


def calls(sh, name):
    lines = sh.read("calls").splitlines() if (sh.folder / "calls").exists() else []
    return [fields for line in lines if (fields := line.split("|"))[4] == name]


def ending(sh, job):
    return sh.until(lambda: "job_state = C" in (record := sh(f"qstat -f {job}").stdout) and record, "the job to end")


def test_torques_scripts_are_imported_and_get_torques_arguments(new_pool, shell_on):
    sh = shell_on(new_pool().up("n1"))
    sh.write("torque/server_priv/nodes", "n1 np=2\n")
    write_scripts(sh, "torque/mom_priv")
    assert "for the jobs on this node: prologue, epilogue" in sh("roost import torque torque").stdout

    sh("qsub -N fine -A lab -l nodes=1:ppn=2,walltime=60", stdin="echo job speaks; exit 3")
    assert "exit_status = 3" in ending(sh, 1)
    assert sh.read("fine.o1") == "prologue speaks\njob speaks\nepilogue speaks\n"
    prologue, epilogue = calls(sh, "fine")
    job = ["1.n1", getpass.getuser(), grp.getgrgid(os.getgid()).gr_name, "fine"]
    requests = "nodect=1,nodes=1:ppn=2,walltime=00:01:00"
    assert prologue == ["prologue 0", *job, requests, "batch", "lab"]
    session, used = epilogue.pop(5), epilogue.pop(6)
    assert epilogue == ["epilogue 0", *job, requests, "batch", "lab", "3"]
    assert int(session) and used.startswith("cput=00:00:")

    sh(
        "condor_submit && condor_wait log",
        stdin="executable = /bin/echo\narguments = data\noutput = out\nlog = log\nqueue",
    )
    assert (sh.read("out"), len(calls(sh, "echo"))) == ("data\n", 2)

    sh("qsub -N veto", stdin="touch $PBS_O_WORKDIR/ran")
    ending(sh, 3)
    assert "exited with status 1: no licence" in sh("condor_history 3 -af RemoveReason").stdout
    sh("qsub -N sick", stdin="touch $PBS_O_WORKDIR/ran")
    sh.until(lambda: "exited with status 2" in sh("roost status --json").stdout, "the node to be paused")
    assert (sh("condor_q 4 -af JobStatus").stdout, (sh.folder / "ran").exists()) == ("1\n", False)
    assert [it[-1] for it in calls(sh, "sick")] == ["", "-3"]


@pytest.mark.heavy
def test_a_slow_prologue_survives_a_restart_and_yields_to_a_removal_and_to_its_time_limit(new_pool, shell_on):
    pool = new_pool().up("n1")
    sh = shell_on(pool)
    write_scripts(sh, pool.home())
    sh("roost reconfig; qsub -N slow", stdin="true")
    sh.until(lambda: calls(sh, "slow"), "the prologue")
    sh("qdel 1")
    ending(sh, 1)
    assert [it[0] for it in calls(sh, "slow")] == ["prologue 0", "epilogue 0"]

    sh("rm calls; qsub -N slow", stdin="echo job speaks")
    sh.until(lambda: calls(sh, "slow"), "the prologue")
    Process.find(Home(pool.home()), "worker").stop(signal.SIGKILL)
    sh.until(lambda: len(calls(sh, "slow")) == 2, "the next worker to run it")
    sh("touch go")
    ending(sh, 2)
    assert sh.read("slow.o2") == "prologue speaks\njob speaks\nepilogue speaks\n"

    sh("rm go; echo 'script_timeout_s = 1' > $ROOST_HOME/roost.toml; roost reconfig; qsub -N slow", stdin="true")
    sh.until(lambda: "took more than 1 s" in sh("roost status --json").stdout, "the node to be paused")
    sh("chmod o+w $ROOST_HOME/prologue; roost restart")
    sh.until(lambda: "chmod go-w" in sh("roost status --json").stdout, "the script to be refused")


@pytest.mark.heavy
def test_in_a_shared_pool_they_run_as_root_on_each_node_of_a_job(lab):
    head, node = lab.machine("head"), lab.machine("node")
    head.root("roost up --shared --cpus 1 --listen 127.0.0.1:0")
    node.root("roost join - --cpus 1", stdin=head.root.out("roost invite --all-users"))
    for machine in (head, node):
        script = f'#!/bin/sh\necho "$(id -un) $2 $PBS_MSHOST $PBS_NODENUM" >> {lab.local}/calls\n'
        machine.root("cd /var/lib/roost; tee prologue > epilogue; chmod 700 *logue; roost reconfig", stdin=script)
    alice = head.shell("alice")
    alice("qsub -N wide -l nodes=2", stdin="pbsdsh -u id -un")
    ending(alice, 1)
    assert alice.read("wide.o1") == "alice\nalice\n"
    seen = sorted(line for it in (head, node) for line in it.root.out(f"cat {lab.local}/calls").splitlines())
    first = seen[0].split()[2]
    assert seen == [f"root alice {first} {rank}" for rank in (0, 0, 1, 1)]

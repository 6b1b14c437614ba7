"""Slurm, with its three daemons in a temporary folder and a network namespace.

The settings follow its High Throughput Computing guide: nothing is accounted or confined, and no delay is asked for.
Even so it refills free slots only once a second. So where only the rate counts, it declares enough to be bound by CPU.
"""

import contextlib
import os
import shlex
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench import temporary_folder
from benchmarks.peers.namespace import isolated_shell, no_namespace
from benchmarks.peers.peer import Runner, Scheduler, find
from benchmarks.processes import Shell, environment, stopwatch, wait_until
from benchmarks.results import expect

TUNING = (
    "SelectType=select/cons_tres",
    "SelectTypeParameters=CR_CPU",
    "SchedulerType=sched/builtin",
    "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,default_queue_depth=1000",
    "ProctrackType=proctrack/pgid",
    "TaskPlugin=task/none",
    "JobAcctGatherType=jobacct_gather/none",
    "MpiDefault=none",
    "SlurmctldDebug=error",
    "SlurmdDebug=error",
)
PLACES = """
ClusterName=benchmark
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/completed
MaxArraySize=10000
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs={slots}
PartitionName=all Nodes=ALL Default=YES
"""
START_S = 60


class Slurm(Scheduler):
    name = "Slurm"
    fastest_slots = 256

    def most_jobs(self, slots: int) -> int:
        return 4 * slots

    def missing(self) -> str | None:
        if not all(map(find, ("munged", "slurmctld", "slurmd", "sbatch"))):
            return "apt install munge slurmctld slurmd slurm-client"
        return "run as root, which slurmd needs" if os.geteuid() else no_namespace()

    def settings(self) -> str:
        version = Shell(Path(), environment()).run("slurmd", "-V").split()[-1]
        return (
            f"{version}, one job array with no output files, until its completion log is full; it refills slots once a "
            f"second, so for throughput it declares {self.fastest_slots} of them; {' '.join(TUNING)}"
        )

    @contextlib.contextmanager
    def start(self, slots: int) -> Iterator[Runner]:
        def completed() -> list[str]:
            return (folder / "completed").read_text().splitlines()

        def run(command: Sequence[str], jobs: int) -> float:
            earlier = len(completed())
            with stopwatch() as watch:
                shell.run("sbatch", f"--array=1-{jobs}", "--output=/dev/null", f"--wrap=exec {shlex.join(command)}")
                wait_until("Slurm's jobs", lambda: len(completed()) >= earlier + jobs)
            expect("Slurm's successes", sum("JobState=COMPLETED" in line for line in completed()[earlier:]), jobs)
            return watch.seconds

        with temporary_folder() as folder, cluster(folder, slots) as shell:
            yield run


@contextlib.contextmanager
def cluster(folder: Path, slots: int) -> Iterator[Shell]:
    places = PLACES.format(folder=folder, host=socket.gethostname().partition(".")[0], slots=slots)
    (folder / "slurm.conf").write_text("\n".join(TUNING) + places)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    munge_files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
    with contextlib.ExitStack() as cleanup:
        shell = cleanup.enter_context(isolated_shell(folder, environment(SLURM_CONF=folder / "slurm.conf")))
        log = cleanup.enter_context(open(folder / "daemons.log", "wb"))

        def start(*words: str) -> None:
            cleanup.enter_context(shell.start(*words, stderr=log))

        # The folder is root's alone, which munged takes for a mistake unless it is forced.
        start("munged", "--foreground", "--force", "--num-threads=4", f"--socket={folder}/munge.socket", *munge_files)
        wait_until("munged", (folder / "munge.socket").exists, patience_s=START_S)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until("Slurm's node", lambda: shell.run("sinfo", "-h", "-o%T").strip() == "idle", 0.1, START_S)
        try:
            yield shell
        finally:  # Step daemons leave slurmd's family, so they must end before it does.
            shell.run("scancel", "--user=root")
            wait_until("Slurm's queue to empty", lambda: not shell.run("squeue", "-h"), 0.1, START_S)

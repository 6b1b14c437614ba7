"""Workers as Slurm jobs, through sbatch, squeue, sinfo and scancel."""

import contextlib
import os
import re
import shlex
import subprocess
from pathlib import Path

import msgspec

from roost.core.loans import Size
from roost.errors import RoostError
from roost.home import state_folder
from roost.protocol.borrowing import ORDER_VARIABLE, OVERHEAD_MB, WORKER, Order, Sight, Source, Standing

PREFIX = "roost-"
UNCOUNTED_MB = 2**30  # For a node whose memory Slurm has not been told, and which it takes for 1 MB.
WAITING = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "RESV_DEL_HOLD")
RUNNING = ("RUNNING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING", "COMPLETING")

# Only the job's owner and Slurm's admins can read a script, while anyone can read arguments.
SCRIPT = """#!/bin/sh
export {variable}={order}
exec {worker} "$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs "$SLURM_JOB_ID" --format %e)"
"""


class Slurm:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._logs = Path(state_folder(), "borrowed")  # Clusters share users' homes.
        self._counts_memory = True

    def look(self, names: list[str]) -> Sight:
        listing = _run("squeue", "--me", "--states=all", "--noheader", "--format=%T|%r|%j") if names else ""
        workers = {name: Standing("ended", "Slurm has forgotten it") for name in names}
        for state, reason, job in (line.split("|", 2) for line in listing.splitlines() if line.count("|") > 1):
            if (name := job.removeprefix(PREFIX)) not in workers:
                continue
            if state in WAITING:
                workers[name] = Standing("waiting", f"Slurm's reason: {reason}" if reason != "None" else "")
            elif state in RUNNING:
                workers[name] = Standing("running")
            else:
                workers[name].note = f"its Slurm job ended as {state} ({reason})"
        for name, standing in workers.items():
            if standing.state == "ended":
                standing.note = self._last_words(name) or standing.note
        room, longest_s = self._room()
        return Sight(room, workers, longest_s)

    def start(self, order: Order) -> None:
        size, source = order.size, self._source
        try:
            self._logs.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise RoostError(f"cannot make {self._logs}, for the workers' messages: {error.strerror}") from None
        options = [
            "--nodes=1", "--ntasks=1", f"--cpus-per-task={size.cpus}", "--no-requeue", "--chdir=/",
            f"--output={str(self._logs).replace('%', '%%')}/{order.name}",
            *([f"--mem={size.memory_mb + OVERHEAD_MB}M"] if self._counts_memory else []),
            *([f"--gres=gpu:{size.gpus}"] if size.gpus else []),
            *([f"--time={-int(-order.time_s // 60)}"] if order.time_s else []),
            *([f"--partition={source.partition}"] if source.partition else []),
        ]  # fmt: skip
        script = SCRIPT.format(
            variable=ORDER_VARIABLE,
            order=shlex.quote(msgspec.json.encode(order).decode()),
            worker=shlex.join([source.python, *WORKER]),
        )
        _run("sbatch", *options, *source.sbatch, f"--job-name={PREFIX}{order.name}", script=script)

    def stop(self, name: str) -> None:
        _run("scancel", f"--user={os.getuid()}", f"--name={PREFIX}{name}")
        with contextlib.suppress(OSError):
            (self._logs / name).unlink()

    def _room(self) -> tuple[list[Size], float | None]:
        """Whole nodes, busy or not: waiting for one is what Slurm's queue is for. Also gives its time limit."""
        wanted = self._source.partition
        options = ["--Node", "--noheader", "--format=%P|%N|%c|%m|%G|%l", *([f"--partition={wanted}"] if wanted else [])]
        rows = [line.split("|") for line in _run("sinfo", *options).splitlines() if line.count("|") == 5]
        nodes, limits_s = {}, []
        for partition, node, cpus, memory, gres, limit in rows:
            if wanted or partition.endswith("*"):
                gpus = sum(map(int, re.findall(r"(?:^|,)gpu(?::[^:,(]+)?:(\d+)(?=[,(]|$)", gres)))
                limits_s.append(_seconds(limit))
                self._counts_memory = int(memory) > 1
                nodes[node] = Size(int(cpus), int(memory) - OVERHEAD_MB if int(memory) > 1 else UNCOUNTED_MB, gpus)
        if not nodes:
            which = f"the partition {wanted}" if wanted else "a default partition"
            raise RoostError(f"Slurm has no nodes in {which}", fix="`sinfo` lists the partitions; give --partition")
        return list(nodes.values()), min(filter(None, limits_s), default=None)

    def _last_words(self, name: str) -> str:
        with contextlib.suppress(OSError):
            return " ".join((self._logs / name).read_text(errors="replace")[-400:].split())
        return ""


def _seconds(limit: str) -> int | None:
    """[[DAYS-]HOURS:]MINUTES:SECONDS, or a word for none."""
    match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", limit)
    return match and sum(int(it) * unit for it, unit in zip(match.groups("0"), (86400, 3600, 60, 1), strict=True))


def _run(*command: str, script: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ROOST_")}
    try:
        done = subprocess.run(
            command, input=script, env=environment, capture_output=True, errors="replace", check=False
        )
    except OSError as error:
        fix = "run `roost grow` with Slurm's commands on PATH, on the pool's server"
        raise RoostError(f"cannot run {command[0]}: {error.strerror}", fix=fix) from None
    if done.returncode:
        raise RoostError(" ".join(done.stderr.split()) or f"{command[0]} exited with status {done.returncode}")
    return done.stdout


def open_provider(source: Source) -> Slurm:
    return Slurm(source)

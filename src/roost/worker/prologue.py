"""The keeper's side of the admin's prologue and epilogue: what they are told, and what their answers mean.

A keeper has only its owner's rights, so it asks the worker to run them (see `scripts`). If the worker is replaced
meanwhile, the keeper asks the next one. Arguments and exit codes are Torque's.
"""

import contextlib
import grp
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from roost.core.reports import Ended, TaskId, Usage
from roost.protocol.launch import Launch, Particulars
from roost.worker.program import login_variables
from roost.worker.trouble import TroubleError
from roost.worker.wire import RunScript, ScriptRan

if TYPE_CHECKING:
    from roost.worker.keeper import Keeper

VETO = 1
NOT_RUN = -3  # Torque's exit status for a job that is to be tried again.
LIMIT_STATUSES = {"memory": -10, "walltime": -11, "cputime": -12}


class Bookends:
    """The two scripts around one task. `give_up_at` says until when it is worth waiting for one."""

    def __init__(self, keeper: "Keeper", task: TaskId, launch: Launch, job: Particulars) -> None:
        self.wrote_streams = False
        self._keeper, self._task, self._launch, self._job = keeper, task, launch, job

    def prologue(self, give_up_at: Callable[[], float]) -> None:
        job = self._job
        ran = self._run("prologue", [job.requests, job.queue, job.account], give_up_at)
        if ran is None:
            return
        if not ran.fault:
            self._show(ran, afresh=not self._launch.restore_checkpoint)
        else:  # A veto ends the job. Anything else may be the node's fault, so the job is tried again.
            raise TroubleError("veto" if ran.status == VETO else "node", 0, ran.fault)

    def epilogue(self, ended: Ended, give_up_at: Callable[[], float]) -> None:
        job, pid = self._job, ended.started.pid if ended.started else 0
        arguments = [str(pid), job.requests, _used(ended.usage), job.queue, job.account, str(_exit_status(ended))]
        if (ran := self._run("epilogue", arguments, give_up_at)) and pid:
            self._show(ran, afresh=False)

    def _run(self, which: str, more: list[str], give_up_at: Callable[[], float]) -> ScriptRan | None:
        launch, job = self._launch, self._job
        variables = {
            "PBS_NODENUM": str(self._task[3]),
            "PBS_NUM_NODES": str(len(launch.nodes)),
            "PBS_MSHOST": launch.nodes[0][0] if launch.nodes else "",
            "ROOST_CPUS": str(launch.cpus),
            "ROOST_GPUS": ",".join(launch.gpus),
        }
        arguments = [job.id, login_variables()["USER"], _group(), job.name, *more]
        return self._keeper.run_script(RunScript(self._task, which, arguments, variables), give_up_at)

    def _show(self, ran: ScriptRan, *, afresh: bool) -> None:
        """In a batch script's output, as in Torque. The output of any other program may be data."""
        if self._launch.script is None or not (ran.stdout or ran.stderr):
            if said := (ran.stdout + ran.stderr).strip():
                with contextlib.suppress(OSError):
                    print(f"the {ran.which} of {self._job.id} said {os.fsdecode(said)!r}", file=sys.stderr, flush=True)
            return
        with contextlib.suppress(OSError, TroubleError):  # The program's own start says what is wrong with them.
            self._keeper.programs.write_streams(self._launch, ran.stdout, ran.stderr, append=not afresh)
            self.wrote_streams = True


def _group() -> str:
    try:
        return grp.getgrgid(os.getgid()).gr_name
    except KeyError:
        return str(os.getgid())


def _used(usage: Usage) -> str:
    def clock(seconds: float) -> str:
        minutes, rest = divmod(int(seconds), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"

    cpu = clock(usage.user_s + usage.system_s)
    return f"cput={cpu},mem={usage.memory_kb}kb,vmem={usage.virtual_kb}kb,walltime={clock(usage.wall_s)}"


def _exit_status(ended: Ended) -> int:
    if ended.cause in LIMIT_STATUSES:
        return LIMIT_STATUSES[ended.cause]
    if ended.signal is not None:
        return 256 + ended.signal
    return (ended.exit_code or 0) if ended.started else NOT_RUN

"""The variables that a PBS job sees.

Those that are known at submission are its `Environment`, which `qstat -f` shows as Variable_List. The others are
expressions, worked out at each start, so that they follow qalter, qmove and the job's placement.
"""

from __future__ import annotations

import os
import re

from roost.errors import InputError, quote
from roost.pbs.fields import expression, literal
from roost.pbs.options import version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

FACTS = {"PBS_NODEFILE": "node_file", "PBS_GPUFILE": "gpu_file", "PBS_JOBDIR": "directory"}
ORIGIN = {"PBS_O_QUEUE": "SubmitQueue", "PBS_O_HOST": "SubmitHost", "PBS_O_SERVER": "ServerName"}

_INHERITED = ("HOME", "LOGNAME", "PATH", "MAIL", "SHELL", "TZ", "LANG")
_RUN = {
    "PBS_SERVER": "ServerName",
    "PBS_NUM_NODES": "NumNodes",
    "PBS_NUM_PPN": "TARGET.Cpus",
    "PBS_NP": "NumCpus",
    "PBS_WALLTIME": "WallTimeLimit",
    "PBS_NODENUM": "TARGET.NodeRank",
    "PBS_VNODENUM": "0",
    "PBS_TASKNUM": "1",
    "PBS_ENVIRONMENT": 'InteractiveJob is true ? "PBS_INTERACTIVE" : "PBS_BATCH"',
}
# The user's own values of these win.
_USUAL = {
    "ENVIRONMENT": 'InteractiveJob is true ? undefined : "BATCH"',
    "NCPUS": "PbsThreads ?: TARGET.Cpus",
    "OMP_NUM_THREADS": "PbsThreads",
}


def identity(array: str) -> dict[str, str]:
    """The variables that say which job this is, as expressions. `array` is "t", "J" or ""."""
    names = {"PBS_JOBID": 'strcat(ClusterId, ".", ServerName)', "PBS_JOBNAME": "JobName", "PBS_QUEUE": "JobQueue"}
    if array:
        names["PBS_JOBID"] = 'strcat(ClusterId, "[", ProcId, "].", ServerName)'
        names["PBS_ARRAY_ID"] = 'strcat(ClusterId, "[].", ServerName)'
        names["PBS_ARRAYID"] = names["PBS_ARRAY_INDEX"] = "ProcId"
    if array == "t":
        names["PBS_JOBNAME"] = 'strcat(JobName, "-", ProcId)'
    return names | ORIGIN


def derived(array: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The job's `DerivedEnvironment`."""
    names = identity(array) | _RUN | {name: value for name, value in _USUAL.items() if name not in environment}
    names |= {"PBS_VERSION": literal(f"TORQUE-{version()}"), "SHELL": 'LoginShell != "" ? LoginShell : undefined'}
    return expression("[" + "; ".join(f"{name} = {value}" for name, value in names.items()) + "]")


def inherited() -> dict[str, str]:
    return {f"PBS_O_{name}": os.environ[name] for name in _INHERITED if name in os.environ}


def exported() -> dict[str, str]:
    """What `-V` copies. Inside a job, that job's own variables stay behind."""
    own = {*identity("t"), *_RUN, *FACTS, "PBS_VERSION", *(_USUAL if "PBS_JOBID" in os.environ else ())}
    return {name: value for name, value in os.environ.items() if name not in own and not name.startswith("PBS_O_")}


def parse_variables(text: str) -> dict[str, str | None]:
    """Read `-v NAME[=value],...`. Every comma splits, except in PBS Pro's `NAME='a,b'`. None stands for no value."""
    variables: dict[str, str | None] = {}
    for item in re.finditer(
        r"""([^,=]*+)(?:=(?:"([^",]*+,[^"]*+)"(?=,|\Z)|'([^',]*+,[^']*+)'(?=,|\Z)|([^,]*+)))?""", text
    ):
        name, value = item[1].strip(), item[2] or item[3] or item[4]
        if name:
            variables[name] = value
        elif value is not None:
            raise InputError(f"{quote(item[0])} has no name", fix="write NAME or NAME=VALUE, joined by commas")
    return variables

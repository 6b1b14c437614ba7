"""What a job's own tools need to reach its other nodes: MPI's launchers get our remote shell, and `ssh` becomes it.

MPICH and Open MPI 5 read the node file by themselves. Open MPI 4 does not, and would run every rank on the first node.
"""

import contextlib
import os
from collections import Counter
from collections.abc import Callable

from roost.protocol.launch import Launch
from roost.protocol.visit import RANKS_VARIABLE
from roost.worker.trouble import failure

REMOTE_SHELL = "roost-rsh"
_RANKS, _SLOTS = "roost-ranks", "roost-slots"
_LAUNCHERS = ("HYDRA_LAUNCHER_EXEC", "PRTE_MCA_plm_ssh_agent", "OMPI_MCA_plm_rsh_agent")
# Open MPI would bind every job's ranks from core 0 up, whoever else is on the node.
_UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}
_HOST_FILES = ("OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile", "HYDRA_HOST_FILE")


def furnish(variables: dict[str, str], launch: Launch, commands: str, write: Callable[[str, str], str]) -> None:
    """Add to the variables, but replace none that the user has set. `write` makes a file and gives its path."""
    for name in _HOST_FILES:
        if os.path.basename(variables.get(name, "")) in (_RANKS, _SLOTS):  # Copied from another node, or another job.
            del variables[name]
    ranks = variables[RANKS_VARIABLE] = write(_RANKS, "".join(f"{node}:{lines}\n" for node, lines in launch.nodes))
    ours = dict.fromkeys(_LAUNCHERS, f"{commands}/{REMOTE_SHELL}") | {"HYDRA_LAUNCHER": "rsh"} | _UNBOUND
    if variables.get("HYDRA_LAUNCHER", "rsh") not in ("rsh", "ssh"):
        del ours["HYDRA_LAUNCHER_EXEC"]
    elif "HYDRA_LAUNCHER_EXEC" not in variables:
        # Our shell carries the environment. MPICH would copy the first node's TMPDIR and GPUs to the others too.
        ours["HYDRA_ENV"] = "none"
    slots: Counter[str] = Counter()
    for node, lines in launch.nodes:
        slots[node] += lines
    if slots.total() > 1:
        path = write(_SLOTS, "".join(f"{node} slots={count}\n" for node, count in slots.items()))
        ours["OMPI_MCA_orte_default_hostfile"] = path
        # Given the node file itself, it would fill a node that is listed once with a rank for each of its cores.
        ours["OMPI_MCA_orte_set_default_slots"] = "1"
        if "node_file" not in launch.facts.values():
            ours |= {"PRTE_MCA_prte_default_hostfile": path, "HYDRA_HOST_FILE": ranks}
    for name, value in ours.items():
        variables.setdefault(name, value)


def make_ssh(folder: str, commands: str) -> None:
    """A folder for the front of PATH."""
    try:
        os.makedirs(folder, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.symlink(f"{commands}/{REMOTE_SHELL}", f"{folder}/ssh")
    except OSError as error:
        raise failure("node", f"make '{folder}/ssh'", error) from None

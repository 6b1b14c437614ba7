"""What a command that runs inside a job knows of that job, and how it visits the job's other nodes."""

from __future__ import annotations

import os

from roost.errors import RoostError
from roost.protocol.visit import RANKS_VARIABLE

RETURN_S = 600  # A cut between nodes is waited out for as long as a lease usually lasts.

# These describe one task or one shell, so a process on another node keeps its own. Keepers see to their own variables.
_LOCAL = frozenset((
    "PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM", "PBS_NUM_PPN", "NCPUS", "_CONDOR_PROCNO", "_CONDOR_SLOT",
    "CUDA_VISIBLE_DEVICES", "HOSTNAME", "PWD", "OLDPWD", "SHLVL", "_",
))  # fmt: skip


class Inside:
    """`ranks` has the node of each rank, and how many lines that has in the node file."""

    def __init__(self) -> None:
        try:
            self._cluster, self._index, self._attempt, self.rank = map(int, os.environ["ROOST_TASK"].split("."))
            with open(os.environ[RANKS_VARIABLE], "rb") as file:
                rows = [line.rpartition(":") for line in os.fsdecode(file.read()).splitlines()]
            self.ranks = [(node, int(lines)) for node, _, lines in rows]
        except (KeyError, ValueError, OSError):
            raise RoostError(
                "not running inside a PBS job or a parallel job", fix="call this from such a job's script"
            ) from None

    def place(self, rank: int) -> dict[str, int]:
        return {"cluster": self._cluster, "index": self._index, "attempt": self._attempt, "rank": rank}

    def ranks_on(self, host: str) -> list[int]:
        """A node may be named in any letter case, and without its domain."""
        names = [node.lower() for node, _ in self.ranks]
        host = host.lower()
        meant = {host} & {*names} or {name for name in names if name.partition(".")[0] == host}
        return [rank for rank, name in enumerate(names) if name in meant] if len(meant) == 1 else []


def portable_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCAL}

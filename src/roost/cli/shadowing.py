"""Notice a real HTCondor or Torque on PATH. Our commands have their names, and only the first of each name is run."""

import contextlib
import os
import shutil
from collections.abc import Iterator

SYSTEMS = {"condor_submit": "HTCondor", "qsub": "Torque or another batch system"}
SCRIPT_HEAD = 4096


def shadowings() -> Iterator[str]:
    for command, system in SYSTEMS.items():
        found = [path for folder in os.get_exec_path() if (path := shutil.which(command, path=folder))]
        ours = [path for path in found if _is_ours(path)]
        theirs = [path for path in found if path not in ours]
        if not (ours and theirs):
            continue
        if found[0] in ours:
            yield (
                f"Roost's {ours[0]} comes before {theirs[0]} on PATH, so it hides the commands of {system}; "
                f"to use those, put {os.path.dirname(theirs[0])} first"
            )
        else:
            yield (
                f"{theirs[0]} comes before Roost's {command} on PATH, so jobs would go to {system}; "
                f"put {os.path.dirname(ours[0])} first"
            )


def _is_ours(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return b"from roost." in file.read(SCRIPT_HEAD)
    return False

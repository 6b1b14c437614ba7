"""Files that a job wants at places of its own choosing on the node, although it does not run in scratch.

They travel as any inputs and outputs do, through the scratch folder. What is left to do here is the last step in and
the first step out. Nothing is ever deleted at those places: on a shared disk they may be the originals.
"""

import errno
import filecmp
import os
import shutil
import tempfile
from collections.abc import Mapping
from string import Template

from msgspec.structs import replace

from roost.protocol.launch import Launch, Outputs
from roost.worker.trouble import blaming, transfer_failure


def stage_in(launch: Launch, scratch: str, variables: Mapping[str, str]) -> int:
    """An errand. It moves no bytes between nodes, and says so."""
    with blaming("input", "writing to", scratch):
        arrivals = tempfile.mkdtemp(dir=scratch)  # Out of the way, since a place may be in scratch too.
        for top in {name.partition("/")[0] for name, _ in launch.stage_in}:
            os.rename(f"{scratch}/{top}", f"{arrivals}/{top}")
    for name, place in launch.stage_in:
        source, path, base = f"{arrivals}/{name}", _resolve(place, variables), os.path.basename(name)
        is_that_folder = os.path.isdir(source) and os.path.basename(path.rstrip("/")) == base
        if (path.endswith("/") or os.path.isdir(path)) and not is_that_folder:
            path = os.path.join(path, base)
        with blaming("input", "writing to", path):
            _copy(source, path)
    shutil.rmtree(arrivals, ignore_errors=True)
    return 0


def stage_out(launch: Launch, scratch: str, variables: Mapping[str, str]) -> tuple[Outputs, list[str]]:
    """Gives the outputs that can now be collected, and a sentence on each that the job has not made."""
    assert launch.outputs is not None
    names, notices = [], []
    for name, place in launch.stage_out:
        path, link = _resolve(place, variables), f"{scratch}/{name}"
        if os.path.exists(path):
            with blaming("output", "writing to", link):
                os.makedirs(os.path.dirname(link), exist_ok=True)
                os.symlink(path, link)
            names.append(name)
        else:
            notices.append(f"Unable to stage out {path}: there is no such file")
    return replace(launch.outputs, paths=names), notices


def _resolve(place: str, variables: Mapping[str, str]) -> str:
    return os.path.join(variables["HOME"], Template(place.removeprefix("~/")).safe_substitute(variables))


def _copy(source: str, path: str) -> None:
    """Other jobs may be reading the old file, so it is replaced at one stroke, and only if it differs."""
    if os.path.isdir(source):
        os.makedirs(path, exist_ok=True)
        for name in os.listdir(source):
            _copy(os.path.join(source, name), os.path.join(path, name))
    elif os.path.exists(path) and not os.path.isfile(path):
        raise transfer_failure("input", "writing to", path, errno.EEXIST, "It exists, and is not a plain file")
    elif not (os.path.exists(path) and filecmp.cmp(source, path, shallow=False)):
        folder = os.path.dirname(path := os.path.realpath(path))
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".roost-", dir=folder) as drafts:
            os.replace(shutil.copy(source, drafts), path)

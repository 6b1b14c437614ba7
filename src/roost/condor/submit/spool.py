"""Jobs that work on a copy of their inputs, and keep their results until they are fetched.

Each job gets a folder in the submit node's spool as its `Iwd`. What it would have been otherwise is kept in attributes
that start with `SUBMIT_`. The folder's list of what was copied in tells the results from the inputs afterwards.
"""

from __future__ import annotations

import json
import os
import shutil

from roost.condor.limits import MAX_SPOOLED_JOBS
from roost.condor.submit.files import scheme_of
from roost.condor.submit.program import absolute
from roost.condor.submit.sheet import INDEX, Source
from roost.core.words import split_remaps
from roost.errors import InputError, RoostError, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.condor.submit.job import Job
    from roost.condor.submit.sheet import Field, Fields

KEPT_S = 10 * 24 * 3600
_LEAVE = (
    f"JobStatus == 4 && (time() - (CompletionDate ?: time())) < {KEPT_S}"
    " && (StageOutFinish ?: 0) < EnteredCurrentStatus"
)
_PRIVATE = ".spooled"  # Holds the list, and the inputs that do not lie under the job's own folder.
_LIST = f"{_PRIVATE}/list.json"
_STREAMS = {"Out": "_condor_stdout", "Err": "_condor_stderr"}


class Spool:
    """Plans the copies while the file is read, and makes them only once all of it has been accepted."""

    def __init__(self) -> None:
        self._copies: dict[str, dict[str, str]] = {}  # For each job's folder, the source of each relative path.
        self.is_filled = False

    def relocate(self, job: Job) -> Fields:
        if job.sheet.first + job.sheet.count > MAX_SPOOLED_JOBS:
            raise InputError(f"-spool takes at most {MAX_SPOOLED_JOBS:,} jobs", fix="submit them in several parts")
        folder = job.sheet.exact(job.options.spool + INDEX)
        copies = self._copies[folder] = {}

        def text(attribute: str) -> str:
            return job.sheet.exact(job.marked(attribute))

        def spooled(name: str) -> str:
            if scheme_of(name) or name == os.devnull:
                return name
            source = absolute(text("Iwd"), name)
            if not os.path.exists(source):
                raise InputError(f"Can't spool {shorten(source)}: No such file or directory")
            if os.path.isabs(name) or ".." in name.split("/") or os.path.normpath(name) == ".":
                place = f"{_PRIVATE}/{len(copies)}/{os.path.basename(os.path.normpath(source))}"
                copies[place] = source
                return f"{folder}/{place}" + "/" * name.endswith("/")
            copies[os.path.normpath(name)] = source
            return name

        fields: dict[str, Field] = {
            "Iwd": folder,
            "SUBMIT_Iwd": text("Iwd"),
            "DiscardIwd": True,
            "Cmd": text("Cmd") if job.get("TransferExecutable") is False else spooled(text("Cmd")),
            "In": text("In") if job.get("TransferIn") is False else spooled(text("In")),
            "TransferInput": ",".join(map(spooled, filter(None, text("TransferInput").split(",")))) or None,
            "TransferOutputRemaps": None,
            "SUBMIT_TransferOutputRemaps": text("TransferOutputRemaps") or None,
            "LeaveJobInQueue": Source([_LEAVE]) if job.get("LeaveJobInQueue") is None else job.get("LeaveJobInQueue"),
        }
        for stream, name in _STREAMS.items():
            is_moved = text(stream) != os.devnull and job.get(f"Transfer{stream}") is not False
            shared = _STREAMS["Out"] if text(stream) == text("Out") else name
            fields[stream] = shared if is_moved else text(stream)
            fields[f"SUBMIT_{stream}"] = text(stream) if is_moved else None
        return fields

    def fill(self) -> None:
        for folder, copies in self._copies.items():
            try:
                os.makedirs(os.path.dirname(folder), exist_ok=True)
                os.mkdir(folder, 0o700)
                os.mkdir(f"{folder}/{_PRIVATE}")
                for place, source in copies.items():
                    _copy(source, f"{folder}/{place}")
                with open(f"{folder}/{_LIST}", "w") as file:
                    json.dump(dict(_files(folder)), file)
            except OSError as error:
                raise RoostError(f"Failed to spool job files: {error}") from None
        self.is_filled = True

    def discard(self) -> None:
        for folder in self._copies:
            shutil.rmtree(folder, ignore_errors=True)


def bring_back(folder: str, home: str, streams: dict[str, str], remaps: str) -> None:
    """Copy what is new or changed in a job's folder to `home`. `streams` gives the original Out and Err."""
    with open(f"{folder}/{_LIST}") as file:
        inputs = json.load(file)
    places = split_remaps(remaps)
    places |= {_STREAMS[stream]: place for stream, place in streams.items()}
    for name, stamp in _files(folder):
        if inputs.get(name) != stamp:
            top, slash, below = name.partition("/")
            place = places.get(name) or (places.get(top) or top) + slash + below
            place = place.removeprefix("file://") + (os.path.basename(name) if place.endswith("/") else "")
            _deliver(f"{folder}/{name}", absolute(home, place))


def _files(folder: str) -> Iterator[tuple[str, list[int]]]:
    for parent, folders, names in os.walk(folder):
        if parent == folder and _PRIVATE in folders:
            folders.remove(_PRIVATE)
        for name in names:
            path = os.path.join(parent, name)
            facts = os.lstat(path)
            yield os.path.relpath(path, folder), [facts.st_size, facts.st_mtime_ns]


def _copy(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.isdir(source):
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy2(source, target)


def _deliver(source: str, target: str) -> None:
    """A file appears whole or not at all. A device such as /dev/null is written to, never replaced."""
    if os.path.exists(target) and not os.path.isfile(target):
        shutil.copyfile(source, target)
        return
    target = os.path.realpath(target)
    partial = f"{os.path.dirname(target)}/.roost-{os.urandom(8).hex()}"
    try:
        _copy(source, partial)
        os.replace(partial, target)
    finally:
        if os.path.lexists(partial):
            os.unlink(partial)

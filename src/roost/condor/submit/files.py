"""A job's files: its streams, its log, and what is transferred."""

from __future__ import annotations

import errno
import os

from roost.condor.submit import values
from roost.condor.submit.program import absolute, path_pattern
from roost.condor.submit.sheet import CLUSTER, marks_in
from roost.errors import InputError, quote, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.submit.job import Job
    from roost.condor.submit.sheet import Field, Fields

SCHEMES = ("http", "https", "file")


def stream(job: Job, name: str) -> str:
    path = job.pattern(name)
    if name != "input":
        _refuse_upload(job.sheet.sample(path))
    return os.devnull if job.options.interactive or not path else path


def destination(job: Job, name: str) -> Field:
    url = job.sheet.sample(job.raw(name)).strip()
    _refuse_upload(url)
    if url and job.has("output_directory"):
        raise InputError("You cannot use both output_destination and output_directory in the same submit file")
    return values.string(job, name)


def _refuse_upload(place: str) -> None:
    if (scheme := scheme_of(place)) and scheme != "file":
        raise InputError(f"Roost cannot deliver an output to a {scheme} URL", fix="name a path, or a file URL")


def streams(job: Job) -> Fields:
    return {name: os.devnull for name in ("In", "Out", "Err") if job.peek(name) is None}


def log(job: Job, name: str) -> str | None:
    path = path_pattern(job, name)
    return absolute(job.marked("Iwd"), path) if path else None


def check_log(job: Job) -> Fields:
    """Refuse a log that can never be written. The folders that it lacks are made when the first event is written."""
    path = job.marked("UserLog")
    if not path or not job.options.check_files or "$$" in path:
        return {}
    job.raw("log")
    if not job.sheet.avoids(os.path.basename(path), "/"):
        path = job.sheet.exact(path.partition(CLUSTER)[0]) + CLUSTER * (CLUSTER in path)
    is_whole = not marks_in(path)
    # What is named after the cluster cannot exist yet, and files that differ only in name share their fate.
    nearest = path if is_whole else job.sheet.exact(os.path.dirname(path.partition(CLUSTER)[0]))
    while not os.path.exists(nearest) and nearest != "/":
        nearest, is_whole = os.path.dirname(nearest), False
    if os.path.isdir(nearest) == is_whole or path.endswith("/"):
        fault = errno.EISDIR if os.path.isdir(nearest) else errno.ENOTDIR
    elif not os.access(nearest, os.W_OK if is_whole else os.W_OK | os.X_OK):
        fault = errno.EACCES
    else:
        return {}
    shown = job.sheet.sample(path).replace(CLUSTER, "$(Cluster)")
    raise InputError(
        f'Invalid log file: "{shorten(shown)}" ({os.strerror(fault)})', fix=f"look at {nearest}, or log elsewhere"
    )


def inputs(job: Job) -> Fields:
    """Several keys name inputs. HTCondor would cache or share some of them; here they all travel alike."""
    names = ("public_input_files", "transfer_common_input", "transfer_input_files")
    lists = [values.listing(job, name) for name in names]
    if job.get("ShouldTransferFiles") != "NO":
        lists.append(job.marked("OrigCmd"))
    return {"TransferInput": ",".join(filter(None, lists)) or None}


def transfer_mode(job: Job) -> Fields:
    job.raw("should_transfer_files")
    should, when = job.get("ShouldTransferFiles"), job.get("WhenToTransferOutput")
    if should == "NO":
        listed = [name for name in ("transfer_input_files", "transfer_output_files") if job.has(name)]
        if listed and (job.peek("TransferInput") is not None or "transfer_output_files" in listed):
            cause = f"you specified files you want Condor to transfer via {' and '.join(listed)}"
            raise InputError(f"{cause}, but you disabled should_transfer_files.", fix="set it to YES or IF_NEEDED")
        if values.boolean(job, "transfer_executable"):
            cause = "You explicitly requested that the executable be transfered, but should_transfer_files is NO"
            raise InputError(cause, fix="remove one of the two lines")
    job.raw("when_to_transfer_output")
    if when is not None and (should == "NO") != (when == "NEVER"):
        cause = f"WhenToTransferOutput specified as {when} yet ShouldTransferFiles defined as {should or 'IF_NEEDED'}"
        raise InputError(cause, fix="remove when_to_transfer_output, or change should_transfer_files")
    if when == "ON_EXIT_OR_EVICT" and should == "IF_NEEDED":
        cause = '"when_to_transfer_output = ON_EXIT_OR_EVICT" and "should_transfer_files = IF_NEEDED" are incompatible.'
        raise InputError(cause, fix="set should_transfer_files = YES")
    return {
        "ShouldTransferFiles": should or ("YES" if when == "ON_EXIT_OR_EVICT" else "IF_NEEDED"),
        "WhenToTransferOutput": None if should == "NO" else when or "ON_EXIT",
    }


def scheme_of(name: str) -> str:
    scheme, separator, _ = name.partition("://")
    return scheme.lower() if separator and scheme.replace("+", "").replace("-", "").isalnum() else ""


def advise_on_inputs(job: Job) -> Fields:
    """Look at the first job's inputs. One that is missing may yet appear, so that is only a hint."""
    folder = job.sheet.sample(job.marked("Iwd"))
    for key in ("input", "transfer_input_files"):
        text = job.sheet.sample(job.raw(key)).strip().strip('"')
        for name in filter(None, map(str.strip, [text] if key == "input" else text.split(","))):
            shown = quote(name.replace(CLUSTER, "$(Cluster)"))
            if scheme := scheme_of(name):
                if scheme not in SCHEMES:
                    job.warn(f"Roost cannot fetch {shown}; it knows only {', '.join(SCHEMES)} URLs")
            elif job.options.check_files and _is_missing(absolute(folder, name)):
                advice = "wildcards are not expanded" if "*" in name else "the job will be held unless it appears"
                job.hint(f"the input {shown} does not exist; {advice}")
    return {}


def _is_missing(path: str) -> bool:
    return CLUSTER not in path and "$$" not in path and not os.path.exists(path)


def remaps(job: Job, name: str) -> Field:
    text = values.unquoted(job, name)
    for entry in job.sheet.sample(text or "").split(";"):
        if (scheme := scheme_of(entry.partition("=")[2].strip())) and scheme != "file":
            job.warn(f"Roost cannot deliver an output to a {scheme} URL")
    return text or None

"""What a job runs: its universe, folder, program, arguments and environment."""

from __future__ import annotations

import os
import stat

from roost.client.scripts import missing_interpreter
from roost.condor.language import constants
from roost.condor.language.quoting import is_new_syntax, split_arguments, split_new
from roost.condor.submit import values
from roost.condor.submit.macros import NODE
from roost.condor.submit.sheet import EDGE, Source
from roost.core.words import join_environment, join_words, split_environment
from roost.errors import InputError, MissingFileError, quote, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.submit.job import Job
    from roost.condor.submit.sheet import Field, Fields

VANILLA, SCHEDULER, PARALLEL, LOCAL = 5, 7, 11, 12
CONTAINER_UNIVERSES = ("container", "docker")
_UNIVERSES = {"vanilla": VANILLA, "scheduler": SCHEDULER, "parallel": PARALLEL, "local": LOCAL}
_UNIVERSES |= dict.fromkeys(CONTAINER_UNIVERSES, VANILLA)
_ABSENT_UNIVERSES = {
    "java": "use the vanilla universe, with executable = java",
    "mpi": "use universe = parallel",
    **dict.fromkeys(("standard", "grid", "globus", "vm"), "use the vanilla universe"),
}
_FACTS = "_CONDOR_SCRATCH_DIR=scratch _CONDOR_JOB_IWD=directory _CONDOR_JOB_AD=job_ad_file"
_FACTS += " _CONDOR_MACHINE_AD=machine_ad_file"
_DERIVED = 'BATCH_SYSTEM = "HTCondor"; _CONDOR_SLOT = TARGET.SlotName'
_DERIVED_IN_PARALLEL = _DERIVED + "; _CONDOR_PROCNO = TARGET.NodeRank; _CONDOR_NPROCS = MY.NumNodes"
_IMAGE_KEYS = ("container_image", "docker_image", "my.containerimage", "my.dockerimage", "my.singularityimage")
_PATH_SPECIAL = (EDGE + "/", "/" + EDGE, "//")


def universe(job: Job) -> Fields:
    name = job.text("universe").lower() or "vanilla"
    number = _UNIVERSES.get(name) or {str(number): number for number in _UNIVERSES.values()}.get(name)
    if name in _ABSENT_UNIVERSES:
        raise InputError(f"the {name} universe is not supported", fix=_ABSENT_UNIVERSES[name])
    if number is None:
        fix = values.pasted(name) or f"write one of {', '.join(_UNIVERSES)}"
        raise InputError(f"I don't know about the {quote(job.text('universe'))} universe.", fix=fix)
    if job.options.interactive:
        return {"JobUniverse": VANILLA}
    if number == PARALLEL:
        job.macros.built_in["node"] = NODE
    return {"JobUniverse": number}


def path_pattern(job: Job, name: str) -> str:
    """A key's value, with marks only where they cannot change how it is joined to a folder."""
    return job.pattern(name, *_PATH_SPECIAL)


def absolute(folder: str, path: str) -> str:
    joined = os.path.join(folder, path) if path else folder
    while "//" in joined:
        joined = joined.replace("//", "/")
    return joined


def folder(job: Job) -> Fields:
    return {"Iwd": absolute(os.getcwd(), path_pattern(job, "initialdir"))}


def check_folder(job: Job) -> Fields:
    job.raw("initialdir")
    job.macros.folder = job.marked("Iwd")
    path = job.sheet.exact(job.macros.folder)
    if not (os.path.isdir(path) and os.access(path, os.X_OK)):
        raise MissingFileError(
            f"No such directory: {shorten(path)}", fix=values.pasted(path) or "make it, or correct initialdir"
        )
    return {}


def has_image(job: Job) -> bool:
    return any(map(job.has, _IMAGE_KEYS))


def executable(job: Job) -> Fields:
    if job.options.interactive:
        return _session(job)
    if job.has("shell"):
        return {"Cmd": "/bin/sh", "TransferExecutable": False}
    wanted = values.boolean(job, "transfer_executable")
    transferred = wanted is not False
    name = path_pattern(job, "executable") if not transferred else job.text("executable")
    if has_image(job) and not (name and wanted) and _is_in_image(job.sheet.exact(name)):
        return {"Cmd": name, "TransferExecutable": False}
    if not name and job.text("universe").lower() in CONTAINER_UNIVERSES:
        return {}  # What it lacks is an image, and that is said next.
    if not name:
        raise InputError("No 'executable' parameter was provided", fix="add a line such as: executable = job.sh")
    if "/" not in name and "$$" not in name and not os.path.isfile(job.sheet.exact(name)):
        from shutil import which

        if found := which(job.sheet.exact(name)):
            return {"Cmd": absolute(os.getcwd(), found), "TransferExecutable": bool(wanted)}
    if not transferred:
        return {"Cmd": name, "TransferExecutable": False}
    if "$$" not in name:
        _check_program(job, name)
    return {"Cmd": absolute(os.getcwd(), name)}


def _is_in_image(name: str) -> bool:
    """No name at all means the image's own command."""
    return (name.startswith("/") or "/" not in name) and "$$" not in name and not os.path.isfile(name)


def _session(job: Job) -> Fields:
    """An interactive job runs a shell. The program that the file names travels as an input."""
    fields: dict[str, Field] = {"Cmd": "/bin/sh", "TransferExecutable": False}
    if (name := job.text("executable")) and values.boolean(job, "transfer_executable") is not False:
        fields["OrigCmd"] = absolute(os.getcwd(), name) if os.path.isfile(name) else None
    return {**fields, "InteractiveJob": True, "Rerunnable": False, "JobDescription": "interactive job"}


def _check_program(job: Job, name: str) -> None:
    fault, may_pass = _fault_of(job, name)
    if fault and (may_pass or job.text("skip_filechecks").lower() == "warn"):
        job.warn(fault.cause)
    elif fault:
        job.raw("executable")
        raise fault


def _fault_of(job: Job, name: str) -> tuple[InputError | None, bool]:
    try:
        facts = os.stat(name)
        if not stat.S_ISREG(facts.st_mode):
            return InputError(f"Executable file {name} is not a regular file"), False
        if not os.access(name, os.R_OK) and os.access(name, os.X_OK):
            return None, False
        with open(name, "rb") as file:
            first = file.readline(256)
    except OSError as error:
        fix = values.pasted(name) or "a relative name starts from the folder you submit in, not from initialdir"
        return MissingFileError(f"Can't access executable file {shorten(name)}: {error.strerror}", fix=fix), False
    if not first:
        return InputError(f"Executable file {name} has zero length"), False
    if first.startswith(b"#!") and first.endswith(b"\r\n"):
        cause = f"Executable file {name} is a script with CRLF (DOS/Windows) line endings."
        fix = f"it would not start; run dos2unix {name}, or sed -i 's/\\r$//' {name}"
        return InputError(cause, fix=fix), job.options.allow_crlf
    if not os.access(name, os.X_OK) and job.peek("ShouldTransferFiles") != "YES":
        job.hint(f"the job will be held if it runs in place, unless you first run: chmod +x {name}")
    if first.startswith(b"#!"):
        if job.options.advise and not has_image(job) and (trouble := missing_interpreter(os.fsdecode(first))):
            job.hint(f"{name} {trouble}")
    elif first.startswith(b"\xef\xbb\xbf#!"):
        job.hint(f"{name} starts with a byte-order mark, which hides its #! line; save it as UTF-8 without one")
    elif not first.startswith(b"\x7fELF"):
        job.hint(f"{name} is no binary, and its first line is not one such as #!/bin/sh")
    return None, False


def arguments(job: Job) -> Fields:
    if job.options.interactive:
        return {"Arguments": ""}
    if job.has("shell"):
        if job.has("executable") or job.has("arguments"):
            job.warn("shell takes the place of executable and arguments, which are ignored")
        # Marks are safe inside a group that is quoted whatever they stand for.
        command = job.pattern("shell", "'")
        return {"Arguments": join_words(["-c", command if " " in command else job.text("shell")])}
    text = job.pattern("arguments", '"', "\\", "  ")
    if is_new_syntax(text):
        text = job.pattern("arguments", '"', "'")
        tidied = join_words(split_new(text))
        # Where a mark may stand for several words, the quotes around it matter, and stay as they were written.
        return {"Arguments": tidied if job.sheet.avoids(text, " ") else text[1:-1].replace('""', '"')}
    return {"Args": " ".join(split_arguments(text))} if text else {"Arguments": ""}


def environment(job: Job) -> Fields:
    text = job.pattern("environment", '"', "'", " ", ";", "=")
    entries = split_new(text) if is_new_syntax(text) else text.replace("\n", ";").split(";")
    variables = {}
    for entry in filter(None, map(str.lstrip, entries)):
        name, equals, value = entry.partition("=")
        if not (name and equals):
            cause = f"Missing {'name before' if equals else 'equals sign after'} {quote(job.sheet.exact(entry))}"
            raise InputError(f"{cause} in environment", fix="""write it as: environment = "A=1 B='two words'\"""")
        variables[name] = value
    return {"Environment": join_environment(variables)}


def inherited_environment(job: Job) -> Fields:
    """Put what `getenv` copies in front of the job's own variables, which win."""
    wanted = job.text("getenv")
    own = job.marked("Environment")
    if not wanted:
        return {"Environment": own}
    hidden = split_environment(own)
    copied = join_environment({name: os.environ[name] for name in _selected(wanted) if name not in hidden})
    return {"Environment": f"{copied} {own}".strip(" ")}


def _selected(wanted: str) -> list[str]:
    if wanted.lower() in constants.TRUTHS:
        return list(os.environ) if constants.TRUTHS[wanted.lower()] else []

    from fnmatch import fnmatchcase

    patterns = wanted.upper().replace(",", " ").replace(";", " ").split()
    allowed = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    denied = [pattern[1:] for pattern in patterns if pattern.startswith("!")]

    def matches(name: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(name.upper(), pattern) for pattern in patterns)

    return [name for name in os.environ if matches(name, allowed) and not matches(name, denied)]


def node_environment(job: Job) -> Fields:
    derived = _DERIVED_IN_PARALLEL if job.get("JobUniverse") == PARALLEL else _DERIVED
    return {"FactEnvironment": _FACTS, "DerivedEnvironment": Source([f"[ {derived} ]"])}

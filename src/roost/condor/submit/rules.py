"""Turn the keys that are set at a `queue` statement into attributes, by rules that run in a fixed order."""

from __future__ import annotations

from functools import partial

from roost.condor.flags import ABSENT, NO_EFFECT
from roost.condor.language import constants
from roost.condor.submit import containers, files, policy, program, resources, values
from roost.condor.submit.keys import BY_SPELLING, REFUSED
from roost.condor.submit.sheet import Source
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from roost.condor.submit.job import Job
    from roost.condor.submit.keys import Key
    from roost.condor.submit.sheet import Fields

_FIRST = (program.universe, program.folder, program.check_folder)  # Macros may depend on these.
_COMBINING = (
    program.executable,
    containers.container,
    program.arguments,
    program.environment,
    program.inherited_environment,
    program.node_environment,
    files.streams,
    files.inputs,
    files.transfer_mode,
    files.advise_on_inputs,
    files.check_log,
    policy.retries,
    policy.mail,
    policy.deferral,
    policy.accounting,
    resources.defaults,
    resources.memory_retries,
    resources.gpu_properties,
    resources.nodes,
)
# To switch off something that Roost lacks needs no remark, unless it is one of these.
_ON_BY_DEFAULT = ("want_job_networking", "erase_output_and_error_on_restart", "run_as_owner", "coresize")
_MISTAKEN = ("request_cpu", "request_gpu", "request_gpu_memory", "request_gpus_memory")  # They name no resource.


def is_key(name: str) -> bool:
    """Whether a macro of this lower-case name means something by itself."""
    return name in BY_SPELLING or name.startswith("my.") or _is_request(name)


def describe(job: Job, names: Iterable[str]) -> None:
    """`names` are those of the job's macros that are keys."""
    names = list(names)
    for rule in _FIRST:
        job.apply(rule)
    for key in dict.fromkeys(BY_SPELLING[name] for name in names if name in BY_SPELLING):
        job.apply(partial(_read_key, key))
    for name in filter(_is_request, names):
        job.apply(partial(_read_request, name))
    for rule in _COMBINING:
        job.apply(rule)
    for name in names:
        if name.startswith("my."):
            job.apply(partial(_read_attribute, name))
    job.apply(resources.requirements)
    if job.options.advise:
        from roost.condor.submit.advice import advise

        advise(job, names)


def _read_key(key: Key, job: Job) -> Fields:
    name = key.spellings[0]
    job.raw(name)
    if key.status in (ABSENT, REFUSED, NO_EFFECT):
        _lacks(job, key)
    if key.reader is None or (field := key.reader(job, name)) is None:
        return {}
    return {key.attribute: field}


def _lacks(job: Job, key: Key) -> None:
    name = key.spellings[0]
    is_off = constants.TRUTHS.get(job.raw(name).strip().lower()) is False and name not in _ON_BY_DEFAULT
    if is_off or not job.has(name):
        return
    if key.status == REFUSED:
        raise InputError(f"{key.name} is not supported", fix=key.help)
    if key.status == ABSENT:
        job.warn(f"{key.name} is not supported, and is ignored. {key.help}")
    else:
        job.hint(f"{key.name} has no effect. {key.help}")


def _is_request(name: str) -> bool:
    is_named = name.startswith("request_") and resources.is_resource(name.removeprefix("request_"))
    return is_named and name not in BY_SPELLING and name not in _MISTAKEN


def _read_request(name: str, job: Job) -> Fields:
    from roost.condor.submit.mistakes import nearest_key

    macro = job.macros.given(name)
    assert macro
    resource = macro.name[len("request_") :]
    job.raw(name)
    key = nearest_key(name, among="request_")
    try:
        field = values.field_of(job, macro.name, job.text(name))
    except InputError as error:  # As when the value has units, which only the key that was meant takes.
        raise InputError(error.cause, fix=f"did you mean {key}?" if key else error.fix) from None
    if key and not job.sheet.is_bound:
        job.warn(f"{macro.name} asks machines for a resource named {quote(resource)}. Did you mean {key}?")
    return {f"Request{resource}": field}


def _read_attribute(name: str, job: Job) -> Fields:
    macro = job.macros.given(name)
    assert macro
    attribute = macro.name[len("my.") :]
    field = values.field_of(job, attribute, job.raw(name))
    if not attribute.isidentifier():
        raise InputError(f"{quote(attribute)} cannot be the name of an attribute", fix="use letters, digits and '_'")
    if attribute.lower() == "owner" and field in (None, Source(["undefined"]), policy.login()):
        return {}  # Old files say this to leave the choice to the server, which always makes it.
    return {attribute: Source(["undefined"]) if field is None else field}

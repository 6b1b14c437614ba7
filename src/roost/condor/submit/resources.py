"""What a job asks of a machine: its requests, and the clauses that they add to its requirements."""

from __future__ import annotations

from roost.condor.submit import containers, values
from roost.condor.submit.macros import ARCH
from roost.condor.submit.program import PARALLEL, VANILLA
from roost.condor.submit.sheet import Cells, Source
from roost.condor.submit.values import MB
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.submit.job import Job
    from roost.condor.submit.sheet import Field, Fields

# Small enough that a machine's cores run out first.
DEFAULTS: Fields = {"RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 1024, "JobPrio": 0, "Rank": 0.0}
_OPSYS = {"opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy"}
_SAME_DOMAIN = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_CHUNKS = "{ [ Count = MaxHosts; Cpus = RequestCpus; Memory = RequestMemory%s ] }"
_GPU_LIMITS = (
    ("GPUsMinCapability", "Capability", ">="),
    ("GPUsMaxCapability", "Capability", "<="),
    ("GPUsMinMemory", "GlobalMemoryMb", ">="),
    ("GPUsMinRuntime", "MaxSupportedVersion", ">="),
)


def request(job: Job, name: str) -> Field:
    return _amount(job, name, values.field_of(job, name, job.text(name)))


def sized_request(unit: int) -> values.Reader:
    def read(job: Job, name: str) -> Field:
        first, _ = _first_and_rest(job.text(name), unit)
        return _amount(job, name, values.sized(job, name, first, unit))

    return read


def _amount(job: Job, name: str, field: Field) -> Field:
    if isinstance(field, str) or (isinstance(field, (int, float)) and field < 0):
        job.hint(f"{name} is {quote(job.text(name))}, which is no amount; write a number without quotes")
    return None if field == Source(["undefined"]) else field


def _first_and_rest(text: str, unit: int) -> tuple[str, str]:
    """`request_memory = 1GB, 4GB` names the sizes to retry with too."""
    first, _, rest = text.partition(",")
    return (first, rest.strip()) if rest and values.size_of(first, unit) is not None else (text, "")


def defaults(job: Job) -> Fields:
    is_asked = job.has("request_memory") or job.has("my.requestmemory")
    fields: dict[str, Field] = {"HoldOverMemory": is_asked or None}
    for name, default in DEFAULTS.items():
        field = job.peek(name)
        if field is None or (isinstance(field, Cells) and field.has_gaps):
            fields[name] = default if (given := job.get(name)) is None else given
    return fields


def memory_retries(job: Job) -> Fields:
    listed = job.text("retry_request_memory")
    if not job.sheet.avoids(job.raw("request_memory"), ",") or "," in job.raw("request_memory"):
        listed = _first_and_rest(job.text("request_memory"), MB)[1] or listed
    if "," in job.sheet.sample(job.raw("request_disk")) and _first_and_rest(job.text("request_disk"), 1024)[1]:
        job.warn("Roost does not retry with more disk; only the first size is used")
    most, increase = job.text("retry_request_memory_max"), job.text("retry_request_memory_increase")
    if listed and increase:
        job.warn("retry_request_memory_increase will be ignored because retry_request_memory was used")
    if listed or (most and not increase):
        sizes = _sizes(job, listed or most)
    elif increase:
        step = _sizes(job, increase)[0]
        raised = f"RequestMemory + {step}" if step.isdigit() else step
        if step == "0" or "requestmemory" not in raised.lower():
            raise values.invalid(job, "retry_request_memory_increase", "a size, or an expression on RequestMemory")
        sizes = [f"min({{ {raised},{_sizes(job, most)[0]} }})" if most else _once(job, raised)]
    else:
        return {}
    return {"RetryRequestMemory": Source([f"{{ {','.join(sizes)} }}"])}


def _sizes(job: Job, text: str) -> list[str]:
    """Rising sizes, the last of which may be an expression."""
    words = text.split(",")
    sizes: list[int] = []
    for word in words:
        if (size := values.size_of(word, MB)) is None:
            break
        if sizes and size <= sizes[-1]:
            raise InputError(f"the sizes to retry with must rise, but {size} is not greater than {sizes[-1]}")
        sizes.append(size)
    rest = ",".join(words[len(sizes) :]).strip()
    return [*map(str, sizes), *([values.parsed(job, "retry_request_memory", rest)[1]] if rest else [])]


def _once(job: Job, source: str) -> str:
    from roost.classad import Ad, parse

    first = job.get("RequestMemory")
    value = parse(source).evaluate(Ad({"RequestMemory": first} if isinstance(first, (int, float)) else {}))
    if not isinstance(value, (int, float)) or not 0 < value < 2**62:
        raise values.invalid(job, "retry_request_memory_increase", "known at submit, unless there is a maximum")
    return str(int(value))


def gpu_runtime(job: Job, name: str) -> Field:
    """A version such as 12.1 is the number 12010."""
    major, _, minor = job.text(name).partition(".")
    if (major + minor).isascii() and (major + minor).isdigit() and 0 < len(major) < 4 and len(minor) < 3:
        return int(major) * 1000 + int(minor or 0) * 10
    return values.expression(job, name)


def gpu_properties(job: Job) -> Fields:
    limits = [limit for limit in _GPU_LIMITS if job.peek(limit[0]) is not None]
    if not limits and not job.has("require_gpus"):
        return {}
    if job.peek("RequestGPUs") is None:
        job.warn("require_gpus and the gpus_ limits have no effect without request_gpus")
        return {}
    clauses, named = [], set()
    if job.has("require_gpus"):
        tree, source = values.parsed(job, "require_gpus", job.raw("require_gpus"))
        clauses, named = [f"({source})" if limits else source], {name for _, name in tree.references}
    clauses += [
        f"{fact} {comparison} {attribute}"
        for attribute, fact, comparison in limits
        if fact.lower() not in named and job.get(attribute) is not None
    ]
    return {"RequireGPUs": Source([" && ".join(clauses)]) if clauses else None}


def nodes(job: Job) -> Fields:
    if job.get("JobUniverse") != PARALLEL:
        if job.has("machine_count") and job.text("machine_count") != "1":
            job.hint("machine_count has no effect outside the parallel universe; request_cpus asks for cores")
        return {}
    count = values.positive(job, "machine_count")
    if count is None:
        raise InputError("No machine_count specified!", fix="a parallel job needs a line such as: machine_count = 2")
    if job.sheet.first or job.sheet.count > 1:
        job.remarks.warn("each parallel job gets its own machine_count machines; they do not start together")
    gpus = "" if job.peek("RequestGPUs") is None else "; Gpus = RequestGPUs"
    return {"MinHosts": count, "MaxHosts": count, "Chunks": Source([_CHUNKS % gpus])}


def requirements(job: Job) -> Fields:
    """The user's own, then a clause for each thing that the job needs and that they do not mention."""
    if job.raw("my.requirements"):
        if job.has("requirements"):
            job.warn("Use of MY.Requirements or +Requirements overrides requirements.")
        return {}
    clauses, named = [], set()
    if job.has("requirements"):
        tree, source = values.parsed(job, "Requirements", job.raw("requirements"))
        if any(name == "requirements" and scope != "target" for scope, name in tree.references):
            raise InputError("Requirements is circular", fix="to extend it, write $(requirements)")
        clauses, named = [f"({source})"], {name for scope, name in tree.references if scope != "my"}
    if "arch" not in named:
        clauses.append(f'(TARGET.Arch == "{ARCH}")')
    if named.isdisjoint(_OPSYS):
        clauses.append('(TARGET.OpSys == "LINUX")')
    clauses += ["(TARGET.Disk >= RequestDisk)", "(TARGET.Memory >= RequestMemory)"]
    cpus = job.get("RequestCpus")
    if "cpus" not in named and cpus is not None and not (isinstance(cpus, (int, float)) and cpus <= 1):
        clauses.append("(TARGET.Cpus >= RequestCpus)")
    clauses += _named_resources(job, named)
    if job.get("JobUniverse") in (VANILLA, PARALLEL):
        clauses += containers.clauses(job) + _file_access(job, named)
    return {"Requirements": Source([" && ".join(clauses)])}


def _named_resources(job: Job, named: set[str]) -> list[str]:
    clauses = []
    for attribute in sorted((name for name in job.attributes() if name.lower().startswith("request")), key=str.lower):
        resource = attribute[len("Request") :]
        if not is_resource(resource) or resource.lower() in ("cpus", "memory", "disk", *named):
            continue
        amount = job.get(attribute)
        if isinstance(amount, str):
            clauses += [f"regexp({attribute},TARGET.{resource})"] * bool(amount)
        elif isinstance(amount, Source) or (amount is not None and not isinstance(amount, bool) and amount != 0):
            offered = f"TARGET.{resource}"
            if job.get(f"Require{resource}") is not None:
                offered = f"countMatches(MY.Require{resource},TARGET.Available{resource})"
            clauses.append(f"({offered} >= {attribute})")
    return clauses


def is_resource(name: str) -> bool:
    return len(name) > 1 and name.isidentifier() and not name.startswith("_")


def _file_access(job: Job, named: set[str]) -> list[str]:
    mode = job.get("ShouldTransferFiles")
    mode = mode.upper() if isinstance(mode, str) else "IF_NEEDED"
    if mode == "NO":
        return [] if "filesystemdomain" in named else [_SAME_DOMAIN]
    if "hasfiletransfer" in named:
        return []
    if mode == "YES" or "filesystemdomain" in named:
        return ["(TARGET.HasFileTransfer)"]
    return [f"({_SAME_DOMAIN} || (TARGET.HasFileTransfer))"]

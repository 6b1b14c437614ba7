"""What `-l` asks for, and the attributes that it becomes. qsub, qalter and qmgr's defaults all come through here.

A job gets a queue's default only if it has none of the default's attributes, so each resource sets just its own: a
default `mem` joins a job's own `nodes`, because chunks take their share of `RequestMemory` by an expression, while a
default `nodes` yields to a job's `ncpus`, because both set `RequestCpus`.

Items are a dict from a resource's name to its value, as `parse_items` and `spell` give them.
"""

from __future__ import annotations

import re

from roost.errors import InputError, quote
from roost.pbs import units
from roost.pbs.chunks import Chunk, named, parse_nodes, parse_select, words_for
from roost.pbs.fields import expression
from roost.pbs.options import ABSENT, DIFFERENT, NO_MEANING, SUPPORTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.pbs.fields import Attributes

    Items = dict[str, str]

SITE_RESOURCES = "PbsSiteResources"  # Those that are not in the table, as `name=value` joined by commas.


class Resource:
    """`kind` says how the value is written. The amount goes in `attribute`, and the core limits it as `measure`."""

    def __init__(
        self, name: str, kind: str, help: str, status: str = SUPPORTED, attribute: str = "", measure: str = ""
    ) -> None:
        self.name = name
        self.kind = kind
        self.help = help
        self.status = status
        self.attribute = attribute
        self.measure = measure
        self.spelling = f"PbsResource_{name}"  # The attribute that keeps the value as it was given.


# fmt: off
RESOURCES = {resource.name: resource for resource in (
    Resource("nodes", "nodes", "Different nodes: a count or a name, with `:ppn=`, `:gpus=`, `:mem=` and properties, "
             "joined by `+`.", measure="nodes"),
    Resource("select", "select", "Chunks, which may share a node: a count with `:ncpus=`, `:mem=`, `:ngpus=`, "
             "`:mpiprocs=`, `:ompthreads=` and `:host=`, joined by `+`."),
    Resource("place", "place", "`free`, `pack` or `scatter`, and `:excl` for whole nodes."),
    Resource("procs", "count", "Cores, wherever they are.", measure="cpus"),
    Resource("ncpus", "count", "Cores on one node.", measure="cpus"),
    Resource("ppn", "count", "Cores on each node, as if it stood in `nodes`.", DIFFERENT),
    Resource("gpus", "amount", "GPUs, shared out evenly over the nodes.", SUPPORTED, "RequestGpus", "gpus"),
    Resource("ngpus", "amount", "The same as `gpus`.", SUPPORTED, "RequestGpus", "gpus"),
    Resource("pmem", "size", "Memory for each core, enforced as their sum.", DIFFERENT, "ProcessMemory",
             "process_memory"),
    Resource("mem", "size", "Memory for the whole job, shared out by cores. Using more on a node kills it.", DIFFERENT,
             "RequestMemory", "memory"),
    Resource("vmem", "size", "Virtual memory: held against the queue's limits, not enforced.", DIFFERENT,
             "VirtualMemory", "virtual_memory"),
    Resource("walltime", "time", "The job is killed after running this long.", SUPPORTED, "WallTimeLimit", "walltime"),
    Resource("cput", "time", "The job is killed after using this much CPU time.", SUPPORTED, "CpuTimeLimit", "cputime"),
    Resource("host", "text", "The node to run on."),
    Resource("feature", "text", "Properties that every node must have, joined by `:`."),
    Resource("neednodes", "text", "The same as `feature`; usually a queue's default."),
    Resource("naccesspolicy", "text", "`singlejob` takes whole nodes; other policies have no effect.", DIFFERENT),
    Resource("nodect", "count", "The number of nodes: worked out from the request, for limits.", NO_MEANING,
             measure="nodes"),
    Resource("procct", "count", "The number of cores: worked out from the request, for limits.", NO_MEANING,
             measure="cpus"),
    Resource("pcput", "time", "CPU time of one process: recorded, with a warning.", ABSENT),
    Resource("pvmem", "size", "Virtual memory of one process: recorded, with a warning.", ABSENT),
    Resource("file", "size", "The size of one file: recorded, with a warning.", ABSENT),
    Resource("nice", "text", "CPU priority: recorded, with a warning.", ABSENT),
)}
# fmt: on

# Torque stores these without a word, for the sake of Moab or of other machines. Any other name it refuses.
_PASSED_BY_TORQUE = (
    "advres arch cpuclock ddisk deadline depend dmem epilogue flags gattr geometry gmetric gres hostlist image jgroup "
    "jobflags latency loglevel maxmem mics minpreempttime minprocspeed minwclimit mpparch mppdepth mpphost mpplabels "
    "mppmem mppnodes mppnppn mppwidth nallocpolicy nodeset opsys os other partition pref procs_bitmap prologue qos "
    "reqattr signal size software template termsig termtime tpn trig trl var vcores wcrequeue"
)
_PLACEMENTS = {"free": "free", "pack": "pack", "scatter": "scatter", "vscatter": "scatter"}
_SHARING = {"excl": True, "exclhost": True, "shared": False}
_RIVALS = {"nodes": "select", "select": "nodes", "gpus": "ngpus", "ngpus": "gpus"}


def parse_items(text: str) -> Items:
    """Split `name[=value],...`. The values are not checked: see `spell`."""
    items: Items = {}
    for item in filter(None, map(str.strip, re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", text))):
        name, _, value = (side.strip() for side in item.partition("="))
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
            fix = "write NAME=VALUE, joined by commas, such as nodes=1:ppn=4,walltime=1:00:00"
            raise InputError(f"cannot read {quote(item)} as a resource", fix=fix)
        add(items, {name.lower() if name.lower() in RESOURCES else name: value})
    return items


def add(items: Items, later: Items) -> None:
    """Of two items that set the same thing, the later wins."""
    for name, value in later.items():
        items.pop(_RIVALS.get(name, ""), None)
        items[name] = value


def spell(name: str, value: str) -> str:
    """Check a value, and give it as qstat and qmgr show it. Raises an `InputError` with no place."""
    kind = RESOURCES[name].kind if name in RESOURCES else ""
    if kind == "time":
        return units.format_duration(units.parse_duration(value))
    if kind == "size":
        units.parse_size(value)
        return units.spell_size(value)
    if kind in ("count", "amount"):
        return str(units.parse_count(value, 1 if kind == "count" else 0))
    if kind == "text" and not value:
        raise InputError(f"{name} has no value", fix=f"write {name}=VALUE")
    if kind == "place":
        _place(value)
    _chunks({name: value})
    return value


def measure(name: str, value: str) -> tuple[str, int] | None:
    """The core's name for the resource and the amount, for a queue's limits; None if the core cannot limit it."""
    resource = RESOURCES.get(name)
    if resource is None or not resource.measure:
        return None
    return resource.measure, amount(name, value)


def amount(name: str, value: str) -> int:
    """Seconds, MB or a count."""
    kind = RESOURCES[name].kind
    if kind in ("nodes", "select"):
        return sum(chunk.count for chunk in _chunks({name: value}))
    if kind == "time":
        return units.parse_duration(value)
    return units.parse_megabytes(value) if kind == "size" else units.parse_count(value)


def known_to_torque(name: str) -> bool:
    return name in RESOURCES or name in _PASSED_BY_TORQUE.split()


def warnings(name: str, value: str) -> list[str]:
    """Sentences on whatever in a valid item has no effect."""
    if name not in RESOURCES:
        from difflib import get_close_matches

        guess = "".join(f" (did you mean {close}?)" for close in get_close_matches(name.lower(), RESOURCES, 1, 0.75))
        return [f"the resource {quote(name)} is unknown here: it is recorded and has no effect{guess}"]
    if RESOURCES[name].status == ABSENT:
        return [f"the resource {name} is recorded, but not enforced"]
    if name in ("mem", "pmem") and 0 < units.parse_size(value) < units.MB:
        return [f"{name}={value} is less than a megabyte: a size without a unit is in bytes"]
    unused = [field for chunk in _chunks({name: value}) for field in chunk.unused]
    if name == "place":
        unused = [word for word in value.split(":") if word.startswith("group=")]
    return [f"{quote(field)} in {name} is unknown here and has no effect" for field in unused]


def attributes(items: Items) -> Attributes:
    """The attributes that a job gets for these items, and no others."""
    ad = _shape(items)
    if "pmem" in items:
        ad.setdefault("RequestMemory", expression("ProcessMemory * (RequestCpus ?: 1)"))
    for name, value in items.items():
        if resource := RESOURCES.get(name):
            ad[resource.spelling] = value
            if resource.attribute:
                ad[resource.attribute] = amount(name, value)
    if site := [f"{name}={value}" for name, value in items.items() if name not in RESOURCES]:
        ad[SITE_RESOURCES] = ",".join(site)
    ad |= _place(items.get("place", ""))
    if items.get("naccesspolicy", "").lower() == "singlejob":
        ad["Exclusive"] = True
    names = [word for name in ("host", "feature", "neednodes") for word in items.get(name, "").split(":")]
    if names := [word for word in names if word and not word.isdigit() and "=" not in word]:
        ad |= {"Requirements": expression(named(names)), "ClauseWords": expression(words_for(names))}
    return ad


def chosen(items: Items) -> Attributes:
    """The same for items that the user wrote. Unlike a queue's default, their memory is a limit too."""
    ad = attributes(items)
    return ad | {"MemoryLimit": expression("RequestMemory")} if "RequestMemory" in ad else ad


def items_of(ad: Attributes) -> Items:
    """The items that a job's attributes came from; none, if a stray edit has made them unreadable."""
    items = {name: str(ad[row.spelling]) for name, row in RESOURCES.items() if ad.get(row.spelling) is not None}
    try:
        items |= parse_items(str(ad.get(SITE_RESOURCES) or ""))
        return {name: spell(name, value) for name, value in items.items()}
    except InputError:
        return {}


def _chunks(items: Items) -> list[Chunk]:
    if "select" in items:
        return parse_select(items["select"])
    return parse_nodes(items["nodes"]) if "nodes" in items else []


def _shape(items: Items) -> Attributes:
    """Cores and nodes. A job that is one plain chunk needs only the requests that HTCondor's jobs have."""
    chunks = _chunks(items) or [Chunk()] * ("ncpus" in items or "ppn" in items)
    nodes = sum(chunk.count for chunk in chunks)
    usual_cpus = int(items.get("ppn", 0)) or -(-int(items.get("ncpus", 1)) // max(1, nodes))
    if "procs" in items:
        chunks.append(Chunk(int(items["procs"]), 1))
    if not chunks:
        return {}
    count = sum(chunk.count for chunk in chunks)
    cpus = sum(chunk.count * (chunk.cpus or usual_cpus) for chunk in chunks)
    ad: Attributes = {"RequestCpus": cpus}
    if "select" in items:
        ad["PbsThreads"] = chunks[0].threads or chunks[0].cpus or usual_cpus
    if "mem" not in items and any(chunk.memory_mb is not None for chunk in chunks):
        ad["RequestMemory"] = sum(chunk.count * (chunk.memory_mb or 0) for chunk in chunks)
    if any(chunk.gpus is not None for chunk in chunks):
        ad["RequestGpus"] = sum(chunk.count * (chunk.gpus or 0) for chunk in chunks)
    if count == 1 and not chunks[0].names and chunks[0].tasks in (None, cpus):
        return ad

    def written(chunk: Chunk) -> str:
        own_cpus = chunk.cpus or usual_cpus
        fields = {
            "Count": chunk.count,
            "Cpus": own_cpus,
            "Memory": chunk.memory_mb
            if "RequestMemory" in ad
            else f"(RequestMemory * {own_cpus} + {cpus - 1}) / {cpus}",
            "Gpus": chunk.gpus if "RequestGpus" in ad else f"(RequestGpus + {count - 1}) / {count}",
            "Tasks": chunk.tasks,
            "Requirements": named(chunk.names),
            "ClauseWords": words_for(chunk.names),
        }
        return "[" + "; ".join(f"{name} = {value}" for name, value in fields.items() if value) + "]"

    ad["Chunks"] = expression("{" + ", ".join(map(written, chunks)) + "}")
    hosts = [chunk.host for chunk in chunks if chunk.host]
    if "nodes" in items and "procs" not in items and count > 1 and len(set(hosts)) == len(hosts):
        ad["Placement"] = "scatter"
    return ad


def _place(text: str) -> Attributes:
    ad: Attributes = {}
    for word in filter(None, text.lower().split(":")):
        if word in _PLACEMENTS:
            ad["Placement"] = _PLACEMENTS[word]
        elif word in _SHARING:
            ad["Exclusive"] = _SHARING[word]
        elif not word.startswith("group="):
            fix = "write free, pack or scatter, and if need be :excl or :shared"
            raise InputError(f"cannot read {quote(word)} as a placement", fix=fix)
    return ad

"""What a node is doing, from its row in the answer to `Nodes`, in Torque's words and in PBS Pro's."""

from __future__ import annotations

from roost.pbs.ids import format_id
from roost.pbs.options import version
from roost.pbs.units import MB, format_ranges, format_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Row = dict[str, Any]


def states(node: Row) -> list[str]:
    found = {
        "down": node["state"] != "up",
        "offline": node["rules"].get("offline"),
        "job-exclusive": node["jobs"] and not node["free"].get("cpus"),
        "busy": node["state"] == "up" and (node["overloaded"] or node["paused"]),
    }
    return [state for state, holds in found.items() if holds] or ["free"]


def cores_by_job(node: Row, server: str) -> dict[str, list[int]]:
    jobs: dict[str, list[int]] = {}
    for cluster, index, is_array, cores in sorted(node["jobs"], key=lambda job: job[3]):
        jobs.setdefault(format_id(cluster, index, is_array or index > 0, server), []).extend(cores)
    return jobs


def report(node: Row, server: str) -> dict[str, object]:
    """The attributes that are found out rather than set."""
    jobs = cores_by_job(node, server)
    found = {
        "state": ",".join(states(node)),
        "jobs": ",".join(f"{format_ranges(cores)}/{job}" for job, cores in jobs.items()),
        "status": _status(node, list(jobs)) if node["state"] == "up" else "",
        "gpus": node["resources"].get("gpus"),
    }
    return {"np": node["resources"].get("cpus", 0)} | {name: value for name, value in found.items() if value}


def _status(node: Row, jobs: list[str]) -> str:
    facts = node["attributes"]

    def number(name: str) -> float:
        value = facts.get(name)  # An admin may have replaced it with an expression.
        return value if isinstance(value, (int, float)) else 0

    memory_kb = 1024 * int(max(number("DetectedMemory"), node["resources"].get("memory", 0)))
    status = {
        "opsys": "linux",
        "uname": str(facts.get("Uname", "")).replace(",", " "),
        "idletime": int(number("KeyboardIdle")),
        "totmem": f"{memory_kb + int(number('TotalSwap'))}kb",
        "availmem": f"{1024 * int(number('AvailableMemory'))}kb",
        "physmem": f"{memory_kb}kb",
        "ncpus": int(number("DetectedCpus")),
        "loadave": f"{number('LoadAvg'):.2f}",
        "state": "busy" if "busy" in states(node) else "free",
        **({"message": "ERROR " + node["paused"].replace(",", " ")} if node["paused"] else {}),
        "version": version(),
        "rectime": int(node["heard_at"]),
        "jobs": " ".join(jobs),
    }
    return ",".join(f"{name}={value}" for name, value in status.items())


def pro_state(node: Row) -> str:
    return ",".join(states(node)).replace("job-exclusive", "job-busy")


def pro_record(node: Row, server: str) -> dict[str, object]:
    record: dict[str, object] = {"Mom": node["name"], "ntype": "PBS", "state": pro_state(node)}
    record["pcpus"] = node["resources"].get("cpus", 0)
    if jobs := cores_by_job(node, server):
        record["jobs"] = list(jobs)
    record |= {"resources_available.arch": "linux"}
    record |= dict.fromkeys(("resources_available.host", "resources_available.vnode"), node["name"])
    for name, resource in (("mem", "memory"), ("ncpus", "cpus"), ("ngpus", "gpus")):
        total = node["resources"].get(resource, 0)
        for group, amount in (("available", total), ("assigned", total - node["free"].get(resource, 0))):
            record[f"resources_{group}.{name}"] = f"{amount * 1024}kb" if name == "mem" else amount
    return record | {"comment": note} if (note := node["rules"].get("note")) else record


def pro_summary(node: Row) -> dict[str, object]:
    """What `pbsnodes -S` shows."""
    total = node["resources"]
    return {
        "State": pro_state(node),
        "OS": "linux",
        "hardware": "--",
        "host": node["name"],
        "queue": "--",
        "Memory": _size(total.get("memory", 0)),
        "ncpus": total.get("cpus", 0),
        "nmics": 0,
        "ngpus": total.get("gpus", 0),
        "comment": node["rules"].get("note") or "--",
    }


def pro_job_summary(node: Row, server: str, suspended: set[tuple[int, int]]) -> dict[str, object]:
    """What `pbsnodes -Sj` shows; f/t is free of total."""
    free, total, jobs = node["free"], node["resources"], list(cores_by_job(node, server))
    stopped = len(suspended & {(cluster, index) for cluster, index, *_ in node["jobs"]})
    return {
        "State": pro_state(node),
        "Total Jobs": len(jobs),
        "Running Jobs": len(jobs) - stopped,
        "Suspended Jobs": stopped,
        "mem f/t": f"{_size(free.get('memory', 0))}/{_size(total.get('memory', 0))}",
        "ncpus f/t": f"{free.get('cpus', 0)}/{total.get('cpus', 0)}",
        "nmics f/t": "0/0",
        "ngpus f/t": f"{free.get('gpus', 0)}/{total.get('gpus', 0)}",
        "jobs": jobs,
    }


def _size(memory_mb: int) -> str:
    """In whole gigabytes, once there are enough of them."""
    return f"{memory_mb // 1024}gb" if memory_mb >= 10 * 1024 else format_size(memory_mb * MB)

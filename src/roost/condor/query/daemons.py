"""Ads for HTCondor's daemons. Roost has one server and a worker on each node, and these describe them in its terms."""

from __future__ import annotations

from roost.classad import Ad
from roost.condor.query.batches import sum_counts
from roost.condor.query.job_tables import HELD, IDLE, RUNNING
from roost.condor.version import PLATFORM, VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.client.connection import Connection


def daemon_ads(connection: Connection, kind: str) -> list[Ad]:
    """`kind` is the flag of condor_status that asks for them."""
    if kind in ("master", "absent"):
        return [
            _node(node) for node in connection.call("nodes")["rows"] if (node["state"] == "up") == (kind == "master")
        ]
    if kind == "submitters":
        answer = connection.call("batches", show=["User"])
        users: dict[str, list[dict[str, Any]]] = {}
        for submission in answer["rows"]:
            users.setdefault(submission["values"][0], []).append(submission)
        server = answer["name"]
        return [
            _ad("Submitter", user, server, ScheddName=server, **_counts(sum_counts(own))) for user, own in users.items()
        ]
    info = connection.call("info")
    server, address, counts = info["name"], f"<{info['address']}>", info["counts"]
    if kind == "schedd":
        totals = _counts(counts, "Total") | {"TotalJobAds": sum(counts.values())}
        return [_ad("Scheduler", server, server, MyAddress=address, **totals)]
    if kind == "collector":
        return [_ad("Collector", info["title"] or server, server, MyAddress=address, **_counts(counts))]
    return [_ad("Negotiator", server, server, MyAddress=address)]


def _ad(kind: str, name: str, machine: str, **more: Any) -> Ad:
    return Ad(
        {"MyType": kind, "Name": name, "Machine": machine, "CondorVersion": VERSION, "CondorPlatform": PLATFORM, **more}
    )


def _counts(counts: dict[str, int], prefix: str = "") -> dict[str, int]:
    kinds = {"Running": RUNNING, "Idle": IDLE, "Held": HELD}
    return {f"{prefix}{kind}Jobs": counts.get(status, 0) for kind, status in kinds.items()}


def _node(node: dict[str, Any]) -> Ad:
    return _ad(
        "DaemonMaster",
        node["name"],
        node["name"],
        DetectedCpus=node["resources"].get("cpus", 0),
        DetectedMemory=node["resources"].get("memory", 0),
        LastHeardFrom=int(node["heard_at"]),
        Absent=node["state"] != "up",
    )

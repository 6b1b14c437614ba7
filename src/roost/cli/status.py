"""`roost status`: one report on the pool, printed as JSON or as a table."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from roost import __version__
from roost.client.connection import Connection
from roost.condor.text import one_line
from roost.home import Home

JOB_STATES = {"1": "waiting", "2": "running", "5": "held", "7": "suspended", "3": "removed", "4": "completed"}
SILENCE_S = 30


def status(arguments: Namespace) -> int:
    home = Home.current()
    with Connection(home, start=home.used, silence_s=SILENCE_S) as connection:  # Looking does not create a pool.
        report = make_report(connection.call("nodes"), home.path)
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        show(report)
    return 0


def make_report(nodes: dict[str, Any], home: str) -> dict[str, Any]:
    return {
        "home": home,
        "node": nodes["node"],
        "shared": nodes["shared"],
        "server": {
            "name": nodes["name"],
            "pid": nodes["pid"],
            "release": nodes["release"],
            "address": nodes["address"] if nodes["listening"] else None,
            "trouble": nodes["trouble"],
        },
        "failover": nodes["failover"],
        "installed": __version__,
        "skew": [row["name"] for row in nodes["rows"] if row["release"] not in ("", nodes["release"])],
        "workers": [_worker(row) for row in nodes["rows"] if row["slots"]],
        "submit_nodes": [_node(row) for row in nodes["rows"] if not row["slots"]],
        "jobs": {word: nodes["counts"].get(number, 0) for number, word in JOB_STATES.items()},
    }


def _node(row: dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in ("name", "pid", "state", "release")}


def _worker(row: dict[str, Any]) -> dict[str, Any]:
    rules, load = row["rules"], row["attributes"].get("LoadAvg")
    paused = row["paused"] and f"paused: {row['paused']}"
    notes = (
        rules.get("offline") and "offline",
        row["overloaded"] and "overloaded",
        paused,
        rules.get("note"),
        row["attributes"].get("GPUsNote"),
    )
    return {
        **_node(row),
        "cpus": row["resources"].get("cpus", 0),
        "free_cpus": row["free"].get("cpus", 0),
        "memory_mb": row["resources"].get("memory", 0),
        "free_memory_mb": row["free"].get("memory", 0),
        "gpus": row["resources"].get("gpus", 0),
        "free_gpus": row["free"].get("gpus", 0),
        "load": load if row["state"] == "up" and isinstance(load, int | float) else None,
        "containment": _containment(row["attributes"]),
        "containers": row["attributes"].get("ContainerRuntimes", ""),
        "containers_note": row["attributes"].get("ContainerNote", ""),
        "jobs": len(row["jobs"]),
        "note": "; ".join(filter(None, notes)),
    }


def _containment(attributes: dict[str, Any]) -> str:
    means = attributes.get("Containment", "")
    return f"{means}, with core affinity" if means and attributes.get("PinsCores") else means


def show(report: dict[str, Any]) -> None:
    from roost.cli.node_table import show_nodes
    from roost.cli.screen import Screen

    screen, server = Screen(), report["server"]
    reach = f"listening on {server['address']}" if server["address"] else "for this machine only"
    kind = "Shared pool" if report["shared"] else "Pool"
    screen.paragraph(f"{kind} {server['name']} (Roost {server['release']}), {reach}")
    if failover := report["failover"]:
        screen.paragraph(one_line(failover["store"]), lead="Store: ")
        screen.paragraph(", ".join(f"{it['name']} ({it['role']})" for it in failover["servers"]), lead="Servers: ")
    screen.line(f"Home {one_line(report['home'])}\n")
    show_nodes(screen, report["workers"], report["submit_nodes"])
    screen.line()
    jobs = ", ".join(f"{count:,} {word}" for word, count in report["jobs"].items() if count)
    screen.paragraph(jobs or "none", lead="Jobs: ")
    for line in _by_node(report["workers"], "containment"):
        screen.paragraph(line, lead="Containment: ")
    for line in (*_by_node(report["workers"], "containers"), *_by_node(report["workers"], "containers_note")):
        screen.paragraph(line, lead="Containers: ")
    for warning in _warnings(report):
        screen.line()
        screen.paragraph(warning)


def _by_node(workers: list[dict[str, Any]], key: str) -> Iterator[str]:
    """Each value once, with the nodes that have it unless all do."""
    for value in filter(None, dict.fromkeys(worker[key] for worker in workers)):
        names = [worker["name"] for worker in workers if worker[key] == value]
        yield one_line(value) if len(names) == len(workers) else f"{one_line(value)} ({', '.join(names)})"


def _warnings(report: dict[str, Any]) -> Iterator[str]:
    server = report["server"]
    if server["trouble"]:
        yield f"Standing still: {server['trouble']}. Running jobs go on, and the rest resumes once there is room."
    if (failover := report["failover"]) and all(it["role"] != "standby" for it in failover["servers"]):
        yield f"No server is standing by for {failover['leader']}."
    releases = {it["name"]: it["release"] for it in report["workers"] + report["submit_nodes"]}
    for release in sorted({releases[name] for name in report["skew"]}):
        names = ", ".join(name for name in report["skew"] if releases[name] == release)
        yield f"Skew: the server runs Roost {server['release']}, and these nodes {one_line(release)}: {names}"
    if (running := releases.get(report["node"])) and running != report["installed"]:
        yield f"Roost {report['installed']} is installed here, but {running} is running: run `roost restart`."

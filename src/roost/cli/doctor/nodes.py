"""Checks of what the server already knows about its nodes. They need no job, so they cover busy nodes too."""

from collections.abc import Iterator
from typing import Any

from roost import __version__
from roost.cli.doctor.findings import Finding, by_node, counted, listed
from roost.cli.time_left import span

Json = dict[str, Any]

MOST_SKEW_S = 5


def up(pool: Json) -> list[Json]:
    return [node for node in pool["rows"] if node["state"] == "up"]


def states(pool: Json) -> Iterator[Finding]:
    found = ((node["name"], finding) for node in pool["rows"] for finding in _state(node))
    yield from by_node(found, Finding("nodes", "ok", f"{len(up(pool)):,} of {counted(len(pool['rows']), 'node')} up"))
    if not (pool["borrows"] or any(node["slots"] for node in pool["rows"])):
        fix = "add one with `roost invite` and `roost join`, or run `roost up --forget no-worker`"
        yield Finding("nodes", "problem", "no node runs jobs", fix)


def _state(node: Json) -> Iterator[Finding]:
    if node["state"] != "up":
        fix = "run `roost doctor` there to see why, or `roost revoke NODE` here if it has gone for good"
        yield Finding("nodes", "problem" if node["slots"] else "warning", "down", fix)
        return
    if node["paused"]:
        yield Finding("nodes", "problem", f"paused: {node['paused']}", "put that right there; it resumes by itself")
    if node["rules"].get("offline"):
        says = ": ".join(filter(None, ["drained", node["rules"].get("note")]))
        yield Finding("nodes", "warning", says, "`roost drain --undo NODE` gives it jobs again")
    if node["overloaded"]:
        yield Finding("nodes", "warning", "over its max_load", "see what else runs there, or raise that with qmgr")
    if note := node["attributes"].get("GPUsNote"):
        yield Finding("nodes", "warning", str(note), "see what `nvidia-smi` says there")


def versions(pool: Json) -> Iterator[Finding]:
    found, release = [], pool["release"]
    for node in up(pool):
        if node["name"] == pool["node"] and node["release"] != __version__:
            says = f"Roost {__version__} is installed, but {node['release']} is running"
            found.append((node["name"], Finding("versions", "warning", says, "run `roost restart`")))
        elif node["release"] != release:
            says = f"Roost {node['release']}, while the server runs {release}"
            fix = "install one release everywhere, and run `roost restart` where it changed"
            found.append((node["name"], Finding("versions", "warning", says, fix)))
    yield from by_node(found, Finding("versions", "ok", f"all run Roost {release}"))


def clocks(pool: Json) -> Iterator[Finding]:
    found = []
    for node in up(pool):
        if (ahead_s := node.get("clock_ahead_s")) is None:
            finding = Finding("clocks", "skipped", "it does not report its time", "upgrade Roost there")
        elif abs(ahead_s) > MOST_SKEW_S:
            way = "ahead of" if ahead_s > 0 else "behind"
            says = f"{span(abs(ahead_s))} {way} the server, which skews jobs' times and the dates of files"
            finding = Finding("clocks", "warning", says, "run `sudo timedatectl set-ntp true` on both")
        else:
            continue
        found.append((node["name"], finding))
    yield from by_node(found, Finding("clocks", "ok", f"all are within {MOST_SKEW_S} s of the server's"))


def accounts(pool: Json) -> Iterator[Finding]:
    """Nodes are asked about everyone who submits. In a personal pool, no node changes its user."""
    found = []
    for node in up(pool) if pool["shared"] else ():
        if not node["slots"] or (hosting := node.get("hosting")) is None:
            continue
        if lacking := sorted(name for name, known in hosting.get("accounts", {}).items() if not known):
            says = f"no account for {listed(lacking)}, whose jobs cannot run there"
            found.append((node["name"], Finding("users", "warning", says, "add them there, with the same uids")))
        if not (hosting.get("switches") or hosting.get("lent")):
            says = f"not run by root, so it takes only the jobs of {hosting.get('user')}"
            fix = "if it is for everyone, join as root or set run_others_jobs = true there"
            found.append((node["name"], Finding("users", "warning", says, fix)))
    all_known = Finding("users", "ok", "no node lacks the account of a user who has submitted jobs lately")
    yield from by_node(found, all_known if pool["shared"] else None)

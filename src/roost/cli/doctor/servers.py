"""Checks of a pool on PostgreSQL: whether another server could take over, and would be found if it did."""

from collections.abc import Iterator
from typing import Any

from roost.cli.doctor.findings import Finding, from_error, listed
from roost.errors import RoostError
from roost.store.address import require_driver, shown


def failover(report: dict[str, Any]) -> Iterator[Finding]:
    leader, servers = report["leader"], report["servers"]
    yield Finding("store", "ok", f"{leader} holds the lease on {report['store']}; PostgreSQL's disk is not checked")
    if standbys := [it["name"] for it in servers if it["role"] == "standby"]:
        yield Finding("failover", "ok", f"standing by for {leader}: {listed(standbys)}")
    else:
        fix = "run `roost up` with the same --store on another machine"
        yield Finding("failover", "warning", f"no server is standing by for {leader}", fix)
    for server in servers:
        name = server["name"]
        if server["role"] == "away":
            fix = f"run `roost up` there or, if it has gone for good, `qmgr -c 'delete node {name}'`"
            yield Finding("failover", "warning", f"the server {name} is away", fix, (name,))
        if differing := ", ".join(server["differs_in"]):
            says = f"{name} and {leader} differ in {differing}, so a takeover would change the pool's rules"
            yield Finding("failover", "warning", says, "give all servers the same settings", (name,))
        if server["hidden"]:
            says = f"{name} listens only on its own machine, so no other could reach it as the leader"
            yield Finding("failover", "warning", says, "run `roost up --listen 0.0.0.0:7667` there", (name,))


def database(url: str) -> Iterator[Finding]:
    try:
        require_driver()
        from roost.store.postgres import connect

        connect(url, "doctor").close()
        yield Finding("store", "ok", f"the database {shown(url)} answers")
    except RoostError as error:
        yield from_error("store", error)

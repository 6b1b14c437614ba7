"""The routes about the pool as a whole."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct

from roost.client.connection import Connection
from roost.client.statuses import HELD, IDLE, RUNNING, SUSPENDED
from roost.core.trend import Span

Json = dict[str, Any]

RESOURCES = {"cpus": "cpus", "memory_mb": "memory", "gpus": "gpus"}


class Query(Struct, forbid_unknown_fields=True):
    """The parameters of a route, from its path and its query string."""


class Trend(Query):
    span: Span = "hour"


class Users(Query):
    days: Annotated[int, Meta(ge=1, le=3660)] = 30


def pool(connection: Connection, query: Query) -> Json:
    answer = connection.call("nodes")
    facts = {key: answer[key] for key in ("name", "release", "shared", "trouble", "user", "manager")}
    return facts | {"jobs": _jobs(answer["counts"]), "nodes": [_node(row) for row in answer["rows"] if row["slots"]]}


def trend(connection: Connection, query: Trend) -> Json:
    answer = connection.call("levels", span=query.span)
    return {key: answer[key] for key in ("period_s", "span_s", "points", "at", "now")}


def users(connection: Connection, query: Users) -> Json:
    today = date.today()
    days = {"first_day": str(today - timedelta(query.days - 1)), "last_day": str(today + timedelta(1))}
    used = {row["name"]: row for row in connection.call("usage", **days)["rows"]}
    present = {row["name"]: row for row in connection.call("owners")["rows"]}
    found = []
    for name in used | present:
        now, past = present.get(name, {"counts": {}, "resources": {}}), used.get(name, {})
        found.append(
            {
                "name": name,
                "jobs": _jobs(now["counts"]),
                **{key: now["resources"].get(it, 0) for key, it in RESOURCES.items()},
                **{key: past.get(key, 0) for key in ("runs", "core_s", "gpu_s")},
            }
        )
    return {"users": found}


def _jobs(counts: Mapping[str, int]) -> dict[str, int]:
    waiting, running, suspended, held = (counts.get(str(it), 0) for it in (IDLE, RUNNING, SUSPENDED, HELD))
    return {"waiting": waiting, "running": running + suspended, "held": held}


def _node(row: Json) -> Json:
    rules, total, free = row["rules"], row["resources"], row["free"]
    states = {"down": row["state"] != "up", "offline": rules.get("offline"), "overloaded": row["overloaded"]}
    load = row["attributes"].get("TotalLoadAvg")
    return {
        "name": row["name"],
        "state": next((word for word, holds in states.items() if holds), "paused" if row["paused"] else "up"),
        "note": "; ".join(filter(None, (row["paused"], rules.get("note")))),
        "jobs": len(row["jobs"]),
        "load": load if isinstance(load, int | float) else None,
        **{key: total.get(it, 0) for key, it in RESOURCES.items()},
        **{f"used_{key}": total.get(it, 0) - free.get(it, 0) for key, it in RESOURCES.items()},
    }

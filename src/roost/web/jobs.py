"""The routes about batches and jobs. An id is "12" for a batch and "12.3" for a job, or as qsub printed it."""

import shlex
from typing import Annotated, Any, Literal

from msgspec import Meta

from roost.classad import unparse
from roost.client.api.pool import numbers_of
from roost.client.connection import Connection
from roost.condor.dag import picture
from roost.core.words import split_words
from roost.errors import RefusedError
from roost.protocol.requests import JobState
from roost.web.overview import Json, Query

Text = Annotated[str, Meta(max_length=1000)]
Number = Annotated[int, Meta(ge=0, lt=2**53)]

# A field, its type and its expression. Owners can set most attributes to anything, so one of another type is null.
Fields = dict[str, tuple[type, str]]
LISTED: Fields = {
    "name": (str, "DAGNodeName ?: JobName ?: JobBatchName"),
    "owner": (str, "Owner"),
    "program": (str, "Cmd"),
    "arguments": (str, "substr(Arguments ?: Args, 0, 2000)"),
    "node": (str, "splitSlotName(RemoteHost ?: LastRemoteHost)[1]"),
    "run_s": (float, "RunTime"),
    "submitted_at": (float, "QDate"),
}
DETAILS: Fields = LISTED | {
    "queue": (str, "JobQueue"),
    "folder": (str, "Iwd"),
    "dag": (float, "DAGManJobId"),
    "dag_nodes": (float, "DAG_NodesTotal"),
    "batch_size": (float, "TotalSubmitProcs"),
    "starts": (float, "NumJobStarts"),
    "exit_code": (float, "ExitCode"),
    "signal": (float, "ExitSignal"),
}
MOMENTS: Fields = {
    "first_started": (float, "NumJobStarts > 1 ? JobStartDate : undefined"),
    "placed": (float, "JobCurrentStartDate < JobCurrentStartExecutingDate ? JobCurrentStartDate : undefined"),
    "started": (float, "JobCurrentStartExecutingDate"),
    "held": (float, "JobStatus == 5 ? EnteredCurrentStatus : undefined"),
    "suspended": (float, "JobStatus == 7 ? EnteredCurrentStatus : undefined"),
    "queued_again": (float, "JobStatus == 1 && (NumJobStarts > 0 || NumHolds > 0) ? EnteredCurrentStatus : undefined"),
    "ended": (float, "FinishedAt"),
}
REQUESTED: Fields = {
    "cpus": (float, "NumCpus"),
    "memory_mb": (float, "MemoryLimit ?: RequestMemory"),
    "disk_mb": (float, "RequestDisk > 1024 ? RequestDisk / 1024.0 : undefined"),
    "gpus": (float, "RequestGpus"),
    "time_s": (float, "WallTimeLimit ?: AllowedExecuteDuration ?: AllowedJobDuration"),
}
USED: Fields = {
    "cpus": (float, "CpusUsage"),
    "memory_mb": (float, "ResidentSetSize > 0 ? ResidentSetSize / 1024.0 : undefined"),
    "disk_mb": (float, "ResidentSetSize > 0 && DiskUsage > 0 ? DiskUsage / 1024.0 : undefined"),
    "time_s": (float, "RunTime"),
}


class Batches(Query):
    q: Text = ""
    state: JobState | None = None
    owner: Text | None = None
    batch: Number | None = None
    dag: Number | None = None
    start: Annotated[str, Meta(pattern=r"\A[0-9]{1,15}-[0-9]{1,15}\Z")] | None = None
    limit: Annotated[int, Meta(ge=1, le=2000)] = 50


class Jobs(Batches):
    dag_node: Text | None = None


class One(Query):
    id: Text


class Deed(One):
    action: Literal["hold", "release", "remove"]


def batches(connection: Connection, query: Batches) -> Json:
    rows, start = _search(connection, query, kind="batches")
    return {
        "batches": [{"id": str(row.pop("cluster")), "dag": _id_of(row.pop("manager")), **row} for row in rows],
        "next": start,
    }


def jobs(connection: Connection, query: Jobs) -> Json:
    constraint = None if query.dag_node is None else f"DAGNodeName =?= {unparse(query.dag_node)}"
    rows, start = _search(connection, query, kind="jobs", show=_show(LISTED), constraint=constraint)
    found = [
        {"id": f"{it['cluster']}.{it['index']}", "state": it["state"], **_read(LISTED, it["values"])} for it in rows
    ]
    return {"jobs": found, "next": start}


def job(connection: Connection, query: One) -> Json:
    cluster, index = numbers_of(query.id)
    values = values_of(connection, query.id, _show(DETAILS, MOMENTS, REQUESTED, USED))
    details, moments, requested, used = (_read(it, values) for it in (DETAILS, MOMENTS, REQUESTED, USED))
    details["dag"] = _id_of(details["dag"])
    events = {"submitted": details["submitted_at"], **moments}
    timeline = sorted(({"event": it, "at": at} for it, at in events.items() if at), key=lambda it: it["at"])
    return {"id": f"{cluster}.{index or 0}", **details, "timeline": timeline, "requested": requested, "used": used}


def why(connection: Connection, query: One) -> Json:
    cluster, index = numbers_of(query.id)
    return {key: it for key, it in connection.call("why", cluster=cluster, index=index).items() if key != "rows"}


def dag(connection: Connection, query: One) -> Json:
    seen = picture.picture_of(values_of(connection, query.id, picture.SHOW))
    if seen is None:
        raise RefusedError("unknown_job", f"job {query.id} manages no DAG, or has not started")
    numbers = {name: number for number, name in enumerate(seen.states)}
    nodes = {name: {"name": name, "state": state.name.lower()} for name, state in seen.states.items()}
    for state in ("waiting", "held", "running") if nodes else ():
        search = Batches(dag=numbers_of(query.id)[0], state=state, limit=picture.MAX_DRAWN_NODES)
        while True:
            rows, search.start = _search(connection, search, kind="batches")
            for node in (nodes[row["name"]] for row in rows if row["name"] in nodes):
                node["job"] = "held" if node.get("job") == "held" else state
            if search.start is None:
                break
    return {
        "counts": {state.name.lower(): number for state, number in seen.counts.items()},
        "nodes": list(nodes.values()),
        "links": [[[numbers[name] for name in side] for side in link] for link in seen.links],
        "failures": [{"name": name, "why": why} for name, why in seen.failures.items()],
        "trouble": seen.trouble,
    }


def act(connection: Connection, query: Deed) -> Json:
    select = {"ids": [numbers_of(query.id)]}
    (result,) = connection.call("act", action=query.action, select=select, reason="via roost web")["results"]
    if not result:
        raise RefusedError("unknown_job", f"job {query.id} is not in the queue")
    if result.get("denied"):
        raise RefusedError("denied", f"you may not {query.action} {query.id}")
    return {"done": result.get("done", 0), "unchanged": sum(result.values()) - result.get("done", 0)}


def _search(connection: Connection, query: Batches, **fields: Any) -> tuple[list[Json], str | None]:
    answer = connection.call(
        "search",
        text=query.q,
        state=query.state,
        owner=query.owner,
        cluster=query.batch,
        manager=query.dag,
        start=query.start and [int(it) for it in query.start.split("-")],
        limit=query.limit,
        **fields,
    )
    return answer["rows"], answer["next"] and "{}-{}".format(*answer["next"])


def values_of(connection: Connection, id: str, show: list[str]) -> list[Any]:
    cluster, index = numbers_of(id)
    rows: list[list[Any]] = connection.call("jobs", select={"ids": [[cluster, index or 0]]}, scope="all", show=show)[
        "rows"
    ]
    if not rows:
        raise RefusedError("unknown_job", f"there is no job {cluster}.{index or 0}")
    return rows[0]


def _id_of(cluster: int | None) -> str | None:
    return None if cluster is None else str(cluster)


def _show(*tables: Fields) -> list[str]:
    return [expression for fields in tables for _, expression in fields.values()]


def _read(fields: Fields, values: list[Any]) -> Json:
    """Takes its values off the front of the list."""
    pairs = ((name, kind, values.pop(0)) for name, (kind, _) in fields.items())
    found = {name: it if kind is (float if type(it) is int else type(it)) else None for name, kind, it in pairs}
    if arguments := found.get("arguments"):
        found["arguments"] = shlex.join(split_words(arguments, strict=False))
    return found

"""`roost jobs`, `wait` and `cancel`, for the jobs of any dialect."""

import contextlib
import dataclasses
import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from roost.cli.progress import tally_dag
from roost.cli.why import causes, failures, headline
from roost.client.api.jobs import Batch, Job
from roost.client.api.pool import Pool, connect, numbers_of
from roost.client.api.reports import Progress, Status, progress_of
from roost.client.api.session import Session
from roost.client.api.waiting import Deadline
from roost.client.connection import Connection
from roost.client.statuses import HELD, RUNNING, SUSPENDED
from roost.condor.dag.family import IS_MANAGER
from roost.condor.text import one_line
from roost.errors import HeldError, InputError, UnreachableError
from roost.scheduling.reasons import counted

Json = dict[str, Any]

RECENT, PAGE = 10, 1000  # Batches.
FIRST_LOOK_S, LAST_LOOK_S = 1.0, 120.0  # Between looks at why a wait goes on. It doubles.
PASSING = ("start", "resources", "reserved")  # Kinds of wait that are the ordinary life of a queue.
TIMED_OUT = 124  # As timeout(1) exits.
NAME = "JobBatchName ?: JobName ?: Cmd"
COUNTS = ("size", "waiting", "running", "held", "succeeded", "failed")


def jobs(arguments: Namespace) -> int:
    with connect() as pool, Connection() as connection:
        if not arguments.ids:
            _show_batches(_batches(everything=arguments.all), as_json=arguments.json)
            return 0
        handles = [find(pool, word) for word in arguments.ids]
        statuses = (it for each in handles for it in _statuses(pool, connection, each))
        if arguments.json:
            _print_json_list(map(_status_json, statuses))
        else:
            print(f"{'JOB':<11} {'STATE':<9} {'NODE':<12} COMMAND")
            for status in statuses:
                print(_line(status))
    return 0


def wait(arguments: Namespace) -> int:
    deadline, exit_status = Deadline(arguments.timeout), 0
    with connect() as pool:
        handles = [find(pool, word) for word in arguments.ids] or _current(pool)
        for handle in handles:
            try:
                exit_status = max(exit_status, int(not _wait_aloud(handle, deadline).ok))
            except HeldError as error:
                print(one_line(f"roost: {error.cause}"), file=sys.stderr)
                exit_status = max(exit_status, 1)
            except TimeoutError:
                exit_status = TIMED_OUT
        if arguments.json:
            _print_json_list(map(_outcome_json, handles))
        else:
            for handle in handles:
                _show_outcome(handle)
    if exit_status == TIMED_OUT:
        print(f"roost: gave up after {arguments.timeout:g} s; the jobs go on", file=sys.stderr)
    return exit_status


def _wait_aloud(handle: Job | Batch, deadline: Deadline) -> Status | Progress:
    """A terminal is told once of each kind of obstacle."""
    cluster, index = numbers_of(handle.id)
    pause_s, told = FIRST_LOOK_S, set(PASSING)
    while sys.stderr.isatty() and (deadline.left_s is None or deadline.left_s > pause_s):
        with contextlib.suppress(TimeoutError):
            return handle.wait(pause_s)
        pause_s = min(2 * pause_s, LAST_LOOK_S)
        with contextlib.suppress(UnreachableError), Connection(patience_s=0) as connection:
            for it in causes(connection.call("why", cluster=cluster, index=index)):
                if it["state"] in ("waiting", "held") and it["kind"] not in told:
                    told.add(it["kind"])
                    print(f"{headline(it)}. `roost why {handle.id}` says more.", file=sys.stderr)
    return handle.wait(deadline.left_s)


def cancel(arguments: Namespace) -> int:
    if bool(arguments.ids) == arguments.all:
        raise InputError("name the jobs to cancel, or give --all for all of yours")
    with connect() as pool:
        handles = [find(pool, word) for word in arguments.ids] or [it.batch for it in reversed(pool.batches())]
        results = [(handle.id, handle.remove("via roost cancel")) for handle in handles]
    if arguments.json:
        _print_json_list({"id": id, "removed": number} for id, number in results)
    elif not results:
        print("You have no jobs in the queue.")
    else:
        for id, number in results:
            print(f"Removed {counted(number, 'job')} of {id}." if number else f"{id} had already ended.")
    return 0


def find(pool: Pool, word: str) -> Job | Batch:
    return pool.batch(word) if numbers_of(word)[1] is None else pool.job(word)


def _current(pool: Pool) -> list[Job | Batch]:
    """The latest counts even if it has ended, so that a wait just after a submit does not miss a quick failure."""
    batches = _batches(everything=False)
    return [pool.batch(it["id"]) for it in batches if it is batches[-1] or it["succeeded"] + it["failed"] < it["size"]]


def _batches(*, everything: bool) -> list[Json]:
    """The caller's batches in the queue, and the latest in history. A DAG answers for its nodes."""
    session, mine, show = Session(), {"mine": True}, [NAME, IS_MANAGER, "DAGManJobId"]
    with session.connection() as connection:
        rows = connection.call("batches", select=mine, scope="all" if everything else "queue", show=show)["rows"]
        if not everything:
            recent = islice(_search(connection, owner=connection.call("info")["user"], limit=RECENT), RECENT)
            if ids := [(cluster, None) for cluster in set(recent) - {row["cluster"] for row in rows}]:
                rows += connection.call("batches", select={"ids": ids}, scope="all", show=show)["rows"]
        found = []
        for row in sorted(rows, key=lambda row: row["cluster"]):
            name, is_dag, manager = row["values"]
            if manager is None:
                nodes = _node_counts(connection, row["cluster"]) if is_dag else None
                progress = progress_of(Batch(session, row["cluster"]), row)
                found.append(_progress_json(progress) | {"name": os.path.basename(str(name)), "nodes": nodes})
    return found


def _search(connection: Connection, **filters: Any) -> Iterator[int]:
    """Batches, newest first. Unless a `manager` is named, the nodes of DAGs are left out."""
    start = None
    while True:
        answer = connection.call("search", kind="batches", start=start, **filters)
        yield from (row["cluster"] for row in answer["rows"])
        if (start := answer["next"]) is None:
            return


def _node_counts(connection: Connection, cluster: int) -> dict[str, int]:
    """Once a DAG has failed, so have the nodes that it never reached."""
    tally = tally_dag(connection, cluster)
    failed = tally.size - tally.succeeded if tally.over and not tally.ok else tally.failed + tally.futile
    running, held = tally.count(RUNNING) + tally.count(SUSPENDED), tally.count(HELD)
    waiting = 0 if tally.over else max(0, tally.size - tally.succeeded - failed - running - held)
    return dict(zip(COUNTS, (tally.size, waiting, running, held, tally.succeeded, failed), strict=True))


def _statuses(pool: Pool, connection: Connection, handle: Job | Batch) -> Iterator[Status]:
    """Those of a DAG are its manager's, and then its nodes'."""
    if isinstance(handle, Job):
        yield handle.status()
        return
    yield from handle.statuses()
    for cluster in sorted(_search(connection, manager=int(handle.id), limit=PAGE)):
        yield from _statuses(pool, connection, pool.batch(cluster))


def _show_batches(batches: list[Json], *, as_json: bool) -> None:
    if as_json:
        _print_json_list(batches)
    elif not batches:
        print("You have no jobs.")
    else:
        print(f"{'BATCH':<7}", *(f"{'JOBS' if it == 'size' else it.upper():>9}" for it in COUNTS), " NAME")
        for batch in batches:
            numbers = (f"{(batch['nodes'] or batch)[it] or '-':>9}" for it in COUNTS)
            print(f"{batch['id']:<7}", *numbers, "", one_line(batch["name"]))


def _show_outcome(handle: Job | Batch) -> None:
    if isinstance(handle, Job):
        print(_line(handle.status()))
        return
    progress = handle.progress()
    with Connection() as connection:
        rows = connection.call("batches", select={"ids": [(int(handle.id), None)]}, scope="all", show=[IS_MANAGER])
        is_dag = any(row["values"][0] for row in rows["rows"])
        counts = _node_counts(connection, int(handle.id)) if is_dag else _progress_json(progress)
    whole = counted(counts["size"], "node" if is_dag else "job")
    others = (f", {counts[it]:,} {it}" for it in COUNTS[1:] if it != "succeeded" and counts[it])
    print(f"Batch {handle.id}: {counts['succeeded']:,} of {whole} succeeded{''.join(others)}.")
    if progress.failed:
        show_failures(handle)


def show_failures(batch: Batch) -> None:
    with Connection() as connection:
        for line in failures(connection, int(batch.id), "  "):
            print(line)


def _line(status: Status) -> str:
    command = shlex.join(os.path.basename(word) if at == 0 else word for at, word in enumerate(status.command))
    why = f"  # {status.reason}" if status.reason else ""
    return one_line(f"{status.job.id:<11} {status.state:<9} {status.node or '-':<12} {command}{why}")


def _status_json(status: Status) -> Json:
    fields = {it.name: getattr(status, it.name) for it in dataclasses.fields(status) if it.name != "job"}
    return {"id": status.job.id, "index": status.job.index, **fields}


def _progress_json(progress: Progress) -> Json:
    return {"id": progress.batch.id, **{name: getattr(progress, name) for name in COUNTS}}


def _outcome_json(handle: Job | Batch) -> Json:
    if isinstance(handle, Job):
        status = handle.status()
        return _status_json(status) | {"ok": status.ok}
    progress = handle.progress()
    return _progress_json(progress) | {"ok": progress.ok}


def _print_json_list(entries: Iterable[Json]) -> None:
    """As they come, since a batch may have millions."""
    print("[", end="")
    for number, entry in enumerate(entries):
        print(",\n " if number else "", json.dumps(entry, default=os.fspath), sep="", end="")
    print("]")

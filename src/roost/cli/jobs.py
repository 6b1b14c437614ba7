"""`roost jobs`, `wait` and `cancel`, for the jobs of any dialect."""

import contextlib
import dataclasses
import json
import os
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from roost.cli.why import causes, failures, headline
from roost.client.api.jobs import Batch, Job
from roost.client.api.pool import Pool, connect, numbers_of
from roost.client.api.reports import Progress, Status, progress_of
from roost.client.api.session import Session
from roost.client.api.waiting import Deadline
from roost.client.connection import Connection
from roost.errors import HeldError, InputError, UnreachableError

Json = dict[str, Any]

RECENT = 10  # Batches.
FIRST_LOOK_S, LAST_LOOK_S = 1.0, 120.0  # Between looks at why a wait goes on. It doubles.
PASSING = ("start", "resources", "reserved")  # Kinds of wait that are the ordinary life of a queue.
TIMED_OUT = 124  # As timeout(1) exits.
NAME = "JobBatchName ?: JobName ?: Cmd"
COUNTS = ("size", "waiting", "running", "held", "succeeded", "failed")


def jobs(arguments: Namespace) -> int:
    with connect() as pool:
        if not arguments.ids:
            _show_batches(_batches(everything=arguments.all), as_json=arguments.json)
            return 0
        handles = [find(pool, word) for word in arguments.ids]
        statuses = (it for each in handles for it in ([each.status()] if isinstance(each, Job) else each.statuses()))
        if arguments.json:
            _print_json_list(map(_status_json, statuses))
        else:
            print(f"{'JOB':<11} {'STATE':<9} {'MACHINE':<12} COMMAND")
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
                print(_printable(f"roost: {error.cause}"), file=sys.stderr)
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
        handles = [find(pool, word) for word in arguments.ids] or [it.batch for it in reversed(pool.queue())]
        results = [(handle.id, handle.remove("via roost cancel")) for handle in handles]
    if arguments.json:
        _print_json_list({"id": id, "cancelled": number} for id, number in results)
    elif not results:
        print("You have no jobs in the queue.")
    else:
        for id, number in results:
            print(f"Cancelled {count(number)} of {id}." if number else f"{id} had already ended.")
    return 0


def find(pool: Pool, word: str) -> Job | Batch:
    return pool.batch(word) if numbers_of(word)[1] is None else pool.job(word)


def count(number: int) -> str:
    return "1 job" if number == 1 else f"{number:,} jobs"


def _current(pool: Pool) -> list[Job | Batch]:
    """The latest counts even if it has ended, so that a wait just after a submit does not miss a quick failure.

    A DAG answers for its nodes, whose failures it may make up for.
    """
    batches = _batches(everything=False, nodes=False)
    return [pool.batch(it["id"]) for it in batches if it is batches[-1] or it["succeeded"] + it["failed"] < it["size"]]


def _batches(*, everything: bool, nodes: bool = True) -> list[Json]:
    """The caller's batches in the queue, and the latest in history."""
    session, mine = Session(), {"mine": True}
    show = [NAME, "DAGManJobId"]
    rows = session.call("batches", select=mine, scope="all" if everything else "queue", show=show)["rows"]
    if not everything:
        ends = session.call("jobs", select=mine, scope="history", show=["ClusterId"], limit=RECENT)["rows"]
        newest = max((cluster for (cluster,) in ends), default=0)
        recent = {cluster for (cluster,) in ends} | set(range(max(1, newest - RECENT + 1), newest + 1))
        if ids := [(cluster, None) for cluster in recent - {row["cluster"] for row in rows}]:
            rows += session.call("batches", select=mine | {"ids": ids}, scope="all", show=show)["rows"]
    rows = [row for row in rows if nodes or row["values"][1] is None]
    rows.sort(key=lambda row: row["cluster"])
    return [_progress_json(progress_of(Batch(session, it["cluster"]), it)) | {"name": it["values"][0]} for it in rows]


def _show_batches(batches: list[Json], *, as_json: bool) -> None:
    if as_json:
        _print_json_list(batches)
    elif not batches:
        print("You have no jobs.")
    else:
        print(f"{'BATCH':<7}", *(f"{'JOBS' if it == 'size' else it.upper():>9}" for it in COUNTS), " NAME")
        for batch in batches:
            numbers = (f"{batch[it] or '-':>9}" for it in COUNTS)
            print(f"{batch['id']:<7}", *numbers, _printable(f" {batch['name']}"))


def _show_outcome(handle: Job | Batch) -> None:
    if isinstance(handle, Job):
        print(_line(handle.status()))
        return
    progress = handle.progress()
    others = [
        f"{number:,} {name}" for name in COUNTS[1:] if name != "succeeded" and (number := getattr(progress, name))
    ]
    print(
        f"Batch {handle.id}: "
        + ", ".join([f"{progress.succeeded:,} of {count(progress.size)} succeeded", *others])
        + "."
    )
    if progress.failed:
        show_failures(handle)


def show_failures(batch: Batch) -> None:
    with Connection() as connection:
        for line in failures(connection, int(batch.id), "  "):
            print(line)
    print(f"`roost why {batch.id}` says more, and `roost retry {batch.id}` runs what failed again.")


def _line(status: Status) -> str:
    command = shlex.join(os.path.basename(word) if at == 0 else word for at, word in enumerate(status.command))
    why = f"  # {status.reason}" if status.reason else ""
    return _printable(f"{status.job.id:<11} {status.state:<9} {status.machine or '-':<12} {command}{why}")


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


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

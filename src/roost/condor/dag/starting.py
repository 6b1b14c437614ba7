"""How a manager begins: afresh, where it was when it was stopped, or where another manager was that never finished."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

from roost.client.connection import Connection
from roost.client.following import follow
from roost.condor.dag.files import Files
from roost.condor.dag.flow import Flow, Key, State
from roost.condor.dag.manager import PATIENCE_S, RETRY_S, Interrupted, Manager, will_pass
from roost.condor.dag.nodes import ATTRIBUTES, SHOW, Identity, Run, key_of
from roost.condor.dag.progress import Progress
from roost.condor.dag.reports import Diary
from roost.condor.dag.submitting import Plan
from roost.condor.flags import Line
from roost.errors import InputError, RoostError

T = TypeVar("T")

LOCK_PATIENCE_S = 10  # Its own last run may still be dying.


def manage(line: Line, cluster: int) -> int:
    files = Files(line.operands, line)
    with _locked(files.lock), Connection(start=False, patience_s=PATIENCE_S) as connection:
        diary = Diary(files.diary)
        diary.say(f"** condor_scheduniv_exec.{cluster}.0 (CONDOR_DAGMAN) STARTING UP", f"** PID = {os.getpid()}")
        try:
            code = _run(connection, line, cluster, diary)
        except Interrupted:
            diary.say("Stopped for now. Its jobs go on, and it carries on from here when it is run again.")
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
            raise
        except RoostError as error:
            diary.say(*f"ERROR: {error}".splitlines())
            _give_up(connection, cluster, error)
            code = 1
        diary.say(f"**** condor_dagman (condor_DAGMAN) pid {os.getpid()} EXITING WITH STATUS {code}")
    return code


def _run(connection: Connection, line: Line, cluster: int, diary: Diary) -> int:
    rows = _insist(lambda: connection.call("jobs", select={"ids": [[cluster, 0]]}, show=ATTRIBUTES)["rows"])
    if not rows:
        raise InputError(f"job {cluster} is no longer in the queue")
    me, plan = Identity(cluster, *rows[0]), Plan(line)
    diary.say(*(f"Warning: {it}" for it in plan.dag.warnings), f"Dag contains {len(plan.dag.nodes)} total nodes")
    if plan.rescue:
        diary.say(f"Running the rescue file {plan.rescue}")
    progress = plan.earlier
    if progress and progress.manager == me.global_id:
        diary.say("Running in RECOVERY mode")
        if progress.exit_code is not None:
            return progress.exit_code
    else:
        _insist(lambda: plan.refuse_if_queued(connection))
        inherited = _insist(lambda: _inheritance(connection, plan))
        with contextlib.suppress(FileNotFoundError):
            os.unlink(plan.files.nodes_log)
        progress = Progress(cluster, me.global_id, os.urandom(16).hex(), inherited)
        progress.create(plan.files.progress)
    _mark_done(plan, progress.inherited)
    gc.freeze()  # Or each full collection would walk the whole graph.
    return Manager(connection, me, plan, progress, diary).run()


def _inheritance(connection: Connection, plan: Plan) -> list[str]:
    """The nodes that succeeded under a manager that left no rescue file, as one that is removed while held does."""
    earlier = plan.earlier
    if earlier is None or earlier.exit_code is not None or plan.line.last("dorescuefrom", "rescuefile"):
        return []
    select = {"ids": [[earlier.cluster, 0]]}
    runs: dict[Key, Run] = {}
    if connection.call("jobs", select=select, scope="all", show=["GlobalJobId"])["rows"] == [[earlier.manager]]:
        for rows, _ in follow(connection, manager=earlier.cluster, show=SHOW, only_ends=True, timeout_s=0):
            for row in rows:
                runs.setdefault(key_of(row["values"]), Run(row["cluster"], row["size"], Counter())).note(row)
    results = {key: run.result() for key, run in runs.items() if not run.queued} | earlier.results
    _mark_done(plan, earlier.inherited)
    return Flow(plan.dag, results, always_post=plan.tuning.always_post).names(State.DONE)


def _mark_done(plan: Plan, names: list[str]) -> None:
    for node in filter(None, map(plan.dag.nodes.get, names)):
        node.done = True


def _give_up(connection: Connection, cluster: int, error: RoostError) -> None:
    """Say why in the ad, and leave no job running that nobody manages."""
    own = {"mine": True, "constraint": f"DAGManJobId =?= {cluster}"}
    with contextlib.suppress(RoostError):
        connection.call("act", action="remove", select=own, reason="its DAG cannot go on")
        connection.call("act", action="edit", select={"ids": [[cluster, 0]]}, edits={"DAG_Trouble": str(error)})


def _insist(ask: Callable[[], T]) -> T:
    while True:
        try:
            return ask()
        except RoostError as error:
            if not will_pass(error):
                raise
        time.sleep(RETRY_S)


@contextlib.contextmanager
def _locked(path: str) -> Iterator[None]:
    with open(path, "ab") as lock:
        for seconds_left in reversed(range(LOCK_PATIENCE_S)):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not seconds_left:
                    raise InputError("another manager is running this DAG", where=path) from None
                time.sleep(1)
            except OSError:  # This file system has no locks, so the queue is the only check.
                break
        yield
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)

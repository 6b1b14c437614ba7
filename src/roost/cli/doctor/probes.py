"""Two real jobs for every node, as the caller and from the caller's folder.

One takes its input along and has its output brought back, and reports its user, its scratch disk and whether it can see
the folder. The other runs in place wherever the pool believes that folder to be shared, which tests the belief.
Neither pushes a job aside, so a node that stays full is reported as not probed.
"""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from roost.cli.bell import Bell
from roost.cli.doctor.findings import LOW_DISK_BYTES, Finding, by_node, size
from roost.cli.doctor.nodes import up
from roost.client.api.describing import describe_sweep
from roost.client.api.jobs import Batch
from roost.client.api.options import Options
from roost.client.api.reports import Status
from roost.client.api.session import Session
from roost.client.connection import Connection
from roost.core.words import join_environment
from roost.errors import RefusedError, RoostError

NAME = "roost-doctor"
GAP_S = 0.05
HOPELESS = ("match", "queue")  # Reasons to wait that time does not cure.
SCRIPT = """set -e
test -f token
echo "user=$(id -un)"; echo "uid=$(id -u)"; echo "free_kb=$(df -Pk . | { read _; read _ _ _ free _; echo $free; })"
if test -f "$FOLDER/token"; then echo sees=yes; fi
if test . -ef "$FOLDER"; then echo in_place=yes; true > "written.$ROOST_INDEX"; fi
"""


class Outcome(NamedTuple):
    status: Status
    facts: dict[str, str]
    waiting_for: str
    reason: str


def probe(connection: Connection, pool: dict[str, Any], timeout_s: float) -> Iterator[Finding]:
    usable = (it for it in up(pool) if it["slots"] and not (it["paused"] or it["rules"].get("offline")))
    if not (names := [it["name"] for it in usable]) or pool["trouble"]:
        fix = "borrowed machines are not probed" if pool["borrows"] else "put the above right first"
        yield Finding("probe", "skipped", "no node can take a job now", fix)
        return
    try:
        with contextlib.ExitStack() as stack:
            folder, is_here = _make_folder(stack)
            modes = ("YES", "IF_NEEDED") if is_here else ("YES",)
            batches = [_submit(stack, connection, folder, names, mode) for mode in modes]
            _await(connection, batches, timeout_s)
            travelled, *stayed = (dict(zip(names, _outcomes(connection, it), strict=True)) for it in batches)
    except RefusedError as error:
        says = f"cannot submit a job: {error.cause}"
        if error.code == "denied":
            yield Finding("probe", "skipped", says, "run `roost doctor` as a user who may submit here")
        else:
            yield Finding("probe", "problem", says, error.fix or "`qmgr -c 'print server'` shows the queues' rules")
        return
    yield from by_node((name, _verdict(it, timeout_s)) for name, it in travelled.items())
    if not (facts := {name: it.facts for name, it in travelled.items() if it.status.ok}):
        return
    yield from by_node(_users(pool, facts))
    yield from _scratch(facts)
    if stayed:
        yield from by_node((name, _folder(stayed[0][name], it, timeout_s)) for name, it in facts.items())
    else:
        yield Finding("folders", "skipped", "you cannot write in this folder", "run this in one that you submit from")


def _make_folder(stack: contextlib.ExitStack) -> tuple[str, bool]:
    """Also says whether it is in the current one. There it has the mode that the user's own folders get."""
    try:
        os.mkdir(folder := os.path.abspath(f".{NAME}-{os.urandom(6).hex()}"))
        is_here = True
    except OSError:
        folder, is_here = tempfile.mkdtemp(prefix=NAME), False
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    Path(folder, "token").write_text(NAME)
    return folder, is_here


def _submit(stack: contextlib.ExitStack, connection: Connection, folder: str, names: list[str], mode: str) -> Batch:
    options: Options = {"name": NAME, "cwd": folder, "inputs": ["token"], "output": ".", "time_s": 60}
    description, _ = describe_sweep(["/bin/sh", "-c", SCRIPT, NAME], names, options)
    description["ad"] |= {
        "Environment": join_environment({"FOLDER": folder, "PATH": f"{os.environ.get('PATH', '')}:{os.defpath}"}),
        "Requirements": {"expr": "TARGET.Machine == MY.Item"},
        "ShouldTransferFiles": mode,
        "SpoolOut": True,
        "SpoolErr": True,
        "JobPrio": 2**20,
        "PeriodicRemove": {"expr": "time() - QDate > 3600"},  # In case we are killed.
    }
    cluster = connection.call("submit", description=description)["cluster"]
    stack.callback(_take_back, connection, cluster)
    return Batch(Session(connection.home, start=False), cluster)


def _take_back(connection: Connection, cluster: int) -> None:
    with contextlib.suppress(RoostError):
        connection.call("act", action="remove", select={"ids": [[cluster, None]]}, reason="roost doctor is done")


def _await(connection: Connection, batches: list[Batch], timeout_s: float) -> None:
    deadline, select = time.monotonic() + timeout_s, {"ids": [[int(it.id), None] for it in batches]}
    bell = Bell(connection.home, select)
    while bell.wait(left_s := max(0, deadline - time.monotonic())) and left_s:
        rows = connection.call("jobs", select=select, show=["HoldReason", "WaitingFor"])["rows"]
        if all(held or waiting_for in HOPELESS for held, waiting_for in rows):
            return
        time.sleep(GAP_S)


def _outcomes(connection: Connection, batch: Batch) -> Iterator[Outcome]:
    waits = dict(
        connection.call("jobs", select={"ids": [[int(batch.id), None]]}, show=["ProcId", "WaitingFor"])["rows"]
    )
    for status in batch.statuses():
        lines = status.stdout().splitlines() if status.ok else []
        facts, reason = dict(line.partition("=")[::2] for line in lines), status.reason
        if status.state == "failed":
            with contextlib.suppress(OSError):
                reason = f"{reason}: {status.stderr()[-200:]}".strip(": \n")
        yield Outcome(status, facts, waits.get(status.job.index) or "", reason)


def _verdict(outcome: Outcome, timeout_s: float, check: str = "probe") -> Finding:
    status, longer = outcome.status, "try again when it has a free core, or with a longer --timeout"
    if status.ok:
        return Finding(check, "ok", "ran a job, with its input sent and its output brought back")
    if outcome.waiting_for in HOPELESS:
        fix = "unless that is meant, change the node's accounts or START expression"
        if outcome.waiting_for == "queue":
            fix = "a manager can run `qstart QUEUE`, or `qmgr -c 'set server scheduling = true'`"
        return Finding(check, "warning", f"a job would not start. {outcome.reason}", fix)
    if status.state == "waiting":
        return Finding(check, "skipped", f"no job could start in {timeout_s:g} s. {outcome.reason}", longer)
    if status.state in ("running", "suspended"):
        fix = "look for a hung disk or prologue there, or give a longer --timeout"
        return Finding(check, "problem", f"a job did not end in {timeout_s:g} s", fix)
    word = "failed" if status.state == "failed" else f"was {status.state}"
    return Finding(check, "problem", f"a job {word}: {outcome.reason}", "see logs/worker.log in its home")


def _users(pool: dict[str, Any], facts: dict[str, dict[str, str]]) -> Iterator[tuple[str, Finding]]:
    for name, fact in facts.items():
        user, uid = fact.get("user"), fact.get("uid")
        if pool["shared"] and user != pool["user"]:
            fix = "if names mean the same people there, give it the head's uid_domain"
            yield name, Finding("users", "warning", f"your jobs run as {user}, not as {pool['user']}", fix)
        elif pool["shared"] and uid != str(os.geteuid()):
            says = f"{user} has uid {uid}, but {os.geteuid()} here, so files in a shared folder would be another's"
            yield name, Finding("users", "warning", says, "give each user the same uid on every node")
        else:
            yield name, Finding("users", "ok", f"your jobs run as {user}")


def _scratch(facts: dict[str, dict[str, str]]) -> Iterator[Finding]:
    free = {name: 1024 * int(it["free_kb"]) for name, it in facts.items() if it.get("free_kb", "").isdecimal()}
    fix = "free some space there, or set `execute` in its roost.toml to a folder on a larger disk"
    low = [
        (name, Finding("disk", "warning", f"only {size(count)} is free for jobs' scratch folders", fix))
        for name, count in free.items()
        if count < LOW_DISK_BYTES
    ]
    if free:
        yield from by_node(low, Finding("disk", "ok", f"at least {size(min(free.values()))} of scratch space is free"))


def _folder(outcome: Outcome, facts: dict[str, str], timeout_s: float) -> Finding:
    status = outcome.status
    if status.state in ("held", "failed"):
        if facts.get("sees"):
            says = f"jobs that run in this folder fail: {outcome.reason}"
            return Finding("folders", "problem", says, "mount it writable there, and give users the same uids")
        says = "taken to share this folder, but your jobs cannot see it there, and would be held"
        return Finding("folders", "problem", says, "mount it there, or take filesystem_domain out of its roost.toml")
    if not status.ok:
        return _verdict(outcome, timeout_s, "folders")
    if outcome.facts.get("in_place"):
        return Finding("folders", "ok", "jobs can run in this folder, and write to it")
    if facts.get("sees"):
        says = "has this folder but is not known to, so files are copied and `roost submit` jobs do not go there"
        return Finding("folders", "warning", says, "set the same filesystem_domain in roost.toml here and there")
    return Finding("folders", "ok", "no share of this folder, so only jobs that can take their files along go there")

"""The columns of condor_q's and condor_history's tables, and the lines above and below them."""

from __future__ import annotations

import time

from roost.condor.dag.family import ancestry
from roost.condor.query.table import Column, lay_out
from roost.condor.query.values import cell, date, number
from roost.condor.text import duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from typing import Any

    from roost.condor.query.sources import Source

# JobStatus, as it keys the server's counts.
IDLE, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = "1", "2", "3", "4", "5", "7"
LETTERS = {IDLE: "I", RUNNING: "R", REMOVED: "X", COMPLETED: "C", HELD: "H", "6": ">", SUSPENDED: "S"}
WORDS = {
    COMPLETED: "completed",
    REMOVED: "removed",
    IDLE: "idle",
    RUNNING: "running",
    HELD: "held",
    SUSPENDED: "suspended",
}
UNIVERSES = {"5": "Vanilla", "7": "Scheduler", "11": "Parallel", "12": "Local"}
ON_A_MACHINE = "JobStatus == 2 || JobStatus == 7"


def banner(title: str) -> str:
    return f"\n\n-- {title} @ {time.strftime('%m/%d/%y %H:%M:%S')}"


def total(whose: str, counts: Mapping[str, int]) -> str:
    parts = ", ".join(f"{counts.get(status, 0)} {word}" for status, word in WORDS.items())
    return f"Total for {whose}: {sum(counts.values())} jobs; {parts}"


def _hold_code(code: object, subcode: object) -> str:
    return f"{cell(code):>4}" + (f"/{cell(subcode)}" if subcode else "")


def _command(program: object, arguments: object, old_arguments: object, description: object) -> str:
    if description:
        return f"({cell(description)})"
    return f"{cell(program).rpartition('/')[2]} {cell(arguments or old_arguments or '')}"


def _size(memory_mb: object, image_kb: object) -> str:
    return f"{number(memory_mb) or number(image_kb) / 1024:.1f}"


def _bytes(value: object) -> str:
    size = number(value)
    power = sum(size >= 1024**step for step in (1, 2, 3, 4))
    return f"{size / 1024**power:.1f} {('B ', 'KB', 'MB', 'GB', 'TB')[power]}"


def _time(heading: str, *show: str) -> Column:
    return Column(heading, 12, *show, render=lambda *parts: duration(sum(map(number, parts))))


ID = Column(" ID", -8, "ClusterId", "ProcId", render=lambda cluster, index: f"{cell(cluster):>4}.{cell(index)}")
OWNER = Column("OWNER", -14, "Owner")
OWNER_OR_NODE = Column("OWNER/NODENAME", -17, "Owner")
LINEAGE = ["ClusterId", "DAGManJobId", "DAGNodeName"]
SUBMITTED = Column("  SUBMITTED", -11, "QDate", render=date)
RUN_TIME = _time("RUN_TIME", "RunTime ?: RemoteWallClockTime")
ALL_RUNS_TIME = _time("RUN_TIME", "RemoteWallClockTime", f"({ON_A_MACHINE}) ? RunTime : 0")
CPU_TIME = _time("CPU_TIME", "RemoteUserCpu", "RemoteSysCpu")
STATE = Column("ST", -2, "JobStatus", render=lambda status: LETTERS.get(str(status), "?"))
COMMAND = Column("CMD", 0, "Cmd", "Arguments", "Args", "JobDescription", render=_command)
HELD_SINCE = Column("HELD_SINCE", -11, "EnteredCurrentStatus", render=date)
HOLD_CODE = Column("CODE/SUB", -8, "HoldReasonCode", "HoldReasonSubCode", render=_hold_code)
HOLD_REASON = Column("HOLD_REASON", 0, "HoldReason")

# By the flag that chooses it, each of condor_q's tables with a row for each job.
TABLES = {
    "nobatch": [
        ID,
        OWNER,
        SUBMITTED,
        RUN_TIME,
        STATE,
        Column("PRI", -3, "JobPrio", render=lambda priority: str(int(number(priority)))),
        Column("SIZE", 4, "MemoryUsage", "ImageSize", render=_size),
        COMMAND,
    ],
    "run": [ID, OWNER, SUBMITTED, RUN_TIME, Column("HOST(S)", 0, "RemoteHost ?: SubmitHost")],
    "idle": [
        ID,
        OWNER,
        Column("UNIVERSE", -9, "JobUniverse", render=lambda universe: UNIVERSES.get(str(universe), cell(universe))),
        Column("CPUS", 4, "NumCpus ?: RequestCpus"),
        Column("MEMORY", 6, "RequestMemory"),
        Column("STARTS", 6, "NumShadowStarts ?: 0"),
        Column("LAST_HOST", 0, "LastRemoteHost"),
    ],
    "hold": [ID, OWNER, HELD_SINCE, HOLD_CODE, HOLD_REASON],
    "io": [
        ID,
        OWNER,
        Column("RUNS", 4, "NumJobStarts ?: 0"),
        STATE,
        Column("INPUT", 9, "BytesRecvd", render=_bytes),
        Column("OUTPUT", 9, "BytesSent", render=_bytes),
    ],
}

HISTORY = [
    Column(" ID", -12, "ClusterId", "ProcId", render=lambda cluster, index: f"{cell(cluster)}.{cell(index)}"),
    OWNER,
    SUBMITTED,
    _time("RUN_TIME  ", "RemoteWallClockTime"),
    STATE,
    Column("  COMPLETED", -11, "CompletionDate", render=date),
    COMMAND,
]


def under_managers(rows: Iterable[list[Any]]) -> Iterator[list[Any]]:
    """Each DAG's jobs follow its manager, with their node in place of the owner. A row begins with the values of ID
    and OWNER, and ends with those of LINEAGE."""
    rows = list(rows)
    managers = {int(number(row[-3])): row[-2] for row in rows}
    for line, row in sorted(((ancestry(int(number(row[-3])), managers), row) for row in rows), key=lambda it: it[0]):
        if row[-1]:
            row[len(ID.show)] = f"{' ' * max(1, len(line) - 1)}|-{cell(row[-1])}"
        yield row


def hold_codes_table(jobs: Source) -> Iterator[str]:
    """A row for each owner and hold code, with the job that has been held longest."""
    counts: dict[tuple[str, str], int] = {}
    oldest: dict[tuple[str, str], tuple[float, str, str]] = {}
    show = ["Owner", *HOLD_CODE.show, *ID.show, "EnteredCurrentStatus", "HoldReason"]
    for owner, code, subcode, cluster, index, since, reason in jobs.values(show):
        kind = cell(owner), _hold_code(code, subcode)
        counts[kind] = counts.get(kind, 0) + 1
        if kind not in oldest or number(since) < oldest[kind][0]:
            oldest[kind] = number(since), f"{cell(cluster)}.{cell(index)}", cell(reason)
    rows = ([*kind, str(counts[kind]), job, date(since), why] for kind, (since, job, why) in sorted(oldest.items()))
    return lay_out([OWNER, HOLD_CODE, Column("COUNT", 9), Column("OLDEST_JOB_ID", 0), HELD_SINCE, HOLD_REASON], rows)

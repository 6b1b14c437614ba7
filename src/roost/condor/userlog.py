"""A job's user log, in the words that HTCondor's own readers expect.

The server calls `render` several times for every job, so the plain form is bare f-strings and what repeats is cached.
An event ends at a line "...". Users' text is put on one line, never at its start, so it cannot forge one.
"""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from roost.classad import Ad, format_ad, unparse
from roost.condor.logreader import KINDS
from roost.condor.text import duration, one_line
from roost.core import notes
from roost.core.notes import Note, Run
from roost.core.reports import Resources

Fields = dict[str, Any]

NO_CPU = "Usr 0 00:00:00, Sys 0 00:00:00"
SILENT_NODE = "The node has stopped answering"
UNITS = {"Disk": "Disk (KB)", "Memory": "Memory (MB)"}


def render(note: Note, *, address: str, xml: bool) -> str:
    """One whole event. `address` is the server's, such as "head:9618"."""
    event = EVENTS[type(note)]
    stamp = _local_time(int(note.at))
    if not xml:
        return f"{event.number:03} ({note.cluster:03}.{note.index:03}.000) {stamp} {event.text(note, address)}...\n"
    fields = {
        "MyType": KINDS[event.number],
        "EventTypeNumber": event.number,
        "EventTime": stamp.replace(" ", "T"),
        "Cluster": note.cluster,
        "Proc": note.index,
        "Subproc": 0,
        **event.fields(note, address),
    }
    kept = [(name, one_line(value) if isinstance(value, str) else value) for name, value in fields.items()]
    return format_ad(Ad((name, value) for name, value in kept if value not in (None, "")), "xml")


@lru_cache(maxsize=8)
def _local_time(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))


@lru_cache(maxsize=8)
def _utc_time(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


@lru_cache(maxsize=64)
def _cpu(user_s: int, system_s: int) -> str:
    return f"Usr {duration(user_s, ' ')}, Sys {duration(system_s, ' ')}"


def _mb(size_kb: int) -> int:
    return -(-size_kb // 1024)


def _node_of(slot: str) -> str:
    """HTCondor's readers count on a port, although nothing dials a node."""
    return f"<{slot.rpartition('@')[2]}:0>"


def _reason(reason: str, prefix: str = "") -> str:
    return f"\t{prefix}{one_line(reason)}\n" if reason else ""


def _named(resources: Resources) -> dict[str, int]:
    """In alphabetical order and HTCondor's spelling, without those of which there is none."""
    return {name.capitalize(): amount for name, amount in sorted(resources.items()) if amount}


@lru_cache(maxsize=64)
def _slot_lines(allocated: tuple[tuple[str, int], ...]) -> str:
    return "".join(f"\t{one_line(name)} = {amount}\n" for name, amount in _named(dict(allocated)).items())


@lru_cache(maxsize=64)
def _table_template(requested: tuple[tuple[str, int], ...], allocated: tuple[tuple[str, int], ...]) -> str:
    """The resource table of all jobs of one shape, with blanks for what was used. Readers go by its columns."""
    asked, given = _named(dict(requested)), _named(dict(allocated))
    blanks = {"Cpus": "{0:9.2f}", "Disk": "{1:9}", "Memory": "{2:9}"}
    labels = {name: UNITS.get(name) or one_line(name).translate(dict.fromkeys(b"{}:")) for name in given}
    width = max(20, *map(len, labels.values()))
    rows = "".join(
        f"\t   {labels[name]:<{width}} : {blanks.get(name, ' ' * 9)} {asked.get(name, 0):10} {amount:10}\n"
        for name, amount in given.items()
    )
    return (
        f"\t{'Partitionable Resources':<{width + 3}} :     Usage    Request  Allocated\n{rows}"
        f"\t   {'TimeExecute (s)':<{width}} : {{3:9}}\n\t   {'TimeSlotBusy (s)':<{width}} : {{4:9}}\n"
    )


def _used(run: Run) -> tuple[float, int, int, int, int]:
    usage = run.usage
    cores = (usage.user_s + usage.system_s) / usage.wall_s if usage.wall_s > 0 else 0.0
    return cores, usage.disk_kb, _mb(usage.memory_kb), int(usage.wall_s), int(run.slot_busy_s)


def _table(run: Run) -> str:
    if not any(run.allocated.values()):
        return ""
    return _table_template(tuple(run.requested.items()), tuple(run.allocated.items())).format(*_used(run))


def _ending(run: Run) -> str:
    if run.signal is None:
        return f"\t(1) Normal termination (return value {run.exit_code or 0})\n"
    core = "(1) Corefile in: core" if run.core_dumped else "(0) No core file"
    return f"\t(0) Abnormal termination (signal {run.signal})\n\t{core}\n"


def _run_cpu(run: Run) -> str:
    return _cpu(int(run.usage.user_s), int(run.usage.system_s))


def _total_cpu(run: Run) -> str:
    return _cpu(int(run.total_user_s), int(run.total_system_s))


@lru_cache(maxsize=64)
def _labels(node_name: str, batch_name: str) -> str:
    labels = {"DAGNodeName": node_name, "JobBatchName": batch_name}
    return f"[ {'; '.join(f'{name} = {unparse(one_line(text))}' for name, text in labels.items() if text)} ]"


def _log_notes(note: notes.Submitted) -> str:
    return _labels(note.node_name, note.batch_name) if note.node_name or note.batch_name else ""


def _submitted(note: notes.Submitted, address: str) -> str:
    lines = "".join([f"    {one_line(line)}\n" for line in (_log_notes(note), note.text) if line])
    return f"Job submitted from host: <{address}>\n{lines}"


def _executing(note: notes.Executing, _: str) -> str:
    slot = f"\tSlotName: {note.slot}\n" if note.slot else ""
    scratch = f"\tCondorScratchDir = {unparse(one_line(note.scratch), old=True)}\n" if note.scratch else ""
    return f"Job executing on host: <{note.node}:0>\n{slot}{scratch}{_slot_lines(tuple(note.allocated.items()))}"


def _executing_fields(note: notes.Executing, _: str) -> Fields:
    scratch = {"CondorScratchDir": one_line(note.scratch)} if note.scratch else {}
    properties = Ad({**scratch, **_named(note.allocated)}.items())
    return {"ExecuteHost": _node_of(note.node), "SlotName": note.slot, "ExecuteProps": properties or None}


def _grew(note: notes.Grew, _: str) -> str:
    size_kb = note.usage.memory_kb
    return (
        f"Image size of job updated: {size_kb}\n"
        f"\t{_mb(size_kb)}  -  MemoryUsage of job (MB)\n\t{size_kb}  -  ResidentSetSize of job (KB)\n"
    )


def _grew_fields(note: notes.Grew, _: str) -> Fields:
    size_kb = note.usage.memory_kb
    return {"Size": size_kb, "MemoryUsage": _mb(size_kb), "ResidentSetSize": size_kb}


def _terminated(note: notes.Terminated, _: str) -> str:
    run = note.run
    outcome = f"exit-code {run.exit_code or 0}" if run.signal is None else f"signal {run.signal}"
    return (
        f"Job terminated.\n{_ending(run)}"
        f"\t\t{_run_cpu(run)}  -  Run Remote Usage\n\t\t{NO_CPU}  -  Run Local Usage\n"
        f"\t\t{_total_cpu(run)}  -  Total Remote Usage\n\t\t{NO_CPU}  -  Total Local Usage\n"
        f"\t{run.bytes_out}  -  Run Bytes Sent By Job\n\t{run.bytes_in}  -  Run Bytes Received By Job\n"
        f"\t{run.total_bytes_out}  -  Total Bytes Sent By Job\n"
        f"\t{run.total_bytes_in}  -  Total Bytes Received By Job\n{_table(run)}\n"
        f"\tJob terminated of its own accord at {_utc_time(int(note.at))} with {outcome}.\n"
    )


def _evicted(note: notes.Evicted, _: str) -> str:
    run = note.run
    codes = f" Code {note.code} Subcode {note.subcode}" if note.code else ""
    if note.requeued:
        how, why = "Job terminated and was requeued", _ending(run) + _reason(note.reason)
    else:
        how, why = "CPU times", _reason(note.reason, "Reason: ") + _table(run)
    return (
        f"Job was evicted.{codes}\n\t(0) {how}\n"
        f"\t\t{_run_cpu(run)}  -  Run Remote Usage\n\t\t{NO_CPU}  -  Run Local Usage\n"
        f"\t{run.bytes_out}  -  Run Bytes Sent By Job\n\t{run.bytes_in}  -  Run Bytes Received By Job\n{why}"
    )


def _run_fields(run: Run, *, exited: bool) -> Fields:
    return {
        "TerminatedNormally": exited and run.signal is None,
        "ReturnValue": (run.exit_code or 0) if exited and run.signal is None else None,
        "TerminatedBySignal": run.signal if exited else None,
        "CoreFile": "core" if exited and run.core_dumped else None,
        "RunRemoteUsage": _run_cpu(run),
        "RunLocalUsage": NO_CPU,
        "SentBytes": float(run.bytes_out),
        "ReceivedBytes": float(run.bytes_in),
    }


def _terminated_fields(note: notes.Terminated, _: str) -> Fields:
    run = note.run
    used = ("CpusUsage", "DiskUsage", "MemoryUsage", "TimeExecuteUsage", "TimeSlotBusyUsage")
    return {
        **_named(run.allocated),
        **{f"Request{name}": amount for name, amount in _named(run.requested).items()},
        **dict(zip(used, _used(run), strict=True)),
        **_run_fields(run, exited=True),
        "TotalRemoteUsage": _total_cpu(run),
        "TotalLocalUsage": NO_CPU,
        "TotalSentBytes": float(run.total_bytes_out),
        "TotalReceivedBytes": float(run.total_bytes_in),
    }


def _evicted_fields(note: notes.Evicted, _: str) -> Fields:
    return {
        **_run_fields(note.run, exited=note.requeued),
        "Checkpointed": False,
        "TerminatedAndRequeued": note.requeued,
        "Reason": note.reason,
        "ReasonCode": note.code or None,
        "ReasonSubCode": note.subcode if note.code else None,
    }


def _changed(note: notes.Changed, _: str) -> str:
    if note.old:
        return one_line(f"Changing job attribute {note.name} from {note.old} to {note.new}") + "\n"
    return one_line(f"Setting job attribute {note.name} to {note.new}") + "\n"


class Event(NamedTuple):
    number: int
    text: Callable[[Any, str], str]
    fields: Callable[[Any, str], Fields]


EVENTS: dict[type[Note], Event] = {
    notes.Submitted: Event(
        0,
        _submitted,
        lambda note, address: {"SubmitHost": f"<{address}>", "LogNotes": _log_notes(note), "UserNotes": note.text},
    ),
    notes.Executing: Event(1, _executing, _executing_fields),
    notes.Evicted: Event(4, _evicted, _evicted_fields),
    notes.Terminated: Event(5, _terminated, _terminated_fields),
    notes.Grew: Event(6, _grew, _grew_fields),
    notes.Aborted: Event(
        9,
        lambda note, _: f"Job was aborted.\n{_reason(note.reason)}",
        lambda note, _: {"Reason": note.reason},
    ),
    notes.Suspended: Event(
        10,
        lambda note, _: f"Job was suspended.\n\tNumber of processes actually suspended: {note.processes}\n",
        lambda note, _: {"NumberOfPIDs": note.processes},
    ),
    notes.Unsuspended: Event(11, lambda *_: "Job was unsuspended.\n", lambda *_: {}),
    notes.Held: Event(
        12,
        lambda note, _: (
            f"Job was held.\n{_reason(note.reason or 'Reason unspecified')}\tCode {note.code} Subcode {note.subcode}\n"
        ),
        lambda note, _: {"HoldReason": note.reason, "HoldReasonCode": note.code, "HoldReasonSubCode": note.subcode},
    ),
    notes.Released: Event(
        13,
        lambda note, _: f"Job was released.\n{_reason(note.reason)}",
        lambda note, _: {"Reason": note.reason},
    ),
    notes.CouldNotRun: Event(
        21,
        lambda note, address: (
            f"Error from starter on {note.slot or address}:\n{_reason(note.reason)}"
            f"\tCode {note.code} Subcode {note.subcode}\n"
        ),
        lambda note, address: {
            "Daemon": "starter",
            "ExecuteHost": note.slot or address,
            "ErrorMsg": note.reason,
            "HoldReasonCode": note.code,
            "HoldReasonSubCode": note.subcode,
        },
    ),
    notes.Disconnected: Event(
        22,
        lambda note, _: (
            f"Job disconnected, attempting to reconnect\n    {SILENT_NODE}\n"
            f"    Trying to reconnect to {note.slot} {_node_of(note.slot)}\n"
        ),
        lambda note, _: {"StartdName": note.slot, "StartdAddr": _node_of(note.slot), "DisconnectReason": SILENT_NODE},
    ),
    notes.Reconnected: Event(
        23,
        lambda note, _: (
            f"Job reconnected to {note.slot}\n"
            f"    startd address: {_node_of(note.slot)}\n    starter address: {_node_of(note.slot)}\n"
        ),
        lambda note, _: {"StartdName": note.slot, **dict.fromkeys(("StartdAddr", "StarterAddr"), _node_of(note.slot))},
    ),
    notes.ReconnectFailed: Event(
        24,
        lambda note, _: (
            f"Job reconnection failed\n    {one_line(note.reason) or SILENT_NODE}\n"
            f"    Can not reconnect to {note.slot}, rescheduling job\n"
        ),
        lambda note, _: {"StartdName": note.slot, "Reason": note.reason or SILENT_NODE},
    ),
    notes.Changed: Event(33, _changed, lambda note, _: {"Attribute": note.name, "Value": note.new}),
    notes.Transfer: Event(
        40,
        lambda note, _: (
            f"{'Finished' if note.finished else 'Started'} transferring {'input' if note.inputs else 'output'} files\n"
        ),
        lambda note, _: {"Type": (2 if note.inputs else 5) + note.finished},
    ),
}

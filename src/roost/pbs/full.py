"""A job's full record, as `qstat -f` shows it. There is one record, in Torque's words or PBS Pro's."""

from __future__ import annotations

import os
import time

from roost.client.statuses import HELD, IDLE, REMOVED
from roost.core.words import split_environment
from roost.pbs import depend, resources, units, variables, view
from roost.pbs.records import Moment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.pbs.view import Job

_MEASURED = {name: row.attribute for name, row in resources.RESOURCES.items() if row.attribute}
# Attributes that are shown just as they are, if the job has them.
_VERBATIM = {
    "Account_Name": "AcctGroup",
    "project": "PbsProject",
    "Mail_Users": "NotifyUser",
    "Shell_Path_List": "PbsShells",
    "User_List": "PbsUsers",
    "group_list": "PbsGroups",
    "job_arguments": "Arguments",
    "kill_delay": "JobMaxVacateTime",
    "node_exclusive": "Exclusive",
    "interactive": "InteractiveJob",
    "fault_tolerant": "PbsFaultTolerant",
    "job_radix": "PbsRadix",
    "jobtype": "PbsPrologue",
    "sandbox": "PbsSandbox",
    "stagein": "PbsStageIn",
    "stageout": "PbsStageOut",
    "x": "PbsExtensions",
}
_PRO_NAMES = {"exit_status": "Exit_status", "start_time": "stime", "comp_time": "obittime", "start_count": "run_count"}
_PRO_NAMES |= {"submit_args": "Submit_arguments", "submit_host": "Submit_Host", "job_array_id": "array_index"}
_PRO_NAMES |= {"job_array_request": "array_indices_submitted"}
_COPYING_FAILED = (12, 13)  # The hold codes for outputs and inputs.

# The attributes behind `requests`, `usage`, `comment` and `record`.
REQUESTS = (
    *(row.spelling for row in resources.RESOURCES.values()),
    *_MEASURED.values(),
    *(resources.SITE_RESOURCES, "NumNodes", "NumCpus", "PbsSubmitArguments"),
)
USAGE = ("JobCurrentStartDate", "RemoteUserCpu", "RemoteSysCpu", "RunTime", "ResidentSetSize", "VirtualSize")
COMMENT = ("WaitReason", "HoldReason", "RemoveReason", "FailedDependency", "JobCurrentStartDate")
RECORD = (
    *(*view.NAMING, *view.ENDING, *REQUESTS, *USAGE, *COMMENT, *_VERBATIM.values(), *variables.ORIGIN.values()),
    *("Owner", "OwnerGroup", "JobQueue", "QDate", "EnteredCurrentStatus", "CompletionDate", "DeferralTime", "Iwd"),
    *("Out", "Err", "PbsOutputPath", "PbsErrorPath", "PbsJoin", "PbsKeep", "PbsMailPoints", "PbsCheckpoint", "MailOn"),
    *("Holds", "DependsOn", "Dependents", "ExpectedDependencies", "Allocation", "JobPid", "JobPrio", "Rerunnable"),
    *("Environment", "OutputUmask", "NumJobStarts", "PbsArrayRequest", "ArrayLimit", "HoldReasonCode"),
)


def record(job: Job, *, pro: bool = False) -> dict[str, Any]:
    started = job.has_run
    finished_at = job["FinishedAt"] or job["CompletionDate"] if job.state == "C" else None
    limit = job.number("WallTimeLimit")
    fields = {
        "Job_Name": job.name,
        "Job_Owner": f"{job['Owner']}@{job['SubmitHost']}",
        **{f"resources_used.{name}": value for name, value in usage(job).items()},
        "job_state": job.letter(pro),
        "queue": job["JobQueue"],
        "server": job.server,
        "Checkpoint": job["PbsCheckpoint"] or "u",
        "ctime": _moment(job["QDate"]),
        "depend": _dependencies(job) or None,
        "Error_Path": _path(job, "Err", "PbsErrorPath"),
        "exec_host": exec_host(job) or None,
        "Execution_Time": _moment(job.number("DeferralTime")),
        "Hold_Types": hold_types(job),
        "Join_Path": job["PbsJoin"] or "n",
        "Keep_Files": job["PbsKeep"] or "n",
        "Mail_Points": job["PbsMailPoints"] or _mail_points(job),
        "mtime": _moment(job["EnteredCurrentStatus"]),
        "Output_Path": _path(job, "Out", "PbsOutputPath"),
        "Priority": job["JobPrio"] or 0,
        "qtime": _moment(job["QDate"]),
        "Rerunable": str(job["Rerunnable"] is not False),
        **{f"Resource_List.{name}": value for name, value in requests(job, pro=pro).items()},
        "session_id": job["JobPid"] if started else None,
        **{name: str(job[source]) for name, source in _VERBATIM.items() if job[source] not in (None, "")},
        "Variable_List": ",".join(f"{name}={value}" for name, value in environment(job).items()),
        "euser": job["Owner"],
        "egroup": job["OwnerGroup"],
        "queue_type": "E",
        "sched_hint": job["HoldReason"] if job["HoldReasonCode"] in _COPYING_FAILED else None,
        "comment": comment(job) or None,
        "etime": _moment(job["QDate"]) if started or job.state == "Q" else None,
        "exit_status": view.exit_status(job, pro=pro),
        "submit_args": job["PbsSubmitArguments"] or None,
        "job_array_id": job["ProcId"] if job.is_element else None,
        "job_array_request": job["PbsArrayRequest"],
        "array": "True" if pro and job.counts is not None else None,
        "max_run_subjobs" if pro else "slot_limit": job["ArrayLimit"],
        "umask": job["OutputUmask"] if job["OutputUmask"] != 0o077 else None,
        "start_time": _moment(job["JobCurrentStartDate"]) if started else None,
        "Walltime.Remaining": limit - (job.number("RunTime") or 0) if limit and started and job.state == "R" else None,
        "start_count": job["NumJobStarts"] or None if job.counts is None else None,
        "comp_time": _moment(finished_at),
        "total_runtime": f"{job['RunTime'] or 0:.6f}" if started and finished_at else None,
        "submit_host": job["SubmitHost"],
        "init_work_dir": job["Iwd"],
    }
    return {_PRO_NAMES.get(name, name) if pro else name: value for name, value in fields.items() if value is not None}


def requests(job: Job, *, pro: bool = False) -> dict[str, Any]:
    """Resource_List: the items as they were given, unless the other dialect has changed them or submitted the job."""
    items: dict[str, Any] = resources.items_of(job.values)
    by_qsub = job["PbsSubmitArguments"] is not None
    for name, attribute in _MEASURED.items():
        amount, kind = job.number(attribute), resources.RESOURCES[name].kind
        shown = name in items or kind == "time" or (not by_qsub and name in ("mem", "gpus") and amount)
        if amount is None or not shown:
            items.pop(name, None)
        elif kind == "time":
            items[name] = units.format_duration(amount)
        elif name not in items or resources.amount(name, items[name]) != amount:
            items[name] = f"{amount}mb" if kind == "size" else str(amount)
    if "nodes" in items or "select" in items or (job["NumNodes"] or 1) > 1:
        items["nodect"] = job["NumNodes"]
    if "select" in items or "ncpus" in items or pro or not by_qsub:
        items["ncpus"] = job["NumCpus"]
    return {name: int(value) if units.is_number(str(value)) and pro else value for name, value in items.items()}


def usage(job: Job) -> dict[str, str]:
    if not job.has_run:
        return {}
    return {
        "cput": units.format_duration(job.cpu_s),
        "vmem": f"{job.number('VirtualSize') or 0}kb",
        "walltime": units.format_duration(job["RunTime"] or 0),
        "mem": f"{job.number('ResidentSetSize') or 0}kb",
    }


def environment(job: Job) -> dict[str, str]:
    given = split_environment(job.text("Environment"))
    origin = {name: job[source] for name, source in variables.ORIGIN.items()}
    return {"PBS_O_QUEUE": origin["PBS_O_QUEUE"]} | given | origin


def exec_host(job: Job) -> str:
    """`n2/0-1+n1/0`: each node once, with its core numbers as ranges."""
    cores: dict[str, list[int]] = {}
    for node, numbers in job.entries("Allocation") if job.has_run else []:
        cores.setdefault(node, []).extend(numbers)
    return "+".join(f"{node}/{units.format_ranges(numbers) or 0}" for node, numbers in cores.items())


def hold_types(job: Job) -> str:
    holds = {hold[0] for hold in (job["Holds"] or "").split(",") if hold}
    if job["WaitingFor"] == "dependency":
        holds.add("s")
    return "".join(letter for letter in "uos" if letter in holds) or "n"


def comment(job: Job) -> str:
    if job.counts is not None and job.state != "Q":
        return ""
    if failed := job.entries("FailedDependency"):
        return f"Job deleted as result of dependency on job {depend.format_job(failed, job.server)}"
    reasons = {IDLE: "WaitReason", HELD: "HoldReason", REMOVED: "RemoveReason"}
    if job["JobStatus"] in reasons:
        return str(job[reasons[job["JobStatus"]]] or "")
    began = time.localtime(job["JobCurrentStartDate"])
    return time.strftime("Job started on %a %b %d at %H:%M", began) if job.has_run else ""


def _dependencies(job: Job) -> str:
    expected = job["ExpectedDependencies"] or 0
    return depend.format_dependencies(job.entries("DependsOn"), job.entries("Dependents"), expected, job.server)


def _mail_points(job: Job) -> str:
    words = job.text("MailOn")
    return "".join(word[0] for word in ("abort", "begin", "end", "fail") if word in words) or "n"


def _path(job: Job, stream: str, own: str) -> str:
    """A stream that is joined or kept still shows the path that it would have had."""
    path = str((job[own] if job["PbsJoin"] or job["PbsKeep"] else None) or job[stream] or "/dev/null")
    return f"{job['SubmitHost']}:{os.path.join(str(job['Iwd']), path)}"


def _moment(at: float | None) -> Moment | None:
    return Moment(at) if at and 0 < at < 2**37 else None

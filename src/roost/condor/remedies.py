"""The next step after `roost why`, for a job that came from a submit file: what for, and what to type."""

from __future__ import annotations

REMEDIES = {
    "remove": ("To give it up", "condor_rm {job}"),
    "release": ("To let it run", "condor_release {job}"),
    "mend and release": ("Put that right, and then", "condor_release {job}"),
    "continue": ("To let it go on", "condor_continue {job}"),
    "tail": ("To follow its output", "condor_tail -f {example}"),
    "machines": ("To see what the machines offer", "condor_status"),
    "requirements": ("To see each clause of its requirements", "condor_q -better-analyze {example}"),
    "less cpus": ("To ask for what there is", "condor_qedit {job} RequestCpus {amount}"),
    "less memory": ("To ask for what there is", "condor_qedit {job} RequestMemory {amount}"),
    "less disk": ("To ask for what there is", "condor_qedit {job} RequestDisk {amount}"),
    "less gpus": ("To ask for what there is", "condor_qedit {job} RequestGPUs {amount}"),
    "less time": ("If it is that short", "condor_qedit {job} AllowedExecuteDuration {amount}"),
    "more memory": ("To give it more", "condor_qedit {job} RequestMemory {amount} && condor_release {job}"),
    "again with memory": ("Submit it again, with this in the submit file", "request_memory = {amount}"),
    "again with environment": ("Submit it again, with this in the submit file", "getenv = true"),
    "dag again": ("Put that right, and then carry on", "cd {folder} && condor_submit_dag -update_submit {words}"),
}
KEEPS_ENVIRONMENT = "getenv"


def job_id(cluster: int, index: int | None) -> str:
    return f"{cluster}" if index is None else f"{cluster}.{index}"

"""Torque's words and exit statuses for what the pool turns down. Scripts read these; our own reason follows them.

A command's exit status is the PBS error number modulo 256.
"""

from __future__ import annotations

from roost.errors import RefusedError, RoostError

# By the code of a `RefusedError`, or by a word of the same kind for what a command finds wrong by itself.
ERRORS = {
    "unknown_job": (15001, "Unknown Job Id Error"),
    "unknown_attribute": (15002, "Undefined attribute "),
    "immutable": (15003, "Cannot set attribute, read only or insufficient permission "),
    "invalid": (15004, "Invalid request"),
    "denied": (15007, "Unauthorized Request "),
    "bad_signal": (15015, "Unknown/illegal signal name"),
    "bad_value": (15016, "Illegal attribute or resource value for"),
    "running": (15017, "Cannot modify attribute while job running "),
    "wrong_state": (15018, "Request invalid for state of job"),
    "unknown_queue": (15020, "Unknown queue"),
    "queue_disabled": (15023, "Queue is not enabled"),
    "routed_only": (15024, "Access to queue is denied"),
    "bad_user": (15025, "Bad UID for job execution"),
    "exists": (15027, "Queue already exists"),
    "busy_queue": (15029, "Cannot delete busy queue"),
    "unknown_resource": (15037, "Unknown resource type "),
    "above_maximum": (15038, "Job exceeds queue resource limits"),
    "below_minimum": (15038, "Job exceeds queue resource limits"),
    "infeasible": (15038, "Job exceeds queue resource limits"),
    "no_default_queue": (15039, "No default queue specified"),
    "not_rerunnable": (15040, "job is not rerunnable"),
    "no_route": (15041, "Job rejected by all possible destinations (check syntax, queue resources, ...)"),
    "busy": (15046, "Resource temporarily unavailable"),
    "queue_full": (15048, "Maximum number of jobs already in queue"),
    "bad_dependency": (15056, "Invalid Job Dependency"),
    "unknown_node": (15064, "Unknown node "),
    "bad_array": (15083, "Bad Job Array Request"),
}

_SUBMIT_DETAILS = {
    "unknown_queue": "requested queue not found",
    "no_default_queue": "requested queue not found",
    "above_maximum": "cannot satisfy queue max {resource} requirement",
    "below_minimum": "cannot satisfy queue min {resource} requirement",
    "infeasible": "cannot locate feasible nodes "
    "(nodes file is empty, all systems are busy, or no nodes have the requested feature)",
    "queue_disabled": "queue is disabled: {who}",
    "queue_full": "total number of jobs in queue exceeds the queue limit: {who}",
    "denied": "{cause}",
    "routed_only": "queue accepts only routed jobs, no direct submission: {who}",
}
_RESOURCE_NAMES = {
    "cputime": "cput",
    "memory": "mem",
    "process_memory": "pmem",
    "virtual_memory": "vmem",
    "cpus": "ncpus",
}


def message(code: str, detail: str = "") -> str:
    """Torque's text for the code, with the server's detail after `MSG=`."""
    return ERRORS.get(code, ERRORS["invalid"])[1] + (f" MSG={detail}" if detail else "")


def status(code: str) -> int:
    return ERRORS.get(code, ERRORS["invalid"])[0] % 256


def explained(error: RoostError) -> str:
    """Roost's own cause and fix, to go under Torque's message."""
    return "\n".join(filter(None, (error.cause, error.fix)))


def refused_submission(refusal: RefusedError, user: str, where: str = "") -> RoostError:
    """`user` is NAME@NODE, and `where` is the line that asked for what was refused, if that is known."""
    template = _SUBMIT_DETAILS.get(refusal.code, "")
    resource = _RESOURCE_NAMES.get(refusal.subject, refusal.subject)
    detail = template.format(resource=resource, cause=refusal.cause, who=f"user {user}, queue {refusal.subject}")
    ours = refusal.fix if "{cause}" in template else f"{where}: " * bool(where) + explained(refusal)
    if refusal.code == "unknown_queue":
        ours += "\nto send such jobs to the default queue: qmgr -c 'set server unknown_queue_means_default = true'"
    return RoostError(f"submit error ({message(refusal.code, detail)})", fix=ours, status=status(refusal.code))

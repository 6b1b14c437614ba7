"""A PBS job's mail, in Torque's form: people's filters and scripts read it."""

from roost.pbs import full, view

# What `render` reads.
ATTRIBUTES = (*view.BASIC, *view.NAMING, *view.ENDING, *full.USAGE, "Allocation", "RemoveReason", "HoldReason")

_HEADLINES = {"begin": "Begun execution", "end": "Execution terminated", "abort": "Aborted by PBS Server"}


def render(job: view.Job, event: str) -> tuple[str, str]:
    """The subject and the body."""
    lines = [f"PBS Job Id: {job.id}", f"Job Name:   {job.name}"]
    if hosts := full.exec_host(job):
        lines.append(f"Exec host:  {hosts}")
    lines.append(_HEADLINES.get(event, "Job is held"))
    if event != "begin":
        if job["EndCause"] in view.LIMIT_STATUSES:
            lines.append(f"Job exceeded its {job['EndCause']} limit")
        lines += filter(None, (job.text("RemoveReason"), job.text("HoldReason")))
        if (status := view.exit_status(job)) is not None:
            lines.append(f"Exit_status={status}")
        lines += (f"resources_used.{name}={value}" for name, value in full.usage(job).items())
    return f"PBS JOB {job.id}", "".join(f"{line}\n" for line in lines)

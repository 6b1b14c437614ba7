"""The text of the mail that a job's owner may ask for."""

from roost.classad.wire import to_wire
from roost.core.ad import JobAd
from roost.core.job import Job
from roost.core.words import split_list
from roost.pbs import mail as pbs_mail
from roost.pbs import view
from roost.protocol.link import Mail


def compose(job: Job, event: str) -> Mail:
    ad, origin = JobAd(job), job.submission.origin
    to = split_list(ad.text("NotifyUser")) or [origin.owner]
    if ad.states("PbsSubmitArguments"):
        values = {name: to_wire(ad.get(name)) for name in pbs_mail.ATTRIBUTES}
        return Mail(origin.owner, to, *pbs_mail.render(view.Job(values, origin.server), event))
    name = ad.text("JobName") or ad.text("JobBatchName") or ad.text("Cmd").rpartition("/")[2]
    what = _what_happened(job, event)
    facts = {
        "Job": f"{job.label} on {origin.server}",
        "Name": name,
        "Command": f"{ad.text('Cmd')} {ad.text('Arguments') or ad.text('Args')}",
        "Folder": ad.text("Iwd"),
        "Reason": ad.text("HoldReason") or ad.text("RemoveReason"),
    }
    if job.last is not None:
        facts["Ran on"] = ", ".join(dict.fromkeys(node for node, _ in job.last.allocation))
        if event != "begin":
            usage = job.last.usage
            facts["Used"] = (
                f"{usage.wall_s:.0f} s, {usage.user_s + usage.system_s:.0f} s of CPU, {usage.memory_kb // 1024} MB"
            )
    body = f"The job {what}.\n\n" + "".join(
        f"{label + ':':<9}{text}\n" for label, text in facts.items() if text.strip()
    )
    return Mail(origin.owner, to, f"Job {job.label} ({name}) {what}", body)


def _what_happened(job: Job, event: str) -> str:
    if event in ("begin", "hold"):
        return "has begun" if event == "begin" else "is held"
    if job.outcome == "removed" or job.last is None:
        return "was removed"
    if job.last.cause != "exited":
        return f"was stopped at its {job.last.cause} limit"
    return f"exited with code {job.last.exit_code}" if job.last.signal is None else f"died of signal {job.last.signal}"

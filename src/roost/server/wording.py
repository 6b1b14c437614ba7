"""A reason in the dialect of the job that it is about: ids as its commands print them, and remedies as commands."""

import shlex

from roost.condor import remedies as condor
from roost.condor.text import one_line
from roost.core import rights
from roost.core.ad import JobAd
from roost.core.job import Job
from roost.core.pool import Caller, Pool
from roost.pbs import remedies as pbs
from roost.pbs.ids import format_id
from roost.pbs.units import format_duration
from roost.scheduling.reasons import Remedy

# For what is typed alike in both dialects.
_REMEDIES = {
    "why": ("To see how that job is doing", "roost why {other}"),
    "pool": ("To see the machines and their use", "roost status"),
    "invite": ("To add one, take the token from this to `roost join` there", "roost invite"),
    "schedule": ("A manager can switch it on", "qmgr -c 'set server scheduling = true'"),
    "start queue": ("A manager can start it", "qstart {queue}"),
    "pool limits": ("To see the limits, which a manager can change", "qmgr -c 'list server'"),
    "queue limits": ("To see the limits, which a manager can change", "qstat -Qf {queue}"),
    "holders": ("To see which jobs count against it", "condor_q -all -run -af:j Owner ConcurrencyLimits"),
    "retry": ("To run what failed again", "roost retry {cluster}"),
    "retried": ("What failed has been run again. To see how that went", "roost why {other}"),
}
# A job from `roost submit` or the Python API has no file to change.
_WITHOUT_FILE = {"again with time": ("Submit it again, with this option", "--time {amount}s")}
# Any other remedy is offered to everyone.
_FOR_OWNER = ("retry", "again with ", "dag again")
_FOR_OPERATORS_TOO = ("remove", "release", "mend and release", "continue", "tail", "array limit", "less ", "more ")


def open_to(pool: Pool, caller: Caller, job: Job, remedies: list[Remedy]) -> list[Remedy]:
    """Leaves out what the caller may not do to another's job."""
    if caller.user == job.submission.origin.owner:
        return remedies
    closed = _FOR_OWNER + (() if rights.may_change(pool, caller, job) else _FOR_OPERATORS_TOO)
    return [it for it in remedies if not it.deed.startswith(closed)]


class Wording:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._by_qsub = JobAd(job).states("PbsSubmitArguments")
        self.keeps_environment = (pbs if self._by_qsub else condor).KEEPS_ENVIRONMENT
        self.own_id = self._id(job.index)
        self.batch_id = self._id(None)

    def steps(self, remedies: list[Remedy], *, for_batch: bool) -> list[dict[str, str]]:
        """A remedy for which the dialect has no command is left out."""
        table = _REMEDIES | (pbs if self._by_qsub else condor).REMEDIES
        table |= _WITHOUT_FILE if JobAd(self._job).flag("Verbatim") else {}
        ids = {"job": self.batch_id if for_batch else self.own_id, "example": self.own_id, "whole": self.batch_id}
        steps = []
        for remedy in (it for it in remedies if it.deed in table):
            purpose, command = table[remedy.deed]
            facts = {"cluster": self._job.submission.cluster, **ids, **remedy.facts}
            typed = {name: shlex.join(it if isinstance(it, list) else [str(it)]) for name, it in facts.items()}
            duration = format_duration(amount) if isinstance(amount := facts.get("amount"), int) else ""
            steps.append({"purpose": purpose, "command": one_line(command.format(**typed, duration=duration))})
        return steps

    def _id(self, index: int | None) -> str:
        origin = self._job.submission.origin
        if self._by_qsub:
            return format_id(origin.cluster, index, JobAd(self._job).flag("IsArray"), origin.server)
        return condor.job_id(origin.cluster, index)

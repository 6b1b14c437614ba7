"""Telling a job's owner what happened to it, in the user log and by mail."""

from roost.core.ad import JobAd
from roost.core.effects import Log, Notify
from roost.core.job import Job, Submission
from roost.core.notes import Note
from roost.core.pool import Step


class Journal:
    """One job's log, if it has one. Callers test it first, so that no note is made for nobody."""

    __slots__ = ("_job", "_path", "_step", "_xml")

    def __init__(self, step: Step, job: Job) -> None:
        ad = JobAd(job)
        self._step = step
        self._job = job
        self._path = ad.text("UserLog")
        if self._path:
            self._xml = ad.flag("UserLogUseXML")
            if not self._path.startswith("/"):
                self._path = f"{ad.text('Iwd')}/{self._path}"

    def __bool__(self) -> bool:
        return self._path not in ("", "/dev/null")

    def write(self, kind: type[Note], *facts: object, at: float | None = None, indices: range | None = None) -> None:
        if self:
            origin = self._job.submission.origin
            note = kind(origin.cluster, self._job.index, self._step.now if at is None else at, *facts)
            self._step.logs.append(Log(origin.node, origin.owner, self._path, self._xml, note, indices))


def write_each(
    step: Step, submission: Submission, ordinals: range, kind: type[Note], *facts: str, attributes: tuple[str, ...] = ()
) -> None:
    """A note for each of some untouched jobs of one layer. Its facts are those given, and then these attributes."""
    first = submission.newborn(ordinals.start)
    names = [name.lower() for name in ("UserLog", "UserLogUseXML", *attributes)]
    if not JobAd(first).text("UserLog").startswith("/"):
        names.append("iwd")
    alike = len(ordinals) > 1 and not JobAd(first).varies(names)
    indices = range(first.index, first.layer.index_of(ordinals.stop), first.layer.part.stride) if alike else None
    for job in [first] if alike else map(submission.newborn, ordinals):
        Journal(step, job).write(kind, *facts, *map(JobAd(job).text, attributes), indices=indices)


def _ended_as_hoped(job: Job) -> bool:
    return job.last is not None and job.last.exit_code == (JobAd(job).integer("JobSuccessExitCode") or 0)


def mail(step: Step, job: Job, event: str) -> None:
    if wanted := JobAd(job).text("MailOn").replace(",", " ").split():
        failed = event == "end" and not _ended_as_hoped(job)
        if event in wanted or (failed and "fail" in wanted):
            step.effects.append(Notify(job, event))

"""Telling a job's owner what happened to it, in the user log and by mail."""

from roost.core.ad import JobAd
from roost.core.effects import Log, Notify
from roost.core.job import Job, Submission
from roost.core.notes import Note
from roost.core.pool import Step
from roost.core.template import Layer

SHARED_LOG = "DAGManNodesLog"  # A second log, for the jobs of one manager. Its path is absolute, and it is never XML.


class Journal:
    """One job's logs, if it has any. Callers test it first, so that no note is made for nobody."""

    __slots__ = ("_files", "_job", "_step")

    def __init__(self, step: Step, job: Job) -> None:
        ad = JobAd(job)
        self._step = step
        self._job = job
        self._files: dict[str, bool] = {}  # For each path, whether it is XML.
        if (path := ad.text("UserLog")) not in ("", "/dev/null"):
            self._files[path if path.startswith("/") else f"{ad.text('Iwd')}/{path}"] = ad.flag("UserLogUseXML")
        if job.submission.origin.description.manager is not None and (path := ad.text(SHARED_LOG)).startswith("/"):
            self._files.setdefault(path, False)

    def __bool__(self) -> bool:
        return bool(self._files)

    def write(self, kind: type[Note], *facts: object, at: float | None = None, indices: range | None = None) -> None:
        if self._files:
            origin = self._job.submission.origin
            note = kind(origin.cluster, self._job.index, self._step.now if at is None else at, *facts)
            for path, xml in self._files.items():
                self._step.logs.append(Log(origin.node, origin.owner, path, xml, note, indices))


def is_logged(layer: Layer) -> bool:
    return layer.has("userlog") or layer.has(SHARED_LOG.lower())


def write_each(
    step: Step, submission: Submission, ordinals: range, kind: type[Note], *facts: str, attributes: tuple[str, ...] = ()
) -> None:
    """A note for each of some untouched jobs of one layer. Its facts are those given, and then these attributes."""
    first = submission.newborn(ordinals.start)
    names = [name.lower() for name in ("UserLog", "UserLogUseXML", SHARED_LOG, *attributes)]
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

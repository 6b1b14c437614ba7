"""Jobs and submissions as rows, and back."""

from msgspec.structs import replace

from roost.core.codec import Decoder, encode
from roost.core.job import Job, Origin, Progress, Submission

_read_job = Decoder[Job](Job)
_read_origin = Decoder[Origin](Origin)
_read_progress = Decoder[Progress](Progress)


def job_record(job: Job) -> bytes:
    return encode(replace(job, submission=None, layer=None))


def job_from(record: bytes, submission: Submission, ordinal: int) -> Job:
    job = _read_job(record)
    job.submission, job.layer = submission, submission.template.layer_of(ordinal)
    job.ordinal, job.index = ordinal, job.layer.index_of(ordinal)  # One record may stand for several jobs.
    return job


def submission_from(origin: bytes, progress: bytes) -> Submission:
    return Submission(_read_origin(origin), _read_progress(progress))

"""Where a job's standard output and error are once it has run."""

import os
from typing import Literal

from roost.core import hosting
from roost.core.ad import JobAd
from roost.core.job import Job
from roost.core.pool import Pool
from roost.core.words import split_remaps


def place_of(pool: Pool, job: Job, stream: Literal["Out", "Err"]) -> tuple[str, str, str] | None:
    """The node, the account there, and the path. None if the stream is not kept."""
    ad, origin = JobAd(job), job.submission.origin
    path = ad.text(stream).replace("#pArAlLeLnOdE#", "0")
    if path in ("", os.devnull):
        return None
    if path.startswith("~/") and not ad.flag(f"Spool{stream}") and job.last and job.last.allocation:
        name = job.last.allocation[0][0]
        return name, hosting.account_for(pool.nodes, origin, pool.nodes[name]) if name in pool.nodes else "", path
    place = split_remaps(ad.text("TransferOutputRemaps")).get(path, path)
    path = place + os.path.basename(path) if place.endswith("/") else place
    return origin.node, origin.owner, os.path.join(ad.text("Iwd", "/"), path.removeprefix("file://"))

"""The inputs of `condor_submit -spool` jobs, which lie in a folder of their submit node's home.

Where a standby may take over, that node may be the very one that has died. So the store gets a copy of each job's
inputs before the submit returns, and serves it while the node is away. The job's results still wait for the node.
"""

import os
from collections.abc import Iterator

from roost.core.ad import JobAd
from roost.core.job import Job, Submission
from roost.core.words import split_list
from roost.protocol.launch import URL, Inputs


def spooled_jobs(submission: Submission) -> Iterator[Job]:
    """Those in the queue, as they were submitted."""
    if any(layer.has("discardiwd") for layer in submission.template.layers):
        jobs = (submission.newborn(it) for it in range(len(submission.statuses)) if submission.in_queue(it))
        yield from (job for job in jobs if JobAd(job).flag("DiscardIwd"))


def inputs_as_submitted(job: Job) -> Inputs:
    """What its launch asks for, unless it has been edited since. Only then does the copy fit."""
    ad = JobAd(job.submission.newborn(job.ordinal))
    folder, stdin = ad.text("Iwd"), ad.text("In", os.devnull)
    has_stdin = stdin != os.devnull and ad.flag("TransferIn", True)
    return Inputs(
        folder,
        ad.text("Cmd") if ad.flag("TransferExecutable", True) else None,
        (stdin if URL.match(stdin) else os.path.join(folder, stdin)) if has_stdin else None,
        split_list(ad.text("TransferInput")),
        ad.flag("PreserveRelativePaths"),
        alone=job.submission.template.size == 1,
    )

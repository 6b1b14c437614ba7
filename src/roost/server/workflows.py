"""Why a DAG is as it is, from the picture that its manager keeps in its own ad.

Only that knows what the node jobs' records cannot: a script that failed, a retry that succeeded, a node never reached.
"""

from roost.condor.dag import picture
from roost.condor.dag.flow import State
from roost.core.ad import JobAd
from roost.core.job import Job, Status
from roost.core.words import split_words
from roost.scheduling.reasons import Reason, Remedy, counted, some_of

MOST_FAILURES = 5

_WORDS = {
    State.DONE: "done",
    State.PRERUN: "in a PRE script",
    State.SUBMITTED: "with jobs in the queue",
    State.POSTRUN: "in a POST script",
    State.READY: "ready",
    State.NOT_READY: "not begun",
    State.ERROR: "failed",
    State.FUTILE: "cut off by a failure",
}


def picture_of(job: Job) -> picture.Picture | None:
    ad = JobAd(job)
    values = [value if isinstance(value := ad.get(name), str | int) else None for name in picture.SHOW]
    values[4:] = [it or 0 for it in values[4:]]  # A manager that gave up at once has counted nothing.
    return picture.picture_of(values) if ad.states("DAG_NodesTotal") and any(values) else None


def why_dag(job: Job, dag: picture.Picture, own: Reason) -> Reason:
    """`own` is the reason for the manager as a job, which stands if that is held, waiting or removed."""
    size = sum(dag.counts.values())
    tally = ", ".join(f"{dag.counts[state]:,} {words}" for state, words in _WORDS.items() if dag.counts[state])
    summary = [f"It is a DAG of {counted(size, 'node')}: {tally}"] if size else []
    failures = [f"Node {name} failed: {why}" for name, why in dag.failures.items()][:MOST_FAILURES]
    if failures and (rest := dag.counts[State.ERROR] - len(failures)) > 0:
        failures.append(f"Its .dagman.out file lists the other {rest:,}")
    if futile := [name for name, state in dag.states.items() if state == State.FUTILE]:
        failures.append(f"So {some_of(futile)} could not run")
    if own.kind == "succeeded" or (job.status == Status.RUNNING and not dag.trouble):
        cause, *evidence = [*(summary or [own.cause]), *failures]
        if dag.counts[State.READY]:
            evidence.append("A ready node is held back by a limit, such as -maxjobs, -maxidle or its category's")
        return Reason(own.kind, cause, evidence)
    if job.status == Status.RUNNING:
        return Reason(own.kind, f"It cannot go on for now: {dag.trouble}", summary + failures)
    if own.kind != "failed" or not (dag.trouble or dag.failures):
        return Reason(own.kind, own.cause, summary + failures + own.evidence, own.remedies)
    if dag.trouble:
        cause = f"It gave up: {dag.trouble}"
    elif dag.counts[State.ERROR] > 1:
        cause = f"It failed, because {dag.counts[State.ERROR]:,} of its nodes did"
    else:
        cause, failures = "It failed at node {}: {}".format(*next(iter(dag.failures.items()))), failures[1:]
    return Reason("failed", cause, summary + failures, _again(JobAd(job)))


def _again(ad: JobAd) -> list[Remedy]:
    """A sub-DAG is run again by the DAG above it."""
    if ad.states("DAGManJobId"):
        return []
    words = [it for it in split_words(ad.text("Arguments"), strict=False) if it not in ("-Dag", "-force")]
    return [Remedy("dag again", {"folder": ad.text("Iwd"), "words": words})]

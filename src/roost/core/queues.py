"""Which queue takes a job, and what the queue asks of it and gives it."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from roost.core import rights
from roost.core.ad import JobAd, is_live
from roost.core.description import Field
from roost.core.job import Job, Status, Submission
from roost.core.pool import Caller, Pool
from roost.core.rules import Bounds
from roost.errors import RefusedError

# The attribute that says how much of each resource a job asks for.
MEASURES = {
    "walltime": "WallTimeLimit",
    "cputime": "CpuTimeLimit",
    "memory": "RequestMemory",
    "process_memory": "ProcessMemory",
    "virtual_memory": "VirtualMemory",
    "nodes": "NumNodes",
    "cpus": "NumCpus",
    "gpus": "RequestGpus",
}
_UNITS = {
    "walltime": "seconds of walltime",
    "cputime": "seconds of CPU time",
    "memory": "MB of memory",
    "process_memory": "MB for each process",
    "virtual_memory": "MB of virtual memory",
    "cpus": "cores",
    "gpus": "GPUs",
}
MEASURED = frozenset(name.lower() for name in (*MEASURES.values(), "Chunks", "RequestCpus"))

# A job that names no limit of these kinds gets the queue's maximum as its own.
_IMPLIED_LIMITS = ("walltime", "cputime")


def route(pool: Pool, caller: Caller, name: str, samples: list[Job], size: int, seen: tuple[str, ...] = ()) -> str:
    """The queue that will run these jobs, if they are sent to the queue `name`. Raises RefusedError if none will."""
    queue = pool.queue_named(name)
    if not queue.enabled:
        fix = f"a manager can open it with: qenable {name}"
        raise RefusedError("queue_disabled", f"the queue {name} takes no jobs at present", fix=fix, subject=name)
    if queue.routed_only and not seen:
        raise RefusedError("routed_only", f"the queue {name} takes jobs only from a routing queue", subject=name)
    for bounds, whose in ((pool.ledger.rules, None), (queue, name)):
        _check_access(bounds, caller, name)
        _check_room(pool, bounds, caller, whose, size)
    samples = [_with_defaults(pool, name, job) for job in samples] if queue.routes is None else samples
    for job in samples:
        check_limits(pool, name, job)
    if queue.routes is None:
        return name
    refusals = []
    for destination in (it for it in queue.routes if it not in (name, *seen)):
        try:
            return route(pool, caller, destination, samples, size, (name, *seen))
        except RefusedError as refusal:
            refusals.append(refusal.cause)
    raise RefusedError("no_route", "; ".join([f"no queue behind {name} takes this job", *refusals]), subject=name)


def check_limits(pool: Pool, name: str, job: Job) -> None:
    queue, rules = pool.ledger.queues[name], pool.ledger.rules
    for code, word, bounds in (
        ("above_maximum", "at most", rules.maximum | queue.maximum),
        ("below_minimum", "at least", rules.minimum | queue.minimum),
    ):
        for resource, bound in bounds.items():
            amount = _amount(JobAd(job), resource)
            if amount is not None and (amount > bound if word == "at most" else amount < bound):
                asked = f"{amount:.15g} {_UNITS.get(resource, resource)}"
                cause = f"the job asks for {asked}, and the queue {name} allows {word} {bound:.15g}"
                raise RefusedError(code, cause, subject=resource)


def _amount(ad: JobAd, resource: str) -> float | None:
    name = MEASURES[resource]
    return ad.number(name) if is_live(name) or ad.states(name) else None


def defaults(pool: Pool, name: str, job: Job) -> dict[str, Field]:
    """The attributes that the job gets on entering the queue."""
    queue, rules, ad = pool.ledger.queues[name], pool.ledger.rules, JobAd(job)
    maximum = rules.maximum | queue.maximum
    implied = {
        resource: {MEASURES[resource]: int(maximum[resource])} for resource in _IMPLIED_LIMITS if resource in maximum
    }
    given: dict[str, Field] = {}
    for group in (*queue.defaults.values(), *rules.defaults.values(), *implied.values()):
        if not any(attribute in given or ad.states(attribute) for attribute in group):
            given |= group
    return given


def _with_defaults(pool: Pool, name: str, job: Job) -> Job:
    trial = replace(job)
    for attribute, field in defaults(pool, name, job).items():
        trial.edit(attribute, field)
    return trial


def _check_access(bounds: Bounds, caller: Caller, queue: str) -> None:
    for kind, patterns, names in (
        ("user", bounds.users, (caller.user,)),
        ("group", bounds.groups, caller.groups),
        ("host", bounds.hosts, (caller.node,)),
    ):
        if patterns is not None and not rights.listed(patterns, names, caller.node):
            cause = f"{kind} ACL rejected the submitting {kind}: user {caller.user}@{caller.node}, queue {queue}"
            raise RefusedError("denied", cause, subject=queue)


def _check_room(pool: Pool, bounds: Bounds, caller: Caller, queue: str | None, size: int) -> None:
    for limit, owner in ((bounds.max_queued, None), (bounds.max_user_queued, caller.user)):
        if limit is not None:
            submissions = (it for it in pool.submissions.values() if owner in (None, it.origin.owner))
            if size + sum(n for it in submissions for name, _, n in census(it) if queue in (None, name)) > limit:
                cause = f"{f'the queue {queue}' if queue else 'the pool'} holds at most {limit} jobs"
                raise RefusedError("queue_full", f"{cause} of one user" if owner else cause, subject=queue or "")


def census(submission: Submission) -> Iterator[tuple[str, Job, int]]:
    """The jobs that have not left the queue, in groups: their queue, one that stands for all, and their number."""
    for job in submission.jobs.values():
        yield JobAd(job).text("JobQueue"), job, 1
    touched = Counter((job.layer, job.status) for job in submission.jobs.values())
    for layer in submission.template.layers:
        unborn = min(layer.stop, submission.progress.size) - max(layer.start, len(submission.statuses))
        for status in (Status.IDLE, Status.HELD):
            number = submission.statuses.count(status, layer.start, layer.stop) - touched[layer, status]
            if (number := number + (max(0, unborn) if status == Status.IDLE else 0)) > 0:
                sample = submission.newborn(layer.start, status)
                yield JobAd(sample).text("JobQueue"), sample, number

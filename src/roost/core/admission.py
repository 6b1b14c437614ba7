"""Taking in a submission: all of it, or none.

`prepare` does everything that can refuse and changes nothing. `on_submitted` then cannot fail.
"""

from collections.abc import Collection, Iterable, Iterator

from roost.classad import Expr
from roost.classad.effort import EFFORT, Allowance
from roost.core import births, cron, dependencies, lifecycle, policy, queues, rights
from roost.core.ad import ESTIMABLE, JobAd, is_live
from roost.core.dependencies import Past
from roost.core.description import Dependency, Description
from roost.core.input_limits import MAX_ADMISSION_STEPS, MAX_CHUNKS
from roost.core.job import Job, Origin, Submission
from roost.core.pool import Caller, Pool, Step
from roost.core.reach import reach
from roost.core.template import refuse_if_too_costly
from roost.core.words import split_words
from roost.errors import RefusedError, quote

STEPS_PER_SAMPLE = 300
MOST_GOOD_NAMES = 1000

_GOOD_NAMES: set[str] = set()  # Of attributes. Most submissions have those of the last.


def reserve(step: Step) -> int:
    step.ledger_changed = True
    step.pool.ledger.next_cluster += 1
    return step.pool.ledger.next_cluster - 1


def prepare(step: Step, caller: Caller, key: str, description: Description, cluster: int | None = None) -> Submission:
    with Allowance(MAX_ADMISSION_STEPS):
        submission = _prepare(step, caller, key, description, cluster)
        refuse_if_too_costly()
    return submission


def _prepare(step: Step, caller: Caller, key: str, description: Description, cluster: int | None) -> Submission:
    pool = step.pool
    rights.check_may_submit(pool, caller)
    if description.manager is not None:
        _check_manager(pool, caller, description.manager, cluster)
    node = pool.nodes.get(caller.node)
    offer = node.record.offer if node else None
    rights.require(offer is None or offer.may_submit, "a node that is set up to submit", "submit jobs")
    files, uids = [str(offer.attributes.get(it, "")) if offer else "" for it in ("FileSystemDomain", "UidDomain")]
    group = caller.groups[0] if caller.groups else ""
    number = pool.ledger.next_cluster if cluster is None else cluster
    origin = Origin(
        number, key, caller.user, group, caller.node, pool.site.name, step.now, "", files, uids, description
    )
    submission = Submission(origin)
    for fields in (description.ad, *(it.ad for it in description.parts)):
        _check_names(fields)
    for job in samples(submission, ("Arguments", "Environment", "Chunks", *cron.FIELDS), at_most=1000):
        check_description(JobAd(job))
    for job in samples(submission, ["SubmitOnHold"]):
        JobAd(job).get("SubmitOnHold")  # Only to count its cost, which births cannot refuse or spread out.

    origin.queue = _queue_asked_for(pool, submission)
    measured = list(_distinct(samples(submission, queues.MEASURED))) if _has_bounds(pool) else []
    queue = queues.route(pool, caller, origin.queue, measured, submission.template.size)
    for layer in submission.template.layers:
        job = submission.newborn(layer.start)
        given = queues.defaults(pool, queue, job) | {"JobQueue": queue}
        deferral = layer.fixed.get("deferraltime")
        if isinstance(deferral, Expr) and reach(JobAd(job), ["deferraltime"]).volatile:
            given["DeferralTime"] = JobAd(job).integer("DeferralTime")  # "In a minute" must not recede for ever.
        for name, field in given.items():
            submission.template.set(layer, name, field)
    return submission


def on_submitted(
    step: Step, caller: Caller, submission: Submission, after: list[Dependency], before: list[Dependency], past: Past
) -> None:
    pool = step.pool
    hopeless = dependencies.settle(pool, after, past)
    followers = [_follower(pool, caller, it) for it in before]
    dependencies.refuse_cycle(pool, {it.cluster for it in before}, after)

    pool.add(submission)
    step.submissions[submission.cluster] = submission
    pool.ledger.next_cluster = max(pool.ledger.next_cluster, submission.cluster + 1)
    step.ledger_changed = True
    step.new_submissions.append(submission)
    submission.progress.waits_on = after
    dependencies.register(pool, submission)
    for follower, dependency in zip(followers, before, strict=True):
        follower.progress.expected = max(0, follower.progress.expected - 1)
        follower.progress.waits_on = [*follower.progress.waits_on, Dependency(dependency.until, submission.cluster)]
        dependencies.register(pool, follower)
        step.submissions[follower.cluster] = follower
    policy.enrol(pool, submission)
    births.give_birth(step, submission)
    if hopeless is not None:
        lifecycle.doom(step, submission, hopeless)


def refuse_live_attributes(names: Iterable[str]) -> None:
    for name in names:
        if is_live(name):
            cause = f"Roost keeps the attribute {name} up to date, so it cannot be set"
            raise RefusedError("immutable", cause, fix="give yours another name", subject=name)
        if not (name.isascii() and name.replace(".", "_").isidentifier()):
            raise RefusedError("invalid", f"{quote(name)} is not a name for an attribute", subject=name)


def _check_names(names: Collection[str]) -> None:
    if not _GOOD_NAMES.issuperset(names):
        refuse_live_attributes(name for name in names if name.lower() not in ESTIMABLE)
        if len(_GOOD_NAMES) > MOST_GOOD_NAMES:
            _GOOD_NAMES.clear()
        _GOOD_NAMES.update(name for name in names if len(name) < 100)


def check_description(ad: JobAd) -> None:
    for name in ("Arguments", "Environment"):
        try:
            split_words(ad.text(name))
        except ValueError as error:
            raise RefusedError("invalid", f"cannot read {name}: {error}", subject=name) from None
    if sum(chunk.count for chunk in ad.chunks()) > MAX_CHUNKS:
        raise RefusedError("infeasible", f"a job may ask for at most {MAX_CHUNKS:,} nodes or chunks")
    if schedule := ad.schedule():
        try:
            cron.next_time(schedule, ad.job.entered_at)
        except ValueError:
            fix = "write *, a number, a range or a list, each with an optional /STEP, and name a day that exists"
            raise RefusedError("invalid", f"the schedule {quote(str(schedule))} names no time", fix=fix) from None


def samples(submission: Submission, names: Collection[str], at_most: int | None = None) -> Iterator[Job]:
    """Enough of the jobs to show every value of these attributes."""
    for layer in submission.template.layers:
        varies = layer.part.count > 1 and JobAd(submission.newborn(layer.start)).varies(map(str.lower, names))
        for ordinal in range(layer.start, layer.stop)[: at_most if varies else 1]:
            refuse_if_too_costly()
            EFFORT.ceiling += STEPS_PER_SAMPLE
            yield submission.newborn(ordinal)


def _distinct(jobs: Iterable[Job]) -> Iterator[Job]:
    seen = set()
    for job in jobs:
        if (amounts := tuple(JobAd(job).number(name) for name in queues.MEASURES.values())) not in seen:
            seen.add(amounts)
            yield job


def _check_manager(pool: Pool, caller: Caller, manager: int, cluster: int | None) -> None:
    """A manager is older than its jobs, so that there is no circle of them."""
    if manager not in pool.submissions or (cluster is not None and cluster < manager):
        raise RefusedError("unknown_job", f"there is no earlier job {manager} in the queue to manage this one")
    rights.require(pool.submissions[manager].origin.owner == caller.user, "its owner", "name a job as a manager")


def _has_bounds(pool: Pool) -> bool:
    return any(it.minimum or it.maximum for it in (pool.ledger.rules, *pool.ledger.queues.values()))


def _queue_asked_for(pool: Pool, submission: Submission) -> str:
    rules = pool.ledger.rules
    name, *others = {JobAd(job).text("JobQueue") for job in samples(submission, ["JobQueue"])}
    if others:
        raise RefusedError("invalid", "the jobs of one submission must go to one queue", fix="submit them separately")
    if name and not (rules.unknown_queue_means_default and name not in pool.ledger.queues):
        return name
    if rules.default_queue is None:
        fix = "name a queue, or have a manager choose one with: qmgr -c 'set server default_queue = NAME'"
        raise RefusedError("no_default_queue", "the pool has no default queue", fix=fix)
    return rules.default_queue


def _follower(pool: Pool, caller: Caller, dependency: Dependency) -> Submission:
    follower = pool.submissions.get(dependency.cluster)
    if follower is None or follower.progress.started or any(job.attempt for job in follower.jobs.values()):
        raise RefusedError("bad_dependency", f"job {dependency.cluster} is not waiting, so it cannot be made to wait")
    rights.require(rights.may_change(pool, caller, follower.newborn(0)), "its owner", "make a job wait")
    return follower

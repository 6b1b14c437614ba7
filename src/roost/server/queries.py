"""Requests that only read. The server filters and projects, so a command receives no more than it will print."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from roost.core import dependencies, queues, slot_ads
from roost.core.ad import JobAd
from roost.core.job import Job, Status, Submission
from roost.core.machine import Node
from roost.core.pool import Caller
from roost.errors import RefusedError
from roost.protocol import requests
from roost.scheduling.explanation import analysis
from roost.server.engine import Engine
from roost.server.selecting import Selector
from roost.server.views import JobView, projection, test_of, wire_ad

# A generator of rows yields this where it has worked but has no row yet, so that its caller may give way to others.
NO_ROW = object()

Rows = Iterator[object]
Result = dict[str, Any]


def jobs(engine: Engine, caller: Caller, request: requests.Jobs, result: Result) -> Rows:
    selector = Selector(engine, caller, request.select, request.scope)
    cut, is_last = projection(request.show, request.raw), test_of(request.until or "false")
    candidates: Iterable[Job] = (job for it in selector.submissions() for job in selector.candidates(it))
    if request.scope == "history":
        candidates = selector.finished(request.oldest_first)
    left = request.limit
    for job in candidates:
        view = JobView(engine, caller, job)
        if left == 0 or (request.until and is_last(view)):
            break
        if selector.accepts(job):
            left = left and left - 1
            yield cut(view)
        else:
            yield NO_ROW
    result["missing"] = selector.missing


def batches(engine: Engine, caller: Caller, request: requests.Batches, result: Result) -> Rows:
    selector = Selector(engine, caller, request.select, request.scope)
    cut = projection(request.show, raw=False)
    for submission in selector.submissions():
        counts: dict[int, int] = {}
        first, last = None, 0
        if selector.takes_all_of(submission):
            counts, ordinals = _census(engine, selector, submission)
            if ordinals:
                selector.note_found(submission.cluster, None)
                first, highest = selector.job(submission, min(ordinals)), max(ordinals)
                last = submission.template.layer_of(highest).index_of(highest)
        else:
            for job in selector.candidates(submission):
                if selector.accepts(job):
                    counts[int(job.status)] = counts.get(job.status, 0) + 1
                    first, last = first or job, job.index
                yield NO_ROW
        if first is not None:
            progress = submission.progress
            yield {
                "cluster": submission.cluster,
                "size": progress.size,
                "unborn": progress.size - progress.born,
                "gone": submission.counts.get(Status.GONE, 0),
                "succeeded": progress.succeeded,
                "failed": progress.failed,
                "counts": counts,
                "first": first.index,
                "last": last,
                "values": cut(JobView(engine, caller, first)),
            }
    result["missing"] = selector.missing


def _census(engine: Engine, selector: Selector, submission: Submission) -> tuple[dict[int, int], list[int]]:
    """A whole submission's jobs by status, and the ordinals of the outermost ones, without visiting any."""
    if submission.template.size == 1 and submission.in_queue(0):
        return {submission.statuses[0]: 1}, [0]
    counts = submission.present()
    ordinals = [submission.first_queued(), submission.last_queued()] if counts else []
    if selector.with_history and submission.counts[Status.GONE]:
        for status, number, *outermost in engine.store.history.summary(submission.cluster, selector.lingering_at):
            counts[status] = counts.get(status, 0) + number
            ordinals += outermost
    return counts, ordinals


def explain(engine: Engine, caller: Caller, request: requests.Explain, result: Result) -> Rows:
    selector = Selector(engine, caller, request.select)
    left = request.limit
    for job in (job for it in selector.submissions() for job in selector.candidates(it)):
        if not selector.accepts(job):
            yield NO_ROW
            continue
        row = analysis(engine.scheduler, job, time.time())
        view = JobView(engine, caller, job)
        yield row | {"attributes": wire_ad(it for it in row["attributes"].items() if not view.hides(it[0].lower()))}
        if not (left := left - 1):
            break
    result["missing"] = selector.missing


def slots(engine: Engine, caller: Caller, request: requests.Slots, result: Result) -> Rows:
    test, cut = test_of(request.constraint), projection(request.show, request.raw)
    for _, node in sorted(engine.pool.nodes.items()):
        for ad in list(slot_ads.listing(node)) if node.connected else ():
            yield cut(ad) if test(ad) else NO_ROW


def nodes(engine: Engine, caller: Caller, request: requests.Nodes, result: Result) -> Rows:
    return (_node_row(node) for _, node in sorted(engine.pool.nodes.items()))


def _node_row(node: Node) -> Result:
    heads = ((lane, next(iter(lane.tasks.values()))) for lane in node.lanes.values() if lane.slot is not None)
    offered = node.record.offer.attributes if node.record.offer else {}
    resources = {
        name: sum(slot.total.get(name, 0) for slot in node.slots) for slot in node.slots for name in slot.total
    }
    return {
        "name": node.name,
        "state": "up" if node.connected else "down",
        "pid": node.pid,
        "release": node.release,
        "heard_at": node.heard_at,
        "clock_ahead_s": node.clock_ahead_s,
        "hosting": node.record.offer.hosting if node.record.offer else None,
        "overloaded": node.overloaded,
        "paused": node.paused,
        "resources": resources,
        "free": {name: max(0, sum(slot.free.get(name, 0) for slot in node.slots)) for name in resources},
        "attributes": offered | wire_ad(node.readings.values()),
        "rules": node.record.rules,
        "slots": len(node.slots),
        "jobs": [
            (job.submission.cluster, job.index, JobAd(job).flag("IsArray"), lane.share.cores) for lane, job in heads
        ],
    }


def queue_rows(engine: Engine, caller: Caller, request: requests.Queues, result: Result) -> Rows:
    ledger, now = engine.pool.ledger, time.time()
    counts = Counter({(name, "finished"): n for name, n in engine.store.history.lingering_by_queue(now).items()})
    for submission in list(engine.pool.submissions.values()):
        for name, job, number in queues.census(submission):
            counts[name, _queue_state(job, now)] += number
        yield NO_ROW
    result |= {"rules": ledger.rules, "next_cluster": ledger.next_cluster, "owner": engine.pool.site.owner}
    states = ("queued", "held", "waiting", "running", "exiting", "finished")
    for name, queue in list(ledger.queues.items()):
        changed_at = ledger.changed_at.get(name, 0)
        yield {
            "name": name,
            "rules": queue,
            "changed_at": changed_at,
            "counts": {it: counts[name, it] for it in states},
        }


def _queue_state(job: Job, now: float) -> str:
    if job.finished_at is not None:
        return "finished"
    if job.status == Status.HELD or (job.status == Status.IDLE and job.submission.awaits_others):
        return "held"
    if job.status == Status.IDLE:
        return "waiting" if JobAd(job).not_before() > now else "queued"
    return "exiting" if JobAd(job).flag("Exiting") else "running"


async def wait(engine: Engine, request: requests.Wait) -> Result:
    deadline = None if request.timeout_s is None else time.monotonic() + request.timeout_s
    engine.begin_slice()  # This is a task of its own, so a job may have left the queue and not be in history yet.
    while True:
        state = _progress(engine, request)
        stuck = request.or_held and state["counts"].keys() == {Status.HELD}
        if state["reached"] or stuck or (deadline is not None and time.monotonic() >= deadline):
            return state
        await engine.change_in(request.cluster, None if deadline is None else deadline - time.monotonic())


def _progress(engine: Engine, request: requests.Wait) -> Result:
    subject = engine.store.history.submission(request.cluster)
    if subject is not None and request.index is None:
        tally, counts = dependencies.tally(subject.progress), subject.present()
    else:
        job = engine.pool.find(request.cluster, request.index or 0) or engine.store.history.past(
            request.cluster, request.index
        )
        if not isinstance(job, Job):
            raise RefusedError(
                "unknown_job",
                f"there is no job {request.cluster}{'' if request.index is None else f'.{request.index}'}",
            )
        tally, counts = dependencies.tally(job), {} if job.gone else {int(job.status): 1}
    reached = tally.succeeded + tally.failed == tally.size or (
        request.until == "started" and tally.started == tally.size
    )
    return {
        "reached": reached,
        "size": tally.size,
        "counts": counts,
        "succeeded": tally.succeeded,
        "failed": tally.failed,
    }

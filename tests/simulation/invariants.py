"""What must be true of a pool after every commit, and of the whole story at the end."""

import json
import re
from collections import Counter, defaultdict

from roost.core.codec import encode
from roost.core.job import Status
from roost.store.records import job_record

_LETTERS = {"Submitted": "S", "Executing": "x", "Evicted": "e", "Terminated": "T", "Aborted": "A"}
_STORY = re.compile(r"S(xe)*(xT|A)")


def nothing_is_booked_twice(pool):
    for node in pool.nodes.values():
        (slot,) = node.slots
        held = sum((Counter(lane.share.resources) for lane in node.lanes.values()), Counter())
        assert all(0 <= free == slot.total[name] - held[name] for name, free in slot.free.items())
        cores = [core for lane in node.lanes.values() for core in lane.share.cores]
        assert len(cores) == len(set(cores)) == held["cpus"]
    assert pool.in_use.get(("concurrency", "licence"), 0) <= pool.site.concurrency_limits["licence"]
    for submission in pool.submissions.values():
        live = sum(bool(job.attempt and job.attempt.live) for job in submission.jobs.values())
        assert live <= (submission.progress.max_running or live)
        assert not (live and submission.awaits_others)


def no_job_runs_twice_at_once(machines):
    attempts = defaultdict(set)
    for start in (start for machine in machines for start in machine.active()):
        attempts[start.task[:2]].add(start.task[2])
    assert all(len(numbers) == 1 for numbers in attempts.values()), attempts


def snapshot(pool):
    return {
        "ledger": encode(pool.ledger),
        "in use": pool.in_use,
        "counts": pool.totals(),
        "nodes": {
            name: (encode(node.record), node.slots[0].free, {n: set(lane.tasks) for n, lane in node.lanes.items()})
            for name, node in pool.nodes.items()
        },
        "submissions": {
            cluster: (
                encode(it.progress),
                it.statuses,
                +it.counts,
                {n: json.loads(job_record(job)) for n, job in it.jobs.items()},
            )
            for cluster, it in pool.submissions.items()
        },
    }


def the_store_equals_memory(core):
    stored = snapshot(core.store.load(core.site))
    for part, in_memory in snapshot(core.pool).items():
        assert stored[part] == in_memory


def every_job_ended_once(core, clusters):
    stories = defaultdict(str)
    for note in core.notes:
        stories[note.cluster, note.index] += _LETTERS.get(type(note).__name__, "")
    finished = list(core.store.history.jobs([]))
    assert len(clusters) == len(set(clusters))
    assert len(finished) == len(stories) == sum(core.store.history.past(it, None).size for it in clusters)
    for job in finished:
        story = stories[job.submission.cluster, job.index]
        assert _STORY.fullmatch(story), (job.label, story)
        assert (story[-1] == "T") == (job.status == Status.COMPLETED)
        assert story.count("x") == job.starts

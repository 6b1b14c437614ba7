"""The promises, and a witness who sees everything and checks them.

It goes by what really happens to programs, files and commits, and not by what the server believes of them.
"""

import json
import os
import re
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from roost.condor.userlog import render
from roost.core import notes
from roost.core.codec import encode
from roost.core.job import Status
from roost.store.records import job_record

ADDRESS = "n1:9618"
SETTLED_S = 0.1  # A job that is killed to make room, and the one that takes it, hear of that from different keepers.

_LETTERS = {notes.Submitted: "S", notes.Executing: "x", notes.Evicted: "e", notes.Terminated: "T", notes.Aborted: "A"}
_STORY = re.compile(r"S(xe)*(xT|A)")


class Witness:
    def __init__(self, world):
        self._world, self._counts = world, world.counts
        self.clusters = {}  # By key, as told to submitters.
        self.logs = defaultdict(list)  # For each file, the events that were committed.
        self._origins = {}  # By cluster, as committed.
        self._waits = {}
        self._stories = defaultdict(lambda: defaultdict(str))  # By cluster and index, in `_LETTERS`.
        self._succeeded = set()
        self._cut_short = set()  # Submissions that were removed before all their jobs were born.
        self._edited = set()  # Jobs that were made rerunnable.
        self._may_rerun = set()  # Those that a person or their own policy has held or requeued since they last ran.
        self._placed = set()  # The first task of each attempt.
        self._begun = set()
        self._programs = {}  # By task.
        self._running = {}
        self._awaited = set()  # Tasks whose outputs the store holds for delivery.
        self._forsaken = set()  # Those whose outputs were given up on a user's word, perhaps while being delivered.
        self._delivered = set()
        self._heard_at = defaultdict(float)
        self._excused = set()  # Nodes to which something has happened that may cost a job its run.

    # Programs

    def on_begun(self, task):
        assert task not in self._begun, f"an id is reused: the task {task} was begun twice"
        self._begun.add(task)

    def on_started(self, program):
        task = program.task
        name, once = task[:2], self._origins[task[0]].description.ad.get("Rerunnable") is False
        if once and task[3] == 0 and name not in self._edited:
            has_run = any(it[:2] == name and it[2] < task[2] and it[3] == 0 for it in self._programs)
            assert not has_run or name in self._may_rerun, f"a job that is not rerunnable is rerun: {task}"
            self._may_rerun.discard(name)
        self._programs[task] = program

    def on_running(self, program):
        self._running[program] = None
        self._world.nature.later(0.001, self._no_job_runs_twice_at_once, program)
        self._world.nature.later(SETTLED_S, self._no_core_has_two_users, program)

    def on_paused(self, program):
        self._running.pop(program, None)

    def _promised(self, for_s):
        """A frozen keeper cannot stop its program, and nothing is promised about that one."""
        since = self._world.timeline.now - for_s * 0.99
        return [it for it in self._running if it.running_since <= since and not it.keeper.was_frozen]

    def _no_job_runs_twice_at_once(self, program):
        attempts = {it.task[2] for it in self._promised(0.001) if it.task[:2] == program.task[:2]}
        assert len(attempts) <= 1, f"a job runs twice at once: {program.task[:2]}, in attempts {attempts}"

    def _no_core_has_two_users(self, program):
        machine = program.keeper.host
        here = [it for it in self._promised(SETTLED_S) if it.keeper.host is machine]
        used = sum(it.launch.cpus for it in here if "SLOTLESS" not in it.launch.environment)
        assert used <= machine.cpus, f"double booking: {machine.name} runs {[it.task for it in here]}"

    # Outputs

    def on_delivered(self, task, archive):
        assert archive == repr(task).encode(), f"a stale attempt delivers: {task} has the outputs of {archive}"
        assert task in self._awaited or task in self._forsaken, f"a stale attempt delivers: {task}"
        self._delivered.add(task)

    # Nodes

    def listener(self, machine):
        def on_data(data):
            if data.startswith(b"["):  # Not the request that opens the link.
                self._excuse_silence(machine.name)
                self._heard_at[machine.name] = self._world.timeline.now

        return on_data

    def excuse(self, machine):
        self._excused.add(machine.name)

    def _excuse_silence(self, name):
        if self._world.timeline.now - self._heard_at[name] > self._world.site.lease_s:
            self._excused.add(name)

    # Commits

    def on_accepted(self, key, cluster):
        assert cluster in self._origins, f"a job is lost: cluster {cluster} was accepted and is not stored"
        assert self._origins[cluster].key == key, f"an id is reused: cluster {cluster}"
        self.clusters[key] = cluster

    def on_commit(self, step):
        world = self._world
        for new in step.new_submissions:
            assert new.cluster not in self._origins, f"an id is reused: cluster {new.cluster}"
            assert all(it.key != new.origin.key for it in self._origins.values()), "a retry made a second submission"
            self._origins[new.cluster], self._waits[new.cluster] = new.origin, list(new.progress.waits_on)
        self._cut_short.update(it.cluster for it in step.submissions.values() if it.progress.size < it.template.size)
        for log in step.logs:
            for index in log.indices or [log.note.index]:
                note = replace(log.note, index=index)
                self.logs[world.machines[log.node].path(log.path)].append(note)
                self._on_note(step, note)
        for job in step.jobs.values():
            self._on_saved(job)
        self._counts["jobs are removed in bulk"] += len(step.runs)
        if step.submissions:
            placed = {job.task(0) for job in step.jobs.values() if job.attempt} - self._placed
            self._placed |= placed
            nothing_is_booked_twice(step, {task[0] for task in placed})
            if world.random.random() < 0.04:
                the_store_equals_memory(world.store)
            if step.jobs and world.happens("a user strikes as a job changes", 0.04):
                world.nature.later(0, world.users.meddle, world.random.choice(list(step.jobs.values())))

    def _on_saved(self, job):
        attempt, name = job.attempt, job.task(0)[:2]
        if "rerunnable" in (job.edits or ()):
            self._edited.add(name)
        if attempt and attempt.stopping and "by user" in attempt.stopping.reason:
            self._may_rerun.add(name)
        before = {task for task in self._awaited if task[:2] == name}
        shares = attempt.shares if attempt else []
        held = {job.task(rank) for rank, share in enumerate(shares) if share.undelivered}
        self._awaited = self._awaited - before | held
        for task in before - held:
            if job.outcome == "removed":
                self._forsaken.add(task)
            else:
                assert task in self._delivered, f"outputs are lost: those of {task}"
        if attempt and attempt.live and not attempt.started:
            self._counts["a job is held ready"] += attempt.ready and not attempt.recalled
            self._counts["a ready job is recalled"] += attempt.recalled
            self._counts["a job is placed on several nodes"] += len(shares) > 1 and all(it.live for it in shares)
            for wait in self._waits[name[0]]:
                assert self._is_met(wait), f"a dependency is ignored: {job.label} is placed before {wait}"
                self._counts["a dependency is met"] += 1
        self._counts["a dependency fails"] += job.gone and job.failed_dependency is not None

    def _on_note(self, step, note):
        name = note.cluster, note.index
        self._counts[f"event: {type(note).__name__}"] += 1
        self._stories[note.cluster][note.index] += _LETTERS.get(type(note), "")
        job = next((it for it in step.jobs.values() if it.task(0)[:2] == name), None)
        if isinstance(note, notes.Held):
            self._may_rerun.add(name)
            self._counts["a job that may have run is held"] += "not rerunnable" in note.reason
        elif isinstance(note, notes.Evicted) and job.last.cause != "interrupted":
            self._may_rerun.add(name)
        elif isinstance(note, notes.Evicted) and (found := re.search(r"interrupted on (\w+)", note.reason)):
            self._counts["a run is lost with its node or keeper"] += 1
            self._excuse_silence(found[1])
            assert found[1] in self._excused, f"a run is thrown away for no reason: {name} on {found[1]}"
        elif isinstance(note, notes.Terminated):
            self._check_outcome(job, note)
            if job.succeeded:
                self._succeeded.add(name)

    def _check_outcome(self, job, note):
        name, first = (note.cluster, note.index), job.task(0)
        wrong = f"the outcome is not that of the last attempt: {name}"
        if job.last.cause != "exited":
            # Any part may be the first to meet a limit while the others are out of reach, even one with no program.
            parts = [self._programs.get(task) for task in self._begun if task[:3] == first[:3]]
            assert any(parts) and any(it is None or it.status is not None for it in parts), wrong
            return
        program = self._programs.get(first)
        assert program and program.status is not None, wrong
        told = -note.run.signal if note.run.signal else note.run.exit_code
        assert told == os.waitstatus_to_exitcode(program.status), wrong
        assert first in self._delivered or not program.launch.outputs, (
            f"outputs are lost: {name} has finished without them"
        )

    def _is_met(self, wait):
        stories = self._stories[wait.cluster]
        if wait.index is not None:
            stories = {wait.index: stories.get(wait.index, "A" if wait.cluster in self._cut_short else "")}
        ended = all(story.endswith(("T", "A")) for story in stories.values())
        succeeded = all((wait.cluster, index) in self._succeeded for index in stories)
        started = all("x" in story for story in stories.values())
        return {"started": started, "ended": ended, "succeeded": succeeded, "failed": ended and not succeeded}[
            wait.until
        ]

    # The end

    def close_the_case(self):
        store = self._world.store
        the_store_equals_memory(store)
        self._every_job_ended_once(store.history)
        for path, events in self.logs.items():
            wanted = "".join(render(note, address=ADDRESS, xml=False) for note in events)
            found = Path(path).read_text() if os.path.exists(path) else ""
            at = len(os.path.commonprefix([wanted, found]))  # noqa: RUF071 - These are not paths.
            assert found == wanted, f"a user log is wrong: {found[at - 60 :][:200]!r} for {wanted[at - 60 :][:200]!r}"
        assert not (left := store.pool.in_use or self._running or os.listdir(self._world.spool)), f"leaked: {left}"

    def _every_job_ended_once(self, history):
        finished = list(history.jobs([]))
        assert sorted(self.clusters.values()) == sorted(self._origins), "a job was stored and its submitter refused"
        sizes = sum(history.past(cluster, None).size for cluster in self._origins)
        assert len(finished) == sum(map(len, self._stories.values())) == sizes, "a job has no outcome, or two"
        for job in finished:
            story = self._stories[job.submission.cluster][job.index]
            assert _STORY.fullmatch(story), f"a job has no outcome, or two: the story of {job.label} is {story}"
            assert (story[-1] == "T") == (job.status == Status.COMPLETED), f"history and log differ on {job.label}"
            assert story.count("x") == job.starts, f"history and log differ on {job.label}"
        self._counts["jobs"] += len(finished)


def nothing_is_booked_twice(step, clusters_just_placed):
    """Counted from the jobs, since the nodes' own books are what is being checked."""
    pool, lanes, licences = step.pool, defaultdict(dict), 0
    for submission in pool.submissions.values():
        attempts = [job.attempt for job in submission.jobs.values() if job.attempt and job.attempt.live]
        if submission.cluster in clusters_just_placed:  # A limit that is lowered stops nothing that has been placed.
            assert len(attempts) <= (submission.progress.max_running or len(attempts)), "double booking: an array"
        licences += len(attempts) * ("ConcurrencyLimits" in submission.origin.description.ad)
        for share in (share for attempt in attempts for share in attempt.shares if share.live):
            lanes[share.node][share.lane] = share
    assert licences <= pool.site.concurrency_limits["licence"], "double booking: licences"
    for name, node in pool.nodes.items():
        (slot,) = node.slots
        for resource, total in slot.total.items():
            held = sum(share.resources.get(resource, 0) for share in lanes[name].values())
            assert 0 <= total - held == slot.free[resource], f"double booking: the {resource} of {name}"
        cores = [core for share in lanes[name].values() for core in share.cores]
        assert len(cores) == len(set(cores)), f"double booking: the cores of {name}"


def snapshot(pool):
    return {
        "ledger": encode(pool.ledger),
        "in use": pool.in_use,
        "counts": pool.totals(),
        **{
            name: (encode(node.record), node.slots[0].free, {n: set(lane.tasks) for n, lane in node.lanes.items()})
            for name, node in pool.nodes.items()
        },
        **{cluster: (encode(it.progress), it.statuses, +it.counts) for cluster, it in pool.submissions.items()},
        **{job.label: _stored(job) for it in pool.submissions.values() for job in it.jobs.values()},
    }


def _stored(job):
    record = json.loads(job_record(job))
    for part in [record.get("last", {}), *record["attempt"]["shares"]] if job.attempt else ():
        part.pop("usage", None)  # That of a running job is left unstored on purpose.
    return record


def the_store_equals_memory(store):
    stored, memory = snapshot(store.load(store.pool.site)), snapshot(store.pool)
    for part in stored | memory:
        there, here = stored.get(part), memory.get(part)
        assert there == here, f"the store differs from memory in {part}: {there} for {here}"

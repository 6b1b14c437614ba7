"""Decide when a silent worker has lost its jobs, and pick up again when it returns.

A dead worker looks just like an unreachable one, so both sides keep a timer. The keepers freeze their jobs when the
lease ends; the server waits a margin longer before running them elsewhere. It counts only time for which it was
itself running. A frozen worker can miss its timer, which is why reports name their attempt.
"""

from roost.classad.wire import from_wire
from roost.core import attempts, lifecycle, policy, verdicts
from roost.core.ad import JobAd, as_number
from roost.core.description import Field
from roost.core.effects import Deliver, HangUp, Tell
from roost.core.job import Hold, HoldCode, Job
from roost.core.journal import Journal
from roost.core.machine import Node, NodeRecord
from roost.core.notes import Disconnected, Reconnected, ReconnectFailed
from roost.core.orders import Freeze, Order, Recall, Relimit
from roost.core.pool import Site, Step
from roost.core.reports import Ended, Offer, Started, TaskId
from roost.core.rules import NodeRules


def heartbeat_s(site: Site) -> float:
    return min(site.down_after_s, site.lease_s) / 3


def _lost_after_s(site: Site) -> float:
    return max(site.down_after_s, site.lease_s) + heartbeat_s(site)


def on_connected(
    step: Step,
    name: str,
    offer: Offer,
    waiting: list[TaskId],
    started: list[Started],
    ended: list[Ended],
    *,
    fresh: bool = False,
) -> list[TaskId]:
    """A worker has said all that it holds. Returns the tasks that it should keep.

    A task that it lacks never reached it, unless the worker is `fresh`: then one before it may have had the task.
    """
    node = step.pool.nodes.get(name) or add_node(step, name)
    was_down = node.down
    node.connected, node.leaving, node.down, node.pause, node.joined_at = True, False, False, None, step.now
    on_heard(step, node)
    on_offered(step, node, offer)
    for start in started:
        attempts.on_started(step, name, start)
    for end in ended:
        attempts.on_ended(step, name, end)

    held = {*waiting, *(start.task for start in started)}
    for task, job in node.tasks():
        if task not in held:
            _give_up(step, job, task, may_have_run=fresh)
        else:
            step.effects += [Tell(name, order) for order in _standing_orders(job, task)]
            if was_down:
                _log(step, job, task, Reconnected)
    for submission in step.pool.submissions.values():
        for job in submission.jobs.values() if submission.origin.node == name else ():
            if job.attempt is not None and job.attempt.delivering:
                shares = enumerate(job.attempt.shares)
                step.effects += [Deliver(job, job.task(rank)) for rank, share in shares if share.undelivered]
    return [task for task, _ in node.tasks()]


def add_node(step: Step, name: str) -> Node:
    node = step.pool.nodes[name] = Node(NodeRecord(name, NodeRules()), step.pool.roomy)
    node.down = True
    step.nodes.add(name)
    step.machines_changed = True
    return node


def on_offered(step: Step, node: Node, offer: Offer) -> None:
    if offer != node.record.offer:
        if node.record.offer and node.record.offer.ailment:
            node.pause = None  # The ailment explains the jobs that could not start, and the worker says when it ends.
        for _, job in node.tasks() if offer.ailment else ():
            lifecycle.recall(step, job)
        node.record.offer = offer
        node.rebuild()
        step.nodes.add(node.name)
        step.machines_changed = True


def on_heard(step: Step, node: Node) -> None:
    node.heard_uptime_s, node.heard_at = step.uptime_s, step.now


def on_readings(step: Step, node: Node, readings: dict[str, Field]) -> None:
    known = node.readings.keys()
    node.readings = {name.lower(): (name, from_wire(field)) for name, field in readings.items()}
    if node.readings.keys() != known:  # Verdicts that were reached without these would last for ever.
        node.rebuild()
        step.machines_changed = True
    clock = as_number(readings.get("MyCurrentTime"))
    node.clock_ahead_s = None if clock is None else clock - step.now
    rules, load = node.record.rules, as_number(readings.get("LoadAvg")) or 0
    threshold = rules.ideal_load if node.overloaded and rules.ideal_load is not None else rules.max_load
    node.overloaded = threshold is not None and load > threshold
    if node.left_s is None:
        _count_down(step, node)
    policy.check_machine(step, node)


def _count_down(step: Step, node: Node) -> None:
    if (loan := node.loan) and loan.ends_at is not None:
        node.left_s = loan.ends_at - (node.clock_ahead_s or 0) - step.now
        step.machines_changed = True


def on_disconnected(node: Node) -> None:
    node.connected = False
    if node.leaving:
        node.down = True


def on_revoked(step: Step, node: Node, how: str = "has been revoked") -> int:
    """The node will never be heard again, so its jobs wait for no lease. Returns how many tasks it had."""
    node.down, node.connected = True, False
    step.effects.append(HangUp(node.name))
    tasks = node.tasks()
    for task, job in tasks:
        if step.pool.running(task, node.name):
            _log(step, job, task, ReconnectFailed, f"{node.name} {how}")
            _give_up(step, job, task)
    return len(tasks)


def on_tick(step: Step) -> None:
    site = step.pool.site
    for node in step.pool.nodes.values():
        silence_s = step.uptime_s - node.heard_uptime_s
        if node.pause and step.uptime_s >= node.pause[1]:
            node.pause = None
        end_drain(step, node)
        _count_down(step, node)
        if not node.down and silence_s >= site.down_after_s:
            node.down, node.connected = True, False
            step.effects.append(HangUp(node.name))
            for task, job in node.tasks():
                _log(step, job, task, Disconnected)
        for task, job in node.tasks() if node.down else ():
            if job.outcome is not None:
                _give_up(step, job, task)
            elif silence_s >= _lost_after_s(site) and _may_be_taken_back(job):
                _log(step, job, task, ReconnectFailed, f"{node.name} has been silent for {silence_s:.0f} seconds")
                _give_up(step, job, task)


def end_drain(step: Step, node: Node) -> None:
    rules = node.record.rules
    if rules.until_drained and not (rules.offline and node.lanes):
        rules.offline, rules.until_drained, rules.note = False, False, ""
        step.nodes.add(node.name)


def give_up_on(step: Step, job: Job, *, only_down: bool) -> None:
    """Stop waiting for the tasks of a removed job. A node that returns with one is told to kill it."""
    for rank, share in enumerate(job.attempt.shares if job.attempt else ()):
        if share.live and (step.pool.nodes[share.node].down or not only_down):
            _give_up(step, job, job.task(rank))


def _may_be_taken_back(job: Job) -> bool:
    """A job that is not rerunnable is not frozen either, so it may be running still. Only its owner can give it up."""
    attempt = job.attempt
    assert attempt is not None
    return len(attempt.shares) > 1 or (JobAd(job).flag("Rerunnable", True) and not attempt.outlasts_lease)


def _give_up(step: Step, job: Job, task: TaskId, *, may_have_run: bool = True) -> None:
    assert job.attempt is not None
    in_doubt = may_have_run and not job.attempt.started and job.outcome is None and not job.holds
    if in_doubt and not JobAd(job).flag("Rerunnable", True):
        reason = f"{job.attempt.shares[task[3]].node} failed before it could say whether the job had started"
        job.add_hold(Hold(f"{reason}, and the job is not rerunnable. Release it to run it anyway", HoldCode.EXECUTE))
    attempts.end_task(step, job, Ended(task, step.now, "interrupted" if job.attempt.started else "recalled"))


def _standing_orders(job: Job, task: TaskId) -> list[Order]:
    attempt = job.attempt
    assert attempt is not None
    orders: list[Order] = [Freeze(task, attempt.frozen_at is not None)]
    if job.edits:
        orders.append(Relimit(task, verdicts.limits_of(JobAd(job))))
    if attempt.stopping is not None:
        orders.append(lifecycle.stop_order(task, attempt.stopping))
    elif attempt.ready and attempt.recalled:
        orders.append(Recall(task))
    return orders


def _log(
    step: Step, job: Job, task: TaskId, kind: type[Disconnected | Reconnected | ReconnectFailed], *more: str
) -> None:
    if job.attempt is not None and job.attempt.started is not None:
        Journal(step, job).write(kind, job.attempt.shares[task[3]].where, *more)

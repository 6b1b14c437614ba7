"""Changing the rules of the pool, its queues and its nodes."""

import re
from typing import Any, Literal, TypeVar

import msgspec

from roost.core import admission, leases, lifecycle, policy, queues
from roost.core.ad import JobAd
from roost.core.effects import HangUp
from roost.core.pool import Step
from roost.core.rules import Bounds, NodeRules, PoolRules, Queue
from roost.core.template import read_field
from roost.errors import RefusedError, quote, shorten

Action = Literal["create", "change", "delete"]
Rules = TypeVar("Rules", Queue, PoolRules, NodeRules)

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")


def configure_pool(step: Step, values: dict[str, Any]) -> None:
    ledger = step.pool.ledger
    next_cluster = values.pop("next_cluster", ledger.next_cluster)
    if type(next_cluster) is not int or not 0 <= next_cluster < 2**31:
        raise RefusedError("invalid", "the next job number must be a whole number below 2^31", subject="next_cluster")
    rules = _changed(ledger.rules, values)
    if values.get("default_queue") is not None:
        step.pool.queue_named(values["default_queue"])
    ledger.rules, ledger.next_cluster = rules, max(ledger.next_cluster, next_cluster)
    step.pool.chains.clear()
    _rules_changed(step)


def configure_queue(step: Step, action: Action, name: str, values: dict[str, Any]) -> None:
    pool, ledger = step.pool, step.pool.ledger
    if action == "create":
        _check_new_name("queue", name, name in ledger.queues)
    queue = _changed(Queue() if action == "create" else pool.queue_named(name), values)
    occupied = (where == name for it in pool.submissions.values() for where, _, _ in queues.census(it))
    if (action == "delete" or queue.routes is not None) and any(occupied):
        raise RefusedError("busy", f"the queue {name} has jobs", fix="move or delete them first", subject=name)
    if action == "delete":
        del ledger.queues[name]
        ledger.changed_at.pop(name, None)
    else:
        ledger.queues[name], ledger.changed_at[name] = queue, step.now
    _rules_changed(step)


def configure_node(step: Step, action: Action, name: str, values: dict[str, Any]) -> str:
    """Returns the node's full name."""
    pool = step.pool
    if action == "create":
        _check_new_name("node", name, name in pool.nodes)
        _changed(NodeRules(), values)
    node = leases.add_node(step, name) if action == "create" else pool.node_named(name)
    if action == "delete":
        if node.name == pool.site.node:
            raise RefusedError("busy", f"{node.name} is the server", fix="take it offline instead", subject=name)
        if node.lanes or any(it.origin.node == node.name for it in pool.submissions.values()):
            raise RefusedError(
                "busy", f"{node.name} runs jobs, or has submitted some", fix="remove them first", subject=name
            )
        pool.nodes.pop(node.name).withdraw()
        step.effects.append(HangUp(node.name))
    else:
        node.record.rules = _changed(node.record.rules, values)
        node.overloaded = node.overloaded and node.record.rules.max_load is not None
        node.rebuild()
        for _, job in node.tasks() if node.record.rules.offline else ():
            if pool.ledger.queues[JobAd(job).text("JobQueue")].yields:  # A guest's worker need never end by itself.
                policy.vacate(step, job, f"{node.name} is being drained")
        leases.end_drain(step, node)
    step.nodes.add(node.name)
    step.machines_changed = True
    recall_ready(step)
    return node.name


def recall_ready(step: Step) -> None:
    """Jobs held ready were chosen under rules that no longer hold."""
    for node in step.pool.nodes.values():
        for _, job in node.tasks():
            lifecycle.recall(step, job)


def _rules_changed(step: Step) -> None:
    step.ledger_changed = True
    recall_ready(step)


def _check_new_name(kind: str, name: str, taken: bool) -> None:
    if taken:
        raise RefusedError("exists", f"there is a {kind} {name} already", subject=name)
    if not _NAME.fullmatch(name):
        fix = "use letters, digits, dots, hyphens and underscores"
        raise RefusedError("invalid", f"{quote(name)} is not a name for a {kind}", fix=fix, subject=name)


def _changed(rules: Rules, values: dict[str, Any]) -> Rules:
    try:
        changed = msgspec.convert(msgspec.structs.asdict(rules) | values, type(rules))
    except ValueError as error:  # A name that is not UTF-8 fails before validation does.
        raise RefusedError("invalid", shorten(str(error))) from None
    if isinstance(changed, Bounds):
        for resource in (changed.minimum | changed.maximum).keys() - queues.MEASURES.keys():
            raise RefusedError("invalid", f"the resource {quote(resource)} cannot be limited", subject=resource)
        for group in changed.defaults.values():
            admission.refuse_live_attributes(group)
            for name, field in group.items():
                read_field(name, field)
    return changed

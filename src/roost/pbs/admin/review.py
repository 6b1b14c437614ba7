"""A change is held against the rest of the pool before it is made, and whatever will have no effect is named."""

from __future__ import annotations

from fnmatch import fnmatchcase

from roost.errors import RefusedError, shorten
from roost.pbs import resources
from roost.pbs.admin.translation import destinations
from roost.pbs.admin.values import find, items
from roost.pbs.options import ABSENT, NO_MEANING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from roost.pbs.admin.attributes import Attribute
    from roost.pbs.admin.survey import Item, Survey
    from roost.pbs.admin.values import Assignment, Settings

_FOR_EXECUTION = ("Priority", "max_running", "max_user_run", "keep_completed")


def review(survey: Survey, item: Item, settings: Settings, assignments: Sequence[Assignment]) -> list[str]:
    """Gives sentences for the admin. It may amend `settings`, and raises RefusedError if they cannot stand."""
    remarks: list[str] = []
    for given, operator, text in assignments:
        row, name = find(item.kind, given)
        if name not in settings or (operator, row.kind) == ("-=", "list"):
            continue
        if row.status in (ABSENT, NO_MEANING):
            verdict = "is not supported" if row.status == ABSENT else "has no meaning here"
            remarks.append(f"{name} {verdict}, and is only recorded. {row.help}")
        elif row.kind == "resources":
            remarks += _on_resource(row, name, settings[name])
        else:
            remarks += _REVIEWS[item.kind](survey, item, settings, name, text)
    return remarks


def _on_resource(row: Attribute, name: str, text: str) -> Iterator[str]:
    resource = name.partition(".")[2]
    known = resources.RESOURCES.get(resource)
    if row.name == "resources_default":
        yield from resources.warnings(resource, text)
        if known and known.status == NO_MEANING:
            yield f"{name} is only recorded: it is worked out from nodes and ncpus"
    elif not (known and known.measure):
        yield f"{name} is only recorded: {resource} cannot be limited"
    elif resource == "nodes" and not text.isdigit():
        yield f"{name} limits only the number of nodes; {row.name}.ncpus limits cores"
    elif known.kind == "size" and text != "0b":
        yield from resources.warnings(resource, text)


def _on_server(survey: Survey, server: Item, settings: Settings, name: str, text: str) -> Iterator[str]:
    if name == "next_job_number" and int(settings[name]) < int(server.settings[name]):
        settings[name] = server.settings[name]
        yield f"skipped: next_job_number never goes down, and is {settings[name]} already"
    elif name == "default_queue":
        settings[name] = _local_queue(survey, settings[name])
    elif name in ("managers", "operators", "acl_users"):
        hosts = [node.lower() for node in survey.node_names()]
        for entry in items(text):
            host = entry.partition("@")[2].lower()
            if host and not any(fnmatchcase(it, host) for it in hosts):
                yield f"{entry} in {name} has no effect yet: it matches no node of this pool"
    elif name == "acl_user_enable" and settings[name] == "True":
        yield f"the pool's owner, {survey.owner}, may submit whatever acl_users says"


def _on_queue(survey: Survey, queue: Item, settings: Settings, name: str, text: str) -> Iterator[str]:
    if name == "route_destinations":
        settings[name] = ",".join(dict.fromkeys(_local_queue(survey, it) for it in items(settings[name])))
    routes = destinations(settings)
    if routes == [] and name == "enabled" and settings[name] == "True":
        fix = f"first: set queue {queue.name} route_destinations = QUEUE"
        raise RefusedError("incomplete", f"the routing queue {queue.name} has no destination", fix=fix)
    if routes is None and name == "route_destinations":
        yield f"{name} has no effect until queue_type is Route"
    if routes is not None and (name in _FOR_EXECUTION or (name, settings[name]) == ("started", "False")):
        yield f"{name} has no effect on a routing queue: it passes jobs on at once, unless it is disabled"


def _on_node(survey: Survey, node: Item, settings: Settings, name: str, text: str) -> Iterator[str]:
    if name == "state":
        if "free" in items(text.lower()):
            settings[name] = "free"
        for state in items(text.lower()):
            if state not in ("free", "offline"):
                yield f"skipped the state {state}: only offline can be set, and the pool finds out the rest"
    elif name in ("np", "gpus") and node.row.get("slots", 1) != 1:
        yield f"{name} has no effect while {node.name} has {node.row['slots']} slots; `roost up` there sets them"
    elif name == "ideal_load" and "max_load" not in settings:
        yield f"{name} has no effect until max_load is set"
    elif name.endswith("_load") and float(settings.get("ideal_load", 0)) > float(settings["max_load"]):
        cause = f"ideal_load, {settings['ideal_load']}, is above max_load, {settings['max_load']}"
        raise RefusedError("bad_value", cause, fix="set both in one command", subject=name)


def _local_queue(survey: Survey, destination: str) -> str:
    queue, _, server = destination.partition("@")
    if not queue or not survey.is_server(server):
        cause = f"{shorten(destination)} is no queue of this server, {survey.info['name']}, and jobs cannot leave it"
        raise RefusedError("bad_value", cause, fix="write the queue's name alone", subject=destination)
    return queue


_REVIEWS = {"server": _on_server, "queue": _on_queue, "node": _on_node}

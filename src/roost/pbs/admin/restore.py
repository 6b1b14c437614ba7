"""A dump from another site must not shut the owner out of a pool.

The server's own lists cannot: its owner is always a manager and a user, and nodes are known by their credentials.
A queue's lists can, and there they are meant to. So after a restore, and only then, the way from `qsub` through the
default queue is opened again, and any other queue that is closed is named.
"""

from __future__ import annotations

import grp
import os

from roost.pbs.admin.translation import ACLS, destinations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.pbs.admin.survey import Item, Survey


def reopen(survey: Survey, restored: set[str]) -> Iterator[str]:
    """Switch off the lists that are in the way, among the queues in `restored`. Gives a sentence on each closed one."""
    queues = {queue.name: queue for queue in survey.all("queue")}
    barriers = {name: _barriers(survey, queue) for name, queue in queues.items()}
    default = survey.all("server")[0].settings.get("default_queue", "")
    ways = list(_ways(queues, default, set()))

    def cost(way: list[str]) -> tuple[int, int]:
        """A list of hosts is stale at a new site, but a list of people may still be meant."""
        lists = [acl for name in way for _, acl in barriers[name]]
        return len(lists) - lists.count("acl_hosts"), len(lists)

    way = min(reversed(ways), key=cost, default=[])  # The last destination is usually the one for everybody.
    who = f"{survey.info['user']}@{survey.info['node']}"
    for name in (name for name in queues if name in restored):
        for switch, acl in barriers[name]:
            if name in way:
                yield f"skipped `set queue {name} {switch} = True`: {acl} would shut {who} out of the default queue"
            else:
                yield f"the queue {name} is closed to {who} by its {acl}; to open it: unset queue {name} {switch}"
        if name in way and barriers[name]:
            survey.change(queues[name], [(switch, "", "") for switch, _ in barriers[name]])


def _ways(queues: dict[str, Item], name: str, seen: set[str]) -> Iterator[list[str]]:
    if name in queues and name not in seen and queues[name].settings["enabled"] == "True":
        seen.add(name)
        routes = destinations(queues[name].settings)
        if routes is None:
            yield [name]
        for destination in routes or ():
            yield from ([name, *way] for way in _ways(queues, destination, seen))


def _barriers(survey: Survey, queue: Item) -> list[tuple[str, str]]:
    from roost.core.rights import listed

    mine = {os.getgid(), *os.getgroups()}
    names = {
        "users": (survey.info["user"],),
        "groups": tuple(group.gr_name for group in grp.getgrall() if group.gr_gid in mine),
        "hosts": (survey.info["node"],),
    }
    lists = {field: queue.row["rules"].get(field) for field in ACLS}
    return [
        ACLS[field] for field, it in lists.items() if it is not None and not listed(it, names[field], names["hosts"][0])
    ]

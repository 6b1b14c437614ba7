"""The server, its queues and its nodes as they are at one moment, and the way to change them."""

from __future__ import annotations

from roost.core.names import nodes_called
from roost.errors import RefusedError, quote
from roost.pbs.admin import nodes, translation, values
from roost.pbs.admin.attributes import TABLES
from roost.pbs.ids import names_server
from roost.pbs.options import version
from roost.pbs.records import Moment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from roost.client.connection import Connection
    from roost.pbs.admin.values import Assignment

_STATES = {
    "Transit": "",
    "Queued": "queued",
    "Held": "held",
    "Waiting": "waiting",
    "Running": "running",
    "Exiting": "exiting",
    "Complete": "finished",
}


class Item:
    """A server, queue or node. `row` is what the pool said of it."""

    def __init__(self, kind: str, row: dict[str, Any]) -> None:
        self.kind = kind
        self.row = row
        self.name: str = row["name"]
        self.settings = translation.settings_of(kind, row["rules"])

    @property
    def counts(self) -> dict[str, int]:
        return {word: self.row["counts"].get(state, 0) for word, state in _STATES.items()}


class Survey:
    """Asks the pool only for the kinds of item that are wanted, and once."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._answers: dict[str, dict[str, Any]] = {}

    @property
    def info(self) -> dict[str, Any]:
        return next(iter(self._answers.values()), None) or self._ask("queues")

    @property
    def owner(self) -> str:
        return str(self._ask("queues")["owner"])

    def all(self, kind: str) -> list[Item]:
        """A machine that only submits is no node to Torque, and is found only by its name."""
        if kind == "node":
            return [Item(kind, row) for row in self._ask("nodes")["rows"] if row["slots"]]
        pool = self._ask("queues")
        if kind == "queue":
            return [Item(kind, row) for row in pool["rows"]]
        counts = {state: sum(row["counts"].get(state, 0) for row in pool["rows"]) for state in _STATES.values()}
        rules = pool["rules"] | {"next_cluster": pool["next_cluster"]}
        return [Item(kind, {"name": pool["name"], "rules": rules, "counts": counts})]

    def node_names(self) -> list[str]:
        return [row["name"] for row in self._ask("nodes")["rows"]]

    def named(self, kind: str, text: str) -> list[Item]:
        """The items that `NAME[@SERVER]` means. With no name that is all, and `:PROPERTY` is the nodes that have it."""
        if kind == "server":
            self.check_server(text.removeprefix("@"))
            return self.all(kind)
        self._ask(f"{kind}s")
        name, _, server = text.partition("@")
        self.check_server(server)
        if not name or (kind, name) == ("node", "ALL"):
            return self.all(kind)
        if kind == "node":
            return self._nodes_named(name)
        if found := [queue for queue in self.all(kind) if queue.name == name]:
            return found
        fix = f"the queues of this pool are: {', '.join(queue.name for queue in self.all(kind)) or 'none'}"
        raise RefusedError("unknown_queue", f"there is no queue {quote(name)}", fix=fix, subject=name)

    def is_server(self, name: str) -> bool:
        return name in ("default", "active") or names_server(name, self.info["name"])

    def check_server(self, name: str) -> None:
        if name and not self.is_server(name):
            cause = f"this pool's server is {self.info['name']}, not {quote(name)}"
            raise RefusedError("unknown_server", cause, fix="ROOST_HOME chooses the pool", subject=name)

    def nodes_like(self, name: str) -> list[Item]:
        rows = {row["name"]: row for row in self._ask("nodes")["rows"]}
        return [Item("node", rows[it]) for it in nodes_called(name, rows)]

    def _nodes_named(self, name: str) -> list[Item]:
        if name.startswith(":"):
            found = [it for it in self.all("node") if name[1:] in it.row["rules"].get("properties", ())]
            cause = "" if found else f"no node has the property {quote(name[1:])}"
        else:
            found = self.nodes_like(name)
            problem = f"could be any of {', '.join(it.name for it in found)}" if found else "is not in this pool"
            cause = "" if len(found) == 1 else f"the node {quote(name)} {problem}"
        if cause:
            raise RefusedError("unknown_node", cause, subject=name)
        return found

    def record(self, item: Item) -> dict[str, object]:
        """All of its attributes, set or reported."""
        record: dict[str, object] = {}
        for name, text in item.settings.items():
            record[name] = int(text) if values.find(item.kind, name)[0].kind in values.WHOLE_NUMBERS else text
        if item.kind == "node":
            return in_order(item.kind, record | nodes.report(item.row, self.info["name"]))
        record["total_jobs"] = sum(item.counts.values())
        record["state_count"] = " ".join(f"{state}:{count}" for state, count in item.counts.items())
        if item.kind == "server":
            record["server_state"] = "Active" if record["scheduling"] == "True" else "Idle"
            record["pbs_version"] = version()
            managers = [f"{self.owner}@{item.name}", *values.items(item.settings.get("managers", ""))]
            record["managers"] = ",".join(dict.fromkeys(managers))
        elif item.row["changed_at"]:
            record["mtime"] = Moment(item.row["changed_at"])
        return in_order(item.kind, record)

    def change(self, item: Item, assignments: Sequence[Assignment], action: str = "change") -> list[str]:
        """Make all the assignments or none. Gives a sentence on each that does less than it says."""
        from roost.pbs.admin.review import review

        settings = values.edited(item.kind, item.settings, assignments)
        remarks = review(self, item, settings, assignments)
        owner = self.owner if item.kind == "server" else ""
        fields = translation.changes(item.kind, item.row["rules"], settings, owner)
        if item.kind == "node" and any(name.lower() == "state" for name, _, _ in assignments):
            fields["until_drained"] = False  # The admin's word outlasts a drain.
        kind = "pool" if item.kind == "server" else item.kind
        self.connection.call("configure", kind=kind, action=action, name=item.name, values=fields)
        return remarks

    def create(self, kind: str, name: str, assignments: Sequence[Assignment]) -> list[str]:
        return self.change(Item(kind, {"name": name, "rules": {}}), assignments, "create")

    def _ask(self, request: str) -> dict[str, Any]:
        if request not in self._answers:
            self._answers[request] = {"rows": []} | self.connection.call(request)
        return self._answers[request]


def in_order(kind: str, record: dict[str, Any]) -> dict[str, Any]:
    places = {row.name: place for place, row in enumerate(TABLES[kind].values())}
    return dict(sorted(record.items(), key=lambda pair: places[pair[0].partition(".")[0]]))

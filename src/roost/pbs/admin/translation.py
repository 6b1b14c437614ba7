"""Between settings and the core's rules.

A value that is simply a field of the rules is read from that field, since other commands change it too. The rest
are kept as labels, in their spelling, and the fields that follow from them are worked out again at each change.
"""

from __future__ import annotations

from roost.pbs import resources
from roost.pbs.admin.attributes import TABLES, Attribute, row_for
from roost.pbs.admin.values import WHOLE_NUMBERS, format_number, is_counted, items

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.pbs.admin.values import Settings

    Rules = dict[str, Any]

# The field of the rules, and the attributes that switch the list on and hold it.
ACLS = {
    "users": ("acl_user_enable", "acl_users"),
    "groups": ("acl_group_enable", "acl_groups"),
    "hosts": ("acl_host_enable", "acl_hosts"),
}
# Defaults that make sense only together: a job, or a queue, that gives one of them replaces all.
_SHAPE = ("nodes", "select", "ncpus", "procs", "ppn")
_NOTHING: dict[str, object] = {"truth": False, "integer": 0, "list": []}


def settings_of(kind: str, rules: Rules) -> Settings:
    settings = {row.name: row.default for row in TABLES[kind].values() if row.default}
    settings |= {name: text for name, text in rules.get("labels", {}).items() if row_for(kind, name)}
    for row in TABLES[kind].values():
        value = rules.get(row.field)
        if value is not None and (value != _nothing(row) or row.default):
            settings[row.name] = _text(row, value)
    if rules.get("offline"):
        settings["state"] = "offline"
    return settings


def changes(kind: str, rules: Rules, settings: Settings, owner: str) -> Rules:
    """The fields to replace so that the rules have these settings."""
    others = {name: text for name, text in rules.get("labels", {}).items() if not row_for(kind, name)}
    before, after = (_rules_of(kind, it, owner, others) for it in (settings_of(kind, rules), settings))
    return {field: value for field, value in after.items() if value != before[field]}


def _rules_of(kind: str, settings: Settings, owner: str, labels: dict[str, str]) -> Rules:
    rules: Rules = {row.field: _value(row, settings.get(row.name)) for row in TABLES[kind].values() if row.field}
    rules["labels"] = labels | {
        name: text
        for name, text in settings.items()
        if (row := row_for(kind, name)) and not row.field and text != row.default and name != "state"
    }
    if kind == "node":
        return rules | {"offline": "offline" in items(settings["state"])}
    rules |= {"minimum": _limits(settings, "resources_min"), "maximum": _limits(settings, "resources_max")}
    rules["defaults"] = _defaults(settings)
    if kind == "server":
        users = _acl(settings, "users")
        return rules | {"users": None if users is None else [owner, *users]}
    rules["routes"] = destinations(settings)
    return rules | {field: _acl(settings, field) for field in ACLS}


def destinations(settings: Settings) -> list[str] | None:
    """None for an execution queue."""
    return items(settings.get("route_destinations", "")) if settings["queue_type"] == "Route" else None


def _nothing(row: Attribute) -> object:
    return "" if row.field == "note" else _NOTHING.get(row.kind)


def _text(row: Attribute, value: Any) -> str:
    if row.kind == "list":
        return ",".join(value)
    return format_number(value) if row.kind == "number" else str(value)


def _value(row: Attribute, text: str | None) -> object:
    if text is None:
        return _nothing(row)
    if row.kind in WHOLE_NUMBERS:
        return int(text)
    if row.kind == "number":
        return float(text)
    return {"truth": text == "True", "list": items(text)}.get(row.kind, text)


def _acl(settings: Settings, field: str) -> list[str] | None:
    """In the core the first match decides, and in Torque the most exact. There a bare sign is for all others."""
    switch, name = ACLS[field]
    if settings.get(switch) != "True":
        return None
    patterns = [f"{item}*" if item in ("+", "-") else item for item in items(settings.get(name, ""))]
    return sorted(patterns, key=lambda it: (it.lstrip("+-") == "*", "*" in it, "@" not in it))


def _resources(settings: Settings, attribute: str) -> dict[str, str]:
    return {name.partition(".")[2]: text for name, text in settings.items() if name.startswith(f"{attribute}.")}


def _limits(settings: Settings, attribute: str) -> dict[str, int]:
    """Where two resources have one measure, as `nodes` and `nodect` do, both must hold."""
    limits: dict[str, int] = {}
    tighter = min if attribute == "resources_max" else max
    for name, text in _resources(settings, attribute).items():
        if name in resources.RESOURCES and (measure := resources.RESOURCES[name].measure):
            amount = int(text) if is_counted(name) and text.isdigit() else resources.amount(name, text)
            limits[measure] = tighter(amount, limits.get(measure, amount))
    return limits


def _defaults(settings: Settings) -> Rules:
    groups: dict[str, dict[str, str]] = {}
    for name, text in _resources(settings, "resources_default").items():
        group = "shape" if name in _SHAPE else name if name in resources.RESOURCES else "site"
        resources.add(groups.setdefault(group, {}), {name: text})
    return {group: resources.attributes(members) for group, members in groups.items()}

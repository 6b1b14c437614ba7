"""Settings: an object's attributes as text, such as {"enabled": "True", "resources_max.mem": "2gb"}.

qmgr edits settings and knows nothing of the core. Each value is checked here and kept in the one spelling in which
it is shown, so that a printed dump reads back as the same settings.
"""

from __future__ import annotations

import re

from roost.errors import InputError, RefusedError, quote
from roost.pbs import resources, units
from roost.pbs.admin.attributes import REPORTED, TABLES, Attribute, row_for
from roost.pbs.limits import MAX_QMGR_VALUE_CHARACTERS
from roost.pbs.options import SUPPORTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    Settings = dict[str, str]
    Assignment = tuple[str, str, str]  # A name; "=", "+=", "-=" or "" to unset; and a value.

NODE_STATES = ("free", "offline", "down", "reserve", "job-exclusive", "job-sharing", "busy", "state-unknown")
WHOLE_NUMBERS = ("count", "cores", "integer")


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def find(kind: str, name: str) -> tuple[Attribute, str]:
    """The attribute's row, and the name as it is shown."""
    row, (_, dot, resource) = row_for(kind, name), name.partition(".")
    if row is None or (dot and row.kind not in ("resources", REPORTED)):
        from difflib import get_close_matches

        guesses = [TABLES[kind][it].name for it in get_close_matches(name[:99].lower(), TABLES[kind], 1, 0.75)]
        fix = f"did you mean {guesses[0]}?" if guesses else f"qmgr -c 'help {kind}' lists them"
        raise RefusedError("unknown_attribute", f"a {kind} has no attribute {quote(name)}", fix=fix, subject=name)
    return row, row.name + dot + resource.lower()


def edited(kind: str, settings: Settings, assignments: Iterable[Assignment]) -> Settings:
    settings = dict(settings)
    for given, operator, text in assignments:
        row, name = find(kind, given)
        if row.kind == REPORTED or (row.field == "next_cluster" and not operator):
            raise RefusedError("immutable", f"the pool works out {row.name} by itself", subject=name)
        try:
            value = _combined(row, name, settings.get(name, ""), operator, text.strip()) if operator else ""
        except InputError as error:
            raise RefusedError("bad_value", error.cause, fix=error.fix, subject=name) from None
        if value := value or row.default:
            settings[name] = value
        else:
            settings = {key: it for key, it in settings.items() if name not in (key, key.partition(".")[0])}
    return settings


def _combined(row: Attribute, name: str, old: str, operator: str, text: str) -> str:
    if len(old) * (operator == "+=") + len(text) > MAX_QMGR_VALUE_CHARACTERS:
        raise InputError(f"the value is longer than the limit of {MAX_QMGR_VALUE_CHARACTERS:,} characters")
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise InputError(f"{quote(text)} has a line break or another control character")
    new = _spelt_resource(row, name, text) if row.kind == "resources" else _spelt(row, text)
    if operator == "=":
        return new
    if row.kind == "list":
        both = dict.fromkeys(items(old) + items(new))
        return ",".join(both if operator == "+=" else [item for item in items(old) if item not in items(new)])
    if row.kind in WHOLE_NUMBERS and old:
        return _spelt(row, str(int(old) + (int(new) if operator == "+=" else -int(new))))
    if row.kind == "text" and operator == "+=":  # Torque prints a text that has commas in this way.
        return f"{old},{new}" if old else new
    raise InputError(f"{operator} works only on lists, and on numbers that are set", fix=f"write {name} = VALUE")


def _spelt(row: Attribute, text: str) -> str:
    match row.kind:
        case "text":
            return text
        case "truth":
            return str(units.parse_truth(text))
        case "count" | "cores":
            return str(units.parse_count(text, 1 if row.kind == "cores" else 0))
        case "integer" if re.fullmatch(r"[+-]?[0-9]{1,9}", text):
            return str(int(text))
        case "number" if re.fullmatch(r"[0-9]{1,6}(\.[0-9]*)?|\.[0-9]+", text):
            return format_number(float(text))
        case "integer" | "number":
            example = "a whole number, such as 10 or -5" if row.kind == "integer" else "a number, such as 2.5"
            raise InputError(f"cannot read {quote(text)} as a number", fix=f"write {example}")
        case "list":
            return ",".join(dict.fromkeys(_spelt_item(row, item) for item in items(text)))
    choices = row.kind.split("|")
    for choice in choices:
        if text and choice.lower().startswith(text.lower()):
            return choice
    raise InputError(f"{row.name} cannot be {quote(text)} here", fix=f"write {' or '.join(choices)}")


def format_number(number: float) -> str:
    return f"{number:f}".rstrip("0").removesuffix(".")


def _spelt_item(row: Attribute, item: str) -> str:
    if len(item.split()) > 1:
        raise InputError(f"{quote(item)} has a blank in it", fix="join the items of a list with commas")
    if row.name == "properties" and (not re.fullmatch(r"\w[\w.-]*", item) or item.isdigit()):
        fix = "use letters, digits, dots, hyphens and underscores, and not digits alone"
        raise InputError(f"a job could not ask for the property {quote(item)}", fix=fix)
    if row.name == "state" and item.lower() not in NODE_STATES:
        raise InputError(f"a node has no state {quote(item)}", fix="write offline or free")
    return item.lower() if row.name == "state" else item


def _spelt_resource(row: Attribute, name: str, text: str) -> str:
    resource = name.partition(".")[2]
    if not resource or not text:
        raise InputError(f"{row.name} needs a resource and a value", fix=f"write {row.name}.walltime = 1:00:00")
    if row.status != SUPPORTED:
        return text
    if not resources.known_to_torque(resource):
        known = ", ".join(it.name for it in resources.RESOURCES.values() if it.measure)
        cause = f"the resource {quote(resource)} is unknown here"
        raise RefusedError("unknown_resource", cause, fix=f"these can be limited: {known}", subject=name)
    if row.name != "resources_default" and is_counted(resource) and units.is_number(text):
        return str(units.parse_count(text))  # A limit may be 0, though a request may not.
    return resources.spell(resource, text)


def is_counted(resource: str) -> bool:
    return resource in resources.RESOURCES and resources.RESOURCES[resource].kind in ("nodes", "count", "amount")

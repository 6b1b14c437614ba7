"""What qmgr's `list`, `print` and `help` write."""

from __future__ import annotations

from roost.pbs.admin.attributes import TABLES
from roost.pbs.admin.language import VERBS, object_kind, written
from roost.pbs.admin.survey import in_order
from roost.pbs.admin.values import find, items
from roost.pbs.options import ABSENT, NO_MEANING
from roost.pbs.records import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from roost.pbs.admin.survey import Item, Survey

_WIDTH = 80
HEADINGS = {
    "server": "Set server attributes.",
    "queue": "Create queues and set their attributes.",
    "node": "Create nodes and set their properties.",
}


def listed(survey: Survey, item: Item, wanted: list[str]) -> Iterator[str]:
    yield f"{item.kind.capitalize()} {item.name}"
    for name, value in _only(item.kind, survey.record(item), wanted).items():
        indent = len(name) + len("\t = ".expandtabs())
        first, *rest = one_line(str(value)).split(",")
        line, column = f"\t{name} = {first}", indent + len(first) + 1
        for piece in rest:
            column += len(piece) + 1
            if column >= _WIDTH:
                yield f"{line},"
                line, column = " " * indent + piece.lstrip(), indent + len(piece)
            else:
                line += f",{piece}"
        yield line
    yield ""


def printed(survey: Survey, kind: str, found: list[Item], wanted: list[str]) -> Iterator[str]:
    if kind == "server" and not wanted:
        yield from printed(survey, "queue", survey.all("queue"), [])
    if found:
        yield f"#\n# {HEADINGS[kind]}\n#"
    for item in found:
        target = kind if kind == "server" else f"{kind} {item.name}"
        settings = item.settings
        if kind != "server":
            yield f"#\n# Create and define {target}\n#\ncreate {target}"
        if kind == "node" and (cpus := item.row["resources"].get("cpus")):
            settings = {"np": str(cpus)} | settings
        for name, text in _only(kind, in_order(kind, settings), wanted).items():
            for number, value in enumerate(items(text) if find(kind, name)[0].kind == "list" else [text]):
                yield f"set {target} {name} {'+=' if number else '='} {written(one_line(value))}"


def _only(kind: str, record: dict[str, Any], wanted: list[str]) -> dict[str, Any]:
    names = {find(kind, name)[1] for name in wanted}
    return {name: value for name, value in record.items() if not names or names & {name, name.partition(".")[0]}}


def helped(topic: str) -> Iterator[str]:
    """Torque's topics, such as `serverpublic` and `nodeattr`, start with the kind of object."""
    kind = next((it for it in TABLES if topic.lower().startswith(it)), "") or object_kind(topic)
    if not kind:
        yield from (f"{f'{verb} {usage}':<50} {meaning}" for verb, (usage, meaning) in VERBS.items())
        yield "\nOBJECT is server, queue or node. Words may be cut short: `p s` is `print server`."
        yield "NAMES are joined by commas; @default is all, and :PROPERTY the nodes that have it."
        return
    for row in TABLES[kind].values():
        yield f"{row.name:<28} {f'({row.status}) ' if row.status in (ABSENT, NO_MEANING) else ''}{row.help}"

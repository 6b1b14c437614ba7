"""A DAG as its files describe it, with splices flattened. Nothing here changes while it runs.

A `PARENT ... CHILD ...` line stays one `Link`, so a thousand parents of a thousand children cost two thousand.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from roost.errors import InputError, shorten


class Script(NamedTuple):
    words: list[str]
    defer: tuple[int, int] | None = None  # On this exit code, run it again after this many seconds.
    debug: tuple[str, str] | None = None  # Append to this file its STDOUT, its STDERR or ALL.


class Variable(NamedTuple):
    name: str
    value: str
    append: bool | None  # None leaves it to the configuration.
    where: str


class Inline(NamedTuple):
    text: str
    where: str


@dataclass(slots=True, eq=False)
class Node:
    number: int
    name: str
    source: str | Inline  # A submit file or description, or for a sub-DAG a DAG file.
    folder: str
    where: str
    is_subdag: bool = False
    noop: bool = False
    done: bool = False
    retries: int = 0
    unless_exit: int | None = None
    pre_skip: int | None = None
    abort_on: int | None = None
    abort_return: int | None = None
    priority: int = 0
    category: str = ""
    scripts: dict[str, Script] = field(default_factory=dict)  # By PRE, POST or HOLD.
    variables: dict[str, Variable] = field(default_factory=dict)  # By lower-case name.
    incoming: list[Link] = field(default_factory=list)
    outgoing: list[Link] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Link:
    number: int
    parents: list[Node]
    children: list[Node]
    weak: bool  # The parents need only finish, not succeed.
    where: str


class DotFile(NamedTuple):
    path: str
    update: bool
    overwrite: bool
    header: str  # A file to include, or "".


class StatusFile(NamedTuple):
    path: str
    every_s: int
    always: bool


@dataclass
class Dag:
    nodes: dict[str, Node] = field(default_factory=dict)  # In the order of their numbers.
    links: list[Link] = field(default_factory=list)
    final: Node | None = None
    max_jobs: dict[str, int] = field(default_factory=dict)  # By category.
    dot: DotFile | None = None
    status: StatusFile | None = None
    config: str = ""
    # For the manager's own job.
    attributes: list[str] = field(default_factory=list)
    copied_variables: list[str] = field(default_factory=list)
    set_variables: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def link(self, parents: list[Node], children: list[Node], weak: bool, where: str) -> None:
        if parents and children:  # A splice may be empty.
            self.links.append(link := Link(len(self.links), parents, children, weak, where))
            for parent in parents:
                parent.outgoing.append(link)
            for child in children:
                child.incoming.append(link)


def refuse_cycle(dag: Dag) -> None:
    """Take away every node that could run. Each that is left has a parent that is left, so going up finds a circle."""
    links_left = {node: len(node.incoming) for node in dag.nodes.values()}
    parents_left = [len(link.parents) for link in dag.links]
    free = [node for node, count in links_left.items() if not count]
    while free:
        del links_left[node := free.pop()]
        for link in node.outgoing:
            parents_left[link.number] -= 1
            for child in () if parents_left[link.number] else link.children:
                links_left[child] -= 1
                if not links_left[child]:
                    free.append(child)
    if not links_left:
        return
    way_up: dict[Node, Link] = {}
    node = next(iter(links_left))
    while node not in way_up:
        link = way_up[node] = next(it for it in node.incoming if parents_left[it.number])
        node = next(it for it in link.parents if it in links_left)
    path = list(way_up)
    circle = path[path.index(node) :]
    closing = max((way_up[it] for it in circle), key=lambda it: it.number)
    names = " -> ".join(it.name for it in [node, *reversed(circle)])
    fix = "no node of a cycle can ever start; take out one of these dependencies"
    raise InputError(f"this line closes a cycle: {shorten(names)}", where=closing.where, fix=fix)

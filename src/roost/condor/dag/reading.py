"""Read DAG files into a graph, or refuse them with the line at fault.

A file and those that it includes are one `Scope`, and each splice is another. Lines that name nodes wait until their
scope has been read, so a node may be named above its definition; among themselves the last one wins.
"""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from roost.condor.dag import properties
from roost.condor.dag.graph import Dag, DotFile, Inline, Node, StatusFile, refuse_cycle
from roost.condor.dag.syntax import BY_NAME, Keyword, Statements, Words, plain
from roost.condor.flags import ABSENT
from roost.condor.language.lines import read_file
from roost.condor.limits import (
    MAX_DAG_MENTIONS,
    MAX_DAG_NAME_CHARACTERS,
    MAX_DAG_NODES,
    MAX_FILE_BYTES,
    MAX_INCLUDE_DEPTH,
    MAX_INCLUDES,
    MAX_LINES,
)
from roost.condor.submit.job import MAX_REMARKS
from roost.condor.submit.keys import REFUSED
from roost.errors import InputError, quote

ALL_NODES = "ALL_NODES"
_SPLIT_IT = "make some of it a SUBDAG"
_NOT_FOR_FINAL = ("RETRY", "ABORT_DAG_ON", "PRIORITY", "CATEGORY", "DONE")


def read_dag(paths: list[str], *, use_dag_dir: bool = False) -> Dag:
    """Several files make one DAG, in which each node's name begins with the number of its file."""
    reading = Reading()
    with _without_collections():
        for number, path in enumerate(paths):
            folder, name = os.path.split(path) if use_dag_dir else ("", path)
            Scope(reading, f"{number}." if paths[1:] else "", folder, is_splice=False).read(name)
    dag = reading.dag
    if not dag.nodes:
        raise InputError("this DAG has no nodes", where=paths[0], fix="write a line such as: JOB first first.sub")
    refuse_cycle(dag)
    for node in dag.nodes.values():
        if dag.max_jobs.get(node.category) == 0:
            raise InputError(f"MAXJOBS of {quote(node.category)} is 0, so this node would never run", where=node.where)
    return dag


@contextmanager
def _without_collections() -> Iterator[None]:
    """Nearly all that is made here is kept, so to search it for garbage would only cost time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Reading:
    """The graph so far, and how much of each limit it has used."""

    def __init__(self) -> None:
        self.dag = Dag()
        self._open: list[str] = []
        self._seen: dict[str, tuple[str, str]] = {}  # A path's real path and text. One file may be spliced often.
        self._files = self._characters = self._lines = self._mentions = 0

    @contextmanager
    def opened(self, path: str) -> Iterator[Statements]:
        if path not in self._seen:
            self._seen[path] = os.path.realpath(path), read_file(os.path.join(".", path) if path == "-" else path)
        real, text = self._seen[path]
        if real in self._open:
            raise InputError(f"{quote(path)} includes or splices itself", fix="take this line out")
        self._files += 1
        if len(self._open) >= MAX_INCLUDE_DEPTH or self._files > MAX_INCLUDES:
            limits = f"{MAX_INCLUDE_DEPTH} levels and {MAX_INCLUDES:,} files"
            raise InputError(f"there are too many includes and splices: the limits are {limits}", fix=_SPLIT_IT)
        lines = Statements(text, path)
        self._characters += lines.characters
        self._lines += lines.count
        if self._characters > MAX_FILE_BYTES or self._lines > MAX_LINES:
            limits = f"{MAX_FILE_BYTES >> 20} MB or {MAX_LINES:,} lines"
            raise InputError(f"with its includes and splices, the DAG has more than {limits}", fix=_SPLIT_IT)
        self._open.append(real)
        yield lines
        self._open.pop()

    def mention(self, nodes: int) -> None:
        self._mentions += nodes
        if self._mentions > MAX_DAG_MENTIONS:
            cause = f"the DAG's lines name nodes more than {MAX_DAG_MENTIONS:,} times, with ALL_NODES and splices"
            raise InputError(cause, fix=_SPLIT_IT)


class Scope:
    def __init__(self, reading: Reading, prefix: str, folder: str, *, is_splice: bool) -> None:
        self._reading = reading
        self._dag = reading.dag
        self._prefix = prefix
        self._folder = folder
        self._is_splice = is_splice
        self._own: list[Node] = []  # Without the FINAL node.
        self._all: list[Node] = []  # Those of its splices too.
        self._splices: dict[str, tuple[list[Node], list[Node]]] = {}  # Its first nodes, and its last.
        self._descriptions: dict[str, Inline] = {}
        self._later: list[tuple[Keyword, Words, str]] = []

    def read(self, path: str) -> None:
        self._include(path)
        self._later.reverse()
        while self._later:
            keyword, words, where = self._later.pop()
            with _at(where, keyword, words):
                self._about_nodes(plain(keyword.name), words, where)
                words.finish()
        for node in [*self._own, *filter(None, [self._dag.final])] if self._descriptions else ():
            if isinstance(node.source, str) and not node.is_subdag:
                node.source = self._descriptions.get(node.source, node.source)

    def _include(self, path: str) -> None:
        with self._reading.opened(os.path.join(self._folder, path)) as lines:
            for line in lines:
                first, *rest = line.split(None, 1) or [""]
                keyword = BY_NAME.get(plain(first))
                if keyword is None:
                    fix = _guess(plain(first), list(BY_NAME)) or "docs/reference/htcondor.md lists the commands"
                    raise InputError(f"{quote(first)} is not a DAG command", where=lines.where, fix=fix)
                with _at(lines.where, keyword, words := Words("".join(rest))):
                    self._statement(keyword, words, lines)

    def _statement(self, keyword: Keyword, words: Words, lines: Statements) -> None:
        name = plain(keyword.name)
        if keyword.status == REFUSED:
            raise InputError(f"{name} is not supported", fix=keyword.help)
        if keyword.status == ABSENT:
            self._warn(f"{lines.where}: {name} is not supported, and is ignored. {keyword.help}")
        elif name in ("JOB", "SUBDAG", "FINAL"):
            self._node(name, words, lines)
        elif name == "SUBMIT_DESCRIPTION":
            self._description(words, lines)
        elif name == "SPLICE":
            self._splice(words)
        elif name == "INCLUDE":
            path = words.take("the file")
            words.finish()
            self._include(path)
        elif name == "REJECT":
            raise InputError("this file says that it must not be run", fix="take this line out")
        elif name in _ABOUT_THE_DAG and self._is_splice:
            self._warn(f"{lines.where}: {name} is ignored in a splice")
        elif name in ("DOT", "NODE_STATUS_FILE") and (self._dag.dot if name == "DOT" else self._dag.status):
            self._warn(f"{lines.where}: only the first {name} line counts")
        elif name in _ABOUT_THE_DAG:
            _ABOUT_THE_DAG[name](self._dag, words, self._folder)
            words.finish()
        else:
            self._later.append((keyword, words, lines.where))

    def _warn(self, text: str) -> None:
        if len(self._dag.warnings) < MAX_REMARKS and text not in self._dag.warnings:
            self._dag.warnings.append(text)

    def _new_name(self, words: Words) -> str:
        name = words.take("the name")
        if not name or "+" in name or plain(name) in ("PARENT", "CHILD", ALL_NODES):
            raise InputError(f"{quote(name)} cannot be a name", fix="avoid +, and PARENT, CHILD and ALL_NODES")
        if len(self._prefix + name) > MAX_DAG_NAME_CHARACTERS:
            raise InputError(f"with its splices, the name is longer than {MAX_DAG_NAME_CHARACTERS:,} characters")
        if (other := self._dag.nodes.get(self._prefix + name)) or name in self._splices:
            raise InputError(
                f"{quote(name)} is defined twice", fix=f"the first is {f'at {other.where}' if other else 'a splice'}"
            )
        return name

    def _node(self, kind: str, words: Words, lines: Statements) -> None:
        dag = self._dag
        if kind == "SUBDAG":
            words.choice("EXTERNAL")
        if len(dag.nodes) >= MAX_DAG_NODES:
            raise InputError(f"the DAG has more than {MAX_DAG_NODES:,} nodes", fix=_SPLIT_IT)
        name, source = self._prefix + self._new_name(words), words.take("the file")
        node = Node(len(dag.nodes), name, source, self._folder, lines.where, is_subdag=kind == "SUBDAG")
        if not node.is_subdag and (inline := _inline(source, lines)):
            node.source, words = inline
        while option := words.option("DIR", "NOOP", "DONE"):
            if option == "DIR":
                node.folder = os.path.join(self._folder, words.take("the folder"))
            node.noop |= option == "NOOP"
            node.done |= option == "DONE"
        words.finish()
        dag.nodes[name] = node
        if kind != "FINAL":
            self._own.append(node)
            self._all.append(node)
        elif dag.final or self._is_splice or node.done:
            raise InputError("a DAG has at most one FINAL node, which is not in a splice and not DONE")
        else:
            dag.final = node

    def _description(self, words: Words, lines: Statements) -> None:
        name = words.take("the name")
        if not (inline := _inline(words.take("the description"), lines)):
            raise InputError("the description must begin with { or @=TAG")
        if name in self._descriptions:
            raise InputError(f"{quote(name)} is defined twice", fix=f"the first is at {self._descriptions[name].where}")
        words.finish()
        self._descriptions[name] = inline[0]

    def _splice(self, words: Words) -> None:
        name, path = self._new_name(words), words.take("the file")
        folder = os.path.join(self._folder, words.take("the folder")) if words.option("DIR") else self._folder
        words.finish()
        inner = Scope(self._reading, f"{self._prefix}{name}+", folder, is_splice=True)
        inner.read(path)
        self._all += inner._all
        self._splices[name] = [it for it in inner._all if not it.incoming], [it for it in inner._all if not it.outgoing]

    def _about_nodes(self, kind: str, words: Words, where: str) -> None:
        if kind in ("PARENT", "WEAK"):
            self._link(words, kind == "WEAK", where)
            return
        if kind == "MAXJOBS":
            category = properties.category_name(words.take("the category"), self._prefix)
            self._dag.max_jobs[category] = words.integer("the limit", 0)
            return
        name, change, cost = properties.read(kind, words, self._prefix, where)
        nodes = self._own if plain(name) == ALL_NODES else [self._find(name, final_too=kind not in _NOT_FOR_FINAL)]
        self._reading.mention(cost * len(nodes))
        for node in nodes:
            change(node)

    def _link(self, words: Words, weak: bool, where: str) -> None:
        if weak:
            words.choice("PARENT")
        parents: list[Node] = []
        children: list[Node] = []
        if words.option("CHILD"):
            raise InputError("there is no parent before CHILD")
        while not words.option("CHILD"):
            parents += self._ends(words.take("CHILD"), last=True)
        children += self._ends(words.take("the child"), last=False)
        while words:
            children += self._ends(words.take("the child"), last=False)
        self._dag.link(list(dict.fromkeys(parents)), list(dict.fromkeys(children)), weak, where)

    def _ends(self, name: str, *, last: bool) -> list[Node]:
        nodes = self._splices[name][last] if name in self._splices else [self._find(name, final_too=False)]
        self._reading.mention(len(nodes))
        return nodes

    def _find(self, name: str, *, final_too: bool) -> Node:
        node = self._dag.nodes.get(self._prefix + name)
        if name in self._splices:
            raise InputError(f"{quote(name)} is a splice", fix="put this line in its file, or make it a SUBDAG")
        if node is None:
            known = [it.name.removeprefix(self._prefix) for it in self._own[:2000]]
            fix = _guess(name, known) or "define it with a JOB line; names are case sensitive"
            raise InputError(f"there is no node {quote(name)}", fix=fix)
        if node is self._dag.final and not final_too:
            raise InputError(f"{quote(name)} is the FINAL node", fix="that runs once, after all the others")
        return node


@contextmanager
def _at(where: str, keyword: Keyword, words: Words) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not error.where:
            error.where, error.fix = where, error.fix or words.advice or f"write {keyword.name} {keyword.takes}"
        raise


def _guess(word: str, known: list[str]) -> str:
    from difflib import get_close_matches

    near = [it for it in known if it.lower() == word.lower()] or get_close_matches(word[:50], known, 1)
    return f"did you mean {near[0]}?" if near else ""


def _inline(opening: str, lines: Statements) -> tuple[Inline, Words] | None:
    """A description that is written in place, and the words after its end."""
    if not opening.startswith(("{", "@=")):
        return None
    text, rest = lines.block("}" if opening.startswith("{") else "@" + opening[2:])
    return Inline(text, lines.where), Words(rest)


def _config(dag: Dag, words: Words, folder: str) -> None:
    path = os.path.abspath(os.path.join(folder, words.take("the file")))
    if dag.config not in ("", path):
        raise InputError("a DAG can have only one CONFIG file", fix=f"the other is {dag.config}")
    dag.config = path


def _environment(dag: Dag, words: Words, folder: str) -> None:
    if words.choice("GET", "SET") == "GET":
        dag.copied_variables += words.rest("the variable").replace(",", " ").split()
    else:
        dag.set_variables.append(words.rest("NAME=VALUE"))


def _dot(dag: Dag, words: Words, folder: str) -> None:
    dot = DotFile(words.take("the file"), update=False, overwrite=True, header="")
    while option := words.option("UPDATE", "DONT_UPDATE", "OVERWRITE", "DONT_OVERWRITE", "INCLUDE"):
        if option == "INCLUDE":
            dot = dot._replace(header=words.take("the file to include"))
        elif option.endswith("UPDATE"):
            dot = dot._replace(update=option == "UPDATE")
        else:
            dot = dot._replace(overwrite=option == "OVERWRITE")
    dag.dot = dot


def _status_file(dag: Dag, words: Words, folder: str) -> None:
    path, always = words.take("the file"), words.option("ALWAYS_UPDATE")
    every_s = words.integer("the time between updates", 0) if words and not always else 60
    dag.status = StatusFile(path, every_s, bool(always or words.option("ALWAYS_UPDATE")))


_ABOUT_THE_DAG: dict[str, Callable[[Dag, Words, str], None]] = {
    "CONFIG": _config,
    "ENV": _environment,
    "SET_JOB_ATTR": lambda dag, words, _: dag.attributes.append(words.rest("NAME = VALUE")),
    "DOT": _dot,
    "NODE_STATUS_FILE": _status_file,
}

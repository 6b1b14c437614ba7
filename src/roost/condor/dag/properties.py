"""The DAG commands that give a node, or ALL_NODES, a property."""

from __future__ import annotations

from collections.abc import Callable

from roost.condor.dag.graph import Node, Script, Variable
from roost.condor.dag.syntax import Words
from roost.condor.language.macros import check_name
from roost.errors import InputError, quote


def read(kind: str, words: Words, prefix: str, where: str) -> tuple[str, Callable[[Node], None], int]:
    """The node that the line names, what the line does to it, and how many things that sets."""
    if kind == "SCRIPT":
        name, moment, script = _script(words)
        return name, lambda node: node.scripts.update({moment: script}), 1
    name = words.take("the node")
    if kind == "VARS":
        variables = _variables(words, where)
        return name, lambda node: node.variables.update(variables), len(variables)
    fields = _fields(kind, words, prefix)

    def change(node: Node) -> None:
        for field, value in fields.items():
            setattr(node, field, value)

    return name, change, 1


def category_name(name: str, prefix: str) -> str:
    return name if name.startswith("+") or not prefix.endswith("+") else prefix + name


def _fields(kind: str, words: Words, prefix: str) -> dict[str, object]:
    match kind:
        case "RETRY":
            retries = words.integer("the number of retries", 0)
            unless = words.integer("the exit code") if words.option("UNLESS_EXIT") else None
            return {"retries": retries, "unless_exit": unless}
        case "ABORT_DAG_ON":
            code = words.integer("the exit code")
            returned = words.integer("RETURN", 0) if words.option("RETURN") else None
            if returned is not None and returned > 255:
                raise InputError("RETURN must be from 0 to 255")
            return {"abort_on": code, "abort_return": returned}
        case "PRE_SKIP":
            return {"pre_skip": words.integer("the exit code", 1)}
        case "PRIORITY":
            return {"priority": words.integer("the priority")}
        case "CATEGORY":
            return {"category": category_name(words.take("the category"), prefix)}
        case _:
            return {"done": True}


def _script(words: Words) -> tuple[str, str, Script]:
    defer = debug = None
    while option := words.option("DEFER", "DEBUG"):
        if option == "DEFER":
            defer = (words.integer("the exit code"), words.integer("the time", 0))
        else:
            debug = (words.take("the file"), words.choice("STDOUT", "STDERR", "ALL"))
    moment, name = words.choice("PRE", "POST", "HOLD"), words.take("the node")
    if not (command := words.rest("the program").split()):  # As in HTCondor, quotes mean nothing here.
        raise InputError("the program is missing")
    return name, moment, Script(command, defer, debug)


def _variables(words: Words, where: str) -> dict[str, Variable]:
    append = {"APPEND": True, "PREPEND": False}.get(words.option("PREPEND", "APPEND"))
    variables: dict[str, Variable] = {}
    while words or not variables:
        name, value = words.assignment()
        name = check_name("MY." + name[1:] if name.startswith("+") else name)
        if name.lower().startswith("queue"):
            raise InputError(f"a variable's name cannot begin with queue, as {quote(name)} does")
        variables[name.lower()] = Variable(name, value, append, where)
    return variables

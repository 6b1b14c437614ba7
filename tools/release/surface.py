"""Every name that docs/reference/stability.md promises, each with what it belongs to.

Most are read from the tables that drive the product. The keys of JSON are those that a pool really gives.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import distribution
from itertools import groupby
from typing import Any, get_type_hints

import roost
from roost.cli.main import SUBCOMMANDS
from roost.client.api.options import Options
from roost.condor.flags import ABSENT
from roost.pbs import joboptions
from roost.settings import GpuSettings, Settings, SlotSettings
from roost.web.app import ROUTES
from tests.support.shell import Shell
from tests.support.web import Site
from tools.reference.pages import htcondor, pbs

Name = tuple[str, str]
Groups = Iterator[tuple[str, Iterable[str]]]

# On the stored pool, once it has finished: 1 has a failure, and 6 is a DAG.
JSON_COMMANDS = (
    "jobs", "jobs 1", "wait 1", "wait 1.0", "why 1", "status", "usage --since 2000-01-01", "access", "grow", "flock",
    "doctor", "retry 1", "cancel 1", "submit -- true",
)  # fmt: skip
JSON_ROUTES = ("pool", "trend", "users", "batches", "jobs", "jobs/2", "jobs/1/why", "jobs/2/output", "jobs/6/dag")


def names(sh: Shell) -> set[Name]:
    """`sh` is on the stored pool."""
    groups = [*_commands(), *_python(), *_settings(), *_web(sh), *_json(sh)]
    return {(owner, name) for owner, members in groups for name in members}


def to_text(found: set[Name]) -> str:
    groups = groupby(sorted(found), key=lambda it: it[0])
    return "".join(f"{owner}: {' '.join(name for _, name in members)}\n" for owner, members in groups)


def from_text(text: str) -> set[Name]:
    lines = (line.partition(": ") for line in text.splitlines())
    return {(owner, name) for owner, _, members in lines for name in members.split()}


def _commands() -> Groups:
    yield "commands", distribution("roost").entry_points.select(group="console_scripts").names
    yield "roost", [it.name for it in SUBCOMMANDS]
    for command in SUBCOMMANDS:
        for option in command.options:
            flags = [it for it in option.names if it.startswith("-")]
            choices = [f"{flags[-1]}={it}" if flags else it for it in option.details.get("choices", ())]
            yield f"roost {command.name}", flags + choices
    for command in filter(None, htcondor.all_commands().values()):
        yield command.name, [f"-{name}" for it in command.flags if it.status != ABSENT for name in it.names]
    for syntax in (joboptions.QSUB, joboptions.QALTER, *pbs.other_commands()):
        yield syntax.command, [f"-{it.name}" for it in syntax.options.values() if it.status != ABSENT]


def _python() -> Groups:
    yield "python", roost.__all__
    yield "python options", Options.__optional_keys__
    for name in roost.__all__:
        value = getattr(roost, name)
        if inspect.isfunction(value):
            yield f"python {name}()", _parameters(value)
        elif inspect.isclass(value):
            yield from _members(name, value)
    yield "python Executor()", _parameters(roost.Executor)


def _members(name: str, kind: type) -> Groups:
    ours = (it for it in kind.__mro__ if it.__module__.startswith("roost."))
    members = {key: value for it in ours for key, value in vars(it).items() if not key.startswith("_")}
    yield f"python {name}", members
    for key, value in members.items():
        if inspect.isfunction(value):
            yield f"python {name}.{key}()", _parameters(value)


def _settings() -> Groups:
    yield "roost.toml", Settings.__struct_fields__
    yield "roost.toml slots", SlotSettings.__struct_fields__
    yield "roost.toml gpus", GpuSettings.__struct_fields__


def _web(sh: Shell) -> Groups:
    for (method, path), function in ROUTES.items():
        yield "routes", [f"{method}{path}"]
        yield f"{method} {path}?", get_type_hints(function)["query"].__struct_fields__
    site = Site(sh("roost web --url").stdout)
    for path in (*JSON_ROUTES, "changes"):
        keys = _keys(site.get(path) | ({"points": []} if path == "trend" else {}))  # Whether it has any is chance.
        yield f"GET /{re.sub('[0-9]+', '{id}', path)}", keys
    yield "metrics", re.findall(r"(?m)^# TYPE (\S+)", site.request("/metrics").text)


def _json(sh: Shell) -> Groups:
    for line in JSON_COMMANDS:
        command, _, rest = line.partition(" ")
        yield f"roost {command} --json", _keys(json.loads(sh(f"roost {command} --json {rest}", check=False).stdout))


def _parameters(function: Callable[..., object]) -> list[str]:
    named = (it for it in inspect.signature(function).parameters.values() if it.name != "self")
    return [it.name for it in named if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]


def _keys(value: Any, above: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, above)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield above + key
            yield from _keys(item, f"{above}{key}.")

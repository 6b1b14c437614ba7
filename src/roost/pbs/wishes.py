"""What the options of a script and a command line add up to.

Of two options that set the same thing the later wins, and only the winner is read: a template's `walltime=$TIME` is no
mistake when the command line replaces it. Each value remembers its line, for the message if it is one.
"""

from __future__ import annotations

import os
import re

from roost.errors import InputError, RoostError, quote
from roost.pbs import refusals, resources
from roost.pbs.joboptions import ATTRIBUTES, JobOption
from roost.pbs.options import ABSENT, USAGE_STATUS
from roost.pbs.variables import parse_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from roost.pbs.depend import Dependencies
    from roost.pbs.fields import Attributes
    from roost.pbs.options import Syntax

    Value = TypeVar("Value")

_RIVALS = {"t": "J", "J": "t"}
_NUMA_KEYS = {"lprocs": "ncpus", "memory": "mem", "gpus": "ngpus"}


class Wishes:
    """Values go by an option's letter, or by the name of an attribute after -W, as in `wishes["W depend"]`."""

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.hints: list[str] = []
        self.warnings: list[str] = []  # For what Torque would have refused, so no tool expects silence.
        self.variables: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._items: resources.Items = {}
        self._places: dict[str, str] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __getitem__(self, key: str) -> str:
        return self._values[key]

    def get(self, key: str) -> str:
        return self._values.get(key, "")

    def add(self, pairs: list[tuple[str, str]], where: str = "") -> None:
        for letter, value in pairs:
            self._set(letter, value, where)
            if letter in ("l", "L"):
                items = self.read(letter, resources.parse_items if letter == "l" else _parse_numa)
                resources.add(self._items, items)
                self._places |= {f"l {name}": where for name in items}
            elif letter == "W":
                for name, text in self.read("W", _parse_attributes).items():
                    self._set(f"W {name}", text, where)
            elif letter == "v":
                for name, given in self.read("v", parse_variables).items():
                    self.variables[name] = os.environ.get(name, "") if given is None else given
                    if given is None and name not in os.environ:
                        self.hint("v", f"{quote(name)} is not set here, so it is empty in the job")

    def read(self, key: str, reader: Callable[[str], Value]) -> Value:
        """Read a value. If it is wrong, Torque's words come first and the reader's follow."""
        try:
            return reader(self[key])
        except InputError as error:
            what = f"dependency value: {quote(self[key])}" if key == "W depend" else "value"
            raise self.error(key, f"illegal -{key[0]} {what}", refusals.explained(error)) from None

    def error(self, key: str, cause: str, fix: str, status: int = USAGE_STATUS) -> RoostError:
        return InputError(cause, where=self._places[key], fix=fix, status=status)

    def refusal(self, key: str, code: str, error: RoostError, about: str = "") -> RoostError:
        """For a value that Torque leaves to its server to refuse."""
        text = f"{refusals.message(code)} {about}".rstrip()
        cause = f"submit error ({text})" if self.syntax.command == "qsub" else text
        return self.error(key, cause, refusals.explained(error), refusals.status(code))

    def place(self, *keys: str) -> str:
        """The line of the first of these that was given."""
        return next((self._places[key] for key in keys if key in self._places), "")

    def hint(self, key: str, sentence: str) -> None:
        self.hints.append(self._placed(key, sentence))

    def attributes(self) -> Attributes:
        """The attributes from all options that have a reader."""
        ad: Attributes = {}
        for key in self._values:
            row = self.syntax.options[key] if len(key) == 1 else ATTRIBUTES[key[2:]]
            if isinstance(row, JobOption) and row.read:
                ad |= self.read(key, row.read)
                if row.warning:
                    self.hint(key, f"-{key}: {row.warning}")
        return ad

    def items(self) -> resources.Items:
        """The resources, checked and in their usual spelling."""
        items = {}
        for name, value in self._items.items():
            try:
                items[name] = resources.spell(name, value)
            except InputError as error:
                raise self.refusal(f"l {name}", "bad_value", error, f"Resource_List.{name}") from None
            sentences = [self._placed(f"l {name}", sentence) for sentence in resources.warnings(name, value)]
            (self.hints if resources.known_to_torque(name) else self.warnings).extend(sentences)
        return items

    def dependencies(self) -> Dependencies | None:
        if "W depend" not in self:
            return None
        from roost.pbs.depend import Dependencies

        found = self.read("W depend", Dependencies)
        if any(kind.startswith("sync") for kind in found.kinds):
            self.hint("W depend", "separate jobs are not started together: the first waits until the others have begun")
        return found

    def array(self, key: str) -> tuple[list[range], int | None]:
        from roost.pbs.arrays import parse_array

        try:
            return parse_array(self[key])
        except InputError as error:
            raise self.refusal(key, "bad_array", error) from None

    def check_user(self, user: str) -> None:
        if {entry.partition("@")[0] for entry in self["u"].split(",")} != {user}:
            error = InputError(f"a job runs as its owner, {user}", fix="leave -u out, or submit it as the other user")
            raise self.refusal("u", "bad_user", error)

    def _set(self, key: str, value: str, where: str) -> None:
        for earlier in (key, _RIVALS.get(key, key)):
            self._values.pop(earlier, None)
        self._values[key], self._places[key] = value, where

    def _placed(self, key: str, sentence: str) -> str:
        return f"{self._places[key]}: {sentence}" if self._places[key] else sentence


def _parse_attributes(text: str) -> dict[str, str]:
    """Split at the commas that `name=` follows, since a value may have commas of its own."""
    attributes = {}
    for item in re.split(r",(?=\s*+[A-Za-z_]++\s*+=)", text):
        name, equals, value = (side.strip() for side in item.partition("="))
        row = ATTRIBUTES.get(name.lower())
        if not equals or row is None:
            known = ", ".join(row.name for row in ATTRIBUTES.values() if row.status != ABSENT)
            raise InputError(f"cannot read {quote(item)} as an attribute", fix=f"write NAME=VALUE for one of {known}")
        if row.status == ABSENT:
            raise InputError(f"{row.name} is not supported", fix=row.help)
        attributes[row.name] = value.strip("\"'")
    return attributes


def _parse_numa(text: str) -> resources.Items:
    """`tasks=2:lprocs=4:memory=1gb` says what `select=2:ncpus=4:mem=1gb` does."""
    first, *others = (field.partition("=") for field in text.split(":"))
    if first[0] != "tasks" or not all(key in _NUMA_KEYS for key, _, _ in others):
        raise InputError(f"cannot read {quote(text)}", fix="write tasks=N, and any of :lprocs=, :memory= and :gpus=")
    return {"select": ":".join([first[2], *(f"{_NUMA_KEYS[key]}={value}" for key, _, value in others)])}


def current_folder() -> str:
    """As the user's shell names it, with its symbolic links, which other nodes are likelier to have too."""
    named = os.environ.get("PWD", "")
    return named if os.path.isabs(named) and os.path.realpath(named) == os.getcwd() else os.getcwd()

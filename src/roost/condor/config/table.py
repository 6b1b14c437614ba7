"""The macros of a configuration, and their values as text, lists, numbers and truths.

`STARTD.NAME` comes before `NAME` while the startd is the one that asks. Under both lie the predefined macros.
"""

from __future__ import annotations

import re

from roost.condor.config.predefined import predefined
from roost.condor.language import Macro, Macros, constants
from roost.condor.language.syntax import parse
from roost.errors import InputError, quote

DAEMONS = ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "SHADOW", "STARTD", "STARTER", "SUBMIT", "TOOL")


class Configuration(Macros):
    """`text` and its kin give only what the admin has set, and an empty value counts as not set."""

    def __init__(self, subsystem: str = "TOOL", local_name: str = "") -> None:
        super().__init__()
        self.subsystem: str = subsystem
        self.local_name: str = local_name
        self.defaults: dict[str, Macro] = {}  # By lower-case name. These come before the predefined macros.
        self.files: list[str] = []
        self.warnings: list[str] = []

    def find(self, name: str) -> Macro | None:
        return self.written(name) or self.defaults.get(name.lower()) or predefined(name, self)

    def written(self, name: str) -> Macro | None:
        spellings = (f"{self.local_name}.{name}", f"{self.subsystem}.{name}", name)
        return next(filter(None, (self.defined.get(spelling.lower()) for spelling in spellings)), None)

    def define(self, name: str, value: str, where: str = "") -> None:
        prefix, dot, bare = name.partition(".")
        if dot and "$" in value:  # In STARTD.X, $(X) is a reference to itself.
            asking, self.subsystem = self.subsystem, prefix
            value = self._with_old_value(parse(value), bare.lower())
            self.subsystem = asking
        super().define(name, value, where)
        self.defined[name.lower()] = self.defined.pop(name.lower())  # Listings go by the last definition.

    def names(self, pattern: str) -> list[re.Match[str]]:
        """The names that are set and match, without the asking daemon's prefix."""
        prefix, matches = f"{self.subsystem}.".lower(), re.compile(pattern, re.IGNORECASE).fullmatch
        bare = (macro.name[len(prefix) * key.startswith(prefix) :] for key, macro in self.defined.items())
        return list({match[0].lower(): match for match in map(matches, bare) if match}.values())

    def where(self, name: str) -> str:
        macro = self.find(name)
        return macro.where if macro else ""

    def text(self, name: str) -> str | None:
        return (self.value(name) or "").strip() or None if self.written(name) else None

    def words(self, name: str) -> list[str]:
        return split_list(self.text(name) or "")

    def integer(self, name: str, minimum: int = 0) -> int | None:
        if (text := self.text(name)) is None:
            return None
        value = constants.integer(text)
        if value is None or value < minimum:
            raise self.error(name, f"write a whole number of at least {minimum}, with no unit")
        return value

    def truth(self, name: str, default: bool) -> bool:
        text = self.text(name)
        value = default if text is None else constants.truth(text)
        if value is None:
            raise self.error(name, "write true or false")
        return value

    def error(self, name: str, fix: str) -> InputError:
        text = self.value(name) or ""
        fix += "; a comment needs a line of its own" if "#" in text else ""
        return InputError(f"cannot read {quote(text)} as {name}", where=self.where(name), fix=fix)

    def warn(self, name: str, text: str) -> None:
        self.warnings.append(f"{self.where(name)}: {text}")


def split_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


def without_daemon(name: str) -> str:
    prefix, dot, bare = name.partition(".")
    return bare if dot and prefix.upper() in DAEMONS else name

"""What the readers of keys see: the jobs of one `queue` statement, as if they were one job.

`text` and `get` give exact values, and so make their caller run once for each value that there is. `pattern` and
`marked` leave the marks of `sheet` in place, where the caller says that it treats all such values alike.
"""

from __future__ import annotations

import sys

from roost.condor.submit.sheet import EDGE
from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Mapping

    from roost.condor.language import Macro
    from roost.condor.submit.keys import Key
    from roost.condor.submit.macros import SubmitMacros
    from roost.condor.submit.sheet import Field, Fields

MAX_REMARKS = 100
# A value that is empty or has blanks at its ends changes how the text around it is trimmed.
_UNTIDY = (EDGE + EDGE, EDGE + " ", " " + EDGE, "\t", "\n", "\r")


class Options:
    """What the command line says, apart from macros, and what is known of the file's surroundings."""

    interactive = False
    spool = ""  # With -spool, the path to which each job's index is added to name its folder.
    allow_crlf = False
    check_files = True
    batch = "$(Cluster)"  # What tells this submission from the others that are read with the same options.
    optional: Container[str] = ()  # Macros that may be left undefined with no remark.

    def __init__(self, *, advise: bool = False) -> None:
        self.advise = advise or sys.stderr.isatty()  # Whether anyone will see the hints.
        self.writers: dict[str, tuple[str, int]] = {}  # For each output file so far, a batch and a job of it.


class Remarks:
    """Warnings are always shown, and hints only to a person. Each is kept once."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.hints: list[str] = []

    @property
    def all(self) -> list[str]:
        return self.warnings + self.hints

    def warn(self, text: str) -> None:
        _keep(self.warnings, text)

    def hint(self, text: str) -> None:
        _keep(self.hints, text)


def _keep(remarks: list[str], text: str) -> None:
    if len(remarks) < MAX_REMARKS and text not in remarks:
        remarks.append(text)
    elif len(remarks) == MAX_REMARKS and text not in remarks:
        remarks.append("there are more; only the first are shown")


class Job:
    def __init__(self, macros: SubmitMacros, keys: Mapping[str, Key], options: Options, remarks: Remarks) -> None:
        self.macros = macros
        self.sheet = macros.sheet
        self.options = options
        self.remarks = remarks
        self.where = ""  # The line of the key that was read last, which is taken to be the cause of an error.
        self._last = ""  # That key.
        self._keys = keys
        self._values: dict[str, tuple[str, str]] = {}
        self._attributes: dict[str, tuple[str, Field]] = {}

    def raw(self, name: str) -> str:
        """The key's value, with marks, under the first of its names that is set."""
        if name not in self._values:
            self._values[name] = self._expand(name)
        value, where = self._values[name]
        if where:
            self.where, self._last = where, name
        return value

    def text(self, name: str) -> str:
        return self.sheet.exact(self.raw(name)).strip()

    def pattern(self, name: str, *special: str) -> str:
        """As `text`, but with marks if no job has any of the `special` fragments in their place."""
        return self.loose(self.raw(name), *special).strip()

    def has(self, name: str) -> bool:
        value = self.raw(name).strip()
        return self.macros.is_filled(value) or bool(self.sheet.exact(value).strip())

    def loose(self, text: str, *special: str) -> str:
        if text.isascii() or (not self.sheet.is_bound and self.sheet.avoids(text, *_UNTIDY, *special)):
            return text
        return self.sheet.exact(text)

    def get(self, attribute: str) -> Field:
        return self.sheet.exact_field(self.peek(attribute))

    def peek(self, attribute: str) -> Field:
        """The attribute as it stands, with marks."""
        return self._attributes.get(attribute.lower(), ("", None))[1]

    def marked(self, attribute: str) -> str:
        """A string attribute with marks, or "" where there is none."""
        field = self.peek(attribute)
        if not isinstance(field, str):
            field = self.get(attribute)
        return field if isinstance(field, str) else ""

    def apply(self, rule: Callable[[Job], Fields]) -> None:
        """Set the attributes that the rule gives. One that it gives for only some jobs is unset for the others."""
        self.where = self._last = ""
        try:
            fields = self.sheet.tabulate(lambda: rule(self))
        except InputError as error:
            from roost.condor.submit.corrections import advice_on

            if not error.where:
                error.where, error.fix = self.where, "\n".join(filter(None, (error.fix, advice_on(self, self._last))))
            raise
        for name, field in fields.items():
            self._attributes[name.lower()] = (name, field)

    def attributes(self) -> Fields:
        return dict(self._attributes.values())

    def warn(self, text: str) -> None:
        self.remarks.warn(f"{self.where}: {text}" if self.where else text)

    def hint(self, text: str) -> None:
        self.remarks.hint(f"{self.where}: {text}" if self.where else text)

    def macro(self, name: str) -> Macro | None:
        """The line that sets a key."""
        for spelling in self._keys[name].spellings if name in self._keys else (name,):
            if macro := self.macros.given(spelling):
                return macro
        return None

    def _expand(self, name: str) -> tuple[str, str]:
        if macro := self.macro(name):
            return self.sheet.apart(lambda: self.macros.value(macro.name) or ""), macro.where
        return "", ""

"""The table of macros, and their late expansion.

Names ignore case. A value is stored as written, except that a reference to the macro itself takes the old value at
once, which is how a list grows. What a reference expands to is not scanned again, so `$(DOLLAR)(x)` gives `$(x)`.
"""

from __future__ import annotations

import os

from roost.condor.language.syntax import Reference, is_file_function, is_name, parse, too_many_references
from roost.condor.limits import (
    MAX_ALL_CHARACTERS,
    MAX_ALL_REFERENCES,
    MAX_MACRO_DEPTH,
    MAX_MACROS,
    MAX_REFERENCES,
    MAX_VALUE_CHARACTERS,
)
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from roost.condor.language.syntax import Pieces


# What a value may cost before it counts towards the whole file's limits. A million jobs may each expand a few values.
FREE_REFERENCES = 1000
FREE_CHARACTERS = 64 * 1024


class Macro:
    """`where` is "file:line". `used` says that something has read this name."""

    __slots__ = ("name", "used", "value", "where")

    def __init__(self, name: str, value: str, where: str = "") -> None:
        self.name = name
        self.value = value
        self.where = where
        self.used = False


class Macros:
    """Override `find` to add built-in names. `folder` is where `$Ff()` starts from; "" is the current folder."""

    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}  # By lower-case name.
        self.missing: dict[str, None] = {}  # Names that were referred to, with no default, while not defined.
        self.folder = ""
        self._depth = 0
        self._references = 0
        self._all_references = 0
        self._all_characters = 0

    def __iter__(self) -> Iterator[Macro]:
        return iter(self.defined.values())

    def find(self, name: str) -> Macro | None:
        return self.defined.get(name.lower())

    def define(self, name: str, value: str, where: str = "") -> None:
        key = name.lower()
        if "$" in value and key in value.lower():
            value = self._with_old_value(parse(value), key)
        old = self.defined.get(key)
        self._count(len(value), len(old.value) if old else 0)
        if old is None and len(self.defined) >= MAX_MACROS:
            raise InputError(f"the file defines more than {MAX_MACROS:,} macros")
        macro = Macro(name, value, where)
        macro.used = old is not None and old.used
        self.defined[key] = macro

    def value(self, name: str) -> str | None:
        """The macro's expanded value, or None if it is not defined."""
        macro = self.find(name)
        if macro is None:
            return None
        macro.used = True
        try:
            self._count(len(macro.value))
            return self.expand(macro.value)
        except InputError as error:
            error.where = error.where or macro.where
            raise

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        if not self._depth:
            self._references = 0
        return self._join(parse(text))

    def operand(self, text: str) -> str:
        """A function's argument is the name of a macro, or else the value itself."""
        value = self.value(text.strip())
        return text.strip() if value is None else value

    # A submit file expands a value once for many jobs, with marks in place of what differs. It overrides these three.

    def exact(self, text: str) -> str:
        """`text`, in a form that can be computed with."""
        return text

    def derive(self, compute: Callable[[], str], *, random: bool = False) -> str:
        """The result of `compute`, which passes all that it inspects through `exact`."""
        return compute()

    def is_filled(self, text: str) -> bool:
        """Whether `text` is certain not to be empty."""
        return bool(text)

    def _join(self, pieces: Pieces) -> str:
        if self._depth > MAX_MACRO_DEPTH:
            raise InputError(
                f"macros are nested more than {MAX_MACRO_DEPTH} deep", fix="see whether they form a circle"
            )
        self._depth += 1
        try:
            text = _joined(piece if isinstance(piece, str) else self._follow(piece) for piece in pieces)
        finally:
            self._depth -= 1
        self._count(len(text))
        return text

    def _count(self, characters: int, replaced: int = 0) -> None:
        if characters > MAX_VALUE_CHARACTERS:
            raise _too_long()
        if characters > FREE_CHARACTERS:
            self._all_characters += max(0, characters - replaced)
            if self._all_characters > MAX_ALL_CHARACTERS:
                raise InputError(f"the file's macros expand to more than {MAX_ALL_CHARACTERS >> 20} MB in all")

    def _follow(self, reference: Reference) -> str:
        self._references += 1
        if self._references > FREE_REFERENCES:
            self._all_references += 1
            if self._references > MAX_REFERENCES:
                raise too_many_references()
            if self._all_references > MAX_ALL_REFERENCES:
                raise InputError(f"expanding the file's values takes more than {MAX_ALL_REFERENCES:,} macro references")
        body = self._join(reference.body)
        return self.derive(lambda: self._resolve(reference, self.exact(body)))

    def _resolve(self, reference: Reference, body: str) -> str:
        function, default = reference.function, reference.default
        if function not in ("", "ENV"):
            from roost.condor.language.functions import call

            return call(self, function, body)
        if not is_name(body):  # Such as a shell's $(date +%s).
            return f"${function}({body}{'' if default is None else ':' + self._join(default)})"
        if function == "ENV":
            found = os.environ.get(body)
            return found if found is not None else "UNDEFINED" if default is None else self._join(default)
        value = "$" if body.upper() == "DOLLAR" else self.value(body)
        if value is None and default is None:
            self.missing[body] = None
        value = value or ""
        if default is None or self.is_filled(value):
            return value
        return self.exact(value) or self._join(default)

    def _with_old_value(self, pieces: Pieces, key: str) -> str:
        return _joined(piece if isinstance(piece, str) else self._unless_self(piece, key) for piece in pieces)

    def _unless_self(self, reference: Reference, key: str) -> str:
        body = self._with_old_value(reference.body, key)
        default = None if reference.default is None else self._with_old_value(reference.default, key)
        if body.lower() == key and (not reference.function or is_file_function(reference.function)):
            old = self.find(key)
            value = old.value if old else ""
            return f"${reference.function}({value})" if reference.function else value or default or ""
        return f"${reference.function}({body}{'' if default is None else ':' + default})"


def _joined(texts: Iterable[str]) -> str:
    kept, size = [], 0
    for text in texts:
        if (size := size + len(text)) > MAX_VALUE_CHARACTERS:
            raise _too_long()
        kept.append(text)
    return "".join(kept)


def _too_long() -> InputError:
    return InputError(f"a value is longer than {MAX_VALUE_CHARACTERS >> 20} MB")


def check_name(name: str) -> str:
    if not is_name(name):
        raise InputError(f"Illegal Identifier: {quote(name)}", fix="a name has letters, digits, '_' and '.' only")
    return name

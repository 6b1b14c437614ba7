"""Turn values and expressions back into text.

HTCondor has two notations, and both round reals. Roost adds a third, `EXACT`, for what it stores and sends: that text
parses back to the same tree.
"""

from __future__ import annotations

import os

from roost.classad.ad import Ad
from roost.classad.expr import (
    Call,
    Chain,
    Conditional,
    Expr,
    ListOf,
    Literal,
    Parenthesized,
    Record,
    Reference,
    RootReference,
    Selection,
    Subscript,
    Unary,
)
from roost.classad.values import AbsTime, RelTime, Special, WrittenList

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TypeVar

    from roost.classad.types import Value

    T = TypeVar("T")

RESERVED = frozenset({"error", "false", "is", "isnt", "parent", "true", "undefined"})
NOT_FINITE = {"inf": 'real("INF")', "-inf": 'real("-INF")', "nan": 'real("NaN")'}
ESCAPES = {
    **{code: f"\\{code:03o}" for code in (*range(1, 32), 127)},
    **{0xDC00 + byte: f"\\{byte:03o}" for byte in range(128, 256)},  # Bytes that are not text.
    **{ord(control): "\\" + letter for control, letter in zip("\a\b\f\n\r\t\v\\", "abfnrtv\\", strict=True)},
}


class Notation:
    """HTCondor's new notation. The other two say where they differ from it."""

    identity = ("is", "isnt")

    def write(self, field: Value | Expr) -> str:
        match field:
            case str():
                return '"' + self.escape(field).replace('"', '\\"') + '"'
            case bool():
                return "true" if field else "false"
            case int() | Special():
                return str(field)
            case float():
                return self.real(field)
            case Expr():
                return self.tree(field)
            case list():
                return self.listing(field)
            case Ad():
                return self.record(field.items())
        return self.time(field)

    def tree(self, expr: Expr) -> str:
        parts = list(map(self.tree, expr.children))
        match expr:
            case Literal():
                return self.write(expr.value)
            case Reference():
                return self.name(expr.name)
            case RootReference():
                return f".{self.name(expr.name)}"
            case Selection():
                gap = " " if parts[0].lstrip("-").isdigit() else ""  # Or the point would be the number's.
                return f"{parts[0]}{gap}.{self.name(expr.name)}"
            case Call():
                return f"{self.name(expr.name)}({','.join(parts)})"
            case Subscript():
                return f"{parts[0]}[{parts[1]}]"
            case Parenthesized():
                return f"({parts[0]})"
            case Unary():
                return self.unary(expr.operator, parts[0])
            case Chain():
                spelling = dict(zip(("=?=", "=!="), self.identity, strict=True))
                rest = zip(expr.operators, parts[1:], strict=True)
                return parts[0] + "".join(f" {spelling.get(operator, operator)} {part}" for operator, part in rest)
            case Conditional():
                return "".join(f"{parts[i]} ? {parts[i + 1]} : " for i in range(0, len(parts) - 1, 2)) + parts[-1]
            case ListOf():
                return f"{{ {','.join(parts)} }}"
        assert isinstance(expr, Record)
        return self._bracketed(zip(expr.names, parts, strict=True))

    def record(self, attributes: Iterable[tuple[str, Value | Expr]]) -> str:
        return self._bracketed([(name, self.write(field)) for name, field in attributes])

    def _bracketed(self, attributes: Iterable[tuple[str, str]]) -> str:
        return "[ " + "; ".join(f"{self.name(name)} = {text}" for name, text in self.ordered(attributes)) + " ]"

    def ordered(self, attributes: Iterable[tuple[str, T]]) -> Iterable[tuple[str, T]]:
        """HTCondor keeps an ad's attributes by the length of their names, and then alphabetically."""
        return sorted(attributes, key=lambda attribute: (len(attribute[0]), attribute[0].lower()))

    def name(self, name: str) -> str:
        if name.isascii() and name.isidentifier() and name.lower() not in RESERVED:
            return name
        return "'" + self.escape(name).replace("'", "\\'") + "'"

    def escape(self, text: str) -> str:
        return os.fsencode(text).decode("ascii", "surrogateescape").translate(ESCAPES)

    def real(self, number: float) -> str:
        return NOT_FINITE.get(str(number)) or (f"{number:.15E}" if number else str(number))

    def unary(self, operator: str, operand: str) -> str:
        return f" {operator}{operand}"

    def listing(self, items: list[Value]) -> str:
        if isinstance(items, WrittenList):
            return self.tree(items.source)
        return f"{{ {','.join(map(self.write, items))} }}"

    def time(self, value: AbsTime | RelTime) -> str:
        from roost.classad.times import time_text

        return f'{"abs" if isinstance(value, AbsTime) else "rel"}Time("{time_text(value)}")'


class OldNotation(Notation):
    identity = ("=?=", "=!=")

    def escape(self, text: str) -> str:
        # The old syntax cannot spell a line break, and a real one would pass for the start of another attribute.
        return text.replace("\n", "\\n")

    def real(self, number: float) -> str:
        text = f"{number:.16G}"
        return NOT_FINITE.get(str(number)) or (text + ".0" if text.lstrip("-").isdigit() else text)


class ExactNotation(Notation):
    identity = ("=?=", "=!=")

    def tree(self, expr: Expr) -> str:
        if isinstance(expr, Literal) and isinstance(expr.value, float):
            return str(expr.value).replace("inf", "1e999")  # Only a literal that is too large can be infinite.
        return super().tree(expr)

    def ordered(self, attributes: Iterable[tuple[str, T]]) -> Iterable[tuple[str, T]]:
        return attributes

    def escape(self, text: str) -> str:
        return text.translate(ESCAPES)

    def real(self, number: float) -> str:
        return NOT_FINITE.get(str(number), str(number))

    def unary(self, operator: str, operand: str) -> str:
        would_merge = operator == "-" and operand.removeprefix(".")[0].isdigit()
        return f"- {operand}" if would_merge else operator + operand

    def listing(self, items: list[Value]) -> str:
        return f"{{ {','.join(map(self.write, items))} }}"

    def time(self, value: AbsTime | RelTime) -> str:
        if isinstance(value, AbsTime):
            return f"absTime({value.seconds},{value.offset})"
        return f"relTime({self.real(value.seconds)})"


NEW, OLD, EXACT = Notation(), OldNotation(), ExactNotation()


def unparse(field: Value | Expr, *, old: bool = False) -> str:
    """Write a value or an expression as `classad_eval` does or, if `old`, as `condor_q -long` does."""
    return (OLD if old else NEW).write(field)


def display(value: Value | Expr) -> str:
    """Write a value as `condor_q -af` does: a string has no quotes."""
    return value if isinstance(value, str) else OLD.write(value)

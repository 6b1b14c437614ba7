"""Expressions, as immutable trees.

A tree keeps its parentheses and the case of its names, so it prints as it was written. A run of operators of one
precedence is one node with many children, so that a constraint of ten thousand `||` is as shallow as one of two.
"""

from __future__ import annotations

import os
from functools import lru_cache

from roost.classad.limits import CHARACTERS_PER_STEP, LEVELS_PER_CONTAINER
from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from roost.classad.types import Code, Scope, Value

LONGEST_SHORT = 1000
STEPS_PER_CHARACTER = 2


class ClassAdSyntaxError(InputError):
    """Text that is not an expression or an ad. `line` counts from 1 within that text."""

    line = 1


class Expr:
    """`height` is the number of levels in the tree, and `steps` is the most work that running it once can take."""

    __slots__ = ("_code", "_reach", "_run", "_text", "children", "height", "steps")

    def __init__(self, children: Sequence[Expr] = (), characters: int = 0, levels: int = 1) -> None:
        self.children = tuple(children)
        self.height: int = levels
        self.steps: int = 1 + characters // CHARACTERS_PER_STEP
        for child in children:
            self.height = max(self.height, child.height + levels)
            self.steps += child.steps
        self._text: str | None = None
        self._code: Code | None = None
        self._run: Callable[[Scope | None, Scope | None], Value] | None = None
        self._reach: tuple[frozenset[tuple[str, str]], bool] | None = None

    def evaluate(self, my: Scope | None = None, target: Scope | None = None) -> Value:
        """A name without a scope is looked up in `my`, then in `target`. Faults give `ERROR` and never raise."""
        if self._run is None:
            from roost.classad.frames import runner

            self._run = runner(self)
        return self._run(my, target)

    def code(self) -> Code:
        """The closure that evaluates this expression in a frame."""
        if self._code is None:
            from roost.classad.compiler import translate

            self._code = translate(self)
        return self._code

    @property
    def references(self) -> frozenset[tuple[str, str]]:
        """The attributes that it may read itself, as (scope, lower-case name). The scope is "", "my" or "target"."""
        return self._surveyed()[0]

    @property
    def volatile(self) -> bool:
        """Whether the result can change while the attributes in `references` stay the same."""
        return self._surveyed()[1]

    def _surveyed(self) -> tuple[frozenset[tuple[str, str]], bool]:
        if self._reach is None:
            from roost.classad.reach import survey

            self._reach = survey(self)
        return self._reach

    def clauses(self) -> list[Expr]:
        """The conditions that `&&` joins at the top, each without its outer parentheses."""
        bare = self.bare()
        if isinstance(bare, Chain) and bare.operators[0] == "&&":
            return [clause for child in bare.children for clause in child.clauses()]
        return [bare]

    def bare(self) -> Expr:
        """This expression without its outer parentheses."""
        return self.children[0].bare() if isinstance(self, Parenthesized) else self

    def __str__(self) -> str:
        if self._text is None:
            from roost.classad.printer import EXACT

            self._text = EXACT.write(self)
        return self._text

    def __repr__(self) -> str:
        return f"parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and str(self) == str(other))

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Callable[[str], Expr], tuple[str]]:
        return parse, (str(self),)


class Literal(Expr):
    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        super().__init__((), len(value) if isinstance(value, str) else 0)
        self.value = value


class Named(Expr):
    __slots__ = ("key", "name")

    def __init__(self, name: str, children: Sequence[Expr] = ()) -> None:
        super().__init__(children, len(name))
        self.name = name
        self.key = name.lower()


class Reference(Named):
    """`name`"""

    __slots__ = ()


class RootReference(Named):
    """`.name`"""

    __slots__ = ()


class Selection(Named):
    """`base.name`"""

    __slots__ = ()

    def __init__(self, base: Expr, name: str) -> None:
        super().__init__(name, (base,))


class Call(Named):
    """`name(a, b)`"""

    __slots__ = ()


class Subscript(Expr):
    """`a[b]`"""

    __slots__ = ()


class Parenthesized(Expr):
    """`(a)`"""

    __slots__ = ()


class Unary(Expr):
    """`-a`"""

    __slots__ = ("operator",)

    def __init__(self, operator: str, operand: Expr) -> None:
        super().__init__((operand,))
        self.operator = operator


class Chain(Expr):
    """`a + b - c`: operands with operators of one precedence between them."""

    __slots__ = ("operators",)

    def __init__(self, operands: Sequence[Expr], operators: Sequence[str]) -> None:
        super().__init__(operands)
        self.operators = tuple(operators)


class Conditional(Expr):
    """`a ? b : c ? d : e`: pairs of a test and its result, then the result if no test holds."""

    __slots__ = ()


class ListOf(Expr):
    """`{a, b}`"""

    __slots__ = ()

    def __init__(self, items: Sequence[Expr]) -> None:
        super().__init__(items, levels=LEVELS_PER_CONTAINER)


class Record(Expr):
    """`[x = a; y = b]`"""

    __slots__ = ("names",)

    def __init__(self, names: Sequence[str], fields: Sequence[Expr]) -> None:
        super().__init__(fields, sum(map(len, names)), LEVELS_PER_CONTAINER)
        self.names = tuple(names)


def checked_text(text: str) -> str:
    """Refuse what stands for no bytes, and so could never be printed. Only a `\\u` escape in JSON can bring that in."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError as error:
        raise ClassAdSyntaxError(f"{text[error.start]!a} is not a character") from None
    return text


def parse(text: str, *, old: bool = False) -> Expr:
    """Read one expression. In the `old` syntax of submit files, a backslash escapes nothing but a quote."""
    return _parse_short(text, old) if len(text) <= LONGEST_SHORT else _parse_long(text, old)


def _parse(text: str, old: bool) -> Expr:
    from roost.classad.parser import Parser

    return Parser(text, old=old).whole_expression()


_parse_short = lru_cache(maxsize=1024)(_parse)


@lru_cache(maxsize=8)  # An edited attribute is read from its text each time that an expression names it.
def _parse_long(text: str, old: bool) -> Expr:
    from roost.classad.effort import EFFORT

    EFFORT.spent += len(text) * STEPS_PER_CHARACTER
    return _parse(text, old)


def simplify(expr: Expr) -> Value | Expr:
    """Return the Python value of a boolean, number or string literal, and any other expression as it is."""
    if isinstance(expr, Literal) and isinstance(expr.value, (int, float, str)):
        return expr.value
    if isinstance(expr, Unary) and expr.operator == "-":
        (operand,) = expr.children
        if isinstance(operand, Literal) and type(operand.value) in (int, float):
            return expr.evaluate()
    return expr

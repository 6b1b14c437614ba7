"""How a Python function becomes a ClassAd function.

Its signature says how many arguments it takes, and its row says of which kinds. It may raise `ValueError` or
`ArithmeticError` to give `error`. HTCondor's functions disagree about what an undefined argument gives, so a row also
names the rule for arguments of the wrong kind.
"""

from __future__ import annotations

import os

from roost.classad.compiler import translate
from roost.classad.frames import OverLimit
from roost.classad.limits import CHARACTERS_PER_STEP, MAX_CHARACTERS, MAX_TOKENS
from roost.classad.operators import mismatch
from roost.classad.printer import unparse
from roost.classad.values import ERROR, UNDEFINED, AbsTime, RelTime, Special

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from roost.classad.expr import Expr
    from roost.classad.frames import Frame
    from roost.classad.types import Code, Value

    Body = TypeVar("Body", bound=Callable[..., Any])
    Kind = Callable[[Value], Any]

CO_VARARGS = 4
STEPS_PER_CALL = 4


class Function:
    __slots__ = ("counts", "name", "translate")

    def __init__(self, name: str, counts: range, translate: Callable[..., Code]) -> None:
        self.name = name
        self.counts = counts
        self.translate = translate


FUNCTIONS: dict[str, Function] = {}


# A kind turns an argument into what the function wants, or raises ValueError.


def anything(value: Value) -> Value:
    return value


def _only(*types: type) -> Kind:
    def check(value: Value) -> Value:
        if not isinstance(value, types) or isinstance(value, bool):
            raise ValueError
        return value

    return check


STRING, INTEGER, NUMBER, LIST = _only(str), _only(int), _only(int, float), _only(list)


def as_text(value: Value) -> str:
    """What `string()` makes of a value."""
    if isinstance(value, Special):
        raise ValueError
    if isinstance(value, (AbsTime, RelTime)):
        from roost.classad.times import time_text

        return time_text(value)
    return value if isinstance(value, str) else unparse(value)


# The rules for arguments of the wrong kind. The usual one is that of the operators, `mismatch`.


def always_error(*arguments: Value) -> Special:
    return ERROR


def undefined_first(*arguments: Value) -> Special:
    return UNDEFINED if UNDEFINED in arguments else ERROR


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise OverLimit


def form(name: str) -> Callable[[Body], Body]:
    """Enter a function that takes its arguments as trees, and returns the closure."""

    def enter(body: Body) -> Body:
        FUNCTIONS[name.lower()] = Function(name, _counts(body, 0), body)
        return body

    return enter


def function(
    name: str, *kinds: Kind, wrong: Callable[..., Value] = mismatch, framed: bool = False, slow: bool = False
) -> Callable[[Body], Body]:
    """Enter a function of values. The last kind repeats.

    A `framed` function takes the frame first. A `slow` one goes through its strings in Python, and pays for that.
    """

    def enter(body: Body) -> Body:
        def translate_call(*arguments: Expr) -> Code:
            codes = list(map(translate, arguments))
            wanted = [*kinds, *kinds[-1:] * len(codes)]

            def call(frame: Frame) -> Value:
                values = [code(frame) for code in codes]
                if slow:
                    frame.meter.charge(sum(len(value) for value in values if isinstance(value, str)))
                try:
                    converted = [kind(value) for kind, value in zip(wanted, values, strict=False)]
                except ValueError:
                    return wrong(*values)
                try:
                    result = body(frame, *converted) if framed else body(*converted)
                except (ValueError, ArithmeticError):
                    return ERROR
                return _paid_for(result, frame, len(codes))

            return call

        FUNCTIONS[name.lower()] = Function(name, _counts(body, int(framed)), translate_call)
        return body

    return enter


def _paid_for(result: Value, frame: Frame, arguments: int) -> Value:
    steps = STEPS_PER_CALL + arguments
    if isinstance(result, str):
        check_length(len(result))
        steps += len(result) // CHARACTERS_PER_STEP
        if not result.isascii():
            result = os.fsdecode(os.fsencode(result))  # Stray bytes that were joined may now be a character.
    elif isinstance(result, list):
        steps += len(result)
    frame.meter.charge(steps)
    return result


def _counts(body: Callable[..., Any], skipped: int) -> range:
    named = body.__code__.co_argcount - skipped
    most = MAX_TOKENS if body.__code__.co_flags & CO_VARARGS else named
    return range(named - len(body.__defaults__ or ()), most + 1)

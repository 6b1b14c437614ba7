"""Functions over a list."""

from __future__ import annotations

import os
from functools import reduce

from roost.classad.ad import Ad
from roost.classad.functions.table import LIST, anything, function
from roost.classad.limits import CHARACTERS_PER_STEP
from roost.classad.operators import BINARY, COMPARISONS, ORDERINGS, mismatch
from roost.classad.values import ERROR, UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from roost.classad.frames import Frame
    from roost.classad.types import Value

OPERATOR_NAMES = {"is": "=?=", "isnt": "=!=", **{symbol: symbol for symbol in ORDERINGS}}


@function("size", anything)
def size(value: Value) -> Value:
    if isinstance(value, str):
        return len(os.fsencode(value))
    return len(value) if isinstance(value, (list, Ad)) else mismatch(value)


def _numbers(items: list[Value]) -> list[float]:
    numbers = [item for item in items if isinstance(item, (int, float))]
    if len(numbers) + items.count(UNDEFINED) < len(items):
        raise ValueError
    return numbers


@function("sum", LIST)
def total(items: list[Value]) -> Value:
    numbers: list[Value] = [*_numbers(items)]
    return reduce(BINARY["+"], numbers) if numbers else 0


@function("avg", LIST)
def average(items: list[Value]) -> Value:
    count = len(_numbers(items))
    return BINARY["/"](total(items), float(count)) if count else 0


def _extreme(pick: Callable[[list[float]], float]) -> Callable[[list[Value]], Value]:
    def extreme(items: list[Value]) -> Value:
        numbers = _numbers(items)
        if len(numbers) < 2:
            return numbers[0] if numbers else UNDEFINED
        return float(pick(numbers)) if float in map(type, numbers) else int(pick(numbers))

    return extreme


smallest = function("min", LIST)(_extreme(min))
largest = function("max", LIST)(_extreme(max))


def _compared(frame: Frame, items: list[Value], symbol: str, other: Value) -> Iterator[Value]:
    if isinstance(other, str):
        frame.meter.charge(len(items) * (len(other) // CHARACTERS_PER_STEP))
    compare = COMPARISONS[symbol]
    return (compare(item, other) for item in items)


def _has(frame: Frame, items: Value, symbol: str, wanted: Value) -> Value:
    if not isinstance(items, list):
        return mismatch(items)
    if isinstance(wanted, (list, Ad)):
        return ERROR
    return True in _compared(frame, items, symbol, wanted)


@function("member", anything, framed=True)
def member(frame: Frame, wanted: Value, items: Value) -> Value:
    if UNDEFINED in (wanted, items):
        return UNDEFINED
    return ERROR if wanted is ERROR else _has(frame, items, "==", wanted)


@function("identicalMember", anything, framed=True)
def identical_member(frame: Frame, wanted: Value, items: Value) -> Value:
    return _has(frame, items, "=?=", wanted)


def _quantifier(decisive: bool) -> Callable[[Frame, Value, Value, Value], Value]:
    def decide(frame: Frame, name: Value, items: Value, other: Value) -> Value:
        if not isinstance(name, str) or name not in OPERATOR_NAMES:
            return mismatch(name)
        if not isinstance(items, list):
            return mismatch(items)
        for verdict in _compared(frame, items, OPERATOR_NAMES[name], other):
            if verdict is ERROR:
                return ERROR
            if (verdict is True) == decisive:
                return decisive
        return not decisive

    return decide


function("anyCompare", anything, framed=True)(_quantifier(True))
function("allCompare", anything, framed=True)(_quantifier(False))

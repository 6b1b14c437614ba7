"""Functions that test a value's type, convert it, or calculate."""

from __future__ import annotations

import math
import re

from roost.classad.ad import Ad
from roost.classad.functions.table import NUMBER, always_error, anything, as_text, function
from roost.classad.operators import BINARY, mismatch
from roost.classad.values import ERROR, INT_MAX, INT_MIN, UNDEFINED, AbsTime, RelTime, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.classad.types import Value

TYPE_TESTS: dict[str, Callable[[Value], bool]] = {
    "isUndefined": lambda value: value is UNDEFINED,
    "isError": lambda value: value is ERROR,
    "isString": lambda value: isinstance(value, str),
    "isInteger": lambda value: type(value) is int,
    "isReal": lambda value: isinstance(value, float),
    "isBoolean": lambda value: isinstance(value, bool),
    "isList": lambda value: isinstance(value, list),
    "isClassAd": lambda value: isinstance(value, Ad),
    "isAbstime": lambda value: isinstance(value, AbsTime),
    "isReltime": lambda value: isinstance(value, RelTime),
}
for _name, _test in TYPE_TESTS.items():
    function(_name, anything)(_test)

# What C's strtod() reads from the start of a string.
_LEADING_NUMBER = (
    r"(?ai)\s*+([-+]?(?:(0x[\da-f]++(?:\.[\da-f]*+)?(?:p[-+]?\d++)?)|(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf|nan))"
)


def as_real(value: Value) -> float:
    """What `real()` makes of a value."""
    if isinstance(value, (int, float)):
        return float(value)
    if isinstance(value, (AbsTime, RelTime)):
        return float(value.seconds)
    if isinstance(value, str) and (match := re.match(_LEADING_NUMBER, value)):
        try:
            return float.fromhex(match[1]) if match[2] else float(match[1])
        except OverflowError:
            pass
    raise ValueError


def as_integer(value: Value) -> int:
    """What `int()` makes of a value."""
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str) and (match := re.fullmatch(r"(?a)\s*+([-+]?\d{1,19})\s*", value)):
        return _fitting(int(match[1]))  # Not by way of a real, which would lose the last digits.
    return _fitting(as_real(value))


def _fitting(number: float) -> int:
    if not INT_MIN <= number <= INT_MAX:
        raise ValueError
    return int(number)


function("int", as_integer)(anything)
function("real", as_real)(anything)
function("string", as_text)(anything)


@function("bool", anything)
def to_bool(value: Value) -> Value:
    if isinstance(value, str):
        return value.lower() == "true" if value.lower() in ("true", "false") else UNDEFINED
    if isinstance(value, RelTime):
        return abs(value.seconds) >= 1
    return value != 0 if isinstance(value, (int, float)) else mismatch(value)


def _rounding(to_whole: Callable[[float], int]) -> Callable[[Value], int]:
    return lambda value: value if type(value) is int else _fitting(to_whole(as_real(value)))


for _name, _to_whole in (("floor", math.floor), ("ceiling", math.ceil), ("ceil", math.ceil), ("round", round)):
    function(_name, anything)(_rounding(_to_whole))


@function("pow", anything)
def power(base: Value, exponent: Value) -> Value:
    if type(base) is int and type(exponent) is int and exponent >= 0:
        return wrap(pow(base, exponent, 2**64))
    x, y = as_real(base), as_real(exponent)
    try:
        return math.pow(x, y)
    except (ValueError, OverflowError):  # Python raises where C returns NaN or an infinity.
        if x < 0 and not y.is_integer():
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


@function("quantize", anything)
def quantize(amount: Value, step: Value) -> Value:
    """Round up to a multiple of `step`. With a list: to its first item that is enough, or a multiple of its last."""
    wanted = as_real(amount)
    if isinstance(step, list):
        for item in step:
            if as_real(item) >= wanted:
                return item
        step = step[-1] if step else 0
    size = as_real(step)
    if abs(size) <= 1e-8:
        return amount
    if type(amount) is int and type(step) is int:
        return BINARY["*"](-(-amount // step), step)
    count = wanted / size
    return (math.copysign(math.ceil(count), count) if math.isfinite(count) else count) * size


@function("random", NUMBER, wrong=always_error)
def random(limit: float = 1.0) -> Value:
    from random import random, randrange

    if limit <= 0:
        return ERROR
    return randrange(limit) if isinstance(limit, int) else random() * limit

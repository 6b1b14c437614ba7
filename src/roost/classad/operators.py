"""What the operators do to values.

All but `=?=` and `=!=` are strict: an `error` among the operands gives `error`, and otherwise an `undefined` gives
`undefined`. Booleans count as 0 and 1, integers wrap at 64 bits, and strings compare without regard to ASCII case.
The operators that may skip an operand (`&&`, `||`, `?:`) are the compiler's.
"""

from __future__ import annotations

import operator
import os

from roost.classad.ad import Ad
from roost.classad.values import ERROR, INT_MAX, UNDEFINED, AbsTime, RelTime, Special, moment_at, span_of, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roost.classad.types import Value

    Binary = Callable[[Value, Value], Value]

INFINITY = float("inf")


def mismatch(*operands: Value) -> Special:
    """The result of a strict operation on values that it has no meaning for."""
    return UNDEFINED if UNDEFINED in operands and ERROR not in operands else ERROR


def truth(value: Value) -> bool | Special:
    if isinstance(value, (int, float)):
        return value != 0
    return UNDEFINED if value is UNDEFINED else ERROR


def _comparison(test: Callable[[Any, Any], bool]) -> Binary:
    def compare(left: Value, right: Value) -> Value:
        if isinstance(left, str):
            if isinstance(right, str):
                if left.isascii() and right.isascii():
                    return test(left.lower(), right.lower())
                return test(os.fsencode(left).lower(), os.fsencode(right).lower())
        elif isinstance(left, (int, float)):
            if isinstance(right, (int, float)):
                return test(left, right) if type(left) is type(right) else test(float(left), float(right))
        elif isinstance(left, (AbsTime, RelTime)) and isinstance(right, type(left)):
            return test(left.seconds, right.seconds)
        return mismatch(left, right)

    return compare


def identical(left: Value, right: Value) -> Value:
    if isinstance(left, (list, Ad)):
        return ERROR if isinstance(right, list if isinstance(left, list) else Ad) else False
    return type(left) is type(right) and left == right


def _distinct(left: Value, right: Value) -> Value:
    same = identical(left, right)
    return ERROR if same is ERROR else not same


def _arithmetic(
    symbol: str, on_integers: Callable[[int, int], int], on_reals: Callable[[float, float], float] | None
) -> Binary:
    def calculate(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            try:
                return wrap(on_integers(left, right))
            except ZeroDivisionError:
                return ERROR
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            result = on_reals(left, right) if on_reals else INFINITY
            return ERROR if result == INFINITY else result  # HTCondor lets minus infinity and NaN through.
        return _time_arithmetic(symbol, left, right)

    return calculate


def _quotient(left: int, right: int) -> int:
    size = abs(left) // abs(right)
    return min(size, INT_MAX) if (left < 0) == (right < 0) else -size


def _remainder(left: int, right: int) -> int:
    size = abs(left) % abs(right)
    return -size if left < 0 else size


def _real_quotient(left: float, right: float) -> float:
    if right:
        return left / right
    return left * (-INFINITY if str(right).startswith("-") else INFINITY)


def _time_arithmetic(symbol: str, left: Value, right: Value) -> Value:
    if (symbol, type(right)) in (("+", AbsTime), ("*", RelTime)):
        left, right = right, left
    match left, symbol, right:
        case AbsTime() as moment, "+" | "-", RelTime(seconds=b):
            return moment_at(moment.seconds + int(b if symbol == "+" else -b), moment.offset)
        case (AbsTime(seconds=a), "-", AbsTime(seconds=b)) | (RelTime(seconds=a), "-", RelTime(seconds=b)):
            return span_of(a - b)
        case RelTime(seconds=a), "+", RelTime(seconds=b):
            return span_of(a + b)
        case RelTime(seconds=a), "*" | "/", int(b) | float(b) if not isinstance(b, bool):
            return span_of(a * b if symbol == "*" else _real_quotient(a, b))
    return mismatch(left, right)


def _bitwise(combine: Callable[[int, int], int]) -> Binary:
    def calculate(left: Value, right: Value) -> Value:
        if type(left) is int and type(right) is int:
            return wrap(combine(left, right))
        return mismatch(left, right)

    return calculate


def _negate(value: Value) -> Value:
    if type(value) is int:
        return wrap(-value)
    if isinstance(value, float):
        return -value
    return span_of(-value.seconds) if isinstance(value, RelTime) else mismatch(value)


def _not(value: Value) -> Value:
    verdict = truth(value)
    return not verdict if isinstance(verdict, bool) else verdict


ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
COMPARISONS: dict[str, Binary] = {
    **{symbol: _comparison(test) for symbol, test in ORDERINGS.items()},
    "=?=": identical,
    "=!=": _distinct,
}
BINARY: dict[str, Binary] = {
    **COMPARISONS,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", _quotient, _real_quotient),
    "%": _arithmetic("%", _remainder, None),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda bits, count: bits << count % 64),
    ">>": _bitwise(lambda bits, count: bits >> (count % 64 if bits >= 0 else min(max(count, 0), 64))),
    ">>>": _bitwise(lambda bits, count: bits % 2**64 >> count % 64),
}
UNARY: dict[str, Callable[[Value], Value]] = {
    "-": _negate,
    "+": lambda value: value if type(value) in (int, float, RelTime) else mismatch(value),
    "!": _not,
    "~": lambda value: ~value if type(value) is int else mismatch(value),
}

"""Turn a tree into closures, so that what can be decided from the text is decided once.

Each closure takes a frame and returns a value. The ones that matchmaking spends its time in (a name, a comparison,
`&&`) try the common case first and leave the rest to `frames` and `operators`.
"""

from __future__ import annotations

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
from roost.classad.frames import BoundAd, Frame
from roost.classad.limits import CHARACTERS_PER_STEP, LEVELS_PER_CONTAINER
from roost.classad.operators import BINARY, ORDERINGS, UNARY, mismatch, truth
from roost.classad.reach import SCOPES
from roost.classad.values import ERROR, UNDEFINED, WrittenList

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from roost.classad.types import Code, Value

NUMBERS = frozenset({int, float, bool})
SHORT = 4 * CHARACTERS_PER_STEP  # A string that is not worth charging for.


def translate(expr: Expr) -> Code:
    match expr:
        case Literal():
            return constant(expr.value)
        case Reference():
            return _reference(expr.key, Frame.read)
        case RootReference():
            return lambda frame: frame.root().select(expr.key)
        case Selection(children=(Reference(key=scope),)) if scope in SCOPES:
            return _scoped(scope, expr.key)
        case Record():
            ad = Ad(zip(expr.names, expr.children, strict=True))
            return lambda frame: BoundAd(frame.inner(ad))
        case Call():
            from roost.classad.functions import translate_call

            return translate_call(expr)

    parts = list(map(translate, expr.children))
    first = parts[0] if parts else constant(ERROR)
    match expr:
        case Parenthesized():
            return first
        case Selection():
            return lambda frame: _select(first(frame), expr.key, frame)
        case Subscript():
            return lambda frame: _subscript(first(frame), parts[1](frame))
        case Unary():
            apply = UNARY[expr.operator]
            return lambda frame: apply(first(frame))
        case Chain():
            return _chain(expr.operators, parts)
        case Conditional():
            return conditional(parts)
    assert isinstance(expr, ListOf)
    return _list(expr, parts)


def constant(value: Value) -> Code:
    return lambda frame: value


def _reference(name: str, search: Callable[[Frame, str], Value]) -> Code:
    def read(frame: Frame) -> Value:
        field = frame.scope.lookup(name)
        if field is None:
            return search(frame, name)
        if type(field) in NUMBERS or (type(field) is str and len(field) < SHORT):
            return field  # type: ignore[return-value]
        return frame.resolve(field)

    return read


def _scoped(scope: str, name: str) -> Code:
    def read(frame: Frame) -> Value:
        if scope != "target" and frame.find(scope):  # An ad may have an attribute named Root or Parent.
            return _select(frame.read(scope), name, frame)
        there = frame.named(scope)
        return UNDEFINED if there is None else there.select(name)

    def read_target(frame: Frame) -> Value:
        field = frame.target.lookup(name)
        if type(field) in NUMBERS or (type(field) is str and len(field) < SHORT):
            return field  # type: ignore[return-value]
        return read(frame) if field is None else frame.opposite().resolve(field)

    return {"my": _reference(name, Frame.select), "target": read_target}.get(scope, read)


def _select(base: Value, name: str, frame: Frame) -> Value:
    if isinstance(base, BoundAd):
        return base.frame.select(name)
    if isinstance(base, list):
        frame.meter.descend(LEVELS_PER_CONTAINER, len(base))
        items = [_select(item, name, frame) for item in base]
        frame.meter.depth -= LEVELS_PER_CONTAINER
        return items
    return mismatch(base)


def _subscript(base: Value, index: Value) -> Value:
    if isinstance(base, list) and type(index) is int:
        return base[index] if 0 <= index < len(base) else ERROR
    if isinstance(base, BoundAd) and isinstance(index, str):
        field = base.frame.scope.lookup(index.lower())
        return UNDEFINED if field is None else base.frame.resolve(field)
    return mismatch(base, index)


def _list(expr: ListOf, items: Sequence[Code]) -> Code:
    if all(isinstance(child, Literal) for child in expr.children):
        values = [child.value for child in expr.children if isinstance(child, Literal)]
        return lambda frame: values.copy()
    return lambda frame: WrittenList([item(frame) for item in items], expr)


def _chain(operators: Sequence[str], operands: Sequence[Code]) -> Code:
    symbol = operators[0]
    if symbol in ("&&", "||"):
        return _logical(symbol == "||", operands)
    if symbol == "?:":
        return _first_defined(operands)
    if len(operators) == 1:
        return _binary(symbol, *operands)
    first = operands[0]
    rest = [(BINARY[operator], operand) for operator, operand in zip(operators, operands[1:], strict=True)]

    def fold(frame: Frame) -> Value:
        value = first(frame)
        for apply, operand in rest:
            value = apply(value, operand(frame))
        return value

    return fold


def _binary(symbol: str, left: Code, right: Code) -> Code:
    apply = BINARY[symbol]
    if symbol not in ORDERINGS:
        return lambda frame: apply(left(frame), right(frame))
    test = ORDERINGS[symbol]

    def compare(frame: Frame) -> Value:
        a, b = left(frame), right(frame)
        return test(a, b) if type(a) is int and type(b) is int else apply(a, b)

    return compare


def _logical(decisive: bool, operands: Sequence[Code]) -> Code:
    """`||` stops at the first true and `&&` at the first false, even after an undefined. Both stop at an error."""
    neutral = not decisive

    def combine(frame: Frame) -> Value:
        result: Value = neutral
        for operand in operands:
            value = operand(frame)
            if value is neutral:
                continue
            if value is decisive:
                return decisive
            value = truth(value)
            if value is UNDEFINED:
                result = UNDEFINED
            elif value is not neutral:
                return value
        return result

    return combine


def _first_defined(choices: Sequence[Code]) -> Code:
    def choose(frame: Frame) -> Value:
        for choice in choices:
            if (value := choice(frame)) is not UNDEFINED:
                return value
        return UNDEFINED

    return choose


def conditional(parts: Sequence[Code]) -> Code:
    branches = list(zip(parts[:-1:2], parts[1::2], strict=True))
    otherwise = parts[-1]

    def choose(frame: Frame) -> Value:
        for test, result in branches:
            verdict = truth(test(frame))
            if verdict is not False:
                return result(frame) if verdict is True else verdict
        return otherwise(frame)

    return choose

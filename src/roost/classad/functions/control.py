"""Functions that decide whether, where or how often their arguments are evaluated."""

from __future__ import annotations

from roost.classad.compiler import conditional, constant, translate
from roost.classad.expr import ClassAdSyntaxError, Expr, Reference, Selection, parse
from roost.classad.frames import BoundAd, Frame
from roost.classad.functions.patterns import Searcher
from roost.classad.functions.table import always_error, as_text, form, function
from roost.classad.limits import CHARACTERS_PER_STEP
from roost.classad.operators import mismatch
from roost.classad.printer import unparse
from roost.classad.reach import reads
from roost.classad.values import ERROR, UNDEFINED, is_true

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.classad.types import Code, Value

    Definition = tuple[Value | Expr, Frame]

STEPS_PER_PARSED_CHARACTER = 8
STEPS_PER_WALKED_NODE = 4


@form("ifThenElse")
def if_then_else(test: Expr, then: Expr, otherwise: Expr) -> Code:
    return conditional([translate(test), translate(then), translate(otherwise)])


@form("debug")
def debug(expr: Expr) -> Code:
    return translate(expr)


@function("eval", as_text, wrong=always_error, framed=True)
def evaluate_text(frame: Frame, text: str) -> Value:
    frame.meter.charge(len(text) * STEPS_PER_PARSED_CHARACTER)
    try:
        return frame.resolve(parse(text))
    except ClassAdSyntaxError:
        return ERROR


def _definition(expr: Expr) -> Callable[[Frame], Definition | None]:
    """If `expr` names an attribute, return a closure that fetches that attribute without evaluating it."""
    if isinstance(expr, Reference):
        return lambda frame: frame.find_anywhere(expr.key)
    if isinstance(expr, Selection):
        base = translate(expr.children[0])
        return lambda frame: ad.frame.find(expr.key) if isinstance(ad := base(frame), BoundAd) else None
    return lambda frame: None


@form("unparse")
def unparse_attribute(attribute: Expr) -> Code:
    if not isinstance(attribute, (Reference, Selection)):
        return constant(ERROR)
    fetch = _definition(attribute)

    def write(frame: Frame) -> Value:
        found = fetch(frame)
        if found is None or (isinstance(attribute, Reference) and found[1] is not frame):
            return ""
        text = unparse(found[0])
        frame.meter.charge(len(text) if not isinstance(found[0], str) else len(text) // CHARACTERS_PER_STEP)
        return text

    return write


@form("unresolved")
def unresolved(attribute: Expr, pattern: Expr | None = None) -> Code:
    if not isinstance(attribute, (Reference, Selection)):
        return constant(ERROR)
    fetch = _definition(attribute)
    pattern_code = None if pattern is None else translate(pattern)

    def report(frame: Frame) -> Value:
        if (found := fetch(frame)) is None:
            return UNDEFINED
        names = _outside_names(*found)
        if pattern_code is None:
            return ",".join(names)
        text = pattern_code(frame)
        try:
            return any(map(Searcher(frame, text, "i").finds, names)) if isinstance(text, str) else ERROR
        except ValueError:
            return ERROR

    return report


def _outside_names(field: Value | Expr, frame: Frame) -> list[str]:
    """The names that an attribute needs from some other ad, directly or through other attributes."""
    outside: dict[str, str] = {}
    followed = set()
    pending = [field]
    while pending:
        if not isinstance(expr := pending.pop(), Expr):
            continue
        frame.meter.charge(expr.steps * STEPS_PER_WALKED_NODE)
        for scope, node in reads(expr, fallbacks=False):
            if (found := (frame.opposite() if scope == "target" else frame).find(node.key)) is None:
                outside.setdefault(node.key, node.name)
            elif scope != "target" and node.key not in followed:
                followed.add(node.key)
                pending.append(found[0])
    return [outside[key] for key in sorted(outside)]


def _as_top(frame: Frame) -> Frame:
    """The same place, but where a name that is not found is looked for in the target, as at the top of an ad."""
    return Frame(frame.scope, frame.target, frame.outer, frame.meter)


def _in_each(expr: Expr, contexts: Expr) -> Code:
    fetch, ads = _definition(expr), translate(contexts)

    def evaluate(frame: Frame) -> Value:
        found = fetch(frame)
        field = expr if found is None else found[0]
        items = ads(frame)
        if not isinstance(items, list):
            return mismatch(items)
        return [_as_top(item.frame).resolve(field) if isinstance(item, BoundAd) else mismatch(item) for item in items]

    return evaluate


form("evalInEachContext")(_in_each)


@form("countMatches")
def count_matches(expr: Expr, contexts: Expr) -> Code:
    evaluate = _in_each(expr, contexts)

    def count(frame: Frame) -> Value:
        results = evaluate(frame)
        if isinstance(results, list):
            return sum(map(is_true, results))
        return 0 if results is UNDEFINED else ERROR

    return count

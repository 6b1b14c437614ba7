"""`ClassAd` and `ExprTree`: Roost's own ads and expressions, with the Python values that the bindings give for them."""

from collections.abc import Iterator, Mapping, MutableMapping
from enum import IntEnum
from typing import Any

from roost.classad import ERROR, UNDEFINED, Ad, ClassAdSyntaxError, Expr, format_ad, is_true, parse, parse_ads, unparse
from roost.classad.expr import simplify
from roost.classad.formats import spelled_out
from roost.classad.wire import from_wire
from roost.condor.bindings.exceptions import ClassAdException


class Value(IntEnum):
    Error = 1
    Undefined = 2


class ExprTree:
    def __init__(self, expr: "str | ExprTree | Expr | None" = None) -> None:
        if isinstance(expr, ExprTree):
            expr = expr.tree
        try:
            self.tree: Expr = expr if isinstance(expr, Expr) else parse("undefined" if expr is None else expr)
        except ClassAdSyntaxError as error:
            raise ClassAdException(error.cause) from None

    def eval(self, scope: "ClassAd | None" = None, target: "ClassAd | None" = None) -> Any:
        return _python(self.tree.evaluate(*(None if it is None else it.fields for it in (scope, target))))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExprTree) and self.tree == other.tree

    def __hash__(self) -> int:
        return hash(self.tree)

    def __repr__(self) -> str:
        return unparse(self.tree)


class ClassAd(MutableMapping[str, Any]):
    def __init__(self, input: str | Mapping[str, Any] | None = None) -> None:
        self.fields = Ad()
        if not isinstance(input, str):
            self.update(input or {})
            return
        try:
            self.fields = next(iter(parse_ads(input)), Ad())
        except ClassAdSyntaxError as error:
            raise ClassAdException(error.cause) from None

    def __getitem__(self, name: str) -> Any:
        if name not in self.fields:
            raise KeyError(name)
        return _python(self.fields[name])

    def __setitem__(self, name: str, value: Any) -> None:
        self.fields[name] = _field(value)

    def __delitem__(self, name: str) -> None:
        del self.fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __repr__(self) -> str:
        return format_ad(self.fields, "new").rstrip("\n")

    def eval(self, attr: str) -> Any:
        return self.lookup(attr).eval(self)

    def lookup(self, attr: str) -> ExprTree:
        return ExprTree(unparse(self.fields[attr]))

    def matches(self, ad: "ClassAd") -> bool:
        """Whether this ad meets the other's Requirements."""
        return is_true(ad.fields.evaluate("Requirements", self.fields))

    def printOld(self) -> str:
        return format_ad(self.fields, "old")

    def printJson(self) -> str:
        return format_ad(self.fields, "json").rstrip("\n")

    formatOld = printOld
    formatJson = printJson


def from_row(row: Mapping[str, object]) -> ClassAd:
    """An ad as the server sends it."""
    ad = ClassAd()
    ad.fields = Ad((name, from_wire(field)) for name, field in row.items())
    return ad


def quote(text: str) -> str:
    return unparse(text)


def unquote(text: str) -> str:
    value = simplify(ExprTree(text).tree)
    if not isinstance(value, str):
        raise ClassAdException("this is not a string in quotes")
    return value


def _python(field: Any) -> Any:
    value = spelled_out(simplify(field) if isinstance(field, Expr) else field)
    if value is UNDEFINED or value is ERROR:
        return Value.Undefined if value is UNDEFINED else Value.Error
    if isinstance(value, list):
        return [_python(item) for item in value]
    if isinstance(value, Ad):
        nested = ClassAd()
        nested.fields = value
        return nested
    return value if isinstance(value, str | int | float) else ExprTree(unparse(value))


def _field(value: Any) -> Any:
    if value is None or isinstance(value, Value):
        return ERROR if value is Value.Error else UNDEFINED
    if isinstance(value, ExprTree):
        return simplify(value.tree)
    if isinstance(value, Mapping):
        return ClassAd(value).fields
    if isinstance(value, list | tuple):
        return [_field(item) for item in value]
    if not isinstance(value, str | int | float):
        raise TypeError(f"a ClassAd cannot hold a {type(value).__name__}")
    return int(value) if isinstance(value, IntEnum) else value

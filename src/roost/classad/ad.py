"""An ad: attributes by name, each a value or an expression. Names keep their case and are found in any case."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping

from roost.classad.expr import Expr, Reference, Selection
from roost.classad.values import UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from roost.classad.types import Scope, Value


class Ad(MutableMapping[str, "Value | Expr"]):
    __slots__ = ("_fields", "_names")

    def __init__(self, attributes: Mapping[str, Value | Expr] | Iterable[tuple[str, Value | Expr]] = ()) -> None:
        self._fields: dict[str, Value | Expr] = {}
        self._names: dict[str, str] = {}
        for name, field in attributes.items() if isinstance(attributes, Mapping) else attributes:
            self[name] = field

    def lookup(self, name: str) -> Value | Expr | None:
        return self._fields.get(name)

    def evaluate(self, name: str, target: Scope | None = None) -> Value:
        return evaluate_attribute(self, name, target)

    def copy(self) -> Ad:
        return Ad(self)

    def __getitem__(self, name: str) -> Value | Expr:
        return self._fields[name.lower()]

    def __setitem__(self, name: str, field: Value | Expr) -> None:
        key = name.lower()
        self._fields[key] = field
        self._names.setdefault(key, name)

    def __delitem__(self, name: str) -> None:
        del self._fields[name.lower()], self._names[name.lower()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.values())

    def __len__(self) -> int:
        return len(self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and self._fields == Ad(other)._fields

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"Ad({dict(self)!r})"


def evaluate_attribute(scope: Scope, name: str, target: Scope | None = None) -> Value:
    """Evaluate one of the scope's own attributes, which is undefined if the scope lacks it."""
    field = scope.lookup(name.lower())
    if isinstance(field, Expr):
        return field.evaluate(scope, target)
    if isinstance(field, list):  # It may hold expressions.
        return Selection(Reference("MY"), name).evaluate(scope, target)
    return UNDEFINED if field is None else field

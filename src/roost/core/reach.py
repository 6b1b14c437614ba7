"""Which attributes an expression can read, directly or through others. Two ads that agree on those need one answer."""

from collections.abc import Iterable

from msgspec import Struct

from roost.classad import Expr
from roost.classad.types import Scope, Value


class Reach(Struct):
    mine: dict[str, Value | Expr | None]  # With None for those that the ad lacks.
    theirs: set[str]  # What may be read from the other ad of a match.
    volatile: bool = False  # The clock or chance plays a part.


def reach(scope: Scope, names: Iterable[str]) -> Reach:
    """`names` are in lower case."""
    found = Reach({}, set())
    pending = list(names)
    while pending:
        name = pending.pop()
        if name in found.mine:
            continue
        value = found.mine[name] = scope.lookup(name)
        if isinstance(value, Expr):
            found.volatile |= value.volatile
            for where, other in value.references:
                if where != "target":
                    pending.append(other)
                if where == "target" or (where == "" and scope.lookup(other) is None):
                    found.theirs.add(other)
    return found

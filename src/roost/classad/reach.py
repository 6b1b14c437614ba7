"""Work out what an expression can read, so that its result can be kept until one of those things changes.

The answer may name too much, but never too little.
"""

from __future__ import annotations

from roost.classad.expr import Call, Expr, Named, Record, Reference, RootReference, Selection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SCOPES = {"my": "my", "self": "my", "root": "my", "toplevel": "my", "parent": "my", "target": "target"}
VOLATILE_FUNCTIONS = frozenset({"time", "random", "eval", "currenttime", "daytime", "timezoneoffset"})
NOW_BY_DEFAULT = frozenset({"formattime", "abstime"})


def survey(expr: Expr) -> tuple[frozenset[tuple[str, str]], bool]:
    """Return `Expr.references` and `Expr.volatile`."""
    references = frozenset((scope, node.key) for scope, node in reads(expr))
    # With a bare MY or TARGET, as in TARGET[name], which attribute is read is known only later.
    unforeseeable = any(name in ("currenttime", "my", "self", "target") for _, name in references)
    return references, unforeseeable or _calls_volatile(expr)


def reads(expr: Expr, *, fallbacks: bool = True) -> list[tuple[str, Named]]:
    """Each name that is read from an ad outside the expression, with its scope."""
    found: list[tuple[str, Named]] = []
    pending: list[tuple[Expr, tuple[frozenset[str], ...]]] = [(expr, ())]
    while pending:
        node, records = pending.pop()
        match node:
            case Reference() if not any(node.key in names for names in records):
                found.append(("", node))
            case RootReference():
                found.append(("my", node))
            case Selection(children=(Reference(key=key) as base,)) if key in SCOPES:
                found.append((SCOPES[key], node))
                if key in ("my", "target"):
                    continue
                found.append(("", base))  # An ad may have an attribute named Root or Parent.
            case Selection() if fallbacks:  # What a nested ad lacks is looked for in the ad around it.
                found += [(scope, node) for scope in _scopes_around(node)]
            case Record():
                records = (*records, frozenset(name.lower() for name in node.names))
        pending += [(child, records) for child in node.children]
    return found


def _scopes_around(selection: Expr) -> Iterator[str]:
    yield ""
    while selection.children:
        selection = selection.children[0]
    if isinstance(selection, Reference) and selection.key == "target":
        yield "target"


def _calls_volatile(expr: Expr) -> bool:
    if isinstance(expr, Call) and expr.key in VOLATILE_FUNCTIONS | (set() if expr.children else NOW_BY_DEFAULT):
        return True
    return any(map(_calls_volatile, expr.children))

"""Work out what an expression can read, so that its result can be kept until one of those things changes.

The answer may name too much, but never too little.
"""

from __future__ import annotations

from roost.classad.expr import Call, Expr, Record, Reference, RootReference, Selection

SCOPES = {"my": "my", "self": "my", "root": "my", "toplevel": "my", "parent": "my", "target": "target"}
VOLATILE_FUNCTIONS = frozenset({"time", "random", "eval", "currenttime", "daytime", "timezoneoffset", "unresolved"})
NOW_BY_DEFAULT = frozenset({"formattime", "abstime"})


def survey(expr: Expr) -> tuple[frozenset[tuple[str, str]], bool]:
    """Return `Expr.references` and `Expr.volatile`."""
    references = set()
    volatile = False
    pending: list[tuple[Expr, tuple[frozenset[str], ...]]] = [(expr, ())]
    while pending:
        node, records = pending.pop()
        match node:
            case Reference() if node.key in SCOPES:
                volatile = True  # As in TARGET[name]: which attribute is read is known only later.
            case Reference() if not any(node.key in names for names in records):
                references.add(("", node.key))
            case RootReference():
                references.add(("my", node.key))
            case Selection(children=(Reference(key=base),)) if base in SCOPES:
                references.add((SCOPES[base], node.key))
                continue
            case Selection():
                references.add(("", node.key))  # What a nested ad lacks is looked for in the ad around it.
                if _starts_at_target(node):
                    references.add(("target", node.key))
            case Call():
                volatile |= node.key in VOLATILE_FUNCTIONS or (node.key in NOW_BY_DEFAULT and not node.children)
            case Record():
                records = (*records, frozenset(name.lower() for name in node.names))
        pending += [(child, records) for child in node.children]
    return frozenset(references), volatile or any(name == "currenttime" for _, name in references)


def _starts_at_target(expr: Expr) -> bool:
    while expr.children:
        expr = expr.children[0]
    return isinstance(expr, Reference) and expr.key == "target"

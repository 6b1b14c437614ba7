"""ClassAds: the expression language in which jobs and machines describe themselves and each other.

Text becomes a tree (`lexer`, `parser`, `expr`), a tree becomes closures on its first evaluation (`compiler`), and
closures run in frames that hold the two ads and meter the work (`frames`). Values are plain Python (`values`, `ad`).

Every command imports this package, so each stage is loaded only when it is first used.
"""

from __future__ import annotations

from roost.classad.ad import Ad, evaluate_attribute
from roost.classad.expr import ClassAdSyntaxError, Expr, parse, simplify
from roost.classad.formats import format_ad, parse_ads
from roost.classad.printer import display, unparse
from roost.classad.values import ERROR, UNDEFINED, AbsTime, RelTime, is_true, set_clock

__all__ = [
    "ERROR",
    "UNDEFINED",
    "AbsTime",
    "Ad",
    "ClassAdSyntaxError",
    "Expr",
    "RelTime",
    "display",
    "evaluate_attribute",
    "format_ad",
    "is_true",
    "parse",
    "parse_ads",
    "set_clock",
    "simplify",
    "unparse",
]

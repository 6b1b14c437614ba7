"""Names for type annotations. This module loads `typing`, so import it only under `TYPE_CHECKING`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeAlias

from roost.classad.ad import Ad
from roost.classad.expr import Expr
from roost.classad.frames import Frame
from roost.classad.values import AbsTime, RelTime, Special

Value: TypeAlias = bool | int | float | str | list["Value"] | Ad | Special | AbsTime | RelTime
Code: TypeAlias = Callable[[Frame], Value]


class Scope(Protocol):
    """Anything whose attributes an expression can read."""

    def lookup(self, name: str, /) -> Value | Expr | None:
        """Return the attribute whose lower-case name is `name`, or None if there is none."""

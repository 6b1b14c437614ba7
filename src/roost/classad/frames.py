"""Where an expression runs: which ad a name is looked up in, and how much work is left.

Work is charged where a value is made or fetched, in proportion to its size. Each value is used once, by its parent in
the tree, so an operator or function that is linear in its arguments needs no accounting of its own.
"""

from __future__ import annotations

from roost.classad.ad import Ad
from roost.classad.effort import EFFORT
from roost.classad.expr import Expr
from roost.classad.limits import CHARACTERS_PER_STEP, MAX_DEPTH, MAX_STEPS
from roost.classad.values import ERROR, UNDEFINED, now

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.classad.types import Scope, Value

NOBODY = Ad()
STEPS_PER_ATTRIBUTE = 2


class OverLimit(Exception):
    """Ends the whole evaluation, so that `isError()` cannot be used to carry on."""


class Meter:
    __slots__ = ("active", "depth", "steps")

    active: set[tuple[int, int, int]]  # The attributes under evaluation, each with its two ads.
    depth: int
    steps: int

    def charge(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise OverLimit

    def descend(self, levels: int, steps: int) -> None:
        """The caller takes `levels` off `depth` again when it is done."""
        self.depth += levels
        self.steps += steps
        if self.depth > MAX_DEPTH or self.steps > MAX_STEPS:
            raise OverLimit


class Frame:
    """`scope` is the ad that the running expression belongs to. If that ad is nested, `outer` is the one around it."""

    __slots__ = ("meter", "outer", "scope", "target")
    falls_back_on_target = True

    def __init__(self, scope: Scope, target: Scope, outer: Frame | None, meter: Meter) -> None:
        self.scope = scope
        self.target = target
        self.outer = outer
        self.meter = meter

    def inner(self, scope: Scope) -> Frame:
        return NestedFrame(scope, self.target, self, self.meter)

    def root(self) -> Frame:
        frame = self
        while frame.outer is not None:
            self.meter.charge(1)
            frame = frame.outer
        return frame

    def opposite(self) -> Frame:
        """The target's side of the match, where MY and TARGET have changed places."""
        return Frame(self.target, self.root().scope, None, self.meter)

    def named(self, name: str) -> Frame | None:
        """The frame that a name such as MY or TARGET stands for."""
        match name:
            case "my" | "self":
                return self
            case "target" if self.target is not NOBODY:
                return self.opposite()
            case "parent":
                return self.outer
            case "root" | "toplevel":
                return self.root()
        return None

    def find(self, name: str) -> tuple[Value | Expr, Frame] | None:
        """Look in this ad and in those around it. Return the attribute, and the frame that it belongs to."""
        frame: Frame | None = self
        while frame is not None:
            if (field := frame.scope.lookup(name)) is not None:
                return field, frame
            self.meter.charge(1)
            frame = frame.outer
        return None

    def select(self, name: str) -> Value:
        """The value of `MY.name`."""
        if found := self.find(name):
            return found[1].resolve(found[0])
        return self._built_in(name)

    def find_anywhere(self, name: str) -> tuple[Value | Expr, Frame] | None:
        """Like `find`, and then look in the target."""
        found = self.find(name)
        if found is None and self.falls_back_on_target and (field := self.target.lookup(name)) is not None:
            return field, self.opposite()
        return found

    def read(self, name: str) -> Value:
        """The value of a name that is written without a scope."""
        found = self.find_anywhere(name)
        return found[1].resolve(found[0]) if found else self._built_in(name)

    def _built_in(self, name: str) -> Value:
        if name == "currenttime":
            return now()
        frame = self.named(name)
        return UNDEFINED if frame is None else BoundAd(frame)

    def resolve(self, field: Value | Expr) -> Value:
        """The value of an attribute of this frame's ad."""
        meter = self.meter
        if isinstance(field, Expr):
            key = id(field), id(self.scope), id(self.target)
            if key in meter.active:
                return UNDEFINED  # It is defined in terms of itself.
            meter.active.add(key)
            meter.descend(field.height + 1, field.steps + STEPS_PER_ATTRIBUTE)
            value = field.code()(self)
            meter.depth -= field.height + 1
            meter.active.remove(key)
            return value
        if isinstance(field, str):
            meter.charge(len(field) // CHARACTERS_PER_STEP)
        elif isinstance(field, list):
            meter.charge(len(field))
            return list(map(self.resolve, field))
        elif isinstance(field, Ad):
            return BoundAd(self.inner(field))
        return field


class NestedFrame(Frame):
    __slots__ = ()
    falls_back_on_target = False


class BoundAd(Ad):
    """An ad as the value of an expression. It remembers where it stood, because its attributes may refer outwards."""

    __slots__ = ("frame",)

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame.scope if isinstance(frame.scope, Ad) else ())
        self.frame = frame
        frame.meter.charge(_steps(self))


def _steps(field: Value | Expr) -> int:
    if isinstance(field, Expr):
        return field.steps
    if isinstance(field, Ad):
        return 4 + 4 * len(field) + sum(map(_steps, [*field, *field.values()]))
    if isinstance(field, list):
        return 1 + sum(map(_steps, field))
    return 1 + len(field) // CHARACTERS_PER_STEP if isinstance(field, str) else 1


def runner(expr: Expr) -> Callable[[Scope | None, Scope | None], Value]:
    """Return the function behind `Expr.evaluate`."""
    code, steps, height = expr.code(), expr.steps, expr.height

    def run(my: Scope | None, target: Scope | None) -> Value:
        if EFFORT.spent > EFFORT.ceiling:
            return ERROR
        meter = Meter()
        meter.steps = steps
        meter.depth = height
        meter.active = set()
        try:
            return code(Frame(NOBODY if my is None else my, NOBODY if target is None else target, None, meter))
        except (OverLimit, RecursionError):  # A caller's stack may have been deep already.
            meter.steps = MAX_STEPS
            return ERROR
        finally:
            EFFORT.spent += meter.steps

    return run

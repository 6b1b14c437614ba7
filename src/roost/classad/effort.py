"""The work of many evaluations together.

Each evaluation has its own limit, but a request may cause any number of them: one for each column, clause, job or
machine. So their steps are added up here, for whoever must bound the sum or spread it over time.
"""

from __future__ import annotations


class Effort:
    """`spent` only grows. Once it passes `ceiling`, evaluations give `error` at once."""

    __slots__ = ("ceiling", "spent")

    def __init__(self) -> None:
        self.spent = 0
        self.ceiling = float("inf")

    @property
    def is_used_up(self) -> bool:
        return self.spent > self.ceiling


EFFORT = Effort()


class Allowance:
    """Evaluations within `with Allowance(steps)` share that many. Nothing inside may give way to other work.

    One that is inside another is not cut short by it, so a result that is kept does not depend on who asked first.
    """

    __slots__ = ("_outer", "_steps")

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def __enter__(self) -> None:
        self._outer, EFFORT.ceiling = EFFORT.ceiling, EFFORT.spent + self._steps

    def __exit__(self, *exception: object) -> None:
        EFFORT.ceiling = self._outer

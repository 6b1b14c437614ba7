"""Ads as commands see them, and the rows that are cut from them."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from roost.classad import UNDEFINED, ClassAdSyntaxError, Expr, is_true, parse
from roost.classad.effort import Allowance
from roost.classad.expr import Reference
from roost.classad.types import Scope, Value
from roost.classad.wire import to_wire
from roost.core import rights
from roost.core.ad import JobAd
from roost.core.description import Dependency
from roost.core.job import Job
from roost.core.pool import Caller
from roost.errors import RefusedError
from roost.protocol.limits import MAX_ROW_STEPS
from roost.scheduling.explanation import why_waiting
from roost.scheduling.reasons import Reason
from roost.server.engine import Engine

MEASURED_WITHIN_S = 20  # Keepers report on a running task more often than this.
LONGEST_FREE = 256  # A longer text counts against its row's allowance.

# What a view adds that may differ between jobs with the same attributes.
PARTICULAR = frozenset({"waitingfor", "waitreason", "dependents"})
# All that it adds, changes or hides.
_SPECIAL = PARTICULAR.union(
    ("servertime", "runtime", "dependson", "expecteddependencies", "faileddependency"), rights.PRIVATE
)


class Listable(Scope, Protocol):
    def items(self) -> Iterator[tuple[str, Value | Expr]]: ...


class JobView:
    """A job's ad as one caller sees it, with the attributes that take the rest of the pool to work out.

    Constraints and columns are evaluated in the view, so what it hides cannot be probed either.
    """

    __slots__ = ("_ad", "_caller", "_engine", "_why")

    def __init__(self, engine: Engine, caller: Caller, job: Job) -> None:
        self._engine = engine
        self._caller = caller
        self._ad = JobAd(job)
        self._why: Reason | None = None

    def lookup(self, name: str) -> Value | Expr | None:
        if name not in _SPECIAL:
            return self._ad.lookup(name)
        job, pool = self._ad.job, self._engine.pool
        match name:
            case "servertime":
                return int(time.time())
            case "runtime" if job.attempt and job.attempt.started and job.attempt.live:
                elapsed_s = max(0.0, time.time() - job.attempt.started.at)
                measured_s = job.last.usage.wall_s if job.last else 0  # This leaves out time spent frozen or asleep.
                return min(elapsed_s, measured_s + MEASURED_WITHIN_S) if measured_s else elapsed_s
            case "waitingfor" | "waitreason":
                self._why = self._why or why_waiting(self._engine.scheduler, job, time.time())
                if self._why is None:
                    return None
                return self._why.text if name == "waitreason" else self._why.kind
            case "dependson":
                return [self._entry(it) for it in job.submission.progress.waits_on if not it.met] or None
            case "dependents":
                cluster = job.submission.cluster
                waiters = (pool.submissions.get(it) for it in sorted(pool.dependents.get(cluster, ())))
                return [
                    self._entry(Dependency(it.until, waiter.cluster))
                    for waiter in waiters
                    for it in (waiter.progress.waits_on if waiter else ())
                    if waiter and it.cluster == cluster and it.index in (None, job.index) and not it.met
                ] or None
            case "expecteddependencies":
                return job.submission.progress.expected or None
            case "faileddependency":
                return None if job.failed_dependency is None else self._entry(job.failed_dependency)
        return None if self.hides(name) else self._ad.lookup(name)

    def hides(self, name: str) -> bool:
        return name in rights.PRIVATE and not rights.may_act_as_owner(self._engine.pool, self._caller, self._ad.job)

    def items(self) -> Iterator[tuple[str, Value | Expr]]:
        yield from (item for item in self._ad.items() if not self.hides(item[0].lower()))
        for name in ("ServerTime", "DependsOn", "Dependents", "ExpectedDependencies", "FailedDependency"):
            if (value := self.lookup(name.lower())) is not None:
                yield name, value

    def _entry(self, dependency: Dependency) -> Value:
        other = self._engine.store.history.submission(dependency.cluster)
        is_array = other is not None and JobAd(other.newborn(0)).flag("IsArray")
        numbers: list[Value] = [UNDEFINED if it is None else it for it in (dependency.index, dependency.count)]
        return [dependency.until, dependency.cluster, *numbers, is_array]


def expression(text: str) -> Expr:
    try:
        return parse(text)
    except ClassAdSyntaxError as error:
        raise RefusedError("invalid", error.cause) from None


def test_of(text: str | None) -> Callable[[Scope], bool]:
    if text is None:
        return lambda _: True
    test = expression(text)
    return lambda ad: is_true(test.evaluate(ad))


def projection(show: list[str] | None, raw: bool) -> Callable[[Listable], object]:
    if show is None:
        return lambda ad: wire_ad(ad.items())
    if raw:
        wanted = {name.lower(): name for name in show}

        def cut(ad: Listable) -> object:
            spelling = wanted | {name.lower(): name for name, _ in ad.items() if name.lower() in wanted}
            return wire_ad((name, value) for key, name in spelling.items() if (value := ad.lookup(key)) is not None)

        return cut
    columns = [_column(expression(text)) for text in show]

    def evaluated(ad: Listable) -> object:
        with Allowance(MAX_ROW_STEPS):
            return [column(ad) for column in columns]

    return evaluated


def _column(column: Expr) -> Callable[[Scope], object]:
    """Most columns only name an attribute, and most attributes are literals, which need no evaluation."""
    if not (isinstance(column, Reference) and column.evaluate() is UNDEFINED):  # MY, say, means something by itself.
        return lambda ad: to_wire(column.evaluate(ad))
    key = column.key

    def read(ad: Scope) -> object:
        value = ad.lookup(key)
        if value is None or type(value) is int or (type(value) is str and len(value) <= LONGEST_FREE):
            return value
        return to_wire(column.evaluate(ad))

    return read


def wire_ad(items: Iterable[tuple[str, Value | Expr]]) -> dict[str, object]:
    return {name: to_wire(value) for name, value in items}

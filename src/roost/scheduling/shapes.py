"""Jobs that matching cannot tell apart share a shape, and a shape is matched once for each kind of machine.

A shape is the values of the attributes that matching can reach, from the job's expressions and from the machines'.
So the cost of a million waiting jobs is that of their few shapes.
"""

from collections.abc import Hashable, Iterable

from roost.classad import Ad, Expr, unparse
from roost.classad.types import Value
from roost.core.ad import JobAd
from roost.core.attempts import PARALLEL_UNIVERSE
from roost.core.machine import Node, Slot
from roost.core.reach import Reach, reach
from roost.scheduling import matching
from roost.scheduling.matching import Fit, Obstacle

FICKLE_S = 1.0  # How long a verdict lasts if it read the clock or a machine's load.


class Machines:
    """The slots of the pool at one moment, and what their expressions read from jobs."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.slots = [slot for node in sorted(nodes, key=lambda node: node.name) for slot in node.slots]
        expressions = {value for it in self.slots for _, value in it.attributes.values() if isinstance(value, Expr)}
        self.reads = frozenset(name for it in expressions for where, name in it.references if where != "my")
        self.ranked = [slot for slot in self.slots if isinstance(slot.lookup("rank"), Expr)]


class Want:
    """One chunk of a shape, and the verdict of each slot on it."""

    __slots__ = ("count", "fits", "lines", "obstacles")

    def __init__(self, count: int, lines: int | None) -> None:
        self.count = count
        self.lines = lines  # In the node file, if not one for each core.
        self.fits: dict[Slot, Fit] = {}  # Best first.
        self.obstacles: dict[Slot, Obstacle] = {}


class Shape:
    def __init__(self, ad: JobAd, reached: Reach) -> None:
        universe = ad.integer("JobUniverse")
        self.reached = reached
        self.slotless = universe in matching.SLOTLESS_UNIVERSES
        self.everywhere = universe == PARALLEL_UNIVERSE
        self.placement = ad.text("Placement", "free").lower()
        self.exclusive = ad.flag("Exclusive")
        self.wants: list[Want] = []
        self.expires_at: float | None = None
        self._machines: Machines | None = None

    @property
    def is_single(self) -> bool:
        return len(self.wants) == 1 and self.wants[0].count == 1

    @property
    def is_hopeless(self) -> bool:
        """No machine that the pool has will do, however long the job waits."""
        return not self.slotless and not all(want.fits for want in self.wants)

    def is_stale(self, machines: Machines, now: float) -> bool:
        return machines is not self._machines or (self.expires_at is not None and now >= self.expires_at)

    def match(self, ad: JobAd, machines: Machines, now: float) -> None:
        """Judge every slot, with `ad` standing for all jobs of the shape."""
        self._machines, self.wants = machines, []
        fickle = self.reached.volatile
        kinds: dict[Slot, Hashable] = {}
        for slot in () if self.slotless else machines.slots:
            theirs = reach(slot, (*matching.SLOT_ROOTS, *self.reached.theirs))
            fickle = fickle or theirs.volatile or not slot.node.readings.keys().isdisjoint(theirs.mine)
            kinds[slot] = (key_of(theirs), tuple(slot.total.items()))
        self.expires_at = now + FICKLE_S if fickle else None

        for chunk in matching.chunks_of(ad):
            want = Want(chunk.count, chunk.amount("Tasks", 0) or None) if chunk else Want(1, None)
            verdicts: dict[Hashable, Fit | Obstacle] = {}
            fits = []
            for slot, kind in kinds.items():
                verdict = verdicts.get(kind) or verdicts.setdefault(kind, matching.assess(ad, chunk, slot))
                if isinstance(verdict, Fit):
                    fits.append((slot, verdict))
                else:
                    want.obstacles[slot] = verdict
            want.fits = dict(sorted(fits, key=lambda item: (-item[1].rank, -item[1].welcome)))
            self.wants.append(want)


def reached_by_matching(ad: JobAd, machines: Machines) -> Reach:
    return reach(ad, (*matching.roots(ad), *machines.reads))


def key_of(reached: Reach) -> Hashable:
    return frozenset((name, _frozen(value)) for name, value in reached.mine.items() if value is not None)


def _frozen(value: Value | Expr) -> Hashable:
    return (type(value).__name__, unparse(value) if isinstance(value, list | Ad) else value)

"""Jobs that matching cannot tell apart share a shape, and a shape is matched once for each kind of machine.

A shape is the values of the attributes that matching can reach, from the job's expressions and from the machines'.
So the cost of a million waiting jobs is that of their few shapes.
"""

from collections.abc import Callable, Collection, Hashable, Iterable

from msgspec.structs import replace

from roost.classad import Ad, Expr, unparse
from roost.classad.effort import EFFORT, Allowance
from roost.classad.types import Value
from roost.core.ad import Chunk, JobAd
from roost.core.attempts import PARALLEL_UNIVERSE
from roost.core.input_limits import MAX_VERDICT_STEPS
from roost.core.machine import Node, Slot
from roost.core.reach import Reach, reach
from roost.scheduling import matching
from roost.scheduling.barriers import Barrier, Barriers
from roost.scheduling.matching import Fit, Obstacle
from roost.scheduling.pacing import Work

FICKLE_S = 1.0  # How long a verdict lasts if it read the clock or a machine's load.
STEPS_PER_VERDICT = 40  # What it costs to look at a slot, or to judge one, besides evaluation.


class Machines:
    """The slots of the pool at one moment, and what their expressions read from jobs."""

    def __init__(self, nodes: Collection[Node]) -> None:
        self.barriers = Barriers(nodes)
        self.slots = [slot for node in sorted(nodes, key=lambda node: node.name) for slot in node.slots]
        expressions = {expression for slot in self.slots for expression in slot.expressions}
        self.reads = frozenset(name for it in expressions for where, name in it.references if where != "my")
        self.meaning = (self.reads, self.barriers.borders)  # Shapes made under another cannot be compared.
        self.ranked = [slot for slot in self.slots if slot.expressions and isinstance(slot.lookup("rank"), Expr)]


class Want:
    """One chunk of a shape, and the verdict of each slot on it."""

    __slots__ = ("_places", "count", "fits", "lines", "obstacles")

    def __init__(self, chunk: Chunk | None, verdicts: dict[Slot, Fit | Obstacle]) -> None:
        self.count = chunk.count if chunk else 1
        self.lines = chunk.amount("Tasks", 0) if chunk else 0  # In the node file, if not one for each core.
        fits = [(slot, it) for slot, it in verdicts.items() if isinstance(it, Fit)]
        # Other things being equal, the cores beside a GPU are taken last.
        self.fits = dict(sorted(fits, key=lambda it: (-it[1].rank, -it[1].welcome, it[0].total["gpus"] > 0)))
        self.obstacles = {slot: it for slot, it in verdicts.items() if not isinstance(it, Fit)}
        self._places = {slot: place for place, slot in enumerate(self.fits)}

    def best_first(self, among: Collection[Slot]) -> Iterable[Slot]:
        """In a nearly full pool it is quicker to sort the few slots with room than to pass all the others."""
        if len(among) * 8 < len(self.fits):
            return sorted((slot for slot in among if slot in self.fits), key=self._places.__getitem__)
        return filter(among.__contains__, self.fits)


class Shape:
    def __init__(self, ad: JobAd, reached: Reach) -> None:
        universe = ad.integer("JobUniverse")
        self.reached = reached
        self.slotless = universe in matching.SLOTLESS_UNIVERSES
        self.everywhere = universe == PARALLEL_UNIVERSE
        self.placement = ad.text("Placement", "free").lower()
        self.exclusive = ad.flag("Exclusive")
        self.wants: list[Want] = []
        self.barrier: Barrier | None = None  # For a slotless job: on its submit node.
        self._verdicts: list[dict[Slot, Fit | Obstacle]] = []  # For each want, as they are before barriers.
        self.expires_at: float | None = None
        self._machines: Machines | None = None
        self._judging: Work | None = None
        self._is_fickle = False

    @property
    def is_being_matched(self) -> bool:
        """Meanwhile it fits nowhere."""
        return self._judging is not None

    @property
    def is_single(self) -> bool:
        return len(self.wants) == 1 and self.wants[0].count == 1

    @property
    def is_hopeless(self) -> bool:
        """No machine that the pool has will do, however long the job waits."""
        return self.barrier is not None if self.slotless else not all(want.fits for want in self.wants)

    def is_stale(self, machines: Machines, now: float) -> bool:
        return machines is not self._machines or (self.expires_at is not None and now >= self.expires_at)

    def match(self, ad: JobAd, machines: Machines, now: float, advance: Callable[[Work], bool]) -> None:
        """Judge every slot, with `ad` standing for all jobs of the shape, or go on with that for as long as `advance`
        will. A lasting verdict is not sought again."""
        while self.is_stale(machines, now):  # Twice, if the machines have changed since it began.
            if self._judging is None:
                lasting = self._verdicts if self.expires_at is None else []
                self._judging = self._judge(JobAd(replace(ad.job)), machines, lasting)
                self.wants, self._machines, self.expires_at = [Want(None, {})], None, None
            if not advance(self._judging):
                return
            self._judging, self.expires_at = None, now + FICKLE_S if self._is_fickle else None

    def _judge(self, ad: JobAd, machines: Machines, lasting: list[dict[Slot, Fit | Obstacle]]) -> Work:
        with Allowance(MAX_VERDICT_STEPS):
            chunks = matching.chunks_of(ad)
        known = lasting or [{} for _ in chunks]
        slots = [] if self.slotless else machines.slots
        fickle = self.reached.volatile
        by_kind: dict[Hashable, list[Fit | Obstacle]] = {}
        for slot in (slot for slot in slots if slot not in known[0]):
            theirs = reach(slot, (*matching.SLOT_ROOTS, *self.reached.theirs))
            fickle = fickle or theirs.volatile or not slot.node.readings.keys().isdisjoint(theirs.mine)
            kind = (key_of(theirs), tuple(slot.total.items()), slot if slot.cards else None)
            if kind not in by_kind:
                by_kind[kind] = []
                for chunk in chunks:
                    with Allowance(MAX_VERDICT_STEPS):
                        by_kind[kind].append(matching.assess(ad, chunk, slot))
                    EFFORT.spent += STEPS_PER_VERDICT
                    yield
            for verdicts, verdict in zip(known, by_kind[kind], strict=True):
                verdicts[slot] = verdict
            EFFORT.spent += STEPS_PER_VERDICT
            yield
        self._verdicts = [{slot: it[slot] for slot in slots} for it in known]
        with Allowance(MAX_VERDICT_STEPS):
            barred = machines.barriers.against(ad)
            self.wants = [Want(chunk, _behind(barred, it)) for chunk, it in zip(chunks, self._verdicts, strict=True)]
        if self.slotless:
            self.barrier = next((it for node, it in barred.items() if node.name == ad.job.submission.origin.node), None)
        EFFORT.spent += len(chunks) * len(slots)
        self._machines, self._is_fickle = machines, fickle


def _behind(barred: dict[Node, Barrier], verdicts: dict[Slot, Fit | Obstacle]) -> dict[Slot, Fit | Obstacle]:
    """A barrier is the reason only where nothing else is."""
    if not barred:
        return verdicts
    return {slot: barred.get(slot.node, it) if isinstance(it, Fit) else it for slot, it in verdicts.items()}


def reached_by_matching(ad: JobAd, machines: Machines) -> Reach:
    reached = reach(ad, (*matching.roots(ad), *machines.reads))
    if region := machines.barriers.region(ad):
        reached.mine.setdefault("iwd", region)  # Not the folder itself, or each would make a shape.
    return reached


def key_of(reached: Reach) -> Hashable:
    return frozenset((name, _frozen(value)) for name, value in reached.mine.items() if value is not None)


def _frozen(value: Value | Expr) -> Hashable:
    return (type(value).__name__, unparse(value) if isinstance(value, list | Ad) else value)

"""A submission that is costly to schedule delays only itself.

Its expressions may be slow, or each of its million jobs may ask for something different. So the work done for each
submission is counted in steps, and one that has had a whole turn rests. The rest is long enough to leave most of the
server's time to others, however many such submissions there are.
"""

from collections.abc import Iterator

from roost.classad.effort import EFFORT
from roost.classad.limits import STEPS_PER_SECOND
from roost.core.input_limits import MAX_TURN_STEPS

REST_FACTOR = 3

Work = Iterator[None]  # It may be put aside wherever it yields.


class Pacer:
    def __init__(self) -> None:
        self.resting: dict[int, float] = {}  # Until when, by cluster.
        self._spent: dict[int, int] = {}  # In this round.

    def begin_round(self, now: float) -> None:
        self._spent.clear()
        if self.resting:
            self.resting = {cluster: until for cluster, until in self.resting.items() if until > now}

    def advance(self, cluster: int, work: Work, now: float) -> bool:
        """Do what the submission's turn has room for. True if that was all of it."""
        if cluster in self.resting:
            return False
        began = EFFORT.spent - self._spent.get(cluster, 0)
        is_done = _advance(work, began + MAX_TURN_STEPS)
        spent = self._spent[cluster] = EFFORT.spent - began
        if spent > MAX_TURN_STEPS:
            self.resting[cluster] = now + REST_FACTOR * (len(self.resting) + 1) * spent / STEPS_PER_SECOND
        return is_done


def one_turn(work: Work) -> bool:
    """For a request, which gives way to others by itself. True if that was all of the work."""
    return _advance(work, EFFORT.spent + MAX_TURN_STEPS)


def _advance(work: Work, until_spent: int) -> bool:
    return all(EFFORT.spent <= until_spent for _ in work)

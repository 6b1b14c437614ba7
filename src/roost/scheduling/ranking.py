"""Whose turn it is. Of two waiting jobs, the first of these in which they differ decides:

1. the higher priority of their queues;
2. asking for a GPU, since that job has few machines to choose from and an idle card is dear;
3. the fair-share standing of their accounts;
4. the higher priority of the jobs themselves, and then their place in the queue.
"""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush, heapreplace

from roost.core import charging
from roost.core.accounts import Standing
from roost.core.machine import Lane
from roost.core.pool import Pool
from roost.scheduling.lines import Entry, Line, Party, Turn

Rank = tuple[int, bool, list[Standing], Turn]  # Lowest first.


def rank_of(pool: Pool, line: Line, turn: Turn, now: float, once_free: Lane | None = None) -> Rank:
    standings = charging.standings(pool, line.claim, now, once_free)
    return -pool.ledger.queues[line.queue].priority, not line.wants_gpu, standings, turn


class Contest:
    """Yields the fronts of lines, best first, as the ranks change with every job that starts.

    A party's lines rise and fall together, so only its best is ranked against the other parties'.
    """

    def __init__(self, pool: Pool, fronts: Iterable[Entry], now: float) -> None:
        self._pool, self._now = pool, now
        self._parties: dict[Party, list[Entry]] = {}
        for front in fronts:
            self.enter(front)

    def enter(self, front: Entry) -> None:
        """During the contest, only for the line whose front was yielded last."""
        heappush(self._parties.setdefault(front.line.party, []), front)

    def __iter__(self) -> Iterator[Entry]:
        parties = list(self._parties.values())
        if len(parties) > 1:
            ranked = [(self._rank(party), party) for party in parties]
            heapify(ranked)
            while len(ranked) > 1:
                known, party = ranked[0]
                if not party:
                    heappop(ranked)
                elif (rank := self._rank(party)) > known:
                    heapreplace(ranked, (rank, party))
                else:
                    yield heappop(party)
            parties = [ranked[0][1]]
        for party in parties:
            while party:
                yield heappop(party)

    def _rank(self, party: list[Entry]) -> Rank:
        return rank_of(self._pool, party[0].line, party[0].turn, self._now)

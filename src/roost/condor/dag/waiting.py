"""Nodes that are ready, in the order in which they are to be submitted, within the limits of their categories."""

from __future__ import annotations

from collections import Counter
from heapq import heappop, heappush
from itertools import count

from roost.condor.dag.graph import Node

Entry = tuple[int, int, Node]


class Waiting:
    def __init__(self, limits: dict[str, int], *, depth_first: bool) -> None:
        self.submitted = 0  # Nodes with jobs in the queue.
        self._limits = limits
        self._order = count(0, -1 if depth_first else 1)
        self._ready: list[Entry] = []
        self._parked: dict[str, list[Entry]] = {}  # By category, while that is full.
        self._in_use: Counter[str] = Counter()

    def add(self, node: Node) -> None:
        heappush(self._ready, (-node.priority, next(self._order), node))

    def first(self) -> Node | None:
        """It stays first until it is `drop`ped."""
        while self._ready:
            node = self._ready[0][2]
            if node.category not in self._limits or self._in_use[node.category] < self._limits[node.category]:
                return node
            heappush(self._parked.setdefault(node.category, []), heappop(self._ready))
        return None

    def drop(self) -> None:
        self._unpark(heappop(self._ready)[2].category)  # It may turn out not to take the room that it had.

    def entered(self, node: Node) -> None:
        self.submitted += 1
        self._in_use[node.category] += 1

    def left(self, node: Node) -> None:
        self.submitted -= 1
        self._in_use[node.category] -= 1
        self._unpark(node.category)

    def clear(self) -> None:
        self._ready, self._parked = [], {}

    def _unpark(self, category: str) -> None:
        if parked := self._parked.get(category):
            heappush(self._ready, heappop(parked))

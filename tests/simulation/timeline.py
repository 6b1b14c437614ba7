"""Pretend time, and the two things that exist in it: processes, which can die or freeze, and pipes between them.

All that happens is a callback in one queue, ordered by true time. Nothing else decides an order, so a seed repeats.
"""

from collections import deque
from heapq import heappop, heappush
from itertools import count

EPOCH = 1_800_000_000.0
INSTANT_S = 1e-6  # No wait is shorter, so that whoever waits for a time wakes just after it.


class Timeline:
    def __init__(self):
        self.now = 0.0  # True time, which is also every machine's monotonic clock.
        self.process = Process(self, Host())  # The one that is running.
        self.tracing = False
        self._queue = []
        self._order = count()

    def date(self):
        """As the machine of the running process has it."""
        return EPOCH + self.now + self.process.host.clock_error_s

    def schedule(self, at, process, callback, arguments):
        heappush(self._queue, (at, next(self._order), process, callback, arguments))

    def run_for(self, seconds):
        end, queue = self.now + seconds, self._queue
        while queue and queue[0][0] <= end:
            self.now, _, process, callback, arguments = heappop(queue)
            if process.alive and process.frozen_until > self.now:
                self.schedule(process.frozen_until, process, callback, arguments)
            elif process.alive:
                self.process = process
                callback(*arguments)
        self.now = end


class Host:
    name = "-"
    clock_error_s = 0.0


class Process:
    def __init__(self, timeline, host):
        self.timeline = timeline
        self.host = host
        self.alive = True
        self.frozen_until = 0.0

    def later(self, seconds, callback, *arguments):
        self.timeline.schedule(self.timeline.now + max(seconds, INSTANT_S), self, callback, arguments)

    def say(self, *words):
        if self.timeline.tracing:
            print(f"{self.timeline.now:9.4f}", self.host.name, type(self).__name__, *words)

    def freeze_for(self, seconds):
        self.frozen_until = max(self.frozen_until, self.timeline.now + seconds)


class Pipe:
    """One direction of a connection: it keeps order, however late things are. None is the end of the stream."""

    def __init__(self, reader, receive, delay_s):
        self._reader, self._receive, self._delay_s = reader, receive, delay_s
        self._items = deque()
        self._last_at = 0.0
        self._open = True

    def send(self, item):
        if self._open:
            self._open = item is not None
            now = self._reader.timeline.now
            self._last_at = max(self._last_at, now + self._delay_s())
            self._items.append(item)
            self._reader.later(self._last_at - now, self._arrive, self._items)

    def cut(self, noticed_after_s):
        """Lose what is on its way, and return how much that was."""
        if not (self._open or self._items):
            return 0
        lost, self._items, self._open = self._items, deque([None]), False
        self._reader.later(noticed_after_s, self._arrive, self._items)
        return sum(item is not None for item in lost)

    def _arrive(self, items):
        if items is self._items:
            self._reader.say("hears", items[0])
            self._receive(items.popleft())

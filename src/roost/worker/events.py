"""The smallest event loop: wait once for descriptors, signals or a deadline.

Keepers use it instead of asyncio because there is one of them for each running job, and they fork.
"""

import os
import select
import signal
import time
from collections.abc import Callable

NEVER = float("inf")
LONGEST_WAIT_S = 86400.0


class Events:
    def __init__(self, signals: dict[int, Callable[[], None]]) -> None:
        """The callbacks for `signals` run inside `wait` like any other, so they interrupt nothing."""
        self._poll = select.poll()
        self._callbacks: dict[int, Callable[[], None]] = {}
        self._signals = signals
        self._heard, self._bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._bell, warn_on_full_buffer=False)
        for number in signals:
            signal.signal(number, lambda *_: None)
        self.watch(self._heard, self._on_signals)

    def watch(self, descriptor: int, callback: Callable[[], None], *, writable: bool = False) -> None:
        """Call back when it can be read or, if asked, written. It may turn out to be neither."""
        self._poll.register(descriptor, select.POLLIN | (select.POLLOUT if writable else 0))
        self._callbacks[descriptor] = callback

    def forget(self, descriptor: int) -> None:
        self._poll.unregister(descriptor)
        del self._callbacks[descriptor]

    def wait(self, until: float = NEVER) -> None:
        """`until` is on the monotonic clock."""
        for descriptor, _ in self._poll.poll(max(0.0, min(until - time.monotonic(), LONGEST_WAIT_S)) * 1000):
            if callback := self._callbacks.get(descriptor):
                callback()

    def close(self) -> None:
        """For a forked child."""
        signal.set_wakeup_fd(-1)
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)
        os.close(self._heard)
        os.close(self._bell)

    def _on_signals(self) -> None:
        for number in set(os.read(self._heard, 4096)):
            if callback := self._signals.get(number):
                callback()

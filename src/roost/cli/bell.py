"""Sleeping until jobs change. The server pushes, so a command that watches a quiet pool asks it nothing."""

import contextlib
import threading
from typing import Any

from roost.client.api.session import Session
from roost.client.api.waiting import Deadline, changes
from roost.errors import RoostError
from roost.home import Home


class Bell:
    """Rings once it is listening, and after each change to a submission that `select` covers. Any number of changes
    make one ring, and the caller looks for itself. So the server is asked for no rows, whatever the rate of jobs."""

    def __init__(self, home: Home, select: dict[str, Any]) -> None:
        self._rung = threading.Event()
        self._deaf = False
        threading.Thread(target=self._listen, args=(home, select | {"constraint": "false"}), daemon=True).start()

    def wait(self, timeout_s: float | None = None) -> bool:
        """Whether there may be news."""
        if rung := self._rung.wait(1 if self._deaf else timeout_s) or self._deaf:
            self._rung.clear()
        return rung

    def _listen(self, home: Home, select: dict[str, Any]) -> None:
        with contextlib.suppress(RoostError):  # The caller's own next request says what is wrong.
            for _ in changes(Session(home, start=False), Deadline(None), cursor=None, select=select):
                self._rung.set()
        self._deaf = True
        self._rung.set()

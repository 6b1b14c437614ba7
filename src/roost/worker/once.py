"""A note on disk of each task that must not run twice, from its order until its end is acknowledged.

The server takes a task that a node neither holds nor has reported on for one whose order was lost, and runs it again.
But the node may have started it and then lost power. For a job that is not rerunnable, this note tells the two apart.
"""

import contextlib
import os

from roost.core.orders import Acknowledge
from roost.core.reports import TaskId
from roost.protocol.link import Start, ToWorker
from roost.worker.files.delivery import sync_folder

PREFIX = "once-"


class OnceOnly:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.tasks: set[TaskId] = set()
        for name in os.listdir(folder):
            if name.startswith(PREFIX):
                cluster, index, attempt, rank = map(int, name.removeprefix(PREFIX).split("."))
                self.tasks.add((cluster, index, attempt, rank))

    def note(self, messages: list[ToWorker]) -> None:
        """Call it before any of them reaches a keeper."""
        for message in messages:
            if isinstance(message, Start) and not message.launch.rerunnable:
                self.tasks.add(message.task)
                with contextlib.suppress(OSError):  # A full disk is the health check's to report.
                    os.close(os.open(self._path(message.task), os.O_CREAT | os.O_WRONLY, 0o600))
                sync_folder(self._folder)
            elif self.tasks and isinstance(message, Acknowledge) and message.task in self.tasks:
                self.tasks.remove(message.task)
                with contextlib.suppress(OSError):
                    os.unlink(self._path(message.task))

    def _path(self, task: TaskId) -> str:
        return f"{self._folder}/{PREFIX}{'.'.join(map(str, task))}"

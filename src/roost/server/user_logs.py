"""Getting each event into its user log exactly once.

Events are rendered and stored with the change that they tell of. The submit node's file helper appends them, one batch
at a time for each file. When a batch may have been written already, the helper is told from which offset to look for
it.
"""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Iterable
from itertools import count

from roost.condor.userlog import render
from roost.core.effects import Log
from roost.protocol.link import AppendLog, LogWritten
from roost.server.links import Links
from roost.store.outbox import LogFile, Outbox

BATCH_BYTES = 1 << 20
RUN_EVENTS = 1000  # In one stored row.
STALLED_S = 2.0  # Nobody waits for a file that has taken this long over one batch.
GIVE_UP_S = 7 * 86400

log = logging.getLogger(__name__)


class _Backlog:
    __slots__ = ("batch", "doubtful_until", "error", "failing_since", "file", "retry_at", "runs", "sent_at", "size")

    def __init__(self, file: LogFile, size: int) -> None:
        self.file = file
        self.size = size  # Of the file, before any of the waiting events.
        self.doubtful_until = 0  # The runs up to this id may be in the file already.
        self.runs: deque[tuple[int, int]] = deque()  # The id and length of each stored row.
        self.batch: tuple[int, int] | None = None  # The one under way: its number, and how many runs it has.
        self.sent_at = self.retry_at = 0.0
        self.error = ""
        self.failing_since: float | None = None


class UserLogs:
    def __init__(self, outbox: Outbox, links: Links) -> None:
        self.address = ""
        self._outbox = outbox
        self._links = links
        self._backlogs: dict[LogFile, _Backlog] = {}
        self._due: dict[_Backlog, None] = {}
        self._under_way: dict[int, _Backlog] = {}
        self._batches = count(time.time_ns() // 1000)  # An answer meant for an earlier server fits no batch of ours.
        self._progress = asyncio.Event()
        for number, file, length, offset in outbox.waiting():
            if file not in self._backlogs:
                self._backlogs[file] = _Backlog(file, offset)
            self._backlogs[file].runs.append((number, length))
            self._backlogs[file].doubtful_until = number

    def add(self, logs: Iterable[Log]) -> None:
        texts: dict[tuple[str, str, str], list[str]] = {}
        for it in logs:
            events = texts.setdefault((it.node, it.owner, it.path), [])
            for index in it.indices or (it.note.index,):
                it.note.index = index
                events.append(render(it.note, address=self.address, xml=it.xml))
        for key, events in texts.items():
            file = LogFile(*key)
            if file not in self._backlogs:
                self._backlogs[file] = _Backlog(file, self._outbox.size_of(file))
            backlog = self._backlogs[file]
            for start in range(0, len(events), RUN_EVENTS):
                text = "".join(events[start : start + RUN_EVENTS])
                backlog.runs.append((self._outbox.add(file, backlog.size, text), len(text)))
            self._due[backlog] = None

    def send(self) -> None:
        """Call it only when all that was added is stored."""
        due, self._due = self._due, {}
        for backlog in due:
            if backlog.retry_at > time.monotonic():
                self._due[backlog] = None
            elif backlog.runs and backlog.batch is None and backlog.file.node in self._links:
                self._send(backlog)

    def on_connected(self, node: str) -> None:
        for backlog in self._backlogs.values():
            if backlog.file.node == node:
                if backlog.batch is not None:
                    del self._under_way[backlog.batch[0]]
                    backlog.batch = None
                self._due[backlog] = None

    def on_written(self, node: str, answer: LogWritten) -> None:
        backlog = self._under_way.get(answer.batch)
        if backlog is None or backlog.batch is None or backlog.file.node != node:
            return
        del self._under_way[answer.batch]
        runs, backlog.batch = backlog.batch[1], None
        self._due[backlog] = None
        self._progress.set()
        self._progress = asyncio.Event()
        if answer.error and not self._is_hopeless(backlog, answer.error):
            return
        written = [backlog.runs.popleft()[0] for _ in range(runs)]
        backlog.error, backlog.failing_since = "", None
        if not (backlog.runs and backlog.runs[0][0] <= backlog.doubtful_until):
            backlog.size = answer.size
        self._outbox.mark_written(backlog.file, written, backlog.size, backlog.runs[0][0] if backlog.runs else None)
        if not backlog.runs:
            del self._backlogs[backlog.file]

    async def caught_up(self, owner: str, timeout_s: float, *, after: int | None = None) -> list[str]:
        """Wait until the owner's events so far (past the id `after`) are written. Returns why some cannot be."""
        last, deadline = self._outbox.last_id, time.monotonic() + timeout_s
        mine = [it for it in self._backlogs.values() if it.file.owner == owner and it.runs[-1][0] > (after or 0)]
        for backlog in mine:
            while (
                backlog.runs and backlog.runs[0][0] <= last and not backlog.error and backlog.file.node in self._links
            ):
                left_s = (min(deadline, backlog.sent_at + STALLED_S) if after is None else deadline) - time.monotonic()
                if left_s <= 0:
                    break
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._progress.wait(), min(left_s, STALLED_S))
        return [f"cannot write the log {it.file.path}: {it.error}" for it in mine if it.error]

    def _send(self, backlog: _Backlog) -> None:
        ids, size = [], 0
        for number, length in backlog.runs:
            ids.append(number)
            if (size := size + length) >= BATCH_BYTES:
                break
        batch, file = next(self._batches), backlog.file
        backlog.batch, backlog.sent_at = (batch, len(ids)), time.monotonic()
        self._under_way[batch] = backlog
        written_after = backlog.size if ids[0] <= backlog.doubtful_until else None
        backlog.doubtful_until = max(backlog.doubtful_until, ids[-1])
        self._links.post(file.node, AppendLog(batch, file.owner, file.path, self._outbox.text(ids), written_after))

    def _is_hopeless(self, backlog: _Backlog, error: str) -> bool:
        now = time.monotonic()
        if backlog.failing_since is None:
            backlog.failing_since = now
            log.warning("cannot write %s on %s, and will keep trying: %s", backlog.file.path, backlog.file.node, error)
        backlog.error = error
        backlog.retry_at = now + min(60, now - backlog.failing_since + 1)
        return now - backlog.failing_since > GIVE_UP_S

"""The file helper: the one process on a submit node that touches an owner's files.

Any path may hang, on a dead NFS server say, so every chore runs in a thread. Chores for one place share a few threads
and wait their turn; they can hold up nothing but each other. Small ones that have piled up are done as one round. The
helper keeps no state that matters, and exits the moment its worker does: the server sends again whatever it has not
heard the end of.
"""

import io
import os
import socket
import sys
import threading
import traceback
from collections import deque
from collections.abc import Hashable, Sequence
from itertools import groupby
from queue import SimpleQueue
from typing import cast

from roost.core.codec import encode
from roost.core.reports import TaskId, Trouble
from roost.errors import RoostError
from roost.home import Home
from roost.protocol.link import (
    AppendLog,
    Deliver,
    Delivered,
    Dial,
    Discard,
    Listed,
    ListInputs,
    Locate,
    Mail,
    ReceiveStream,
    SendFile,
    SendInputs,
    SendTail,
)
from roost.worker.files import evidence, spool
from roost.worker.files.delivery import deliver
from roost.worker.files.logs import append_log
from roost.worker.files.streams import receive_stream
from roost.worker.files.supply import Supply
from roost.worker.scratch import remove_tree
from roost.worker.trouble import TroubleError
from roost.worker.wire import LONGEST_READ, Chore, ChoreResult, Inbox

THREADS_PER_PLACE = 8
LONGEST_ROUND = 32
MOST_RESTING = 4  # Starting a thread costs more than writing an event to a log.


class Helper:
    def __init__(self, home: Home, worker: socket.socket) -> None:
        self._home, self._worker = home, worker
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self._waiting: dict[Hashable, deque[Chore]] = {}
        self._threads: dict[Hashable, int] = {}
        self._called: SimpleQueue[Hashable] = SimpleQueue()  # Places, for threads that rest.
        self._resting = 0
        self._origin = os.urandom(16)

    def serve(self) -> None:
        inbox: Inbox[Chore] = Inbox(Chore)
        try:
            while data := self._worker.recv(LONGEST_READ):
                self._queue(inbox.feed(data))
        except ConnectionError:
            pass

    def _queue(self, chores: list[Chore]) -> None:
        places: list[Hashable] = []
        with self._lock:
            for chore in chores:
                place, most_threads = _place(chore)
                (waiting := self._waiting.setdefault(place, deque())).append(chore)
                threads = self._threads.get(place, 0)
                if _is_small(chore):  # They are cheaper in long rounds, so it takes a full one to earn another thread.
                    most_threads = min(most_threads, 1 + len(waiting) // LONGEST_ROUND)
                if threads < most_threads:
                    self._threads[place] = threads + 1
                    places.append(place)
            woken = min(len(places), self._resting)
            self._resting -= woken
        for place in places:
            self._called.put(place)
        for _ in places[woken:]:
            threading.Thread(target=self._stand_by, daemon=True).start()

    def _stand_by(self) -> None:
        while True:
            self._work(self._called.get())
            with self._lock:
                if self._resting >= MOST_RESTING:
                    return
                self._resting += 1

    def _next_round(self, place: Hashable) -> list[Chore]:
        with self._lock:
            if waiting := self._waiting[place]:
                chores = [waiting.popleft()]
                while waiting and _is_small(chores[0]) and _is_small(waiting[0]) and len(chores) < LONGEST_ROUND:
                    chores.append(waiting.popleft())
                return chores
            self._threads[place] -= 1
            if not self._threads[place]:
                del self._threads[place], self._waiting[place]
            return []

    def _work(self, place: Hashable) -> None:
        while chores := self._next_round(place):
            try:
                if results := self._do(chores):
                    with self._sending:
                        self._worker.sendall(encode(results) + b"\n")
            except (RoostError, OSError, EOFError) as error:
                print(f"files: {type(chores[0]).__name__}: {str(error) or 'the connection was cut'}", file=sys.stderr)
            except Exception:
                traceback.print_exc()
                os._exit(1)  # So that the server asks again.

    def _do(self, chores: list[Chore]) -> Sequence[ChoreResult]:
        """The chores of one round are all of one kind."""
        match chore := chores[0]:
            case AppendLog():
                return [append_log(chore)]
            case Deliver(archive=None):
                return [Delivered(chore.task, self._download(chore))]
            case Deliver():
                return _deliver_small(cast("list[Deliver]", chores))
            case ListInputs():
                return self._list(cast("list[ListInputs]", chores))
            case Dial():
                self._answer(chore)
            case Discard():
                self._discard(chore.path)
            case Mail():
                from roost.worker.files.mail import send_mail  # The email package is slow to load.

                send_mail(chore)
        return []

    def _download(self, order: Deliver) -> Trouble | None:
        def download(sock: socket.socket) -> dict[TaskId, Trouble]:
            with spool.reading(sock) as source:
                return deliver({order.task: (source, order.outputs)})

        try:
            troubles = spool.persist(self._home, "output", download, "download", task=order.task, kind="outputs")
        except TroubleError as error:
            return error.trouble
        if troubles is None:
            return Trouble("output", 0, "the server no longer has the job's files")
        return troubles.get(order.task)

    def _list(self, orders: list[ListInputs]) -> list[Listed]:
        results = []
        for inputs, alike in groupby(orders, key=lambda order: order.inputs):
            listing = Supply(self._origin, inputs).short_listing()
            results += [Listed(order.task, listing) for order in alike]
        return results

    def _answer(self, dial: Dial) -> None:
        with spool.connect(self._home, "answer", ticket=dial.ticket) as sock:
            match dial.purpose:
                case SendInputs(inputs, whole=True):
                    spool.send_archive(sock, Supply(self._origin, inputs).listing_or_excuse(whole=True))
                case SendInputs(inputs):
                    Supply(self._origin, inputs).serve(sock)
                case ReceiveStream(path):
                    receive_stream(sock, path)
                case SendTail(path, most_bytes):
                    evidence.send_tail(sock, path, most_bytes)
                case SendFile(path, offset, lines):
                    evidence.send_file(sock, path, offset, lines)
                case Locate(patterns):
                    evidence.locate(sock, patterns)
                case attend:
                    raise RoostError(f"this node cannot attend to a running task, as asked for {attend.task}")

    def _discard(self, path: str) -> None:
        spooled = os.path.realpath(self._home.spool)
        folder, name = os.path.split(os.path.normpath(os.path.join(spooled, path)))
        target = os.path.join(os.path.realpath(folder), name)
        if not target.startswith(spooled + "/"):
            raise RoostError(f"{path} is not in {spooled}, so it stays")
        remove_tree(target)


def _place(chore: Chore) -> tuple[Hashable, int]:
    """What a chore may hang on, and how many chores may be at work there."""
    match chore:
        case AppendLog():
            return chore.path, 1
        case Deliver(outputs=outputs):
            folders = (os.path.dirname(path or "") for path in (outputs.stdout, outputs.stderr))
            return (outputs.folder, *folders, _is_small(chore)), THREADS_PER_PLACE
        case ListInputs():
            return (ListInputs, chore.inputs.folder), THREADS_PER_PLACE
        case Dial():
            return chore.ticket, 1
    return type(chore), 1


def _is_small(chore: Chore) -> bool:
    return isinstance(chore, ListInputs) or (isinstance(chore, Deliver) and chore.archive is not None)


def _deliver_small(orders: list[Deliver]) -> list[Delivered]:
    try:
        troubles = deliver({order.task: (io.BytesIO(order.archive or b""), order.outputs) for order in orders})
    except EOFError:
        if len(orders) > 1:  # The fault is one task's alone.
            return [result for order in orders for result in _deliver_small([order])]
        troubles = {orders[0].task: Trouble("output", 0, "the archive of files is incomplete")}
    return [Delivered(order.task, troubles.get(order.task)) for order in orders]

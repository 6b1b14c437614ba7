"""The file helper: the one process on a submit node that touches an owner's files.

Any path may hang, on a dead NFS server say, so every chore runs in a thread. Chores for one place share a few threads
and wait their turn; they can hold up nothing but each other. The helper keeps no state that matters, and exits the
moment its worker does: the server sends again whatever it has not heard the end of.
"""

import io
import os
import socket
import sys
import threading
import traceback
from collections import deque
from collections.abc import Hashable, Iterator

from roost.core.codec import encode
from roost.core.reports import Trouble
from roost.errors import RoostError
from roost.home import Home
from roost.protocol.launch import Inputs
from roost.protocol.link import (
    AppendLog,
    Deliver,
    Delivered,
    Dial,
    Discard,
    Mail,
    ReceiveStream,
    SendInputs,
)
from roost.worker.files import spool
from roost.worker.files.archive import BLOCK, Entry, header, in_blocks, pack
from roost.worker.files.delivery import deliver
from roost.worker.files.listing import input_items
from roost.worker.files.logs import append_log
from roost.worker.files.streams import receive_stream
from roost.worker.scratch import remove_tree
from roost.worker.trouble import TroubleError
from roost.worker.wire import Chore, ChoreResult, Inbox

THREADS_PER_PLACE = 8


class Helper:
    def __init__(self, home: Home, worker: socket.socket) -> None:
        self._home, self._worker = home, worker
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self._waiting: dict[Hashable, deque[Chore]] = {}
        self._threads: dict[Hashable, int] = {}

    def serve(self) -> None:
        inbox: Inbox[Chore] = Inbox(Chore)
        try:
            while data := self._worker.recv(BLOCK):
                for chore in inbox.feed(data):
                    self._queue(chore)
        except ConnectionError:
            pass

    def _queue(self, chore: Chore) -> None:
        place, most_threads = _place(chore)
        with self._lock:
            self._waiting.setdefault(place, deque()).append(chore)
            if (threads := self._threads.get(place, 0)) == most_threads:
                return
            self._threads[place] = threads + 1
        threading.Thread(target=self._work, args=(place,), daemon=True).start()

    def _next(self, place: Hashable) -> Chore | None:
        with self._lock:
            if self._waiting[place]:
                return self._waiting[place].popleft()
            self._threads[place] -= 1
            if not self._threads[place]:
                del self._threads[place], self._waiting[place]
            return None

    def _work(self, place: Hashable) -> None:
        while chore := self._next(place):
            try:
                if result := self._do(chore):
                    with self._sending:
                        self._worker.sendall(encode([result]) + b"\n")
            except (RoostError, OSError, EOFError) as error:
                print(f"files: {type(chore).__name__}: {str(error) or 'the connection was cut'}", file=sys.stderr)
            except Exception:
                traceback.print_exc()
                os._exit(1)  # So that the server asks again.

    def _do(self, chore: Chore) -> ChoreResult | None:
        match chore:
            case AppendLog():
                return append_log(chore)
            case Deliver():
                return Delivered(chore.task, self._deliver(chore))
            case Dial():
                self._answer(chore)
            case Discard():
                self._discard(chore.path)
            case Mail():
                from roost.worker.files.mail import send_mail  # The email package is slow to load.

                send_mail(chore)
        return None

    def _deliver(self, order: Deliver) -> Trouble | None:
        def download(sock: socket.socket) -> bool:
            with spool.reading(sock) as source:
                deliver(source, order.task, order.outputs)
            return True

        try:
            if order.archive is not None:
                deliver(io.BytesIO(order.archive), order.task, order.outputs)
            elif not spool.persist(self._home, "output", download, "download", task=order.task, kind="outputs"):
                return Trouble("output", 0, "the server no longer has the job's files")
        except TroubleError as error:
            return error.trouble
        except EOFError:
            return Trouble("output", 0, "the archive of files is incomplete")
        return None

    def _answer(self, dial: Dial) -> None:
        with spool.connect(self._home, "answer", ticket=dial.ticket) as sock:
            match dial.purpose:
                case SendInputs(inputs):
                    for block in in_blocks(_input_archive(inputs)):
                        sock.sendall(block)
                case ReceiveStream(path):
                    receive_stream(sock, path)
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
            return (outputs.folder, *folders), THREADS_PER_PLACE
        case Dial():
            return chore.ticket, 1
    return type(chore), 1


def _input_archive(inputs: Inputs) -> Iterator[bytes]:
    try:
        yield from pack(input_items(inputs), "input")
    except TroubleError as error:
        yield header(Entry("trouble", error.trouble.text, error.trouble.errno))

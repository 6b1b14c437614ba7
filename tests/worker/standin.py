"""A stand-in server on a home's socket, with a real worker, so that a test can say and withhold whatever it likes."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import msgspec
import psutil

from roost.core.codec import Decoder, encode
from roost.core.orders import Acknowledge
from roost.core.reports import Ended, Started
from roost.home import Home, listen_unix
from roost.protocol.launch import Launch, Stream
from roost.protocol.link import (
    Deliver,
    Delivered,
    Dial,
    FromWorker,
    Heartbeat,
    Hello,
    Listed,
    ListInputs,
    ReceiveStream,
    Renew,
    SendInputs,
    Start,
    Welcome,
)
from roost.settings import Settings

PATIENCE_S = 30
OK = b'{"ok":{}}\n'
decode = Decoder(list[FromWorker])


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def state(pid):
    try:
        status = psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return "gone"
    return "gone" if status == "zombie" else status


class StandIn:
    def __init__(self, folder, *, heartbeat_s=5.0, lease_s=600.0, env=None, **settings):
        self.folder = folder
        self.home = Home(folder / ("long" * 30))
        self.home.create()
        self.configure(**settings)
        self.env = {**os.environ, "HOME": str(folder), **(env or {})}
        self.heartbeat_s, self.lease_s = heartbeat_s, lease_s
        self.renewing = self.listing = True
        self.keep = lambda task: True
        self.mishaps = {}  # For each kind of request, what befalls the next few: "cut", or an error code.
        self.requests, self.launches, self.archives = [], {}, {}
        self._heard, self._waiting = [], {}
        self._news, self._sending = threading.Condition(), threading.Lock()
        self._count = 0
        self._listener = listen_unix(self.home.socket)
        threading.Thread(target=self._accept, daemon=True).start()
        self.hello = self.start_worker()

    def configure(self, **settings):
        with open(self.home.settings, "wb") as file:
            file.write(msgspec.json.encode(Settings(name="n1", **settings)))

    def start_worker(self):
        with open(f"{self.home.logs}/worker", "ab") as log:
            command = [sys.executable, "-X", "utf8", "-m", "roost.worker", self.home.path]
            self.worker = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self.expect(Hello)

    def kill_worker(self, number=signal.SIGKILL):
        self.worker.send_signal(number)
        return self.worker.wait(PATIENCE_S)

    def log(self):
        with open(f"{self.home.logs}/worker") as file:
            return file.read()

    def close(self):
        if self.worker.poll() is not None:
            self.start_worker()
        self.hang_up(for_good=True)
        assert self.kill_worker(signal.SIGTERM) == 0, self.log()
        until(lambda: not [p for p in psutil.process_iter(["cmdline"]) if self.home.path in (p.info["cmdline"] or ())])
        assert "Traceback" not in self.log(), self.log()

    def hang_up(self, *, for_good=False):
        for sock in (self._listener, self._link) if for_good else (self._link,):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    # Talking to the worker

    def send(self, *messages):
        starts = [it for it in messages if isinstance(it, Start) and it.launch.inputs]
        messages += tuple(ListInputs(it.task, "me", it.launch.inputs) for it in starts if self.listing)
        with self._sending:
            self._link.sendall(encode(messages) + b"\n")

    def expect(self, kind, task=None):
        """Take the first such message that has come or will."""

        def find():
            return next((m for m in self._heard if isinstance(m, kind) and (not task or m.task == task)), None)

        with self._news:
            message = self._news.wait_for(find, PATIENCE_S)
            assert message, f"no {kind.__name__} among {self._heard}\n{self.log()}"
            self._heard.remove(message)
        return message

    def order(self, line=None, *, lane=None, **fields):
        """A `Start` for a shell command, which runs in the test's folder and writes to "out" unless told otherwise."""
        self._count += 1
        if line:
            fields = {"command": "/bin/sh", "arguments": ["-c", line], **fields}
        out = Stream(str(self.folder / "out"))
        launch = Launch(**{"owner": "me", "directory": str(self.folder), "stdout": out, "stderr": out, **fields})
        task = (self._count, 0, 1, 0)
        self.launches[task] = launch
        return Start(task, lane or 1000 + self._count, launch)

    def start(self, line=None, **fields):
        self.send(start := self.order(line, **fields))
        return start.task

    def running(self, line=None, **fields):
        """Return the `Started` once the script has touched "ready"."""
        started = self.expect(Started, self.start(line, **fields))
        until((self.folder / "ready").exists)
        (self.folder / "ready").unlink()
        return started

    def end(self, task):
        ended = self.expect(Ended, task)
        self.send(Acknowledge(task))
        return ended

    def run(self, line=None, **fields):
        return self.end(self.start(line, **fields))

    def deliver(self, ended):
        self.send(Deliver(ended.task, "me", self.launches[ended.task].outputs, ended.archive))
        return self.expect(Delivered, ended.task).trouble

    def read(self, name="out"):
        path = self.folder / name
        return os.fsdecode(path.read_bytes()) if path.exists() else ""

    # Serving

    def _accept(self):
        with self._listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, sock):
        with sock, sock.makefile("rb") as source, contextlib.suppress(OSError, ValueError):
            request = json.loads(source.readline())
            op, task = request["op"], tuple(request.get("task", ()))
            self.requests.append(op)
            mishap = self.mishaps[op].pop(0) if self.mishaps.get(op) else None
            if mishap not in (None, "cut"):
                sock.sendall(encode({"error": {"code": mishap, "cause": mishap}}) + b"\n")
                return
            sock.sendall(OK)
            if op == "link":
                self._serve_link(sock, source)
            elif op == "upload":
                chunks = []
                while size := int(source.readline()):
                    chunks.append(source.read(size))
                    if mishap:
                        return
                self.archives[task[0], request["kind"]] = b"".join(chunks)
                sock.sendall(OK)
            elif op == "download":
                archive = self.archives[task[0], request["kind"]]
                sock.sendall(archive[: len(archive) // 2] if mishap else archive)
            elif op == "answer":
                other, cut = self._waiting.pop(request["ticket"])
                with other:
                    threading.Thread(target=_pump, args=(other.dup(), sock.dup(), False), daemon=True).start()
                    _pump(sock.dup(), other.dup(), cut)
            else:
                launch, ticket = self.launches[task], os.urandom(4).hex()
                self._waiting[ticket] = sock.dup(), mishap
                if op == "fetchinputs":
                    self.send(Dial(ticket, "me", SendInputs(launch.inputs)))
                else:
                    self.send(Dial(ticket, "me", ReceiveStream(getattr(launch.outputs, request["stream"]))))

    def _serve_link(self, sock, source):
        self._link = sock
        for line in source:
            for message in decode(line):
                if isinstance(message, Hello):
                    held = [*message.waiting, *(started.task for started in message.started)]
                    self.send(Welcome("n1", self.heartbeat_s, self.lease_s, list(filter(self.keep, held))))
                elif isinstance(message, Heartbeat) and self.renewing:
                    self.send(Renew())
                elif isinstance(message, Listed):
                    self.send(message)
                with self._news:
                    self._heard.append(message)
                    self._news.notify_all()


def _pump(source, sink, cut):
    with source, sink, contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
            if cut:
                break
        sink.shutdown(socket.SHUT_RDWR)

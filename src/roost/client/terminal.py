"""Run a shell in a job, on a pseudo-terminal that mirrors ours or on pipes; and the session of an interactive job."""

from __future__ import annotations

import fcntl
import os
import signal
import struct
import sys
import termios
import tty

from roost.client.statuses import HELD, REMOVED
from roost.client.visiting import FOREVER, Signalled, Visit, converse, only, raise_on_signals, remove
from roost.errors import RoostError
from roost.protocol.visit import RESIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roost.client.connection import Connection
    from roost.home import Home

OWN_HOLD_CODES = (1, 15)  # By the user's request, and at submission.
END_WITHIN_S = 60  # After the session: its outputs may have to travel.
_LIMITS = {"walltime": "its walltime", "cputime": "its CPU time", "memory": "its memory"}


def run_in_job(
    home: Home,
    place: dict[str, int],
    wish: dict[str, Any],
    *,
    patience_s: float,
    terminal: bool,
    stdin: bool = True,
    on_ready: Callable[[dict[str, Any]], None] | None = None,
) -> int:
    """`wish` has the fields of a `Run`. Gives the shell's status. However we end, the shell is hung up on."""
    wish = {**wish, "kind": "run"}
    if terminal:
        modes = termios.tcgetattr(0)
        keys = [key if isinstance(key, int) else key[0] for key in modes[6]]
        size = struct.unpack("4H", _size())
        wish["terminal"] = {"size": size, "modes": [modes[0], modes[1], modes[3]], "keys": keys}
        wish["variables"] = {**wish.get("variables", {}), "TERM": os.environ.get("TERM", "dumb")}
    visit = Visit(home, place, wish, patience_s)
    raise_on_signals()
    try:
        ready = visit.open()
        if on_ready:
            on_ready(ready)
        return _converse_raw(visit) if terminal else converse(visit, stdin=stdin)
    finally:
        visit.leave()


def _size() -> bytes:
    return fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))


def _converse_raw(visit: Visit) -> int:
    """Every key, Ctrl-C too, is for the far terminal to interpret."""

    def resize() -> None:
        os.read(heard, 4096)
        visit.channel.send(RESIZE, _size())

    heard, bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    signal.signal(signal.SIGWINCH, lambda *_: None)
    visit.channel.send(RESIZE, _size())  # It may have changed while we waited.
    modes = termios.tcgetattr(0)
    try:
        tty.setraw(0, termios.TCSADRAIN)  # Keeps what was typed ahead.
        return converse(visit, stdin=True, also=(heard, resize))
    finally:
        signal.set_wakeup_fd(-1)
        os.close(heard)
        os.close(bell)
        try:  # noqa: SIM105 (contextlib would slow every command)
            termios.tcsetattr(0, termios.TCSADRAIN, modes)
        except termios.error:
            pass  # The terminal has gone.


def attach_interactive(
    connection: Connection, cluster: int, index: int, on_ready: Callable[[], None] | None = None
) -> int:
    """Wait for an interactive job to start, be its session, and give that session's exit status once it has ended.

    Nobody else can take our place, so if we are interrupted or fail, the job is removed.
    """
    place = {"cluster": cluster, "index": index}
    wish = {"session": True, "shells": [os.environ.get("SHELL", "/bin/sh")]}
    raise_on_signals()
    try:
        _await_start(connection, place)
        status = run_in_job(
            connection.home,
            place,
            wish,
            patience_s=FOREVER,
            terminal=os.isatty(0),
            on_ready=lambda _: on_ready() if on_ready else None,
        )
    except (Signalled, RoostError, OSError) as error:
        cause = "was interrupted" if isinstance(error, Signalled) else "failed"
        remove(connection, place, f"the command that was its terminal {cause}")
        raise
    connection.call("wait", **place, or_held=True, timeout_s=END_WITHIN_S)
    if ending := _misfortune(connection, place):
        print(f"\nThe job {ending}", file=sys.stderr)
    return status


def _await_start(connection: Connection, place: dict[str, int]) -> None:
    """A hold that the user asked for is waited out, for they may release it from another terminal."""
    if not connection.call("wait", **place, until="started", or_held=True)["reached"]:
        rows = connection.call("jobs", select=only(place), show=["HoldReason", "HoldReasonCode"])["rows"]
        for reason, code in rows:
            if isinstance(reason, str) and code not in OWN_HOLD_CODES:
                raise RoostError(f"the job could not start, and is removed: {reason}")
            print(f"The job is held: {reason}\nRelease it from another terminal, or press Ctrl-C.", file=sys.stderr)
        connection.call("wait", **place, until="started")
    if ending := _misfortune(connection, place):
        raise RoostError(f"the job {ending}")


def _misfortune(connection: Connection, place: dict[str, int]) -> str:
    show = ["JobStatus", "EndCause", "RemoveReason", "HoldReason"]
    for status, cause, removal, hold in connection.call("jobs", select=only(place), scope="all", show=show)["rows"]:
        if isinstance(cause, str) and cause in _LIMITS:
            return f"was stopped: it used up {_LIMITS[cause]}"
        if status == REMOVED:
            return f"was removed: {removal}"
        if status == HELD:
            return f"is held: {hold}"
    return ""

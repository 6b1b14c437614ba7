"""Waiting for jobs: the server pushes, a wait outlasts any absence of the server, and a time-out keeps to its time.

A job that the pool has held, say because its program would not start, will never end by itself. A wait that has only
held jobs left says so instead of hanging. A hold that a person put on is theirs to take off, and is waited out.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

from roost.client.api.session import Session
from roost.client.connection import Connection
from roost.client.following import follow
from roost.client.statuses import HELD
from roost.errors import HeldError, UnreachableError

Id = tuple[int, int | None]

REDIAL_S = 0.2
HELD_LOOK_S = 2.0
PAGE = 1000
# Held, but not by a person, nor at submission, nor with a rule for its release.
STRANDED = (
    f"JobStatus == {HELD} && HoldReasonCode != 1 && HoldReasonCode != 15"
    ' && member(unparse(PeriodicRelease), {"", "false", "undefined"})'
)


class Deadline:
    def __init__(self, timeout_s: float | None) -> None:
        self._timeout_s = timeout_s
        self._at = math.inf if timeout_s is None else time.monotonic() + timeout_s

    @property
    def left_s(self) -> float | None:
        return None if self._at == math.inf else max(0.0, self._at - time.monotonic())

    def check(self) -> None:
        if self.left_s == 0:
            raise TimeoutError(f"not every job had ended after {self._timeout_s:g} s")

    def pause(self) -> None:
        """Before the server is tried again."""
        self.check()
        time.sleep(min(REDIAL_S, self.left_s or REDIAL_S))


def wait_for_end(session: Session, subject: Id, deadline: Deadline) -> dict[str, Any]:
    """Gives the answer to `Wait`."""
    held = False
    with Connection(session.home, start=session.start, patience_s=0) as connection:
        while True:
            left_s = deadline.left_s
            if held:  # A wait that ends at a hold would end at once.
                left_s = HELD_LOOK_S if left_s is None else min(left_s, HELD_LOOK_S)
            try:
                tally = connection.call(
                    "wait", cluster=subject[0], index=subject[1], or_held=not held, timeout_s=left_s
                )
                if tally["reached"]:
                    return tally
                if held := tally["counts"].keys() == {str(HELD)}:
                    raise_if_stranded(connection, [subject])
            except UnreachableError:
                deadline.pause()
            deadline.check()


def changes(
    session: Session, deadline: Deadline, cursor: int | None = 0, **fields: Any
) -> Iterator[tuple[list[Any], int]]:
    """As `follow`. It ends only when the submissions that are selected by id have left the queue."""
    with Connection(session.home, start=session.start, patience_s=0) as connection:
        while True:
            try:
                for rows, reached in follow(connection, cursor=cursor, timeout_s=deadline.left_s, page=PAGE, **fields):
                    cursor = reached
                    yield rows, reached
                if connection.result["over"]:
                    return
            except UnreachableError:
                deadline.pause()
            deadline.check()


def raise_if_stranded(connection: Connection, ids: list[Id]) -> None:
    select, show = {"ids": ids, "constraint": STRANDED}, ["ClusterId", "ProcId", "HoldReason"]
    for cluster, index, reason in connection.call("jobs", select=select, show=show, limit=1)["rows"]:
        raise HeldError(f"job {cluster}.{index} is held: {reason}", fix="put that right and release it, or remove it")

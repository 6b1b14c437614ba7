"""Hearing of jobs as they change: the server pushes, and a lost connection is taken up again at its cursor."""

import time
from collections.abc import Iterator
from typing import Any

from roost.client.connection import Connection
from roost.errors import RefusedError, RoostError


def follow(
    connection: Connection, *, cursor: int | None = 0, timeout_s: float | None = None, page: int = 0, **fields: Any
) -> Iterator[tuple[list[dict[str, Any]], int]]:
    """Each time the caller is up to date: the rows since the last time, and the cursor that has been reached.

    The fields and rows are those of `requests.Follow`. A row may come again after the server was away. The first yield
    comes at once, even with no rows. It ends as the request does, and raises if the connection runs out of patience.
    With `page`, it also yields whenever that many rows have gathered, and the cursor is then the last one again.
    """
    deadline = None if timeout_s is None else time.monotonic() + timeout_s
    while True:
        left_s = None if deadline is None else max(0.0, deadline - time.monotonic())
        rows: list[dict[str, Any]] = []
        answered = False
        try:
            for row in connection.rows("follow", cursor=cursor, timeout_s=left_s, **fields):
                answered = True
                if "cursor" in row:
                    cursor = row["cursor"]
                    yield rows, row["cursor"]
                    rows = []
                else:
                    rows.append(row)
                    if len(rows) == page and cursor is not None:
                        yield rows, cursor
                        rows = []
            return
        except RoostError as error:
            if isinstance(error, RefusedError) or not answered:
                raise

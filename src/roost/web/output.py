"""The end of a job's output: from its node while it runs, and afterwards from the node that has the file."""

import json
import re
from typing import Any, Literal

from roost.client.api.pool import numbers_of
from roost.client.connection import Connection
from roost.client.visiting import Visit, converse
from roost.errors import RefusedError, RoostError, UnreachableError
from roost.web.jobs import One, values_of
from roost.web.overview import Json

MOST_BYTES = 32 * 1024

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Output(One):
    stream: Literal["stdout", "stderr"] = "stdout"


def output(connection: Connection, query: Output) -> Json:
    cluster, index = numbers_of(query.id)
    place = {"cluster": cluster, "index": index or 0}
    (is_running,) = values_of(connection, query.id, ["JobStatus == 2 || JobStatus == 7"])
    try:
        data = (_from_node if is_running else _from_file)(connection, place, query.stream)
    except (RefusedError, UnreachableError):
        raise
    except RoostError as error:
        raise RefusedError("wrong_state", error.cause) from None
    lines = _ESCAPES.sub("", data.decode(errors="replace")).split("\n")
    # Of a progress bar, only its last state is left.
    return {"text": "\n".join(it.rstrip("\r").rpartition("\r")[2] for it in lines), "cut": len(data) == MOST_BYTES}


def _from_node(connection: Connection, place: dict[str, int], stream: str) -> bytes:
    visit = Visit(connection.home, place, {"kind": "tail", "most_bytes": MOST_BYTES, stream: True}, patience_s=1)
    pieces: list[bytes] = []
    visit.output = lambda _, data: pieces.append(data)
    try:
        visit.open()
        converse(visit, stdin=False)
    finally:
        visit.leave()
    return b"".join(pieces)


def _from_file(connection: Connection, place: dict[str, int], stream: str, offset: int = 0) -> bytes:
    asked: dict[str, Any] = {"stream": "Out" if stream == "stdout" else "Err", "offset": offset}
    where, sock = connection.stream("readoutput", **place, **asked)
    with sock, sock.makefile("rb") as source:
        answer = json.loads(source.readline() or b'{"error": "the connection was cut"}')
        if "error" in answer:
            raise RoostError(f"cannot read {where['path']} on {where['node']}: {answer['error']}")
        if offset or answer["bytes"] <= MOST_BYTES:
            return source.read(min(answer["bytes"], MOST_BYTES))
    return _from_file(connection, place, stream, answer["bytes"] - MOST_BYTES)

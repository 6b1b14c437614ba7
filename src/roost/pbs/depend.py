"""`-W depend=`: PBS's many kinds of dependency, to and from the core's four (started, succeeded, failed, ended)."""

from __future__ import annotations

import re

from roost.errors import InputError, RefusedError, quote
from roost.pbs.ids import JobId, format_id, parse_id
from roost.pbs.units import parse_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.client.connection import Connection

_UNTIL = {"": "started", "start": "started", "ok": "succeeded", "notok": "failed", "any": "ended"}
_SUFFIXES = {"started": "", "succeeded": "ok", "failed": "notok", "ended": "any"}
# Roost does not start separate jobs together. The first job of such a set waits until the others have begun.
_STAND_INS = {"synccount": "on", "syncwith": "before"}
_KINDS = "after, afterok, afternotok, afterany, the same with `before`, any of these with `array` added, and on"


class Dependencies:
    """A list such as `afterok:12:13,afteranyarray:14[][5],on:2`, as the fields of a request."""

    def __init__(self, text: str = "") -> None:
        self.after: list[dict[str, Any]] = []
        self.before: list[dict[str, Any]] = []
        self.expect = 0
        self.named: list[JobId] = []
        self.kinds: list[str] = []
        self.bare_kinds: list[str] = []  # Those given with no job, which in qalter clears them.
        for clause in filter(None, "".join(text.split()).split(",")):
            kind, *arguments = clause.split(":")
            self.kinds.append(kind.lower())
            self._add(_STAND_INS.get(kind.lower(), kind.lower()), [argument for argument in arguments if argument])

    def check_server(self, connection: Connection) -> None:
        """Refuse a job of another server, whose number might be that of some job here."""
        server = connection.call("info")["name"] if any(job.server for job in self.named) else ""
        for job in self.named:
            if not job.belongs_to(server):
                raise RefusedError("bad_dependency", f"{quote(job.text)} is not a job of this server, {server}")

    def _add(self, kind: str, arguments: list[str]) -> None:
        if kind == "on":
            self.expect += parse_count(":".join(arguments), 1)
            return
        match = re.fullmatch("(after|before)(start|ok|notok|any|)(array|)", kind)
        if match is None:
            raise InputError(f"{quote(kind)} is not a kind of dependency", fix=f"the kinds are {_KINDS}")
        if not arguments:
            self.bare_kinds.append(kind)
        for argument in arguments:
            # Torque takes the brackets before or after the server's name: 12[][5].head, 12[].head[5], 12.head[][5].
            numbers = re.findall(r"\[([0-9]{0,15})\]", argument)
            job = parse_id(re.sub(r"\[[0-9]{0,15}\]", "", argument))
            if len(numbers) > 2 or (len(numbers) == 2 and numbers[0]):
                raise InputError(f"cannot read {quote(argument)} as an array", fix="write 12[], or 12[][5] for five")
            entry: dict[str, Any] = {"until": _UNTIL[match[2]], "cluster": job.cluster}
            if numbers and numbers[-1]:
                is_count = bool(match[3]) or len(numbers) == 2
                entry["count" if is_count else "index"] = parse_count(numbers[-1], int(is_count))
            (self.after if match[1] == "after" else self.before).append(entry)
            self.named.append(job)


def until_of(kind: str) -> str:
    return _UNTIL[kind.removeprefix("after").removeprefix("before").removesuffix("array")]


def format_job(entry: list[Any], server: str) -> str:
    """The job that an entry of `DependsOn`, `Dependents` or `FailedDependency` names."""
    _, cluster, index, count, is_array = entry
    return format_id(cluster, index, is_array, server) + (f"[{count}]" if count else "")


def format_dependencies(after: list[list[Any]], before: list[list[Any]], expected: int, server: str) -> str:
    jobs: dict[str, list[str]] = {"on": [str(expected)]} if expected else {}
    for side, entries in (("after", after), ("before", before)):
        for entry in entries:
            until, _, index, _, is_array = entry
            suffix = f"{_SUFFIXES[until] or 'start'}array" if is_array and index is None else _SUFFIXES[until]
            jobs.setdefault(side + suffix, []).append(format_job(entry, server))
    return ",".join(":".join([kind, *names]) for kind, names in jobs.items())

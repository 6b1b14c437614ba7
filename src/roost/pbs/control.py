"""What the commands that change jobs share: ids in, one request for all of them, and Torque's words for each failure.

A wrong id does not keep the others from being acted on. The exit status is that of the last failure.
"""

from __future__ import annotations

from roost.client.command import complain, hint
from roost.client.connection import PATIENCE_S, Connection
from roost.errors import InputError, RefusedError, RoostError, quote
from roost.pbs import refusals, units
from roost.pbs.ids import parse_id
from roost.pbs.options import Option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from roost.pbs.ids import JobId
    from roost.pbs.options import Given, Syntax

ELEMENTS = Option("t", "indices", "Only these elements of an array.")

# By the outcome of an action: the error, and what Torque's message is unless the command has its own.
_FAILURES = {
    "denied": ("denied", "{message} {id}"),
    "not_rerunnable": ("not_rerunnable", "{message} MSG=job {id} not rerunnable {id}"),
    "wrong_state": ("wrong_state", "{message} {id}"),
    "finished": ("wrong_state", "{message} MSG=invalid state for job - COMPLETE {id}"),
    "unknown": ("unknown_job", "{message} {id}"),
}


def connect(seconds: str = "") -> Connection:
    """A connection that waits for the server as long as `-b` says."""
    if seconds and not units.is_number(seconds.removeprefix("-")):
        raise InputError("illegal -b value", fix=f"write a number of seconds, not {quote(seconds)}", status=2)
    patience_s = float(seconds or 0)
    return Connection(patience_s=float("inf") if patience_s < 0 else patience_s or PATIENCE_S)


class Control:
    """The jobs that a command names. Those for which an action fails are reported, and dropped from `ids`."""

    def __init__(
        self, syntax: Syntax, connection: Connection, operands: list[str], wording: Mapping[str, str] | None = None
    ) -> None:
        if not operands:
            raise syntax.error("no job is named")
        self.syntax = syntax
        self.connection = connection
        self.wording = wording or {}
        self.status = 0
        self.constraint: str | None = None
        self.server: str = connection.call("info")["name"]
        self.ids: list[JobId] = []
        for operand in operands:
            try:
                job = parse_id(operand)
            except InputError as error:
                self.report(error)
                continue
            if job.belongs_to(self.server):
                self.ids.append(job)
            else:
                self.fail(job, "unknown")

    def narrow(self, given: Given) -> None:
        """Honour `-t`."""
        if "t" in given:
            from roost.pbs import arrays

            try:
                spans, limit = arrays.parse_array(given["t"])
            except InputError as error:
                raise self.syntax.error("illegal -t value", fix=refusals.explained(error)) from None
            if limit:
                raise self.syntax.error("illegal -t value", fix="only qalter changes an array's %limit")
            self.constraint = arrays.constraint(spans)

    def act(self, action: str, *, fine: tuple[str, ...] = ("already",), **fields: Any) -> None:
        """Act on all the jobs. An array succeeds if any element does; the outcomes in `fine` count as success."""
        if not self.ids:
            return
        jobs, self.ids = self.ids, []
        select = {"ids": [job.key for job in jobs], "constraint": self.constraint}
        try:
            results = self.connection.call("act", action=action, select=select, **fields)["results"]
        except RefusedError as refusal:
            for job in jobs:
                self.refuse(job, refusal.code, fix=refusals.explained(refusal))
            return
        for job, outcomes in zip(jobs, results, strict=True):
            if outcomes.keys() & {"done", *fine}:
                self.ids.append(job)
            else:
                failure = next((outcome for outcome in _FAILURES if outcome in outcomes), "wrong_state")
                self.fail(job, failure if outcomes else "unknown")

    def fail(self, job: JobId, outcome: str) -> None:
        code, usual = _FAILURES[outcome]
        template = self.wording.get(outcome, usual)
        cause = template.format(message=refusals.message(code), id=job.full(self.server), text=job.text)
        if cause:
            self.report(RoostError(cause, status=refusals.status(code)))
        else:
            hint(f"{self.syntax.command}: {refusals.message(code)} {job.full(self.server)}")
            self.status = refusals.status(code)

    def refuse(self, job: JobId, code: str, about: str = "", fix: str = "") -> None:
        cause = " ".join(filter(None, (refusals.message(code), about, job.full(self.server))))
        self.report(RoostError(cause, fix=fix, status=refusals.status(code)))

    def report(self, error: RoostError) -> None:
        complain(self.syntax.command, error)
        self.status = error.status

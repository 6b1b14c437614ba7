"""qstart, qstop, qenable and qdisable: each sets one attribute of the queues that it is given."""

from __future__ import annotations

from roost.client.command import complain, run
from roost.client.connection import Connection
from roost.errors import InputError, RefusedError, RoostError
from roost.pbs import refusals
from roost.pbs.admin.refusal import parse_options, torque_words
from roost.pbs.admin.survey import Survey
from roost.pbs.options import Syntax
from roost.pbs.records import one_line

FAILED = 2


class Switch:
    def __init__(self, command: str, attribute: str, value: bool) -> None:
        self.syntax = Syntax(command, "[queue][@server] ...", ())
        self.assignment = (attribute, "=", str(value))

    def main(self) -> int:
        return run(self.syntax.command, self._throw)

    def _throw(self, arguments: list[str]) -> int:
        command, status = self.syntax.command, 0
        destinations = [text.strip() for text in parse_options(self.syntax, arguments).operands]
        if not destinations or not all(destinations):
            raise InputError("name a queue, or @SERVER for all", fix=self.syntax.usage())
        with Connection() as connection:
            for destination in destinations:
                survey = Survey(connection)
                try:
                    for queue in survey.named("queue", destination):
                        for remark in survey.change(queue, [self.assignment]):
                            complain(command, RoostError(remark, where=queue.name))
                except RefusedError as refusal:
                    words = torque_words("queue", refusal).partition(" MSG=")[0]
                    complain(command, RoostError(f"{words} {one_line(destination)}", fix=refusals.explained(refusal)))
                    status = FAILED
        return status

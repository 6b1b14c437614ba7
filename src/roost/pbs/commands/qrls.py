"""qrls: release holds. A dependency shows as a system hold, so releasing that drops the dependency."""

from __future__ import annotations

from roost.client.command import hint, run
from roost.client.connection import Connection
from roost.pbs.control import ELEMENTS, Control
from roost.pbs.holds import HOLDS, holds_given
from roost.pbs.options import Syntax
from roost.pbs.view import Reader

SYNTAX = Syntax("qrls", "job ...", (HOLDS, ELEMENTS))


def main() -> int:
    return run("qrls", qrls)


def qrls(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    holds = holds_given(SYNTAX, given)
    with Connection() as connection:
        control = Control(SYNTAX, connection, given.operands)
        control.narrow(given)
        control.act("release", fine=("already", "wrong_state"), holds=holds, reason="via qrls")
        if control.constraint:
            return control.status
        named = Reader(connection, ("Holds", "HoldReason"), "queue").named(control.ids, expand=False)
        dependent = []
        for asked, jobs in zip(control.ids, named, strict=True):
            for job in jobs:
                if job["Holds"]:
                    letters = "".join(hold[0] for hold in job["Holds"].split(","))
                    hint(f"qrls: {job.id} is still held ({job['HoldReason']}); qrls -h {letters} releases it")
                if job["WaitingFor"] == "dependency" and "system" in holds and asked.index is None:
                    dependent.append(asked)
        control.ids = dependent
        control.act("depend", after=[])
        return control.status

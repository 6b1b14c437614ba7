"""qsig: send a signal to running jobs, or suspend and resume them."""

from __future__ import annotations

from roost.client.command import run
from roost.client.connection import Connection
from roost.errors import quote
from roost.pbs.control import Control
from roost.pbs.options import NO_MEANING, Option, Syntax
from roost.pbs.units import is_number

SYNTAX = Syntax(
    "qsig",
    "job ...",
    (
        Option("a", "", "Do not wait for the node to answer; qsig never does.", NO_MEANING),
        Option("s", "signal", "A name with or without SIG, a number, `suspend` or `resume`; by default TERM."),
    ),
)
_ACTIONS = {"SUSPEND": "suspend", "RESUME": "continue"}


def main() -> int:
    return run("qsig", qsig)


def qsig(arguments: list[str]) -> int:
    given = SYNTAX.parse(arguments)
    name = given.get("s", "TERM").upper()
    with Connection() as connection:
        control = Control(SYNTAX, connection, given.operands)
        if name in _ACTIONS:
            control.act(_ACTIONS[name], fine=())
        elif (number := _signal_number(name)) is not None:
            control.act("signal", signal=number)
        else:
            for job in control.ids:
                control.refuse(job, "bad_signal", fix=f"{quote(given['s'])} is not among those that `kill -l` lists")
        return control.status


def _signal_number(name: str) -> int | None:
    import signal

    if is_number(name):
        return int(name) if int(name) < signal.NSIG else None
    return {"SIGNULL": 0, **signal.Signals.__members__}.get("SIG" + name.removeprefix("SIG"))

"""`roost doctor`: check a pool from this node, and give each finding with its fix. It starts and mends nothing."""

import json
from argparse import Namespace
from collections.abc import Iterator

from rich.text import Text

from roost.cli.doctor import head, nodes, probes
from roost.cli.doctor.findings import Finding, counted, from_error
from roost.cli.screen import Screen
from roost.client.connection import Connection
from roost.client.visiting import raise_on_signals
from roost.errors import RoostError
from roost.home import Home

PATIENCE_S = 2.0
COLOURS = {"ok": "green", "skipped": "dim", "warning": "yellow", "problem": "bold red"}
NARROW = 60


def doctor(arguments: Namespace) -> int:
    raise_on_signals()  # So that the probes are taken back.
    screen, found = Screen(), []
    for finding in _examine(Home.current(), arguments.timeout):
        found.append(finding)
        if not arguments.json:
            _show(screen, finding)
    levels = [it.level for it in found]
    if arguments.json:
        print(json.dumps({"ok": "problem" not in levels, "findings": [it._asdict() for it in found]}, indent=2))
    else:
        troubles = [counted(levels.count(it), it) for it in ("problem", "warning") if it in levels]
        skipped = f", with {counted(levels.count('skipped'), 'check')} skipped" if "skipped" in levels else ""
        screen.line()
        screen.paragraph(f"Found {' and '.join(troubles) or 'nothing wrong'}{skipped}.")
    return int("problem" in levels)


def _examine(home: Home, timeout_s: float) -> Iterator[Finding]:
    with Connection(home, start=False, patience_s=PATIENCE_S, silence_s=max(timeout_s, PATIENCE_S)) as connection:
        try:
            pool = connection.call("nodes")
        except RoostError as error:
            yield from_error("server", error)
            yield from head.without_server(home)
            return
        # Borrowed machines come and go, and are their lender's to mend.
        pool["rows"] = [it for it in pool["rows"] if "BorrowedFrom" not in it["attributes"]]
        try:
            yield from head.server(connection, pool)
            yield from head.store(connection, pool)
            yield from nodes.states(pool)
            yield from nodes.versions(pool)
            yield from nodes.clocks(pool)
            yield from nodes.accounts(pool)
            yield from probes.probe(connection, pool, timeout_s)
        except RoostError as error:
            yield from_error("server", error)


def _show(screen: Screen, finding: Finding) -> None:
    lead = Text.assemble((f"{finding.level:<8}", COLOURS[finding.level]), (f"{finding.check:<9}", "bold"))
    if screen.width < NARROW:
        screen.line(lead)
        lead = Text("  ")
    screen.paragraph(finding.says, lead)
    for line in finding.fix.splitlines():
        screen.paragraph(line, Text.assemble(" " * lead.cell_len, ("fix: ", "bold")))

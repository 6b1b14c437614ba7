"""condor_status: list the pool's slots."""

from __future__ import annotations

import json
import re

from roost.client.command import hint, run
from roost.client.connection import Connection
from roost.condor.flags import ABSENT, ANY_POOL, DEBUG, DIFFERENT, NO_EFFECT, Command, Flag
from roost.condor.pool_names import pool_named
from roost.condor.query import custom, slot_tables
from roost.condor.query.sources import Asked, AtHand, read_ads
from roost.condor.query.table import Column, cells, needs, print_lines, screen_width
from roost.condor.query.values import ad_of, shown
from roost.condor.selection import all_of, constraint_of, expression
from roost.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from roost.condor.flags import Line
    from roost.condor.query.sources import Source

NO_SUCH_ADS = "Roost has no such ads."
COMMAND = Command(
    "condor_status",
    "[flags] [MACHINE | SLOT]...",
    "List the pool's slots, or those that are named.",
    (
        Flag("con|straint", "EXPR", "Only those for which this is true."),
        Flag("av|ail", "", "Only slots that have room for a job."),
        Flag("cl|aimed r|un", "", "Only slots that run a job, with its user."),
        Flag("gpu|s", "", "Only slots of machines that have GPUs."),
        Flag("com|pact", "", "A row for each machine."),
        Flag("nocom|pact", "", "A row for each slot; the default."),
        Flag("t|otals", "", "Only the totals, which count slots by state whatever the table.", DIFFERENT),
        Flag("so|rt", "EXPR", "Sort by this. Repeat it for further keys."),
        Flag("nat|ural", "", "Sort slot2 before slot10; the default."),
        Flag("li|mit", "N", "At most this many rows."),
        Flag("sl|ots star|td", "", "Slots; the default."),
        Flag("se|rver", "", "Show memory and disk. There are no benchmarks.", DIFFERENT),
        Flag("stat|e", "", "Show how long slots have been in their states."),
        Flag("sc|hedd", "", "The queue, with its numbers of jobs.", DIFFERENT),
        Flag("subm|itters", "", "The users who have jobs in the queue.", DIFFERENT),
        Flag("m|aster", "", "The nodes that are up.", DIFFERENT),
        Flag("ab|sent", "", "The nodes that are down.", DIFFERENT),
        Flag("col|lector", "", "The server.", DIFFERENT),
        Flag("n|egotiator", "", "The server.", DIFFERENT),
        Flag("dir|ect", "MACHINE", "This machine's slots, as the server knows them, which is up to date.", DIFFERENT),
        *custom.FLAGS,
        Flag("ad|s", "FILE", "Read slots from a file that -long or -json wrote.", modifiers=True),
        Flag("e|xpert", "", "Errors are always short.", NO_EFFECT),
        ANY_POOL,
        DEBUG,
        Flag("an|y", "", "Ask for each kind: -slots, -schedd, -submitters, -master.", ABSENT),
        Flag("subs|ystem", "TYPE", "Use -slots, -schedd, -submitters or -master.", ABSENT),
        Flag("of|fline", "", "Use -absent for nodes that are down, and -constraint Draining for drained ones.", ABSENT),
        Flag("brok|en heal|thy", "", "`roost status` says why a node takes no jobs.", ABSENT),
        Flag("targ|et", "FILE", "Use condor_q -better-analyze.", ABSENT),
        Flag("group|-by", "", "Use -af with sort and uniq -c.", ABSENT),
        Flag("merge", "FILE", "Save the output of -long, and compare it with diff.", ABSENT),
        Flag("stati|stics snap|shot dia|gnose", "", "-long shows all that is known of a slot.", ABSENT),
        Flag("j|ava vm g|rid", "", "There are no java, vm or grid universes.", ABSENT),
        Flag("cod da|ta def|rag ge|neric lic|ense lvm sto|rage annex annex-name annex-slots", "", NO_SUCH_ADS, ABSENT),
    ),
)

FILTERS = {
    "avail": 'State == "Unclaimed" && Cpus > 0 && Memory > 0',
    "claimed": 'State == "Claimed"',
    "gpus": "TotalGpus > 0",
}
DAEMONS = ("schedd", "submitters", "master", "absent", "collector", "negotiator")
USUAL_ORDER = ["Machine", "Name"]
IDENTITY = Column(" ID", 0, "Name", render=shown)


class Listing:
    """The slots or daemons that were asked for. There are few, so they are sorted here."""

    def __init__(self, line: Line, connection: Connection) -> None:
        view = line.last(*slot_tables.TABLES)
        self.view = view.name if view else "slots"
        self.limit = line.integer("limit")
        self.wanted = constraint_of(
            line.values("constraint"),
            " || ".join(map(_named, line.operands + line.values("direct"))),
            *(condition for flag, condition in FILTERS.items() if flag in line),
        )
        self._keys = [expression(text) for text in line.values("sort")] + USUAL_ORDER
        self._connection = connection
        self._at_hand: AtHand | None = None
        if (path := line.value("ads")) is not None:
            self._at_hand = read_ads(path)
        elif self.view in DAEMONS:
            from roost.condor.query.daemons import daemon_ads

            self._at_hand = AtHand(daemon_ads(connection, self.view))

    def values(self, show: list[str], condition: str | None) -> list[list[Any]]:
        count = len(self._keys)
        rows = self._source(condition).values(self._keys + show)
        return [row[count:] for row in sorted(rows, key=lambda row: _rank(row[:count]))]

    def ads(self, condition: str | None) -> AtHand:
        found = AtHand(map(ad_of, self._source(condition).ads()))
        ranked = sorted(zip(map(_rank, found.values(self._keys)), found.held, strict=True), key=lambda pair: pair[0])
        return AtHand(ad for _, ad in ranked)

    def _source(self, condition: str | None) -> Source:
        if self._at_hand:
            return self._at_hand.where(condition)
        return Asked(self._connection, "slots", constraint=condition)


def condor_status(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    output = custom.chosen_output(line, IDENTITY)
    layout = line.last("compact", "nocompact")
    compact = layout is not None and layout.name == "compact"
    with pool_named(line.value("pool")) as connection:
        listing = Listing(line, connection)
        if listing.view in DAEMONS and (other := line.last("compact", "totals")):
            raise InputError(f"-{other.name} is for slots, and cannot be used with -{listing.view}")
        if output:
            condition = all_of([listing.wanted, "DynamicSlot =!= true" if compact else None])
            if isinstance(output, custom.WholeAds):
                output.print(listing.ads(condition).first(listing.limit))
            else:
                output.write(listing.values(needs(output.columns), condition)[: listing.limit])
        else:
            _print_table(line, listing, compact)
    return 0


def _print_table(line: Line, listing: Listing, compact: bool) -> None:
    added = custom.added_columns(line)
    if not compact:
        columns = slot_tables.TABLES[listing.view] + added
        rows = listing.values(needs(columns) + slot_tables.COUNTED, listing.wanted)[: listing.limit]
        table = list(cells(columns, rows))
    elif added:
        raise InputError("-aaf adds to a table of slots, not of machines", fix="leave out -compact")
    else:  # A machine's row needs all of its slots, even those that do not match.
        rows = listing.values(slot_tables.OF_EACH_SLOT + slot_tables.COUNTED, None)
        if listing.wanted:
            machines = {shown(name) for (name,) in listing.values(["Machine"], listing.wanted)}
            rows = [row for row in rows if shown(row[0]) in machines]
        columns, table = slot_tables.COMPACT, slot_tables.machine_rows(rows)[: listing.limit]

    if not rows:
        hint("Nothing matches. `roost status` lists the pool's nodes, including those that are down.")
        return
    if "totals" not in line:
        print_lines(slot_tables.listing(columns, table), screen_width(line))
    if listing.view not in DAEMONS:
        print_lines(slot_tables.slot_totals(rows))


def _named(name: str) -> str:
    literal = json.dumps(name, ensure_ascii=False)
    return " || ".join(f'({attribute} ?: "") == {literal}' for attribute in ("Name", "Machine", "ShortName"))


def _rank(keys: Iterable[object]) -> list[tuple[int, float, list[str]]]:
    """Numbers come first, and then text, in which runs of digits count as numbers."""
    return [
        (0, key, [])
        if isinstance(key, (int, float))
        else (1, 0, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", shown(key).lower())])
        for key in keys
    ]


def main() -> int:
    return run("condor_status", condor_status)

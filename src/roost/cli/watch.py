"""`roost watch`: a line for each batch or DAG, kept up to date until all have ended.

A terminal is redrawn in place. Anything else gets a line when a batch is first seen, passes a tenth, has its first
failure or hold, and ends, so that a log of it stays short.
"""

import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rich.live import Live
from rich.text import Text

from roost.cli.bell import Bell
from roost.cli.jobs import NAME, show_failures
from roost.cli.progress import Tally, family_of, tally_batch, tally_dag, tally_of
from roost.cli.screen import Screen, aligned, cell
from roost.cli.time_left import Estimate, span
from roost.client.api.jobs import Batch
from roost.client.api.pool import numbers_of
from roost.client.api.session import Session
from roost.client.connection import Connection
from roost.client.statuses import HELD, IDLE, RUNNING
from roost.condor.dag.family import IS_MANAGER
from roost.errors import InputError, RefusedError

SHORTEST_GAP_S = 0.25
IDLE_SHARE = 4  # After a look, rest this many times as long as it took, so that watching cannot load the server.
TICK_S = 1.0
MOST_EXPLAINED = 50  # Batches that get an estimate or a reason, each of which takes a request.
MOST_FAILURES_LISTED = 3  # Batches.
LONGEST_NAME, SHORTEST_BAR, LONGEST_BAR = 24, 8, 30
SHOW = [NAME, IS_MANAGER, "DAGManJobId", "Owner"]
COLOURS = {"failed": "red", "running": "cyan", "suspended": "yellow", "waiting": "", "held": "yellow"}


@dataclass
class Entry:
    cluster: int
    name: str
    is_dag: bool
    estimate: Estimate
    tally: Tally
    reason: str = ""  # Why some are held, or none runs.
    told: object = None

    @property
    def outlook(self) -> str:
        if self.tally.over:
            return "done" if self.tally.ok else "ended"
        return "" if (left_s := self.estimate.left_s) is None else f"~{span(left_s)} left"


class Board:
    """The batches that are watched. One that has ended stays."""

    def __init__(self, connection: Connection, clusters: list[int], *, everyones: bool) -> None:
        self.entries: dict[int, Entry] = {}
        self._connection, self._clusters, self._everyones = connection, clusters, everyones
        self._select = {"ids": [[it, None] for it in clusters], "mine": not (clusters or everyones)}
        for cluster in clusters:
            self._recall(cluster)
        self.look()
        if not self.entries:  # A watch just after a submit must not miss a quick failure.
            asked = {"select": self._select, "scope": "history", "show": ["ClusterId"], "limit": 1}
            for (cluster,) in connection.call("jobs", **asked)["rows"]:
                self._recall(cluster)

    @property
    def over(self) -> bool:
        return all(entry.tally.over for entry in self.entries.values())

    @property
    def news(self) -> dict[str, Any]:
        """What to listen for. A DAG's nodes are submissions that do not exist yet."""
        return {} if self._clusters and any(it.is_dag for it in self.entries.values()) else self._select

    def look(self) -> None:
        rows = {it["cluster"]: it for it in self._connection.call("batches", select=self._select, show=SHOW)["rows"]}
        for cluster, row in rows.items():
            manager = row["values"][2]
            is_node = isinstance(manager, int) and (manager in rows or manager in self.entries)
            if cluster not in self.entries and not is_node:
                self._add(row)
        live = [entry for entry in self.entries.values() if not entry.tally.over]
        for entry in live:
            if entry.is_dag:
                entry.tally = tally_dag(self._connection, entry.cluster)
            elif entry.cluster in rows:
                entry.tally = tally_of(rows[entry.cluster])
            else:
                entry.tally = tally_batch(self._connection, entry.cluster)
            entry.reason = ""
        for entry in sorted(live, key=_urgency)[:MOST_EXPLAINED]:
            entry.estimate.update(self._connection, entry.tally)
            entry.reason = self._reason(entry)

    def _recall(self, cluster: int) -> None:
        rows = self._connection.call("batches", select={"ids": [[cluster, None]]}, scope="all", show=SHOW)["rows"]
        if not rows:
            raise RefusedError("unknown_job", f"there is no batch {cluster}", fix="`roost jobs` lists yours")
        self._add(rows[0])

    def _add(self, row: dict[str, Any]) -> None:
        cluster, (name, is_dag, _, owner) = row["cluster"], row["values"]
        name = str(name).rpartition("/")[2] or str(name)
        tally = tally_dag(self._connection, cluster) if is_dag else tally_of(row)
        label = f"{owner}: {name}" if self._everyones else name
        self.entries[cluster] = Entry(cluster, label, is_dag, Estimate(cluster), tally)

    def _reason(self, entry: Entry) -> str:
        tally = entry.tally
        if tally.picture and tally.picture.trouble:
            return tally.picture.trouble
        if not (tally.count(HELD) or (tally.count(IDLE) and not tally.count(RUNNING))):
            return ""
        ids = family_of(self._connection, entry.cluster) if entry.is_dag else [(entry.cluster, None)]
        select = {"ids": ids, "constraint": f"JobStatus == {HELD if tally.count(HELD) else IDLE}"}
        show = ['HoldReason ?: (WaitingFor == "start" ? "" : WaitReason)']
        rows = self._connection.call("jobs", select=select, show=show, limit=1)["rows"]
        return str(rows[0][0] or "") if rows else ""


def watch(arguments: Namespace) -> int:
    if arguments.ids and arguments.all_users:
        raise InputError("name batches or give --all-users, not both")
    screen, session, clusters = Screen(), Session(), [_cluster(word) for word in arguments.ids]
    with Connection(session.home, start=session.home.used) as connection:
        board = Board(connection, clusters, everyones=arguments.all_users)
        if not board.entries:
            screen.line("There are no jobs." if arguments.all_users else "You have no jobs.")
        elif screen.is_terminal and not screen.console.is_dumb_terminal:
            if not (arguments.once or board.over):
                with Live(console=screen.console, auto_refresh=False, transient=True) as live:
                    for _ in _moments(board, Bell(session.home, board.news)):
                        live.update(Text("\n").join(_frame(screen, board, screen.console.height - 1)), refresh=True)
            for line in _frame(screen, board, None):
                screen.line(line)
        else:
            for _ in () if arguments.once else _moments(board, Bell(session.home, board.news)):
                _report(screen, board)
            _report(screen, board)
    failures = [it for it in board.entries.values() if it.tally.over and not it.tally.ok]
    for entry in failures[:MOST_FAILURES_LISTED]:
        _list_failures(screen, session, entry)
    return int(bool(failures))


def _cluster(word: str) -> int:
    cluster, index = numbers_of(word)
    if index:
        raise InputError(f"{word.strip()} is one job", fix=f"`roost watch {cluster}` follows its batch")
    return cluster


def _moments(board: Board, bell: Bell) -> Iterator[None]:
    """Whenever the board may have changed, and once a second for the time left."""
    while not board.over:
        yield
        if bell.wait(TICK_S):
            began = time.monotonic()
            board.look()
            if not board.over:
                yield
                time.sleep(max(SHORTEST_GAP_S, IDLE_SHARE * (time.monotonic() - began)))


def _urgency(entry: Entry) -> tuple[bool, ...]:
    tally = entry.tally
    return not tally.count(RUNNING), not tally.count(HELD), tally.over and tally.ok, tally.over


def _frame(screen: Screen, board: Board, height: int | None) -> list[Text]:
    """If there are too few lines for all, the busiest batches get them."""
    entries, room = list(board.entries.values()), height or 2 * len(board.entries)
    if len(entries) > room:
        entries = sorted(sorted(entries, key=_urgency)[: max(1, room - 1)], key=lambda it: it.cluster)
    lines, spare, last_reason = [], room - len(entries) - (len(entries) < len(board.entries)), ""
    for entry, line in zip(entries, _table(screen, entries), strict=True):
        lines.append(line)
        if entry.reason not in ("", last_reason) and spare > 0:
            lines.append(cell(f"  {entry.reason}", "yellow" if entry.tally.count(HELD) else "dim"))
            spare, last_reason = spare - 1, entry.reason
    if hidden := len(board.entries) - len(entries):
        lines.append(cell(f"and {hidden:,} more batches", "dim"))
    for line in lines:
        line.truncate(screen.width, overflow="crop" if screen.console.options.ascii_only else "ellipsis")
    return lines


def _table(screen: Screen, entries: list[Entry]) -> list[Text]:
    """As the terminal narrows the bar shrinks, then go the counts that are no trouble, and then the bar."""

    def lines(name_cells: int, bar_cells: int, words: tuple[str, ...]) -> list[Text]:
        return aligned([_cells(screen, it, name_cells, bar_cells, words) for it in entries], right=(0, 3))

    every, troubles = tuple(COLOURS), ("failed", "held")
    for name_cells, words in ((LONGEST_NAME, every), (12, every), (12, (*troubles, "running")), (12, troubles)):
        room = screen.width - max(line.cell_len for line in lines(name_cells, 1, words)) + 1
        if room >= SHORTEST_BAR:  # In steps, so that the bar does not twitch as the numbers change.
            return lines(name_cells, min(LONGEST_BAR, room - (room - SHORTEST_BAR) % 6), words)
    return lines(8, 0, troubles)


def _cells(screen: Screen, entry: Entry, name_cells: int, bar_cells: int, words: tuple[str, ...]) -> list[Text]:
    tally, name = entry.tally, cell(entry.name)
    name.truncate(name_cells, overflow="crop" if screen.console.options.ascii_only else "ellipsis")
    parts = (tally.succeeded, "green"), (tally.failed, "red"), (tally.count(RUNNING), "cyan")
    others = (cell(f"{number:,} {word}", COLOURS[word]) for word, number in tally.others().items() if word in words)
    return [
        cell(str(entry.cluster), "bold"),
        name,
        screen.bar(bar_cells, tally.size, *parts) if bar_cells else Text(),
        cell(f"{tally.succeeded:,}/{tally.size:,}"),
        Text(", ").join(others),
        cell(entry.outlook, "" if not tally.over else "green" if tally.ok else "red"),
    ]


def _report(screen: Screen, board: Board) -> None:
    for entry in board.entries.values():
        tally = entry.tally
        stage = tally.tenths, tally.over, bool(tally.failed), bool(tally.count(HELD))
        if stage != entry.told:
            entry.told = stage
            remarks = "".join(f"; {it}" for it in (entry.outlook, entry.reason) if it)
            screen.line(cell(f"{entry.cluster} {entry.name}: {tally}{remarks}"))


def _list_failures(screen: Screen, session: Session, entry: Entry) -> None:
    screen.line(f"\nFailures in {entry.cluster}:")
    if not entry.is_dag:
        show_failures(Batch(session, entry.cluster))
        return
    for line in entry.tally.failed_nodes() or [f"The DAG was stopped. `roost jobs {entry.cluster}` says how."]:
        screen.paragraph(line, lead="  ")

"""What `qstat -Q`, `-q` and `-B` print. Names are never cut: a long one pushes its row to the right."""

from __future__ import annotations

from roost.client.command import complain
from roost.errors import RefusedError
from roost.pbs import records, refusals
from roost.pbs.admin.refusal import in_both_words
from roost.pbs.admin.survey import Item, Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.client.connection import Connection

_QUEUE_ROW = "{:<16} {:>5} {:>6} {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} {} {:>5}"
_SERVER_ROW = "{:<16} {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} {:>5} {}"
_COLUMNS = ("Queued", "Running", "Held", "Waiting", "Transit", "Exiting", "Complete")


def show_queues(connection: Connection, names: list[str], *, style: str) -> int:
    """`style` is "table", "short", "full", "unfolded", "xml" or "json". Gives the exit status."""
    return _show(Survey(connection), "queue", names, style)


def show_server(connection: Connection, names: list[str], *, style: str) -> int:
    return _show(Survey(connection), "server", names, style)


def _show(survey: Survey, kind: str, names: list[str], style: str) -> int:
    found, status = [], 0
    for name in names or [""]:
        try:
            found += survey.named(kind, name)
        except RefusedError as refusal:
            status = refusals.status(refusal.code) if refusal.code == "unknown_queue" else 1
            complain("qstat", in_both_words(kind, refusal, status))
    title = kind.capitalize()
    if style == "json":
        print(records.format_json(title, {it.name: survey.record(it) for it in found}, survey.info["name"]))
    elif style == "xml":
        elements = (records.format_xml(title, {"name": it.name, **survey.record(it)}) for it in found)
        print(f"{records.XML_DECLARATION}\n<Data>{''.join(elements)}</Data>")
    elif style in ("full", "unfolded"):
        for item in found:
            print(records.format_record(f"{title}: {item.name}", survey.record(item), fold=style == "full"))
    elif found:
        table = _server_table if kind == "server" else _limit_table if style == "short" else _queue_table
        print("\n".join(table(survey, found)))
    return status


def _queue_table(_: Survey, queues: list[Item]) -> Iterator[str]:
    yield "Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt"
    yield "----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---"
    for queue in queues:
        settings, counts = queue.settings, [queue.counts[state] for state in _COLUMNS]
        switches = ["yes" if settings[name] == "True" else "no" for name in ("enabled", "started")]
        start = (queue.name, settings.get("max_running", 0), sum(counts), *switches)
        yield _QUEUE_ROW.format(*start, *counts[:-1], settings["queue_type"][0], counts[-1])


def _limit_table(survey: Survey, queues: list[Item]) -> Iterator[str]:
    yield f"\nserver: {survey.info['name']}\n"
    yield "Queue            Memory CPU Time Walltime Node  Run Que Lm  State"
    yield "---------------- ------ -------- -------- ----  --- --- --  -----"
    all_running = all_waiting = 0
    for queue in queues:
        settings, counts = queue.settings, queue.counts
        running, waiting = counts["Running"] + counts["Exiting"], counts["Queued"] + counts["Held"] + counts["Waiting"]
        all_running, all_waiting = all_running + running, all_waiting + waiting
        memory = settings.get("resources_max.mem", "--  ")
        cpu, wall = (settings.get(f"resources_max.{name}", "--   ") for name in ("cput", "walltime"))
        nodes = queue.row["rules"].get("maximum", {}).get("nodes")
        state = f"{'E' if settings['enabled'] == 'True' else 'D'} {'R' if settings['started'] == 'True' else 'S'}"
        limits = f"{memory:>6} {cpu:>8} {wall:>8} {'-- ' if nodes is None else int(nodes):>5}"
        yield f"{queue.name:<16} {limits} {running:3} {waiting:3} {settings.get('max_running', '--'):>2}   {state}"
    yield f"{'':47}----- -----"
    yield f"{'':47}{all_running:5} {all_waiting:5}"


def _server_table(survey: Survey, servers: list[Item]) -> Iterator[str]:
    yield "Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status"
    yield "----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------"
    for server in servers:
        counts, state = [server.counts[state] for state in _COLUMNS], survey.record(server)["server_state"]
        yield _SERVER_ROW.format(server.name, server.settings.get("max_running", 0), sum(counts), *counts, state)

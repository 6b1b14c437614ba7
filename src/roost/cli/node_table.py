"""The table of `roost status`: what jobs hold of each node's cores, memory and GPUs."""

from typing import Any

from rich.text import Text

from roost.cli.screen import Screen, aligned, cell

Worker = dict[str, Any]

RESOURCES = {"cpus": "Cores", "memory_mb": "Memory GB", "gpus": "GPUs"}
# For a terminal, the first that fits: the cells of a bar, and whether the jobs and the load are shown.
LAYOUTS = ((16, True), (10, True), (6, True), (0, True), (0, False))


def show_nodes(screen: Screen, workers: list[Worker], submit_nodes: list[Worker]) -> None:
    """A note follows its row if there is room, and otherwise gets a line below it."""
    rows = [*workers, *({**node, "note": "submits only"} for node in submit_nodes)]
    if len(up := [it for it in workers if it["state"] == "up"]) > 1:
        keys = ("jobs", *RESOURCES, *(f"free_{it}" for it in RESOURCES))
        rows.append({"name": "Total", "state": "", "note": ""} | {key: sum(it[key] for it in up) for key in keys})
    shown = [key for key in RESOURCES if key != "gpus" or any(it["gpus"] for it in workers)]
    for bar_cells, in_full in LAYOUTS if screen.is_terminal else [(0, True)]:
        lines = _lines(screen, rows, shown, bar_cells, in_full)
        if (widest := max(line.cell_len for line in lines)) <= screen.width:
            break
    else:
        _show_stacked(screen, rows, shown)
        return
    screen.line(lines[0])
    for row, line in zip(rows, lines[1:], strict=True):
        note = cell(row["note"], "yellow" if "cpus" in row else "dim")
        if note and widest + 2 + note.cell_len <= screen.width:
            screen.line(Text.assemble(line, " " * (widest + 2 - line.cell_len), note))
            continue
        screen.line(line)
        if note:
            screen.paragraph(note, lead="  ")


def _show_stacked(screen: Screen, rows: list[Worker], shown: list[str]) -> None:
    for row in rows:
        screen.line(Text.assemble(cell(row["name"], "bold"), " ", _state(row)))
        uses = [[cell(f"  {RESOURCES[key]}"), *_use(screen, row, key, 6)] for key in shown if row.get(key)]
        for line in aligned(uses, right=[1]):
            screen.line(line)
        if row["note"]:
            screen.paragraph(cell(row["note"], "yellow"), lead="  ")


def _state(row: Worker) -> Text:
    return cell(row["state"], "green" if row["state"] == "up" else "red")


def _lines(screen: Screen, rows: list[Worker], shown: list[str], bar_cells: int, in_full: bool) -> list[Text]:
    titles = [
        "Node",
        "State",
        "Jobs" * in_full,
        *(it for key in shown for it in (RESOURCES[key], "")),
        "Load" * in_full,
    ]
    table = [[cell(title, "bold") for title in titles]]
    for row in rows:
        cells = [cell(row["name"], "" if row["state"] else "bold"), _state(row)]
        cells.append(cell(f"{row.get('jobs', '')}" * in_full))
        for key in shown:
            cells += _use(screen, row, key, bar_cells)
        cells.append(cell(f"{row['load']:.1f}" if in_full and row.get("load") is not None else ""))
        table.append(cells)
    return aligned(table, right=(2, *range(3, len(titles), 2)))


def _use(screen: Screen, row: Worker, key: str, bar_cells: int) -> list[Text]:
    if not (whole := row.get(key)):
        return [cell("-" if key in row else ""), Text()]
    used = whole - row[f"free_{key}"]
    words = f"{used / 1024:.1f}/{whole / 1024:.1f}" if key == "memory_mb" else f"{used}/{whole}"
    bar = screen.bar(bar_cells, whole, (used, "cyan")) if bar_cells and row["state"] != "down" else Text()
    return [cell(words, "dim" if row["state"] == "down" else ""), bar]

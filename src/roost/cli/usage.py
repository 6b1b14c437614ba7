"""`roost usage`: who has used how much, and the weights by which they share the pool."""

import csv
import json
import sys
from argparse import Namespace
from datetime import date, timedelta
from typing import Any

from roost.client.connection import Connection

USUAL_DAYS = 30
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def usage(arguments: Namespace) -> int:
    changes = [("user", *it) for it in arguments.weight] + [("group", *it) for it in arguments.group_weight]
    last_day = arguments.until or date.today()
    first_day = arguments.since or last_day - timedelta(days=min(USUAL_DAYS, last_day.toordinal()) - 1)
    with Connection() as connection:
        for kind, name, weight in changes:
            connection.call("adjust", change="weight", kind=kind, name=name, value=weight)
            print(f"The {kind} {name} has " + (f"the weight {weight:g}." if weight else "no weight of its own."))
        if changes:
            return 0
        span = {"first_day": first_day.isoformat(), "last_day": last_day.isoformat()}
        rows = list(connection.rows("usage", by=arguments.by, period=arguments.period, **span))
        weights = connection.call("accounts")[f"{arguments.by}_weights"]

    if arguments.period == "all":  # Whoever has a weight is listed, so that it can be seen.
        unused = sorted(weights.keys() - {row["name"] for row in rows})
        rows += [{"period": "", "name": it, "runs": 0, "core_s": 0, "gpu_s": 0, "cpu_s": 0} for it in unused]
    usual_weight = 1.0 if arguments.by == "user" else None
    records = [_record(row, arguments.by, weights.get(row["name"], usual_weight)) for row in rows]
    if arguments.json:
        print(json.dumps(span | {"usage": records}, indent=2))
    elif arguments.csv:
        _write_csv(records, arguments.by)
    else:
        print(f"Usage from {first_day} to {last_day}, running jobs included\n")
        _show(records, arguments.by, by_period=arguments.period != "all")
    return 0


def _record(row: dict[str, Any], by: str, weight: float | None) -> dict[str, Any]:
    return {
        "period": row["period"],
        by: row["name"],
        "runs": row["runs"],
        "core_hours": round(row["core_s"] / 3600, 6),
        "gpu_hours": round(row["gpu_s"] / 3600, 6),
        "cpu_hours": round(row["cpu_s"] / 3600, 6),
        "efficiency": round(row["cpu_s"] / row["core_s"], 4) if row["core_s"] else None,
        "weight": weight,
    }


def _write_csv(records: list[dict[str, Any]], by: str) -> None:
    """Users choose their groups' names, and a spreadsheet would run one that looks like a formula."""
    fields = ["period", by, "runs", "core_hours", "gpu_hours", "cpu_hours", "efficiency", "weight"]
    writer = csv.DictWriter(sys.stdout, fields, lineterminator="\n")
    writer.writeheader()
    writer.writerows(it | {by: "'" * it[by].lstrip(" ").startswith(_FORMULA_MARKS) + it[by]} for it in records)


def _show(records: list[dict[str, Any]], by: str, *, by_period: bool) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if not records:
        print("No job ran.")
        return
    numbers = (Column(it, justify="right") for it in ("Runs", "Core-hours", "GPU-hours", "Efficiency", "Weight"))
    table = Table(*["Period"] * by_period, Column(by.title(), overflow="fold"), *numbers, box=None, pad_edge=False)
    for record in records:
        name = "".join(it if it.isprintable() else "?" for it in record[by])
        table.add_row(
            *[record["period"]] * by_period,
            Text(name or "(none)"),
            f"{record['runs']:,}",
            f"{record['core_hours']:,.2f}",
            f"{record['gpu_hours']:,.2f}",
            "" if record["efficiency"] is None else f"{record['efficiency']:.0%}",
            "" if record["weight"] is None else f"{record['weight']:g}",
        )
    Console().print(table)

"""condor_userprio: show and change fair share, in HTCondor's terms.

A real priority is an account's recent use in cores, and a priority factor is 1000 divided by its weight.
"""

import math
import time
from typing import Any

from roost.classad import Ad
from roost.client.command import run
from roost.client.connection import Connection
from roost.condor.connecting import own_pool
from roost.condor.flags import ABSENT, DEBUG, DIFFERENT, NAME, NO_EFFECT, POOL, Command, Flag, Given, Line
from roost.condor.query import custom
from roost.condor.query.sources import AtHand
from roost.condor.query.table import Column, cells, lay_out, needs, print_lines
from roost.condor.query.values import shown
from roost.condor.selection import constraint_of
from roost.errors import InputError, quote

USUAL_FACTOR = 1000
ACTIVE_S = 86400

COMMAND = Command(
    "condor_userprio",
    "[flags] [SUBMITTER]...",
    "Show or change the priorities by which users and groups share the pool. Lower goes first.",
    (
        Flag("setf|actor", "SUBMITTER FACTOR", "Set the weight to 1000 / FACTOR; shares follow weights.", DIFFERENT),
        Flag("setp|rio", "SUBMITTER PRIORITY", "Set the real priority, which is recent use in cores."),
        Flag("seta|ccum", "SUBMITTER SECONDS", "Set the total usage."),
        Flag("resetu|sage", "SUBMITTER", "Set the total usage to 0. `roost usage` keeps its record."),
        Flag("reseta|ll", "", "The same, for everyone."),
        Flag("del|ete", "SUBMITTER", "Forget the submitter's priority, factor and total usage."),
        Flag("all", "", "Show every column."),
        Flag("allu|sers", "", "Include those who have run nothing for a day."),
        Flag("mo|st", "", "Show the usual columns."),
        Flag("prio|rity", "", "Show the columns on priority."),
        Flag("us|age", "", "Show the columns on usage."),
        Flag("const|raint", "EXPR", "Only those for which this is true."),
        *custom.FLAGS,
        Flag("fl|at hi|erarchical grouporder grouprollup", "", "A group's row sums its members'.", NO_EFFECT),
        Flag("coll|ector neg|otiator mod|ular", "", "The server is asked, and gives an ad for each row.", NO_EFFECT),
        NAME,
        POOL,
        DEBUG,
        Flag("setc|eiling setfl|oor", "SUBMITTER CORES", "Limit users with qmgr's max_user_run.", ABSENT),
        Flag("dur|ation cancelceilinglease cancelfloorlease cancelfactorlease", "", "Changes do not expire.", ABSENT),
        Flag("setb|egin setl|ast activef|rom", "", "Use `roost usage --since DATE`.", ABSENT),
        Flag("quo|tas groupid ord|er sortkey sur|plus", "", "Groups have weights: see `roost usage --help`.", ABSENT),
        Flag("getres|list", "SUBMITTER", "Use condor_status -claimed.", ABSENT),
        Flag("inp|utfile leg|acy", "", "Use -long or -af.", ABSENT),
    ),
)


def _real(value: Any) -> str:
    return f"{value:.2f}"


def _date(at: Any) -> str:
    return time.strftime("%m/%d/%Y %H:%M", time.localtime(at)).removeprefix("0")


def _ago(at: Any) -> str:
    minutes = int(time.time() - at) // 60
    return f"{minutes // 1440}+{minutes // 60 % 24:02}:{minutes % 60:02}" if minutes > 0 else "<now>"


# Each column has a heading of two lines, and is in these views.
COLUMNS = (
    (Column("\nUser Name", -20, "Name", render=shown), "most priority usage all"),
    (Column("Effective\nPriority", 12, "Priority", render=_real), "most priority all"),
    (Column("Real\nPriority", 8, "Priority / PriorityFactor", render=_real), "priority all"),
    (Column("Priority\nFactor", 9, "PriorityFactor", render=_real), "most priority all"),
    (Column("Wghted\nIn Use", 6, "WeightedResourcesUsed", render="{:g}".format), "most usage all"),
    (Column("Total Usage\n(wghted-hrs)", 12, "WeightedAccumulatedUsage / 3600", render=_real), "most usage all"),
    (Column("Usage\nStart Time", 16, "BeginUsageTime", render=_date), "usage all"),
    (Column("Last\nUsage Time", 16, "LastUsageTime", render=_date), "usage all"),
    (Column("Time Since\nLast Usage", 10, "LastUsageTime", render=_ago), "most all"),
)


def condor_userprio(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    with own_pool(line) as connection:
        if edit := line.last("setfactor", "setprio", "setaccum", "resetusage", "resetall", "delete"):
            print(_change(connection, edit))
            return 0
        ads = _chosen(line, connection.call("accounts"))
    if output := custom.chosen_output(line, COLUMNS[0][0]):
        output.print(ads)
    else:
        view = line.last("most", "priority", "usage", "all")
        _print_table([column for column, views in COLUMNS if (view.name if view else "most") in views.split()], ads)
    return 0


def _change(connection: Connection, edit: Given) -> str:
    typed = edit.values[0] if edit.values else ""
    name = typed.partition("@")[0]
    if edit.values and not name:
        raise COMMAND.misuse(f"-{edit.name} needs the name of a user or a group")
    if edit.name in ("resetall", "resetusage"):
        connection.call("adjust", change="total", name=name)
        return (
            f"The accumulated usage of {typed} was reset" if name else "The accumulated usage was reset for all users"
        )
    if edit.name == "delete":
        connection.call("adjust", change="weight", name=name)
        connection.call("adjust", change="forget", name=name)
        return f"The accountant record named {typed} was deleted"
    what, change, least = {
        "setfactor": ("priority factor", "weight", 1),
        "setprio": ("priority", "recent", 0),
        "setaccum": ("Accumulated Usage", "total", 0),
    }[edit.name]
    try:
        value = float(edit.values[1])
    except ValueError:
        value = math.nan
    if not least <= value <= 1e12:
        raise InputError(f"-{edit.name} needs a number from {least} to 1e12, not {quote(edit.values[1])}")
    connection.call("adjust", change=change, name=name, value=USUAL_FACTOR / value if change == "weight" else value)
    return f"The {what} of {typed} was set to {value:f}"


def _chosen(line: Line, answer: dict[str, Any]) -> AtHand:
    rows = answer["rows"]
    unused = {"group": "", "held": 0, "recent": 0.5, "total_s": 0, "first_at": 0, "last_at": 0}
    for kind in ("user", "group"):
        for name in answer[f"{kind}_weights"].keys() - {row["name"] for row in rows}:
            owner = name if kind == "user" else ""
            rows.append(unused | {"name": name, "owner": owner, "weight": answer[f"{kind}_weights"][name]})
    if named := {word.partition("@")[0] for word in line.operands}:
        rows = [row for row in rows if row["name"] in named]
    elif "allusers" not in line:
        rows = [row for row in rows if time.time() - row["last_at"] < ACTIVE_S]
    rows.sort(key=lambda row: (row["group"], bool(row["owner"]), row["recent"] / row["weight"], row["name"]))
    return AtHand(_ad(row, answer["domain"]) for row in rows).where(constraint_of(line.values("constraint")))


def _ad(row: dict[str, Any], domain: str) -> Ad:
    factor = USUAL_FACTOR / row["weight"]
    return Ad(
        {
            "MyType": "Accounting",
            "Name": f"{row['name']}@{domain}" if row["owner"] else row["name"],
            "IsAccountingGroup": not row["owner"],
            "AccountingGroup": row["group"] or "<none>",
            "Priority": row["recent"] * factor,
            "PriorityFactor": factor,
            "WeightedResourcesUsed": float(row["held"]),
            "WeightedAccumulatedUsage": float(row["total_s"]),
            "BeginUsageTime": int(row["first_at"]),
            "LastUsageTime": int(row["last_at"]),
        }
    )


def _print_table(columns: list[Column], ads: AtHand) -> None:
    upper, lower = zip(*(column.heading.split("\n") for column in columns), strict=True)
    rows = list(cells(columns, ads.values(needs(columns))))
    users = ads.where("!IsAccountingGroup")
    totals = [f"Number of users: {len(users.held)}"]
    for column in columns[1:]:
        summed = column.show[0].startswith("Weighted")
        totals.append(column.render(sum(it for (it,) in users.values(list(column.show)))) if summed else "")
    widths = [max(abs(it.width), *map(len, texts)) for it, *texts in zip(columns, lower, totals, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    headed = [Column(heading, column.width) for heading, column in zip(upper, columns, strict=True)]
    print(f"Last Priority Update: {time.strftime('%m/%d %H:%M').removeprefix('0')}")
    print_lines(lay_out(headed, [lower, rule, *rows, rule, totals]))


def main() -> int:
    return run("condor_userprio", condor_userprio)

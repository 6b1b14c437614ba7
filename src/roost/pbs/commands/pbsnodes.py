"""pbsnodes: show nodes, take them out of service and put them back."""

from __future__ import annotations

from roost.client.command import complain, run
from roost.client.connection import Connection
from roost.errors import InputError, RefusedError, RoostError, quote
from roost.pbs import records
from roost.pbs.admin import nodes
from roost.pbs.admin.refusal import in_both_words, parse_options
from roost.pbs.admin.survey import Item, Survey
from roost.pbs.admin.values import NODE_STATES
from roost.pbs.options import ABSENT, DIFFERENT, NO_MEANING, Option, Syntax
from roost.pbs.records import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.pbs.admin.values import Assignment
    from roost.pbs.options import Given

SYNTAX = Syntax(
    "pbsnodes",
    "[state] [node | :property ...]",
    (
        Option("a", "", "Show all attributes; this is the default."),
        Option("A", "note", "Add to the nodes' notes."),
        Option("c", "", "Put the nodes back in service."),
        Option("C", "note", "The same as -N, as in PBS Pro."),
        Option("d", "", "`roost status` and `condor_status -long` say more about a node.", ABSENT),
        Option("F", "json", "Show PBS Pro's JSON."),
        Option("j", "", "As -S, with jobs and free resources, as in PBS Pro."),
        Option("l", "", "List the nodes that are down or offline, or in the state given: also all, up or active."),
        Option("L", "", "PBS Pro's way to cut no names; they are never cut.", NO_MEANING),
        Option("m", "state", "Roost does not switch machines on or off.", ABSENT),
        Option("n", "", "With -l, show notes."),
        Option("N", "note", "Set the nodes' note; '' or n clears it."),
        Option("o", "", "Take the nodes offline. Their jobs go on."),
        Option("p", "", "To remove a node: qmgr -c 'delete node NAME'", ABSENT),
        Option("q", "", "Print no errors."),
        Option("r", "", "The same as -c: a node is down only if it is silent.", DIFFERENT),
        Option("s", "server", "The server, which must be this pool's.", DIFFERENT),
        Option("S", "", "Show a line for each node, as in PBS Pro."),
        Option("v", "", "PBS Pro's way to show virtual nodes; each node is one.", NO_MEANING),
        Option("x", "", "Show all attributes as XML."),
    ),
)

_OUT_OF_SERVICE = {"down", "offline"}
# The words that -l takes, and the states that they stand for. "up" and "all" are those that have none of them.
_FILTERS = {state: {state} for state in (*NODE_STATES, "time-shared")}
_FILTERS |= {"active": {"busy", "job-exclusive"}, "up": _OUT_OF_SERVICE, "all": set()}

_SUMMARY = (
    "vnode           state           OS       hardware host            queue        mem   "
    "  ncpus   nmics   ngpus  comment\n"
    "--------------- --------------- -------- -------- --------------- ---------- -------- "
    "------- ------- ------- ---------",
    "{:<15} {:<15} {:<8} {:<8} {:<15} {:<10} {:>8} {:>7} {:>7} {:>7} {}",
)
_JOB_SUMMARY = (
    "                                                        mem       ncpus   nmics   ngpus\n"
    "vnode           state           njobs   run   susp      f/t        f/t     f/t     f/t   jobs\n"
    "--------------- --------------- ------ ----- ------ ------------ ------- ------- ------- -------",
    "{:<15} {:<15} {:>6} {:>5} {:>6} {:>12} {:>7} {:>7} {:>7} {}",
)


def main() -> int:
    return run("pbsnodes", pbsnodes)


def pbsnodes(arguments: list[str]) -> int:
    given = parse_options(SYNTAX, arguments)
    changing = any(letter in given for letter in "ocrNAC")
    if problem := _conflict(given, changing):
        raise InputError(problem, fix=SYNTAX.usage())
    names = list(given.operands)
    state = names.pop(0).lower() if "l" in given and names and names[0].lower() in _FILTERS else ""
    errors: list[RoostError] = []
    with Connection() as connection:
        survey = Survey(connection)
        found: list[Item] = []
        for name in names or [""]:
            try:
                survey.check_server(given.get("s"))
                for node in survey.named("node", name):
                    if changing:
                        survey.change(node, list(_assignments(given, node)))
                    found.append(node)
            except RefusedError as refusal:
                errors.append(in_both_words("node", refusal, 1))
        if not (found or errors or any(letter in given for letter in "xF")):
            fix = "`roost invite` and `roost join` add machines"
            errors.append(RoostError("Server has no node list MSG=node list is empty", fix=fix))
        if not changing and (found or not errors):
            for line in _brief(found, state, "n" in given) if "l" in given else _shown(survey, found, given):
                print(line)
    for error in errors if "q" not in given else ():
        complain("pbsnodes", error)
    return 1 if errors else 0


def _conflict(given: Given, changing: bool) -> str:
    styles = [letter for letter in "lxF" if letter in given] + [letter for letter in "Sj" if letter in given][:1]
    if given.get("F", "json").lower() != "json":
        return f"cannot write the format {quote(given['F'])}; there is only json"
    if "n" in given and "l" not in given:
        return "-n requires -l"
    if "o" in given and ("c" in given or "r" in given):
        return "a node cannot be both taken offline and put back"
    if changing and styles:
        return f"-{styles[0]} shows nodes, and cannot be combined with a change"
    if len(styles) > 1 and styles[0] != "F":
        return f"-{styles[0]} cannot be combined with -{styles[1]}"
    if (changing and not given.operands) or not all(given.operands):
        return "name a node, or :PROPERTY"
    return ""


def _assignments(given: Given, node: Item) -> Iterator[Assignment]:
    note = node.settings.get("note", "")
    for letter, text in given.pairs:
        if letter in "ocr":
            yield "state", "=", "offline" if letter == "o" else "free"
        elif letter in "NCA":
            words = "" if text == "n" and letter != "C" else text
            note = ", ".join(filter(None, (note, words))) if letter == "A" else words
            yield "note", "=", note


def _brief(found: list[Item], state: str, with_notes: bool) -> Iterator[str]:
    for node in found:
        states = nodes.states(node.row)
        if _FILTERS.get(state, _OUT_OF_SERVICE).isdisjoint(states) == (state in ("up", "all")):
            note = one_line(node.settings.get("note", "")) if with_notes else ""
            yield f"{node.name:<20} {','.join(states):<26} {note}".rstrip()


def _shown(survey: Survey, found: list[Item], given: Given) -> Iterator[str]:
    server = survey.info["name"]
    if "S" in given or "j" in given:
        yield from _summary(survey, found, given)
    elif "F" in given:
        yield records.format_json("nodes", {node.name: nodes.pro_record(node.row, server) for node in found}, server)
    elif "x" in given:
        elements = (records.format_xml("Node", {"name": node.name, **survey.record(node)}) for node in found)
        yield f"<Data>{''.join(elements)}</Data>"
    else:
        for node in found:
            yield node.name
            yield from (f"     {name} = {one_line(str(value))}" for name, value in survey.record(node).items())
            yield ""


def _summary(survey: Survey, found: list[Item], given: Given) -> Iterator[str]:
    server = survey.info["name"]
    if "j" in given:
        jobs = survey.connection.rows("jobs", select={"constraint": "JobStatus == 7"}, show=["ClusterId", "ProcId"])
        suspended = {(cluster, index) for cluster, index in jobs}
        rows = {node.name: nodes.pro_job_summary(node.row, server, suspended) for node in found}
    else:
        rows = {node.name: nodes.pro_summary(node.row) for node in found}
    if "F" in given:
        # Tools read this column under either name.
        yield records.format_json("nodes", {name: {"state": row["State"], **row} for name, row in rows.items()}, server)
        return
    heading, layout = _JOB_SUMMARY if "j" in given else _SUMMARY
    yield heading
    for name, row in rows.items():
        cells = ((",".join(it) or "--") if isinstance(it, list) else one_line(str(it)) for it in row.values())
        yield layout.format(name, *cells)

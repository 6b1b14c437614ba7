"""A DAG as anyone can see it, in the ad of the job that manages it.

The manager keeps these attributes up to date, so they can be read on any node, with no access to the DAG's folder, and
from history once it has ended. Ask `Jobs` or `Follow` to `show` SHOW, and give the values to `picture_of`. The jobs of
its nodes have `DAGManJobId` and `DAGNodeName`, and that of a sub-DAG has a picture of its own.
"""

from __future__ import annotations

import json
from itertools import islice
from typing import Any, NamedTuple

from roost.condor.dag.flow import Flow, State
from roost.condor.dag.graph import Dag

MAX_DRAWN_NODES = 2_000
MAX_DRAWING_CHARACTERS = 100_000
MAX_FAILURES = 20
MAX_REASON_CHARACTERS = 1_000

COUNTERS = {
    State.NOT_READY: "DAG_NodesUnready",
    State.READY: "DAG_NodesReady",
    State.PRERUN: "DAG_NodesPrerun",
    State.SUBMITTED: "DAG_NodesQueued",
    State.POSTRUN: "DAG_NodesPostrun",
    State.DONE: "DAG_NodesDone",
    State.ERROR: "DAG_NodesFailed",
    State.FUTILE: "DAG_NodesFutile",
}
SHOW = ["DAG_Graph", "DAG_NodeStates", "DAG_Failures", "DAG_Trouble", *COUNTERS.values()]


class Picture(NamedTuple):
    counts: dict[State, int]
    states: dict[str, State]  # By name. Empty, like `links`, for a DAG that is too large to draw.
    links: list[tuple[list[str], list[str]]]  # Parents, and their children.
    failures: dict[str, str]  # Why each of the first few failed nodes did.
    trouble: str  # What keeps the manager from going on, if anything.


def picture_of(values: list[Any]) -> Picture | None:
    """None if the job is no manager, or has not started. Its owner can edit all this, so none of it is trusted."""
    graph, states, failures, trouble, *numbers = values
    try:
        names, links = json.loads(graph) if graph else ([], [])
        names = list(map(str, names))
        return Picture(
            dict(zip(COUNTERS, map(int, numbers), strict=True)),
            {name: State(int(digit)) for name, digit in zip(names, states or "", strict=True)},
            [([names[it] for it in parents], [names[it] for it in children]) for parents, children in links],
            {str(name): str(why) for name, why in json.loads(failures or "[]")},
            str(trouble or ""),
        )
    except (TypeError, ValueError, LookupError, OverflowError, RecursionError):
        return None


def drawing(dag: Dag) -> str | None:
    """The value of DAG_Graph."""
    if len(dag.nodes) > MAX_DRAWN_NODES:
        return None
    links = [([it.number for it in link.parents], [it.number for it in link.children]) for link in dag.links]
    text = json.dumps([list(dag.nodes), links], separators=(",", ":"))
    return text if len(text) <= MAX_DRAWING_CHARACTERS else None


def counts(flow: Flow) -> dict[str, object]:
    by_state = {name: flow.counts[state] for state, name in COUNTERS.items()}
    return {**by_state, "DAG_NodesTotal": len(flow.states), "DAG_Status": int(flow.verdict)}


def details(flow: Flow, *, drawn: bool) -> dict[str, object]:
    failures = [(node.name, why[:MAX_REASON_CHARACTERS]) for node, why in islice(flow.failures.items(), MAX_FAILURES)]
    return {
        "DAG_NodeStates": "".join(str(int(it)) for it in flow.states) if drawn else None,
        "DAG_Failures": json.dumps(failures) if failures else None,
    }

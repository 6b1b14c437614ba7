"""What a manager writes for people and their tools, in HTCondor's formats. A report that fails stops no DAG."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count

from roost.classad import unparse
from roost.client.statuses import HELD, IDLE, RUNNING, SUSPENDED
from roost.condor.dag.files import Files, quoted, replace_file
from roost.condor.dag.flow import JOB, Flow, State
from roost.condor.dag.graph import DotFile, Node
from roost.condor.dag.nodes import Identity, Run
from roost.condor.language.lines import read_file
from roost.condor.text import one_line
from roost.errors import InputError

TABLE_EVERY_S = 10.0
NODES_PER_S = 2000  # A file with every node is not rewritten faster than this, so that its cost stays a small share.
_COLUMNS = (
    State.DONE, State.PRERUN, State.SUBMITTED, State.POSTRUN, State.READY, State.NOT_READY, State.ERROR, State.FUTILE,
)  # fmt: skip
_NODE_COUNTS = ("Done", "Pre", "Queued", "Post", "Ready", "Unready", "Failed", "Futile")
_LOOKS = {
    State.PRERUN: ("ellipse", "Pre", " style=dotted"),
    State.SUBMITTED: ("ellipse", "R", " peripheries=2"),
    State.POSTRUN: ("ellipse", "Post", " style=dotted"),
    State.DONE: ("ellipse", "Done", " style=bold"),
    State.ERROR: ("box", "E", ""),
}


class Diary:
    """The .dagman.out file."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)

    def say(self, *lines: str) -> None:
        stamp = time.strftime("%m/%d/%y %H:%M:%S")
        with contextlib.suppress(OSError):
            os.write(self._descriptor, os.fsencode("".join(f"{stamp} {one_line(line)}\n" for line in lines)))


class Reports:
    def __init__(self, flow: Flow, files: Files, diary: Diary, runs: dict[Node, Run], tally: Counter[int]) -> None:
        self._flow = flow
        self._files = files
        self._diary = diary
        self._runs = runs
        self._tally = tally
        self._began = time.time()
        self._dot_numbers = count()
        dag, shortest_s = flow.dag, max(1.0, len(flow.states) / NODES_PER_S)
        self._every_s = {"table": TABLE_EVERY_S}
        if dag.status:
            self._every_s["status"] = max(dag.status.every_s, shortest_s)
        if dag.dot:
            self._every_s["dot"] = shortest_s
        self._allowed_at = dict.fromkeys(self._every_s, 0.0)
        self._stale = set(self._every_s)

    @property
    def due_at(self) -> float | None:
        return min((self._allowed_at[it] for it in self._stale), default=None)

    def changed(self) -> None:
        self._stale.update(self._every_s)

    def write(self, ending: str = "") -> None:
        """Those that are due, or at an `ending` all."""
        dag, now = self._flow.dag, time.monotonic()
        for name in list(self._every_s):
            if not ending and (name not in self._stale or now < self._allowed_at[name]):
                continue
            self._allowed_at[name] = now + self._every_s[name]
            self._stale.discard(name)
            if name == "table":
                self._table()
            elif name == "status" and dag.status:
                self._save(dag.status.path, self._status(ending))
                if dag.status.always:
                    self._stale.add(name)
            elif dag.dot:
                paths = (f"{dag.dot.path}.{number}" for number in self._dot_numbers)
                path = dag.dot.path if dag.dot.overwrite else next(it for it in paths if not os.path.exists(it))
                self._save(path, self._dot(dag.dot))
                if not dag.dot.update:
                    del self._every_s[name]

    def write_metrics(self, me: Identity, rescue_number: int) -> None:
        from roost.condor.version import VERSION

        flow, now = self._flow, time.time()
        tally = Counter((node.is_subdag, flow.states[node.number]) for node in flow.dag.nodes.values())
        codes = [code for (_, _, step), result in flow.results.items() if step == JOB for code in result.codes]
        metrics = {
            "client": "condor_dagman",
            "version": VERSION,
            "type": "metrics",
            "metrics_version": 2,
            "start_time": round(self._began, 3),
            "end_time": round(now, 3),
            "duration": round(now - self._began, 3),
            "exitcode": flow.exit_code,
            "dagman_id": str(me.cluster),
            "parent_dagman_id": str(me.parent or ""),
            "rescue_dag_number": rescue_number,
            "has_final_node": flow.dag.final is not None,
        }
        for name, is_subdag in (("nodes", False), ("dag_nodes", True)):
            metrics[name] = sum(tally[is_subdag, state] for state in State)
            metrics[f"{name}_failed"] = tally[is_subdag, State.ERROR]
            metrics[f"{name}_succeeded"] = tally[is_subdag, State.DONE]
        metrics |= dict.fromkeys(("provisioner_nodes", "service_nodes"), 0)
        metrics |= dict.fromkeys(("service_nodes_failed", "service_nodes_succeeded"), 0)
        metrics |= {
            "total_nodes": len(flow.states),
            "total_nodes_run": flow.counts[State.DONE] + flow.counts[State.ERROR],
            "jobs_submitted": len(codes),
            "jobs_succeeded": codes.count(0),
            "jobs_failed": len(codes) - codes.count(0),
            "DagStatus": int(flow.verdict),
        }
        self._save(self._files.metrics, [json.dumps(metrics, indent=4, separators=(",", ":")), "\n"])

    def _save(self, path: str, pieces: Iterable[str]) -> None:
        try:
            replace_file(path, pieces)
        except (OSError, InputError) as error:
            self._diary.say(f"Warning: cannot write {path}: {error}")

    def _table(self) -> None:
        flow = self._flow
        widths = (5, 7, 8, 7, 7, 10, 8, 8)
        self._diary.say(
            f"DAG status: {int(flow.verdict)} (DAG_STATUS_{flow.verdict.name})",
            f"Of {len(flow.states)} nodes total:",
            " Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile",
            "  ===     ===      ===     ===     ===        ===      ===      ===",
            " ".join(f"{flow.counts[state]:{width}}" for state, width in zip(_COLUMNS, widths, strict=True)),
            f"{self._tally[HELD]} job proc(s) currently held",
        )

    def _status(self, ending: str) -> Iterator[str]:
        flow, now = self._flow, int(time.time())
        is_over = ending not in ("", "held")
        state = State.SUBMITTED if not is_over else State.DONE if ending == "success" else State.ERROR
        dags = ",\n".join(f"    {unparse(it)}" for it in self._files.dags)
        yield _ad(
            "DagStatus",
            DagFiles=f"{{\n{dags}\n  }};",
            Timestamp=_moment(now),
            DagStatus=f'{int(state)}; /* "STATUS_{state.name} ({ending})" */',
            NodesTotal=len(flow.states),
            **{f"Nodes{name}": flow.counts[it] for name, it in zip(_NODE_COUNTS, _COLUMNS, strict=True)},
            JobProcsHeld=self._tally[HELD],
            JobProcsIdle=f"{self._tally[IDLE] + self._tally[HELD]}; /* includes held */",
        )
        for node, state in zip(flow.dag.nodes.values(), flow.states, strict=True):
            run = self._runs.get(node)
            details = "Had an ancestor node fail" if state == State.FUTILE else flow.failures.get(node, "")
            if run:
                details = "not_idle" if run.count(RUNNING, SUSPENDED) else "idle"
            yield _ad(
                "NodeStatus",
                Node=f"{unparse(node.name)};",
                NodeStatus=f'{int(state)}; /* "STATUS_{state.name}" */',
                StatusDetails=f"{unparse(details)};",
                RetryCount=flow.tries[node],
                JobProcsQueued=run.queued if run else 0,
                JobProcsHeld=run.count(HELD) if run else 0,
            )
        upcoming = '0; /* "none" */' if is_over else _moment(now + int(self._every_s["status"]))
        yield _ad("StatusEnd", EndTime=_moment(now), NextUpdate=upcoming)

    def _dot(self, dot: DotFile) -> Iterator[str]:
        flow = self._flow
        yield f'digraph DAG {{\n    label="DAGMan Job status at {time.ctime()}";\n\n'
        if dot.header:
            yield read_file(dot.header) + "\n"
        for name, state in zip(flow.dag.nodes, flow.states, strict=True):
            shape, mark, style = _LOOKS.get(state, ("ellipse", "I", ""))
            yield f"    {quoted(name)} [shape={shape} label={quoted(f'{name} ({mark})')}{style}];\n"
        yield "\n"
        for link in flow.dag.links:
            parents, children = ([quoted(it.name) for it in nodes] for nodes in (link.parents, link.children))
            if len(parents) * len(children) > 100 * (len(parents) + len(children)):
                parents, children = ([f"{{ {' '.join(names)} }}"] for names in (parents, children))
            yield from (f"    {parent} -> {child};\n" for parent in parents for child in children)
        yield "}\n"


def _moment(at: int) -> str:
    return f'{at}; /* "{time.ctime(at)}" */'


def _ad(kind: str, **values: int | str) -> str:
    """A string is the rest of its line."""
    lines = (f"  {name} = {value}{';' if isinstance(value, int) else ''}\n" for name, value in values.items())
    return f'[\n  Type = "{kind}";\n{"".join(lines)}]\n'

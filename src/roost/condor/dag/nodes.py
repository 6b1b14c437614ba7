"""A node's jobs: submitting them when the node is ready, and adding up what the server says of them."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from roost.client.connection import Connection
from roost.client.statuses import IDLE
from roost.client.statuses import REMOVED as JOB_REMOVED
from roost.condor.dag.flow import JOB, REMOVED, Flow, Key, Result
from roost.condor.dag.graph import Inline, Node
from roost.condor.dag.options import Tuning, handed_on
from roost.condor.dag.submitting import COMMAND, Plan
from roost.condor.flags import Line
from roost.condor.language import Lines
from roost.condor.limits import MAX_INCLUDE_DEPTH
from roost.condor.submit import send
from roost.condor.submit.job import Options, Remarks
from roost.condor.submit.submission import Submission
from roost.errors import InputError

PARENT_NAMES_CHARACTERS = 2000  # As in HTCondor, a longer list is left out.

# What is asked of each job that changes.
SHOW = ["DAGNodeName", "DAGManNodeRetry", "ExitCode", "ExitSignal", "HoldReason", "DAGMan_MaxJobs", "DAGMan_MaxIdle"]


class Identity(NamedTuple):
    """The manager's own job. The fields after the first are the values of `ATTRIBUTES`."""

    cluster: int
    global_id: str
    parent: int | None
    depth: int | None
    batch_name: str | None
    batch_id: str | None
    group: str | None
    group_user: str | None


ATTRIBUTES = ["GlobalJobId", "DAGManJobId", "DAG_Depth", "JobBatchName", "JobBatchId", "AcctGroup", "AcctGroupUser"]


class Run:
    """The jobs of one try of a node. `tally` counts the jobs of all runs by status."""

    __slots__ = ("_codes", "_statuses", "_tally", "cluster", "failure", "node", "size")

    def __init__(self, cluster: int, size: int, tally: Counter[int]) -> None:
        self.cluster = cluster
        self.size = size
        self.node: Node | None = None  # Once the flow has asked for it.
        self.failure = 0  # The code of the first job that failed.
        self._tally = tally
        self._statuses: dict[int, int] = {}  # Any other job is idle.
        self._codes: dict[int, int] = {}
        tally[IDLE] += size

    @property
    def queued(self) -> int:
        return self.size - len(self._codes)

    def count(self, *statuses: int) -> int:
        return sum(it in statuses for it in self._statuses.values())

    def note(self, row: dict[str, Any]) -> bool:
        """Take a row of `follow`. True if the job's status is new."""
        index, status = int(row["index"]), int(row["status"])
        self._tally[IDLE] -= self.size - min(self.size, row["size"])  # Removed before they were in the queue.
        self.size = min(self.size, row["size"])
        if index in self._codes:
            return False
        if row["ended"]:
            _, _, exit_code, signal, *_ = row["values"]
            code = self._codes[index] = REMOVED if status == JOB_REMOVED else -signal if signal else exit_code or 0
            self.failure = self.failure or code
        before, self._statuses[index] = self._statuses.get(index, IDLE), status
        self._tally[before] -= 1
        self._tally[status] += 1
        return before != status

    def result(self) -> Result:
        return Result(self.failure, "", self.cluster, tuple(code for _, code in sorted(self._codes.items())))


def key_of(values: list[Any]) -> Key:
    return str(values[0]), values[1] if isinstance(values[1], int) else 0, JOB


class Submitter:
    def __init__(
        self, connection: Connection, me: Identity, flow: Flow, line: Line, tuning: Tuning, nodes_log: str, secret: str
    ) -> None:
        self._connection = connection
        self._me = me
        self._flow = flow
        self._line = line
        self._tuning = tuning
        self._nodes_log = os.path.abspath(nodes_log)
        self._secret = secret

    def submit(self, node: Node) -> tuple[int, int, Remarks]:
        """The cluster and its size. However often it is called for one try of a node, one submission is made."""
        try:
            with contextlib.chdir(node.folder or "."):
                submission = self._read(node)
        except OSError as error:
            raise InputError(error.strerror or str(error), where=str(error.filename or "")) from None
        if not submission.count:
            raise InputError("its queue statements make no jobs", where=submission.name)
        name = hashlib.sha256(os.fsencode(node.name)).hexdigest()[:32]
        key = f"{self._secret}.{name}.{self._flow.tries[node]}"
        answer = send(self._connection, submission, key=key, manager=self._me.cluster)
        return answer["cluster"], answer["jobs"], submission.remarks

    def _read(self, node: Node) -> Submission:
        source = self._subdag(node) if node.is_subdag else node.source
        submission = NodeSubmission(node, source, lambda: int(self._connection.call("reserve")["cluster"]))
        parents = _parent_names(node)
        submission.set_variables(self._macros(node, parents), append=self._tuning.append_variables)
        if self._tuning.no_mail:
            submission.last_word.append(("notification", "never", node.where))
        if self._tuning.no_job_logs and not node.is_subdag:
            submission.last_word.append(("log", "", node.where))
        submission.last_rule = lambda _: self._attributes(node, parents)
        submission.read_source()
        return submission

    def _macros(self, node: Node, parents: str) -> dict[str, object]:
        flow, me = self._flow, self._me
        macros: dict[str, object] = {
            "JOB": node.name,
            "DAG_NODE_NAME": node.name,
            "RETRY": flow.tries[node],
            "DAG_STATUS": int(flow.verdict),
            "FAILED_COUNT": len(flow.failures),
            "DAG_PARENT_NAMES": parents,
            "DAGManJobId": me.cluster,
        }
        inherited = {
            "batch_name": me.batch_name,
            "priority": node.priority + self._tuning.priority,
            "accounting_group": me.group,
            "accounting_group_user": me.group and me.group_user,
        }
        return macros | {name: value for name, value in inherited.items() if value}

    def _attributes(self, node: Node, parents: str) -> dict[str, Any]:
        me = self._me
        attributes = {
            "DAGManJobId": me.cluster,
            "DAGNodeName": node.name,
            "DAGManNodeRetry": self._flow.tries[node],
            "DAGParentNodeNames": parents,
            "DAGManNodesLog": self._nodes_log,
            "DAG_Status": int(self._flow.verdict),
            "JobBatchId": me.batch_id,
        }
        return attributes | (
            {"DAG_Depth": (me.depth or 0) + 1, "JobBatchName": me.batch_name} if node.is_subdag else {}
        )

    def _subdag(self, node: Node) -> str:
        """Write its manager's submit file. A retry carries on from the rescue file, even under -force."""
        if (self._me.depth or 0) >= MAX_INCLUDE_DEPTH:
            raise InputError(f"sub-DAGs are nested more than {MAX_INCLUDE_DEPTH} deep", where=node.where)
        afresh = "force" in self._line and not self._flow.tries[node]
        flags = ["-force" if afresh else "-update_submit", "-priority", str(node.priority + self._tuning.priority)]
        plan = Plan(COMMAND.parse([*flags, *handed_on(self._line, to_subdag=True), "--", str(node.source)]))
        plan.refuse_if_queued(self._connection)
        plan.write()
        return plan.files.submit


class NodeSubmission(Submission):
    def __init__(
        self, node: Node, source: str | Inline, reserve: Callable[[], int], options: Options | None = None
    ) -> None:
        super().__init__(f"{source.where} (description)" if isinstance(source, Inline) else source, reserve, options)
        self.last_word: list[tuple[str, str, str]] = []  # Macros that are defined at each queue statement.
        self._node, self._source = node, source

    def set_variables(self, macros: Mapping[str, object], *, append: bool) -> None:
        """The manager's own macros, and then the node's VARS."""
        for macro, value in macros.items():
            self.define(macro, str(value).replace("$", "$(DOLLAR)"), self._node.where)
        for variable in self._node.variables.values():
            if append if variable.append is None else variable.append:
                self.last_word.append((variable.name, variable.value, variable.where))
            else:
                self.define(variable.name, variable.value, variable.where)

    def read_source(self) -> None:
        if isinstance(self._source, Inline):
            self.read(Lines(self._source.text, self.name))
        self.read_all(None if isinstance(self._source, Inline) else os.path.join(".", self._source))

    def _queue(self, statement: str, lines: Lines, where: str) -> None:
        for definition in self.last_word:
            self.define(*definition)
        super()._queue(statement, lines, where)


def _parent_names(node: Node) -> str:
    if sum(len(link.parents) for link in node.incoming) > PARENT_NAMES_CHARACTERS // 2:
        return ""
    names = ",".join(dict.fromkeys(parent.name for link in node.incoming for parent in link.parents))
    return names if len(names) <= PARENT_NAMES_CHARACTERS else ""

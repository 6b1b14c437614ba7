"""What each node of a running DAG does next. No I/O and no clock.

A try of a node has up to three steps: PRE, JOB and POST. The flow is a function of their results. It asks for a step in
`wanted` only if `results` lacks it, so a manager that starts again with the results so far is where the last one was,
and repeats nothing that had finished.
"""

from __future__ import annotations

from collections import Counter, deque
from enum import IntEnum
from typing import NamedTuple

from roost.condor.dag.graph import Dag, Node

PRE, JOB, POST = "PRE", "JOB", "POST"
# In place of a job's exit code.
NOT_SUBMITTED, REMOVED, SKIPPED = -1001, -1002, -1004


class State(IntEnum):
    """HTCondor's numbers."""

    NOT_READY = 0
    READY = 1
    PRERUN = 2
    SUBMITTED = 3
    POSTRUN = 4
    DONE = 5
    ERROR = 6
    FUTILE = 7


class Verdict(IntEnum):
    """HTCondor's DAG_Status."""

    OK = 0
    ERROR = 1
    NODE_FAILED = 2
    ABORT = 3
    RM = 4


class Result(NamedTuple):
    code: int  # An exit code, or minus a signal.
    why: str = ""  # If it could not run at all.
    cluster: int = -1
    codes: tuple[int, ...] = ()  # Of each job, in order.


Key = tuple[str, int, str]  # A node's name, the number of the try, and the step.


class Flow:
    def __init__(self, dag: Dag, results: dict[Key, Result], *, always_post: bool = False) -> None:
        self.dag = dag
        self.results = results
        self.wanted: deque[tuple[Node, str]] = deque()
        self.states = [State.NOT_READY] * len(dag.nodes)
        self.counts = Counter({State.NOT_READY: len(dag.nodes)})
        self.tries: Counter[Node] = Counter()
        self.failures: dict[Node, str] = {}
        self.verdict = Verdict.OK
        self._abort_code = 1
        self._always_post = always_post
        self._links_left = [len(node.incoming) for node in dag.nodes.values()]
        self._parents_left = [len(link.parents) for link in dag.links]
        self._due: deque[tuple[Node, str]] = deque()
        done = [node for node in dag.nodes.values() if node.done]
        for node in done:
            self.set_state(node, State.DONE)
        for node in dag.nodes.values():
            if not (node.incoming or node.done or node is dag.final):
                self._begin(node)
        for node in done:
            self._release_children(node, succeeded=True)
        self._settle()

    @property
    def is_stopped(self) -> bool:
        return self.verdict in (Verdict.ABORT, Verdict.RM)

    @property
    def is_busy(self) -> bool:
        """Whether any node has begun and not finished."""
        return any(self.counts[it] for it in (State.READY, State.PRERUN, State.SUBMITTED, State.POSTRUN))

    @property
    def exit_code(self) -> int:
        if self.verdict == Verdict.RM:
            return 2
        if self.dag.final:
            return 0 if self.states[self.dag.final.number] == State.DONE else 1
        return self._abort_code if self.verdict == Verdict.ABORT else int(self.verdict != Verdict.OK)

    def key(self, node: Node, step: str) -> Key:
        return node.name, self.tries[node], step

    def names(self, state: State) -> list[str]:
        return [name for name, it in zip(self.dag.nodes, self.states, strict=True) if it == state]

    def set_state(self, node: Node, state: State) -> None:
        self.counts[self.states[node.number]] -= 1
        self.counts[state] += 1
        self.states[node.number] = state

    def record(self, node: Node, step: str, result: Result) -> None:
        """The result of a step that was wanted."""
        self.results[self.key(node, step)] = result
        self._due.append((node, step))
        self._settle()

    def wind_up(self) -> bool:
        """Call it when nothing is under way, and nothing more will be. True if the FINAL node now begins."""
        for node in self.dag.nodes.values():
            if self.states[node.number] in (State.PRERUN, State.POSTRUN):
                self._fail(node, "the DAG was stopped before it could finish")
        for node in self.dag.nodes.values():
            if self.states[node.number] == State.READY:
                self.set_state(node, State.NOT_READY)
        self._due.clear()
        final = self.dag.final
        if final is None or self.states[final.number] != State.NOT_READY:
            return False
        self._begin(final)
        self._settle()
        return True

    def _begin(self, node: Node) -> None:
        self.set_state(node, State.READY)
        self._due.append((node, PRE if PRE in node.scripts else JOB))

    def _settle(self) -> None:
        """A loop and not a recursion, since a chain may be long."""
        while self._due:
            node, step = self._due.popleft()
            result = Result(0) if step == JOB and node.noop else self.results.get(self.key(node, step))
            if result is None:
                self.set_state(node, State.POSTRUN if step == POST else State.READY)
                self.wanted.append((node, step))
            elif step == PRE and result.code == 0:
                self._due.append((node, JOB))
            elif step == PRE and result.code == node.pre_skip:
                self._succeed(node)
            elif POST in node.scripts and (step == JOB or (step == PRE and self._post_follows(node, result))):
                self._due.append((node, POST))
            else:
                self._judge(node, step, result)

    def _post_follows(self, node: Node, pre: Result) -> bool:
        return self._always_post and pre.code != node.abort_on

    def _judge(self, node: Node, step: str, result: Result) -> None:
        aborts = result.code == node.abort_on
        if aborts and not self.is_stopped:
            self.verdict = Verdict.ABORT
            self._abort_code = result.code % 256 if node.abort_return is None else node.abort_return
        if result.code == 0:
            self._succeed(node)
        elif not aborts and self._may_retry(node, result):
            self.tries[node] += 1
            self._begin(node)
        else:
            self._fail(node, f"{in_words(step, result)}{', which aborts the DAG' if aborts else ''}")

    def _may_retry(self, node: Node, result: Result) -> bool:
        next_try = self.tries[node] + 1
        if next_try > node.retries or result.code in (node.unless_exit, NOT_SUBMITTED):
            return False
        # Results are not replayed in the order in which they came, so a try may well have come before the stop.
        return not self.is_stopped or any((node.name, next_try, it) in self.results for it in (PRE, JOB, POST))

    def _succeed(self, node: Node) -> None:
        self.set_state(node, State.DONE)
        self._release_children(node, succeeded=True)

    def _fail(self, node: Node, why: str) -> None:
        self.set_state(node, State.ERROR)
        self.failures[node] = why + (f", on the last of {self.tries[node] + 1} tries" if self.tries[node] else "")
        if self.verdict == Verdict.OK:
            self.verdict = Verdict.NODE_FAILED
        broken = [link for link in node.outgoing if not link.weak]
        while broken:
            link = broken.pop()
            if self._parents_left[link.number] < 0:
                continue
            self._parents_left[link.number] = -1  # It can never be met, and need not be walked again.
            for child in link.children:
                if self.states[child.number] == State.NOT_READY:
                    self.set_state(child, State.FUTILE)
                    broken += child.outgoing
        self._release_children(node, succeeded=False)

    def _release_children(self, node: Node, *, succeeded: bool) -> None:
        for link in node.outgoing:
            if succeeded or link.weak:
                self._parents_left[link.number] -= 1
                for child in () if self._parents_left[link.number] else link.children:
                    self._links_left[child.number] -= 1
                    if not self._links_left[child.number] and self.states[child.number] == State.NOT_READY:
                        self._begin(child)


def in_words(step: str, result: Result) -> str:
    if step != JOB:
        subject = f"its {step} script"
    elif result.code == NOT_SUBMITTED:
        return f"it could not be submitted: {result.why}"
    else:
        subject = f"its job {result.cluster}.{result.codes.index(result.code) if result.codes else 0}"
    if result.why:
        return f"{subject} could not start: {result.why}"
    if result.code == REMOVED:
        return f"{subject} was removed"
    return (
        f"{subject} was killed by signal {-result.code}" if result.code < 0 else f"{subject} exited with {result.code}"
    )

"""The loop of the job that manages a DAG: hear of a change, tell the flow, and do what that wants.

One thread follows the pool and one waits for each script. They only post to a queue, as the signal handler does, and
all else happens in the main thread. While the server is away or has no room, requests are simply tried again later.
"""

from __future__ import annotations

import contextlib
import queue
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any

from roost.classad import unparse
from roost.client.connection import Connection
from roost.client.following import follow
from roost.client.statuses import COMPLETED, HELD, IDLE, RUNNING
from roost.client.statuses import REMOVED as JOB_REMOVED
from roost.condor.dag import picture
from roost.condor.dag.flow import JOB, NOT_SUBMITTED, REMOVED, Flow, Key, Result, State, Verdict, in_words
from roost.condor.dag.graph import Node
from roost.condor.dag.nodes import SHOW, Identity, Run, Submitter, key_of
from roost.condor.dag.progress import Progress, Recorder
from roost.condor.dag.reports import Diary, Reports
from roost.condor.dag.scripts import HOLD, Ended, Scripts
from roost.condor.dag.submitting import Plan
from roost.condor.dag.waiting import Waiting
from roost.errors import InputError, RefusedError, RoostError

PATIENCE_S = 2.0  # For one request. A signal is not heeded meanwhile.
RETRY_S = 1.0
FIRST_RESUBMIT_S = 0.1  # Doubled each time. A file that another machine wrote may take a moment to appear.
PUBLISH_EVERY_S = 0.5
SUBMITS_AT_ONCE = 20  # Before listening again.
PASSING = ("no_room", "busy", "fault", "version", "queue_full", "queue_disabled", "unreachable_node")


class Interrupted(Exception):
    """The manager was told to stop, and not because it was removed. It will be run again."""


def will_pass(error: RoostError) -> bool:
    return error.code in PASSING if isinstance(error, RefusedError) else not isinstance(error, InputError)


class Manager:
    def __init__(self, connection: Connection, me: Identity, plan: Plan, progress: Progress, diary: Diary) -> None:
        self._connection = connection
        self._me = me
        self._plan = plan
        self._diary = diary
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._recorder = Recorder(plan.files.progress, progress)
        tuning = plan.tuning
        self._max_jobs, self._max_idle = tuning.max_jobs, tuning.max_idle
        self._flow = flow = Flow(plan.dag, progress.results, always_post=tuning.always_post)
        self._waiting = Waiting(plan.dag.max_jobs, depth_first=tuning.depth_first)
        self._scripts = Scripts(flow, me.cluster, tuning.max_scripts, self._post_script_end)
        self._submitter = Submitter(connection, me, flow, plan.line, tuning, plan.files.nodes_log, progress.secret)
        self._runs: dict[Key, Run] = {}  # That have no result yet.
        self._active: dict[Node, Run] = {}  # Of those, the ones that the flow has asked for.
        codes = (code for result in progress.results.values() for code in result.codes)
        self._tally = Counter(JOB_REMOVED if code == REMOVED else COMPLETED for code in codes)
        self._reports = Reports(flow, plan.files, diary, self._active, self._tally)
        self._timers: list[tuple[float, int, str, Node]] = []  # Steps to be tried again.
        self._timers_set = count()
        self._failed_submits: Counter[Node] = Counter()
        self._doomed: list[dict[str, Any]] = []  # Selections that are yet to be removed.
        self._warned: set[str] = set()
        self._caught_up = self._cleared = False
        self._trouble = ""
        self._retry_at = self._publish_at = 0.0
        self._published: dict[str, object] = {}
        self._drawing = picture.drawing(plan.dag)

    def run(self) -> int:
        signal.signal(signal.SIGTERM, lambda *_: self._events.put(self._on_signal))
        threading.Thread(target=self._listen, daemon=True).start()
        while not self._caught_up:
            self._events.get()()
        while True:
            self._take_wanted()
            more = False
            if time.monotonic() >= self._retry_at:
                more = self._attempt(self._act)
            if self._is_at_rest():
                if not self._flow.wind_up():
                    return self._finish()
                continue
            self._reports.write()
            self._hear(0 if more else self._quiet_s())

    # Hearing

    def _listen(self) -> None:
        """Jobs to which nothing has happened yet are not followed, so a manager that starts again asks for those."""
        connection, cursor, queued = Connection(start=False), 0, None
        while True:
            with contextlib.suppress(RoostError):
                if queued is None:
                    queued = connection.call("batches", select=self._own(), show=SHOW)["rows"]
                    self._post(self._on_queued, queued)
                for rows, reached in follow(connection, manager=self._me.cluster, cursor=cursor, show=SHOW):
                    self._post(self._on_rows, rows)
                    cursor = reached
            time.sleep(RETRY_S)

    def _post(self, handler: Callable[[Any], None], news: object) -> None:
        self._events.put(lambda: handler(news))

    def _post_script_end(self, ended: Ended) -> None:
        self._post(self._on_script_end, ended)

    def _hear(self, timeout_s: float | None) -> None:
        with contextlib.suppress(queue.Empty):
            self._events.get(timeout=timeout_s)()
            self._reports.changed()
            for _ in range(self._events.qsize()):
                self._events.get_nowait()()

    def _quiet_s(self) -> float | None:
        times = [self._reports.due_at, self._timers[0][0] if self._timers else None]
        if self._trouble:
            times.append(self._retry_at)
        elif self._attributes() != self._published:
            times.append(self._publish_at)
        return min((max(0.0, at - time.monotonic()) for at in times if at is not None), default=None)

    def _on_signal(self) -> None:
        with contextlib.suppress(RoostError):
            answer = self._connection.call("jobs", select={"ids": [[self._me.cluster, 0]]}, show=["JobStatus"])
            if answer["rows"] == [[JOB_REMOVED]]:
                self._on_removed()
                return
        with contextlib.suppress(OSError):
            self._recorder.save()
        self._reports.write("held")
        raise Interrupted

    def _on_removed(self) -> None:
        if self._flow.verdict != Verdict.RM:
            self._diary.say("The DAG was removed.")
            self._flow.verdict = Verdict.RM

    def _on_queued(self, batches: list[dict[str, Any]]) -> None:
        for batch in batches:
            self._run_of(key_of(batch["values"]), batch["cluster"], batch["size"])

    def _on_rows(self, rows: list[dict[str, Any]]) -> None:
        self._caught_up = True
        for row in sorted(rows, key=lambda it: it["cluster"] != self._me.cluster):  # Its removal explains its jobs'.
            if row["cluster"] == self._me.cluster:
                self._on_own_row(row)
            elif run := self._run_of(key_of(row["values"]), row["cluster"], row["size"]):
                had_failed = run.failure
                if run.note(row) and row["status"] == HELD:
                    self._on_held(row)
                if run.failure and run.queued and not had_failed:
                    self._doomed.append({"ids": [[run.cluster, None]]})
                if run.node and not run.queued:
                    self._end_run(run.node)

    def _on_own_row(self, row: dict[str, Any]) -> None:
        *_, max_jobs, max_idle = row["values"]  # As condor_qedit has set them.
        self._max_jobs = max_jobs if isinstance(max_jobs, int) else self._max_jobs
        self._max_idle = max_idle if isinstance(max_idle, int) else self._max_idle
        if row["status"] == JOB_REMOVED:
            self._on_removed()

    def _on_held(self, row: dict[str, Any]) -> None:
        name, _, _, _, reason, *_ = row["values"]
        self._diary.say(f"Node {name}: job {row['cluster']}.{row['index']} is held: {reason}")
        if (node := self._plan.dag.nodes.get(str(name))) and HOLD in node.scripts:
            self._scripts.add(node, HOLD)

    def _on_script_end(self, ended: Ended) -> None:
        if not self._scripts.forget(ended):
            return
        node, step, result, complaint, _ = ended
        defer = node.scripts[step].defer
        if result.code and complaint:
            self._diary.say(f"Node {node.name}: its {step} script said: {complaint}")
        if defer and result.code == defer[0]:
            self._later(defer[1], node, step)
        elif step != HOLD:
            self._record(node, step, result)

    # Keeping count

    def _run_of(self, key: Key, cluster: int, size: int) -> Run | None:
        if key not in self._runs and key not in self._flow.results:
            self._runs[key] = Run(cluster, size, self._tally)
        return self._runs.get(key)

    def _adopt(self, node: Node) -> bool:
        """True if the node's jobs have been submitted, by this manager or the one before."""
        if run := self._runs.get(self._flow.key(node, JOB)):
            run.node, self._active[node] = node, run
            self._waiting.entered(node)
            self._flow.set_state(node, State.SUBMITTED)
            if not run.queued:
                self._end_run(node)
        return run is not None

    def _end_run(self, node: Node) -> None:
        del self._runs[self._flow.key(node, JOB)]
        self._waiting.left(node)
        self._record(node, JOB, self._active.pop(node).result())

    def _record(self, node: Node, step: str, result: Result) -> None:
        self._recorder.add(self._flow.key(node, step), result)
        self._diary.say(f"Node {node.name}: {in_words(step, result)}.")
        self._flow.record(node, step, result)

    def _later(self, delay_s: float, node: Node, step: str) -> None:
        heappush(self._timers, (time.monotonic() + delay_s, next(self._timers_set), step, node))

    def _take_wanted(self) -> None:
        flow = self._flow
        while self._timers and self._timers[0][0] <= time.monotonic():
            _, _, step, node = heappop(self._timers)
            flow.wanted.append((node, step))
        while flow.wanted:
            node, step = flow.wanted.popleft()
            if (step == JOB and self._adopt(node)) or (self._cleared and node is not flow.dag.final):
                continue
            if step == JOB:
                self._waiting.add(node)
            else:
                self._scripts.add(node, step)
        if flow.is_stopped and not self._cleared:
            self._clear()

    def _clear(self) -> None:
        """Stop all but the FINAL node. If that has begun, it is all there is."""
        self._cleared, final = True, self._flow.dag.final
        if final is None or self._flow.states[final.number] == State.NOT_READY:
            self._waiting.clear()
            self._scripts.kill_all()
            self._timers.clear()
            self._doomed.append(self._own(f"DAGNodeName =!= {unparse(final.name)}" if final else "true"))

    def _is_at_rest(self) -> bool:
        flow, final = self._flow, self._flow.dag.final
        if self._doomed or flow.wanted or flow.is_stopped != self._cleared:
            return False
        if flow.is_stopped and (final is None or flow.states[final.number] == State.NOT_READY):
            return not self._active
        return not flow.is_busy

    # Acting

    def _own(self, condition: str = "true") -> dict[str, Any]:
        return {"mine": True, "constraint": f"DAGManJobId =?= {self._me.cluster} && {condition}"}

    def _attempt(self, deed: Callable[[], bool]) -> bool:
        """What the deed gives, or False if it has to be tried again later."""
        try:
            outcome, trouble = deed(), ""
        except OSError as error:
            outcome, trouble = False, f"cannot write beside {self._plan.files.dags[0]}: {error.strerror}"
        except RoostError as error:
            if not will_pass(error):
                raise
            outcome, trouble = False, error.cause
        if trouble != self._trouble:
            self._diary.say(f"Waiting, because {trouble}" if trouble else "Going on.")
            self._trouble = trouble
            with contextlib.suppress(RoostError):
                self._edit({"DAG_Trouble": trouble or None})
        if trouble:
            self._retry_at = time.monotonic() + RETRY_S
        return outcome

    def _act(self) -> bool:
        """True if there may be more to do at once."""
        self._recorder.save()
        while self._doomed:
            self._connection.call("act", action="remove", select=self._doomed[-1], reason="by its DAG")
            self._doomed.pop()
        self._scripts.start_some()
        if time.monotonic() >= self._publish_at:
            self._publish()
        for _ in range(SUBMITS_AT_ONCE):
            node = self._waiting.first()
            if node is None or (self._is_full() and node is not self._flow.dag.final):
                return False
            self._submit(node)
            if self._flow.wanted or self._flow.is_stopped or not self._flow.is_busy:
                break
        return True

    def _is_full(self) -> bool:
        idle = self._tally[IDLE] + self._tally[HELD]
        return 0 < self._max_jobs <= self._waiting.submitted or 0 < self._max_idle <= idle

    def _submit(self, node: Node) -> None:
        key = self._flow.key(node, JOB)
        try:
            if key not in self._runs:  # It is there if only the answer was lost.
                cluster, size, remarks = self._submitter.submit(node)
                self._run_of(key, cluster, size)
                self._diary.say(f"Node {node.name}: {size} job(s) submitted to cluster {cluster}.")
                if new := [it for it in remarks.warnings if it not in self._warned]:
                    self._warned.update(new)
                    self._diary.say(*(f"Warning: {it}" for it in new))
        except RoostError as error:
            if will_pass(error):
                raise
            self._waiting.drop()
            self._failed_submits[node] += 1
            if self._failed_submits[node] < self._plan.tuning.submit_attempts:
                self._later(FIRST_RESUBMIT_S * 2 ** (self._failed_submits[node] - 1), node, JOB)
            else:
                self._record(node, JOB, Result(NOT_SUBMITTED, "; ".join(str(error).splitlines())))
        else:
            self._waiting.drop()
            self._adopt(node)

    def _attributes(self) -> dict[str, object]:
        tally = self._tally
        return picture.counts(self._flow) | {
            "DAG_JobsSubmitted": tally.total(),
            "DAG_JobsIdle": tally[IDLE],
            "DAG_JobsHeld": tally[HELD],
            "DAG_JobsRunning": tally[RUNNING],
            "DAG_JobsCompleted": tally[COMPLETED],
        }

    def _publish(self) -> None:
        if (attributes := self._attributes()) != self._published:
            first = {} if self._published else {"DAG_Graph": self._drawing, "DAG_Trouble": None}
            self._edit(attributes | picture.details(self._flow, drawn=bool(self._drawing)) | first)
            self._published, self._publish_at = attributes, time.monotonic() + PUBLISH_EVERY_S

    def _edit(self, edits: dict[str, object]) -> None:
        self._connection.call("act", action="edit", select={"ids": [[self._me.cluster, 0]]}, edits=edits)

    def _finish(self) -> int:
        flow, plan, code = self._flow, self._plan, self._flow.exit_code
        self._scripts.kill_all()
        rescue_number = plan.rescue_number
        if flow.failures:
            self._diary.say("ERROR: the following Node(s) failed:")
            self._diary.say(*(f"  {node.name}: {why}" for node, why in flow.failures.items()))

        def leave_a_rescue() -> bool:
            if code and plan.tuning.max_rescue:
                done = [name for name in flow.names(State.DONE) if plan.dag.nodes[name] is not plan.dag.final]
                path = plan.files.write_rescue(len(flow.states), done, flow.names(State.ERROR), plan.tuning.max_rescue)
                self._diary.say(f"Wrote the rescue file {path}. Submit the DAG again to carry on from it.")
            self._recorder.add_exit(code)
            return True

        for deed in (self._publish_last, leave_a_rescue, self._save_last):
            while not self._attempt(deed):
                self._hear(RETRY_S)
        endings = {Verdict.ABORT: "aborted", Verdict.RM: "removed"}
        self._reports.write(endings.get(flow.verdict, "failed") if code else "success")
        self._reports.write_metrics(self._me, rescue_number)
        if not code:
            self._diary.say("All jobs Completed!")
        return code

    def _publish_last(self) -> bool:
        self._published = {}  # The server answers once the nodes' log is complete, so ask even if nothing is new.
        self._publish()
        return True

    def _save_last(self) -> bool:
        self._recorder.save()
        return True

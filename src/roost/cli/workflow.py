"""Following a DAG: as for any submission, but progress is counted in nodes, and its jobs are those of its nodes."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from roost.cli.batch import HAS_RUN, HELD, OUTPUTS, RUNNING, SAMPLE, Batch
from roost.client.following import follow
from roost.condor.dag import picture
from roost.condor.dag.family import IS_MANAGER, node_clusters
from roost.condor.dag.flow import State

SCRIPTS = "(DAG_NodesPrerun ?: 0) + (DAG_NodesPostrun ?: 0)"


class Workflow(Batch):
    unit = "node"
    _picture: picture.Picture | None = None
    _exit_code: object = None
    _has_jobs = False

    def _ids(self) -> list[tuple[int, None]]:
        return [(it, None) for it in (self.cluster, *node_clusters(self._connection, [self.cluster]))]

    def _state(self, timeout_s: float) -> dict[str, Any]:
        """A script counts as a running job, and a manager as a job only when it is held."""
        reached = super()._state(timeout_s)["reached"]
        show = ["ExitCode", "DAG_NodesTotal", *picture.SHOW]
        rows = self._connection.call("jobs", select={"ids": [[self.cluster, 0]]}, scope="all", show=show)["rows"]
        self._exit_code, size, *values = rows[0]
        self._picture = picture.picture_of(values)
        counts: Counter[str] = Counter()
        for row in self._connection.call("batches", select={"ids": self._ids()}, show=[IS_MANAGER, SCRIPTS])["rows"]:
            is_manager, scripts = row["values"]
            held = row["counts"].get(str(HELD), 0)
            counts.update(row["counts"] if not is_manager else {str(HELD): held} if held else {str(RUNNING): scripts})
        self._has_jobs = bool(counts.total())
        if self._picture and self._picture.trouble:
            self._tell(f"DAG {self.cluster}", "failed" if reached else "is waiting", self._picture.trouble)
        nodes = self._picture.counts if self._picture else {}
        done, failed = nodes.get(State.DONE, 0), nodes.get(State.ERROR, 0)
        return {"reached": reached, "size": size, "succeeded": done, "failed": failed, "counts": dict(+counts)}

    def _succeeded(self, state: dict[str, Any]) -> bool:
        return bool(state["reached"]) and self._exit_code == 0

    def _is_stuck(self) -> bool:
        return self._has_jobs and super()._is_stuck()

    def _outputs(self) -> list[Any]:
        return list(islice(self._outputs_under(self.cluster), SAMPLE))

    def _outputs_under(self, manager: int) -> Iterator[list[Any]]:
        asked: dict[str, Any] = {"select": {"constraint": HAS_RUN}, "show": [IS_MANAGER, *OUTPUTS], "only_ends": True}
        ends = follow(self._connection, manager=manager, timeout_s=0, **asked)
        for row in [row for rows, _ in ends for row in rows]:
            is_manager, *values = row["values"]
            yield from self._outputs_under(row["cluster"]) if is_manager and row["cluster"] != manager else [values]

    def _show_failures(self, count: int) -> None:
        failures = self._picture.failures if self._picture else {}
        for name, why in failures.items():
            self.say(f"Node {name} failed: {why}")
        if count > len(failures):
            self.say(f"{count - len(failures):,} more failed; the DAG's .dagman.out file lists them.")
        if count and self._exit_code:
            self.say("Run it again to carry on from its rescue file.")

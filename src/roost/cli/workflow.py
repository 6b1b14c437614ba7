"""Following a DAG: as for any submission, but progress is counted in nodes, and its jobs are those of its nodes."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from roost.cli.follower import HAS_RUN, OUTPUTS, SAMPLE, Follower
from roost.cli.progress import Tally, family_of, tally_dag
from roost.client.following import follow
from roost.condor.dag.family import IS_MANAGER


class Workflow(Follower):
    _has_jobs = False

    def _ids(self) -> list[tuple[int, None]]:
        return family_of(self._connection, self.cluster)

    def _tally(self, timeout_s: float) -> Tally:
        tally = tally_dag(self._connection, self.cluster, timeout_s)
        self._has_jobs = bool(tally.counts)
        if tally.picture and tally.picture.trouble:
            self._tell(f"DAG {self.cluster}", "failed" if tally.over else "is waiting", tally.picture.trouble)
        return tally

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

    def _show_failures(self, tally: Tally) -> None:
        for line in tally.failed_nodes():
            self.say(line)
        if tally.failed and tally.over and not tally.ok:
            self.say("Run it again to carry on from its rescue file.")

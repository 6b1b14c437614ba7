"""How far a submission has come, and the words for that. A DAG is counted in nodes, and anything else in jobs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from roost.client.connection import Connection
from roost.client.statuses import HELD, IDLE, RUNNING, SUSPENDED
from roost.condor.dag.family import IS_MANAGER, node_clusters
from roost.condor.dag.flow import State
from roost.condor.dag.picture import SHOW, Picture, picture_of

SCRIPTS = "(DAG_NodesPrerun ?: 0) + (DAG_NodesPostrun ?: 0)"
WORDS = {"running": RUNNING, "suspended": SUSPENDED, "waiting": IDLE, "held": HELD}


class Tally(NamedTuple):
    size: int
    succeeded: int
    failed: int
    counts: Mapping[int, int]  # Of the jobs in the queue, by status.
    over: bool
    ok: bool
    unit: str = "job"
    picture: Picture | None = None

    @property
    def ended(self) -> int:
        return self.succeeded + self.failed

    @property
    def tenths(self) -> int:
        return 10 * self.ended // max(self.size, 1)

    @property
    def whole(self) -> str:
        return f"{self.size:,} {self.unit}{'' if self.size == 1 else 's'}"

    @property
    def futile(self) -> int:
        """The nodes of a DAG that cannot run, because one before them has failed."""
        return self.picture.counts[State.FUTILE] if self.picture else 0

    def failed_nodes(self) -> list[str]:
        failures = self.picture.failures if self.picture else {}
        lines = [f"Node {name} failed: {why}" for name, why in failures.items()]
        if self.failed > len(failures):
            lines.append(f"{self.failed - len(failures):,} more failed; the DAG's .dagman.out file lists them.")
        return lines

    def count(self, status: int) -> int:
        return self.counts.get(status, 0)

    def others(self) -> dict[str, int]:
        """By word: how many have not succeeded, and why."""
        parts = {"failed": self.failed} | {word: self.count(status) for word, status in WORDS.items()}
        return {word: number for word, number in parts.items() if number}

    def __str__(self) -> str:
        others = (f"{number:,} {word}" for word, number in self.others().items())
        return ", ".join([f"{self.succeeded:,} of {self.whole} succeeded", *others])


def tally_of(answer: Mapping[str, Any]) -> Tally:
    """From the answer to `Wait`, or a row of `Batches`."""
    size, succeeded, failed = answer["size"], answer["succeeded"], answer["failed"]
    counts = {int(status): number for status, number in answer["counts"].items()}
    return Tally(size, succeeded, failed, counts, over=succeeded + failed == size, ok=succeeded == size)


def tally_batch(connection: Connection, cluster: int, timeout_s: float = 0) -> Tally:
    """Once it is over, or after the time-out."""
    return tally_of(connection.call("wait", cluster=cluster, timeout_s=timeout_s))


def family_of(connection: Connection, manager: int) -> list[tuple[int, None]]:
    return [(it, None) for it in (manager, *node_clusters(connection, [manager]))]


def tally_dag(connection: Connection, cluster: int, timeout_s: float = 0) -> Tally:
    """A script counts as a running job, and a manager as a job only when it is held."""
    over = tally_batch(connection, cluster, timeout_s).over
    show = ["ExitCode", "DAG_NodesTotal", *SHOW]
    exit_code, size, *values = connection.call("jobs", select={"ids": [[cluster, 0]]}, scope="all", show=show)["rows"][
        0
    ]
    counts: Counter[int] = Counter()
    select = {"ids": family_of(connection, cluster)}
    for row in connection.call("batches", select=select, show=[IS_MANAGER, SCRIPTS])["rows"]:
        (is_manager, scripts), own = row["values"], tally_of(row)
        if not is_manager:
            counts.update(own.counts)
        elif own.count(HELD):
            counts[HELD] += own.count(HELD)
        elif isinstance(scripts, int):
            counts[RUNNING] += scripts
    nodes = picture.counts if (picture := picture_of(values)) else {}
    done, failed = nodes.get(State.DONE, 0), nodes.get(State.ERROR, 0)
    size = size if isinstance(size, int) else 0  # Its owner can edit all of this.
    return Tally(size, done, failed, dict(+counts), over, over and exit_code == 0, "node", picture)

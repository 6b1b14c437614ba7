"""Which submissions in the queue belong to a DAG: its manager's, its nodes', and those of its sub-DAGs."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from roost.client.connection import Connection

IS_MANAGER = "DAG_NodesTotal =!= undefined"


def node_clusters(connection: Connection, clusters: Iterable[int]) -> list[int]:
    """The clusters below those of these that manage a DAG."""
    found = dict.fromkeys(clusters, False)
    select: dict[str, object] = {"ids": [[it, None] for it in found]}
    rows = connection.call("batches", select=select, show=[IS_MANAGER])["rows"] if found else []
    while managers := ",".join(str(row["cluster"]) for row in rows if row["values"] == [True]):
        select = {"constraint": f"member(DAGManJobId, {{{managers}}})"}
        rows = [
            it
            for it in connection.call("batches", select=select, show=[IS_MANAGER])["rows"]
            if it["cluster"] not in found
        ]
        found.update((row["cluster"], True) for row in rows)
    return [cluster for cluster, is_node in found.items() if is_node]


def ancestry(cluster: int, managers: Mapping[int, object]) -> list[int]:
    """From the outermost manager that `managers` knows, down to the cluster. A manager is older than its nodes."""
    line = [cluster]
    while isinstance(above := managers.get(line[0]), int) and above < line[0] and above in managers:
        line.insert(0, above)
    return line

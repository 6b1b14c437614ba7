"""The pool for Prometheus. Each scrape asks the server afresh, and has nothing that any user could not list."""

from collections.abc import Iterator
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from roost.client.connection import Connection
from roost.errors import RoostError
from roost.web import overview

# A resource's name in a metric, its field, and how many of the metric's unit that field's is.
RESOURCES = (("cpus", "cpus", 1), ("memory_bytes", "memory_mb", 2**20), ("gpus", "gpus", 1))
TOTALS = (
    ("runs", "runs", "Runs of jobs that have ended."),
    ("core_seconds", "core_s", "Cores that jobs have held, times seconds."),
    ("gpu_seconds", "gpu_s", "GPUs that jobs have held, times seconds."),
)


class Pool(Collector):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def collect(self) -> Iterator[Metric]:
        try:
            families = list(self._families())
        except RoostError:
            families = []
        yield GaugeMetricFamily("roost_up", "Whether the server answers.", value=bool(families))
        yield from families

    def _families(self) -> Iterator[Metric]:
        pool = overview.pool(self._connection, overview.Query())
        users = overview.users(self._connection, overview.Users(days=3660))["users"]
        yield GaugeMetricFamily(
            "roost_standing_still", "Whether the store's disk is full.", value=bool(pool["trouble"])
        )
        yield _gauge("jobs", "Jobs in the queue.", ["state"], {(it,): n for it, n in pool["jobs"].items()})

        def of_nodes(name: str, help: str, values: list[float]) -> Metric:
            names = [(it["name"],) for it in pool["nodes"]]
            return _gauge(f"node_{name}", help, ["node"], dict(zip(names, values, strict=True)))

        nodes = pool["nodes"]
        yield of_nodes("up", "Whether it is connected.", [it["state"] != "down" for it in nodes])
        yield of_nodes("accepting", "Whether it takes jobs.", [it["state"] == "up" for it in nodes])
        yield of_nodes("jobs", "Jobs that it runs.", [it["jobs"] for it in nodes])
        for name, field, unit in RESOURCES:
            yield of_nodes(name, "What it offers.", [it[field] * unit for it in nodes])
            yield of_nodes(f"used_{name}", "What its jobs hold.", [it[f"used_{field}"] * unit for it in nodes])
            held = {(it["name"],): it[field] * unit for it in users}
            yield _gauge(f"user_{name}", "What the user's jobs hold.", ["user"], held)
        jobs = {(it["name"], state): number for it in users for state, number in it["jobs"].items()}
        yield _gauge("user_jobs", "The user's jobs in the queue.", ["user", "state"], jobs)
        for name, field, help in TOTALS:
            family = CounterMetricFamily(f"roost_user_{name}", help, labels=["user"])
            for user in users:
                family.add_metric([_label(user["name"])], user[field])
            yield family


def _gauge(name: str, help: str, labels: list[str], values: dict[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"roost_{name}", help, labels=labels)
    for key, value in values.items():
        family.add_metric([_label(it) for it in key], value)
    return family


def _label(text: str) -> str:
    """An account's name need not be UTF-8, and a label must be."""
    return text.encode(errors="backslashreplace").decode()

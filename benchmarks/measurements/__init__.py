"""The measurements, by the names that select them."""

from collections.abc import Callable
from functools import partial

from benchmarks.bench import Bench
from benchmarks.measurements import (
    commands,
    crowded,
    dags,
    finished,
    idle,
    large_input,
    latency,
    listing,
    million,
    postgres,
    running,
    scheduling,
    separate,
    shared_input,
    steady,
    throughput,
    transfer,
    utilisation,
    web,
)
from benchmarks.results import Result

MEASUREMENTS: dict[str, Callable[[Bench], Result]] = {
    "throughput": throughput.measure,
    "transfer": transfer.measure,
    "utilisation": utilisation.measure,
    "latency": latency.measure,
    "commands": commands.measure,
    "million-count": partial(million.measure, kind=million.BY_COUNT),
    "million-items": partial(million.measure, kind=million.FROM_ITEMS),
    "crowded": crowded.measure,
    "running": running.measure,
    "large-input": large_input.measure,
    "steady": steady.measure,
    "separate": separate.measure,
    "listing": listing.measure,
    "web": web.measure,
    "shared-input": shared_input.measure,
    "dag-chain": dags.measure_chain,
    "dag-growth": dags.measure_growth,
    "postgres": postgres.measure,
    "idle": idle.measure,
    "finished": finished.measure,
    "scheduling": scheduling.measure,
}

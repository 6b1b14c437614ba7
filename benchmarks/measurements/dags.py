"""What a DAG's manager adds to each step of a chain, and how the cost of a DAG grows with its nodes."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.pool import LISTEN, NO_WORKER, TRUE, Pool, running_pool
from benchmarks.processes import memory_mb, seconds, stopwatch
from benchmarks.results import Figure, Goal, Result, expect

NODE = f"{TRUE}arguments = $(name)\nqueue"
LONE_JOBS = 200
WARM_UP_JOBS = 1_000
WIDTH = 1_000
WORKERS, CPUS = 8, 16
COSTS = {"time": "s", "CPU time, manager and server": "s", "peak memory, manager": "MB", "peak memory, server": "MB"}


def measure_chain(bench: Bench) -> Result:
    nodes, lone_jobs = bench.scaled(1_000), bench.scaled(LONE_JOBS)
    with running_pool() as pool, pool.connect() as connection:
        pool.run_jobs(TRUE, bench.scaled(WARM_UP_JOBS))
        description = pool.describe(NODE)

        def run_one() -> None:
            connection.call("wait", cluster=connection.call("submit", description=description)["cluster"], or_held=True)

        def lone() -> float:
            taken_s = sum(seconds(run_one) for _ in range(lone_jobs))
            pool.check_success(lone_jobs)
            return taken_s / lone_jobs * 1000

        def chain() -> float:
            return _run(pool, nodes, _layers(nodes, width=1))[0] / nodes * 1000

        times = bench.alternate({"a lone job": lone, f"a node of a chain of {nodes:,}": chain}, 3)
    alone, in_chain = (Figure(label, "ms", samples) for label, samples in times.items())
    return Result(
        "Each job is /bin/true with a user log. A lone job is timed from its submission to its end over an open "
        "connection, so that no command's start-up counts. The chain is timed from `condor_submit_dag` to its end.",
        [alone, in_chain],
        [Goal("a node / a lone job", in_chain / alone, "x", "at most", 5)],
    )


def measure_growth(bench: Bench) -> Result:
    few, many = sizes = bench.scaled(10_000), bench.scaled(10_000) * 10
    width = bench.scaled(WIDTH)
    runs = bench.alternate({nodes: partial(_costs, nodes, width) for nodes in sizes}, 1)
    result = Result(
        f"DAGs of {few:,} and {many:,} nodes run to their end, in layers of {width:,}. Each node has a variable, and "
        f"two parents in the layer before. {WORKERS} stand-in workers of {CPUS} cores end their jobs at once."
    )
    for at, (name, unit) in enumerate(COSTS.items()):
        small, large = (Figure(f"{name}, {nodes:,}", unit, [run[at] for run in runs[nodes]]) for nodes in sizes)
        result.figures += [small, large]
        result.goals.append(Goal(f"growth of {name}", large / small, "x", "at most", 12))
    return result


def _costs(nodes: int, width: int) -> tuple[float, float, float, float]:
    with running_pool(NO_WORKER, LISTEN) as pool:
        stand_ins = pool.add_stand_ins(WORKERS, CPUS, finish=True)
        before_s = pool.cpu_s()["server"]
        taken_s, cluster = _run(pool, nodes, _layers(nodes, width))
        server_s = pool.cpu_s()["server"] - before_s
        expect("tasks that reached the workers", stand_ins.tasks_started(), nodes)
        used = pool.run("condor_history", str(cluster), "-af", "RemoteUserCpu + RemoteSysCpu", "ResidentSetSize")
        manager_s, manager_kb = map(float, used.split())
        return taken_s, manager_s + server_s, manager_kb * 1024 / 1e6, memory_mb(pool.server_pid, peak=True)


def _layers(nodes: int, width: int) -> Iterator[str]:
    for number in range(nodes):
        yield f'JOB n{number} node.sub\nVARS n{number} name="sample{number}"\n'
        if number >= width:
            above = number - number % width - width
            yield f"PARENT n{above + number % width} n{above + (number + 1) % width} CHILD n{number}\n"


def _run(pool: Pool, nodes: int, lines: Iterable[str]) -> tuple[float, int]:
    """The seconds that it took, and the manager's cluster."""
    (pool.folder / "node.sub").write_text(NODE)
    (pool.folder / "flow.dag").write_text("".join(lines))
    with pool.connect() as connection, stopwatch() as watch:
        [cluster] = map(int, re.findall(r"to cluster (\d+)", pool.run("condor_submit_dag", "-force", "flow.dag")))
        connection.call("wait", cluster=cluster, or_held=True)
    metrics = json.loads((pool.folder / "flow.dag.metrics").read_text())
    expect("the DAG's end", (metrics["dagman_id"], metrics["nodes_succeeded"]), (str(cluster), nodes))
    pool.check_success(nodes)
    return watch.seconds, cluster

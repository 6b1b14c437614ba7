"""An idle pool should use no CPU to speak of."""

import time

from benchmarks.bench import CORES, Bench
from benchmarks.pool import LISTEN, TRUE, cores, running_pool
from benchmarks.results import Figure, Goal, Result, expect

SETTLE_S = 1
INVISIBLE = 0.1  # The least that `top` shows, in percent of a core.


def measure(bench: Bench) -> Result:
    rest_s = bench.scaled(15, least=1)
    rounds = bench.repeat(lambda: _rest(rest_s), 1)
    figures = [Figure(role, "%", [shares[role] for shares in rounds]) for role in rounds[0]]
    total = Figure("all processes", "%", [sum(shares.values()) for shares in rounds])
    return Result(
        f"Share of one core over {rest_s} s, in a pool of two nodes that has run some jobs.",
        [*(figure for figure in figures if figure.median), total],
        [Goal("for each node", total.median / 2, "%", "at most", INVISIBLE)],
    )


def _rest(rest_s: float) -> dict[str, float]:
    with running_pool(LISTEN, *cores(CORES)) as pool:
        pool.add_node("worker", "join", pool.invite(), *cores(CORES))
        pool.run_jobs(TRUE, 20)
        time.sleep(SETTLE_S)
        before = pool.cpu_s()
        time.sleep(rest_s)
        after = pool.cpu_s()
        with pool.connect() as connection:
            expect("the nodes' states", [node["state"] for node in connection.rows("nodes")], ["up", "up"])
    return {role: 100 * max(after[role] - before[role], 0) / rest_s for role in before}

"""From submitting one job to its start, on an idle pool and over an open connection."""

import contextlib
import time

from benchmarks.bench import CORES, Bench
from benchmarks.peers.hyperqueue import HyperQueue
from benchmarks.pool import TRUE, running_pool
from benchmarks.race import ROOST
from benchmarks.results import Figure, Goal, Result
from benchmarks.stamp import STAMP_COMMAND, STAMP_FILE, STAMP_JOB, take_stamp

REST_S = 0.05
WARM_UP_JOBS = 1_000  # While the store's write-ahead log is new and still growing, each sync takes longer.


def measure(bench: Bench) -> Result:
    with running_pool() as pool, pool.connect() as connection, contextlib.ExitStack() as cleanup:
        pool.run_jobs(TRUE, bench.scaled(WARM_UP_JOBS))
        description = pool.describe(f"{STAMP_JOB}queue")

        def roost() -> float:
            time.sleep(REST_S)
            began = time.time()
            cluster = connection.call("submit", description=description)["cluster"]
            connection.call("wait", cluster=cluster, or_held=True)
            return (take_stamp(pool.folder) - began) * 1000

        def hyperqueue() -> float:
            time.sleep(REST_S)
            began, _ = drive(STAMP_COMMAND, 1, pool.folder / STAMP_FILE)
            return (take_stamp(pool.folder) - began) * 1000

        trials = {ROOST: roost}
        for peer in bench.peers:
            if isinstance(peer, HyperQueue):
                drive = cleanup.enter_context(peer.driver(CORES))
                drive(["/bin/true"], bench.scaled(WARM_UP_JOBS), None)
                trials[peer.name] = hyperqueue
        for warm_up in trials.values():
            warm_up()
        ours, *others = (Figure(name, "ms", times) for name, times in bench.alternate(trials, 40).items())
    ours.note = "" if others else "not judged, for want of HyperQueue"
    return Result(
        "From submitting over an open connection until the job, which is /bin/date, reads the clock. Each system "
        f"has run {bench.scaled(WARM_UP_JOBS):,} jobs before.",
        [ours, *others],
        [Goal(f"Roost / {other.label}", ours / other, "x", "at most", 1, 0.5) for other in others],
    )

"""The web page should be as quick with a million jobs as with a few, and stall no one else."""

import json
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any
from urllib.parse import urlencode

from benchmarks.bench import Bench
from benchmarks.measurements.listing import LONGEST_WAIT, PAUSE_S, UNNOTICED_MS
from benchmarks.pool import NO_WORKER, running_pool
from benchmarks.processes import seconds
from benchmarks.results import Figure, Goal, Result, expect

SCAN = "the one job with an argument"
REPEATS = 7


def measure(bench: Bench) -> Result:
    few, many = bench.scaled(10_000), bench.scaled(1_000_000)
    small, large = _browse(few), _browse(many)
    result = Result(
        f"The page's routes with {few:,} and {many:,} queued jobs, each with an argument of its own, while "
        f"another client asks for the totals every {PAUSE_S} s."
    )
    for step in small:
        pair = [Figure(f"{step}, {jobs:,}", "ms", [it[step]]) for jobs, it in ((few, small), (many, large))]
        result.figures += pair
        if step not in (SCAN, LONGEST_WAIT):
            result.goals.append(Goal(f"growth of {step}", pair[1] / pair[0], "x", "at most", 5))
    result.goals.append(Goal(LONGEST_WAIT, large[LONGEST_WAIT], "ms", "at most", UNNOTICED_MS))
    return result


def _browse(jobs: int) -> dict[str, float]:
    with running_pool(NO_WORKER) as pool:
        pool.submit(f"executable = /bin/true\narguments = item-$(Process).dat\nqueue {jobs}")
        pool.run("condor_hold", last := f"1.{jobs - 1}")
        url = pool.run("roost", "web", "--url").strip()
        with ThreadPoolExecutor(1) as thread, pool.connect() as connection:
            browsing, waits = thread.submit(_steps, url, last), list[float]()
            while not (waits and browsing.done()):
                waits.append(seconds(lambda: connection.call("info")))
                time.sleep(PAUSE_S)
        return browsing.result() | {LONGEST_WAIT: max(waits) * 1000}


def _steps(url: str, last: str) -> dict[str, float]:
    address, _, key = url.partition("#key=")
    opener, index = urllib.request.build_opener(urllib.request.ProxyHandler({})), last.partition(".")[2]

    def get(path: str, **parameters: object) -> Any:
        headers = {"Authorization": f"Bearer {key}"}
        with opener.open(
            urllib.request.Request(f"{address}api/v1/{path}?{urlencode(parameters)}", None, headers)
        ) as it:
            return json.load(it)

    def find_last(**parameters: object) -> None:
        while not (page := get("jobs", **parameters))["jobs"] and page["next"]:
            parameters["start"] = page["next"]
        expect("the jobs found", [it["id"] for it in page["jobs"]], [last])

    steps = {
        "the overview": lambda: [get(it) for it in ("pool", "trend", "users", "batches")],
        "a page of jobs": lambda: expect("its rows", len(get("jobs", limit=10)["jobs"]), 10),
        "the last page": lambda: find_last(start=f"1-{index}"),
        "the one held job": lambda: find_last(state="held"),
        "a job and its reason": lambda: [get(it) for it in ("jobs/1.5", "jobs/1.5/why")],
    }
    found = {name: median(seconds(step) for _ in range(REPEATS)) * 1000 for name, step in steps.items()}
    return found | {SCAN: seconds(lambda: find_last(q=f"item-{index}.dat")) * 1000}

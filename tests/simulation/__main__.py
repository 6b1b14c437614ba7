"""Try seeds until the time is up: python -m tests.simulation --minutes 60 --first-seed 1000"""

import argparse
import gc
import itertools
import signal
import sys
import time
import traceback
from collections import Counter

from tests.simulation.world import World

STUCK_AFTER_S = 20  # Of CPU time, in one seed.


def _stuck(*_):
    raise KeyboardInterrupt("the seed is stuck in a loop")


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.simulation", description="Put a pretend pool through faults."
    )
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, help="stop after so many")
    parser.add_argument("--minutes", type=float, default=1, help="stop after so long (default: 1)")
    parser.add_argument("--trace", action="store_true", help="print every message and fault, and the traceback")
    options = parser.parse_args()

    signal.signal(signal.SIGVTALRM, _stuck)
    gc.freeze()
    deadline = time.monotonic() + options.minutes * 60
    totals, failed = Counter(), []
    for seed in itertools.islice(itertools.count(options.first_seed), options.seeds):
        world = World(seed)
        world.timeline.tracing = options.trace
        world.nature.say(f"seed {seed} begins")
        signal.setitimer(signal.ITIMER_VIRTUAL, STUCK_AFTER_S)
        try:
            world.live()
        except (Exception, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and not error.args:
                break
            failed.append(seed)
            print(f"seed {seed} fails at {world.timeline.now:.3f} s: {error!r:.400}", flush=True)
            if options.trace:
                traceback.print_exc()
        world.nature.say(f"seed {seed} ends")
        totals.update(world.counts, seeds=1)
        gc.collect()
        if time.monotonic() > deadline:
            break
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    seeds, jobs = totals.pop("seeds", 0), totals.pop("jobs", 0)
    for name, number in sorted(totals.items()):
        print(f"{number:12,}  {name}")
    faults = sum(number for name, number in totals.items() if name.startswith("fault: "))
    print(f"{seeds:,} seeds from {options.first_seed}, {jobs:,} jobs, {faults:,} faults", end=", ")
    print(f"{time.process_time():.0f} s of CPU; {len(failed)} failed", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

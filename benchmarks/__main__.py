"""Run Roost and each installed peer on the same work, in turns, and say whether Roost meets its targets.

The exit status is 1 if some work was not done as asked. A missed target is reported, and is not an error.
"""

import argparse
import compileall
import json
import os
import signal
import sys
import textwrap
import time
from pathlib import Path
from typing import Any

import roost
from benchmarks import page, report
from benchmarks.bench import CORES, Bench
from benchmarks.measurements import MEASUREMENTS
from benchmarks.peers import Peer, Scheduler
from benchmarks.peers.existing import HTCondor, Torque
from benchmarks.peers.hyperqueue import HyperQueue
from benchmarks.peers.slurm import Slurm
from benchmarks.peers.spawn import Spawn
from benchmarks.peers.spooler import Spooler
from benchmarks.peers.xargs import Xargs
from benchmarks.race import ROOST
from benchmarks.results import BenchmarkError, Result
from roost.errors import RoostError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"what to measure (default: all): {', '.join(MEASUREMENTS)}")
    add("--repeats", type=int, metavar="N", help="rounds of each measurement (default: what suits its length)")
    add("--scale", type=float, default=1, metavar="F", help="multiply all sizes; the targets are meant for 1")
    add("--json", type=Path, metavar="FILE", help="write every sample here")
    add("--page", type=Path, metavar="FILE.md", help="write the figures into this page, and the chart beside it")
    add("--hyperqueue", type=Path, default=Path(sys.executable), metavar="PYTHON", help="a Python that has its wheel")
    add("--htcondor", type=Path, metavar="FOLDER", help="the commands of an HTCondor pool that runs on two cores")
    add("--torque", type=Path, metavar="FOLDER", help="the commands of a Torque pool that runs on two cores")
    add("--skip", action="append", default=[], type=str.lower, metavar="PEER", help="leave out a peer; may be repeated")
    arguments = parser.parse_args()
    arguments.names = arguments.names or list(MEASUREMENTS)
    if unknown := [name for name in arguments.names if name not in MEASUREMENTS]:
        parser.error(f"there is no measurement {unknown[0]!r}; choose from {', '.join(MEASUREMENTS)}")
    optional = [peer.name.lower() for peer in all_peers(arguments) if isinstance(peer, Scheduler)]
    if unknown := [name for name in arguments.skip if name not in optional]:
        parser.error(f"cannot skip {unknown[0]!r}; choose from {', '.join(optional)}")
    if not 0 < arguments.scale <= 10:
        parser.error("--scale must be above 0 and at most 10")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.page and not arguments.page.is_file():
        parser.error(f"there is no page {arguments.page}; the figures go into docs/performance.md")
    for path in filter(None, (arguments.json, arguments.page)):
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            parser.error(f"cannot write {path}")
    return arguments


def all_peers(arguments: argparse.Namespace) -> list[Peer]:
    ours = [Xargs(), Spawn(), Spooler(), HyperQueue(arguments.hyperqueue), Slurm()]
    return [*ours, HTCondor(arguments.htcondor), Torque(arguments.torque)]


def run(arguments: argparse.Namespace) -> int:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    compileall.compile_dir(Path(roost.__file__).parent, quiet=1)
    missing = {
        peer: "as asked" if peer.name.lower() in arguments.skip else peer.missing() for peer in all_peers(arguments)
    }
    bench = Bench([peer for peer, fix in missing.items() if not fix], arguments.scale, arguments.repeats)
    setting = {
        "Hardware": report.hardware(),
        ROOST: f"{roost.__version__}, default settings: every change is synced to disk; user log on unless stated",
        **{peer.name: f"skipped: {fix}" if fix else peer.settings() for peer, fix in missing.items()},
    }
    if bench.scale != 1:
        setting["Scale"] = f"{bench.scale:g} of the sizes for which the targets are meant"
    for name, text in setting.items():
        print(textwrap.fill(f"{name}: {text}", 120, subsequent_indent="    "), flush=True)

    results: dict[str, Result] = {}
    data: dict[str, Any] = {"setting": setting, "scale": bench.scale, "results": {}, "failures": {}}
    for name in arguments.names:
        print(f"\n== {name}", flush=True)
        began = time.monotonic()
        try:
            results[name] = MEASUREMENTS[name](bench)
        except (BenchmarkError, RoostError, OSError) as error:
            data["failures"][name] = str(error)
            print(f"FAILED: {error}", flush=True)
        else:
            data["results"][name] = report.as_data(results[name])
            print(f"{report.as_text(results[name])}\n(took {time.monotonic() - began:.0f} s)", flush=True)
        if arguments.json:
            arguments.json.write_text(json.dumps(data, indent=1) + "\n")
        if arguments.page:
            page.update(arguments.page, setting, results)
    summarise(results, list(data["failures"]))
    return 1 if data["failures"] else 0


def summarise(results: dict[str, Result], failures: list[str]) -> None:
    goals = [(name, goal) for name, result in results.items() for goal in result.goals]
    missed = [f"{name}: {goal.label}" for name, goal in goals if not goal.reaches(goal.must)]
    aims = [goal.reaches(goal.aim) for _, goal in goals if goal.aim is not None]
    print(f"\n{len(goals) - len(missed)} of {len(goals)} musts hold, and {sum(aims)} of {len(aims)} aims are reached.")
    for line in [f"MISSED {label}" for label in missed] + [f"FAILED {name}" for name in failures]:
        print(line)


def interrupt(*_: object) -> None:
    """Unwind once. A second Ctrl-C must not cut the cleaning up short."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def main() -> int:
    arguments = parse_arguments()
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    try:
        return run(arguments)
    except KeyboardInterrupt:
        print("\ninterrupted; all that was started has been stopped", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())

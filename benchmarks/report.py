"""Results as text, and as data for JSON."""

import dataclasses
import math
import os
import platform
import re
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import psutil

from benchmarks.results import Figure, Goal, Result


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    folder = Path(tempfile.gettempdir()).resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    disk = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return (
        f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {disk.fstype} on {disk.device}, "
        f"Linux {platform.release()}, Python {platform.python_version()}"
    )


def number(value: float) -> str:
    """Three significant digits or more, and never an exponent."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(decimals, 0), 4)}f}"


def as_text(result: Result) -> str:
    width = max(map(len, [figure.label for figure in result.figures] + [goal.label for goal in result.goals]))
    lines = textwrap.wrap(result.method, 120)
    lines += [f"  {figure.label:{width}}  {_figure(figure, result.baseline)}" for figure in result.figures]
    lines += [f"> {goal.label:{width}}  {_goal(goal)}" for goal in result.goals]
    return "\n".join(line.rstrip() for line in lines)


def _figure(figure: Figure, baseline: Figure | None) -> str:
    samples = figure.samples
    spread = f"{number(min(samples))} to {number(max(samples))}, n={len(samples)}" if samples[1:] else "n=1"
    ratio = f"{number(figure / baseline)} x" if baseline and baseline.unit == figure.unit else ""
    return f"{number(figure.median):>9} {figure.unit:7} {spread:26} {ratio:>8}  {figure.note}"


def _goal(goal: Goal) -> str:
    must = f"must be {goal.bound} {goal.must:g}: {'holds' if goal.reaches(goal.must) else 'MISSED'}"
    aim = "" if goal.aim is None else f"aim {goal.aim:g}: {'reached' if goal.reaches(goal.aim) else 'not reached'}"
    return f"{number(goal.value):>9} {goal.unit:7} {must:36} {aim}"


def as_data(result: Result) -> dict[str, Any]:
    return {
        "method": result.method,
        "figures": [{**dataclasses.asdict(figure), "median": figure.median} for figure in result.figures],
        "goals": [
            {
                **dataclasses.asdict(goal),
                "holds": goal.reaches(goal.must),
                "aim_reached": None if goal.aim is None else goal.reaches(goal.aim),
            }
            for goal in result.goals
        ],
    }

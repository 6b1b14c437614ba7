"""Write a run's figures into the page on performance, between the marks `<!-- NAME -->` and `<!-- /NAME -->`.

A run of only some measurements replaces only their parts, so one can be repeated without the others.
"""

import re
from pathlib import Path

from benchmarks.bench import CORES
from benchmarks.chart import bar_chart
from benchmarks.measurements import MEASUREMENTS
from benchmarks.race import RATE, ROOST
from benchmarks.report import number
from benchmarks.results import Goal, Result

CHARTED = "throughput"
JOB_LENGTHS = {"1 second": 1, "1 minute": 60}
SERVER_SHARE = 0.5  # Of its core. The rest is for queries and bursts.


def update(page: Path, setting: dict[str, str], results: dict[str, Result]) -> None:
    text = page.read_text()
    parts = {name: _figures(result) for name, result in results.items()}
    parts["targets"] = _targets(text, results)
    if CHARTED in results:  # It is the one that all peers take part in.
        parts["setting"] = [f"- **{name}:** {about}" for name, about in setting.items()]
        rates = [figure for figure in results[CHARTED].figures if figure.unit == RATE]
        page.with_suffix(".svg").write_text(bar_chart(f"/bin/true jobs per second, on {CORES} cores", rates, ROOST))
    if "finished" in results:
        parts["pool-size"] = _pool_size(results["finished"])

    def replace(part: re.Match[str]) -> str:
        name = part[1]
        return "\n".join([f"<!-- {name} -->", "", *parts[name], "", f"<!-- /{name} -->"]) if name in parts else part[0]

    page.write_text(re.sub(r"(?s)<!-- ([\w-]+) -->.*?<!-- /\1 -->", replace, text))


def _targets(text: str, results: dict[str, Result]) -> list[str]:
    lines = [_row("Measurement", "What", "Measured", "Must be", "Aim", "Verdict"), _row(*["---"] * 6)]
    for name in MEASUREMENTS:
        if name in results:
            lines += [_row(f"`{name}`", *_goal(goal)) for goal in results[name].goals]
        else:
            lines += [line for line in text.splitlines() if line.startswith(f"| `{name}` |")]
    return lines


def _goal(goal: Goal) -> list[str]:
    verdict = "holds" if goal.reaches(goal.must) else "**missed**"
    if goal.aim is not None and goal.reaches(goal.aim):
        verdict = "aim reached"
    aim = "" if goal.aim is None else f"{goal.aim:g}"
    return [goal.label, f"{number(goal.value)} {goal.unit}", f"{goal.bound} {goal.must:g}", aim, verdict]


def _figures(result: Result) -> list[str]:
    lines = [result.method, "", _row("", "Median", "Range", ""), _row("---", "---:", "---:", "---")]
    for figure in result.figures:
        spread = f"{number(min(figure.samples))} to {number(max(figure.samples))}" if figure.samples[1:] else "one run"
        lines.append(_row(figure.label, f"{number(figure.median)} {figure.unit}", spread, figure.note))
    return lines


def _pool_size(finished: Result) -> list[str]:
    cost_us = next(figure.median for figure in finished.figures if figure.label == "CPU time: server")
    rate = SERVER_SHARE * 1e6 / cost_us
    sizes = [f"{round(rate * length_s, -2):,.0f} cores with jobs of {name}" for name, length_s in JOB_LENGTHS.items()]
    cores = ", or ".join(sizes)
    return [f"At {SERVER_SHARE:.0%} of one core, that is {round(rate, -2):,.0f} jobs a second: enough for {cores}."]


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"

"""`condor_q -better-analyze`: the scheduler's own verdict on a job, laid out as HTCondor lays out its analysis."""

from __future__ import annotations

import textwrap

from roost.condor.query.job_tables import IDLE, WORDS
from roost.condor.query.table import Column, lay_out
from roost.condor.query.values import quoted, reworded
from roost.condor.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    Verdict = dict[str, Any]  # A row of the server's answer to `Explain`.

UNITS = {"requestmemory": " (mb)", "requestdisk": " (kb)"}
SLOTS = {
    "rejected": "are rejected by your job's requirements",
    "unwilling": "reject your job because of their own requirements",
    "offline": "match but are offline or draining",
    "busy": "match but are busy with other jobs",
    "available": "match and are willing to run your job",
}
ALWAYS_SHOWN = ("rejected", "unwilling", "available")


def report(verdict: Verdict, *, detailed: bool) -> Iterator[str]:
    job = f"{verdict['cluster']}.{verdict['index']:03}"
    if detailed:
        yield from _requirements(job, verdict)
    yield from (f"The Requirements expression for job {job} reduces to these conditions:", "")
    yield from ("        Slots", "Step   Matched  Condition", "----- --------- ---------")
    for step, (clause, matched) in enumerate(verdict["clauses"]):
        yield f"{f'[{step}]':<5} {matched:7}  {one_line(reworded(clause))}"

    job = job.zfill(7)
    status = str(verdict["status"])
    yield from ("", "", f"{job}:  Job is {WORDS[status]}.", "")
    if verdict["reason"]:
        yield from (one_line(verdict["reason"]), "")
    yield (
        f"{job}:  Run analysis summary ignoring user priority.  "
        f"Of {verdict['slots']} slots on {verdict['machines']} machines,"
    )
    for key, words in SLOTS.items():
        if verdict[key] or key in ALWAYS_SHOWN:
            yield f"  {verdict[key]:5} slots {words}"
    if status == IDLE and verdict["rejected"] == verdict["slots"]:
        yield from ("", "WARNING:  Be advised:", "   No machines matched the job's constraints")
    yield ""


def summary(verdicts: Iterable[Verdict]) -> Iterator[str]:
    columns = [Column("JobId", 0), Column("Slots", 5), *(Column(key.title(), 4) for key in SLOTS), Column("Why", 0)]
    rows = (
        [
            f"{verdict['cluster']}.{verdict['index']}",
            *(str(verdict[key]) for key in ("slots", *SLOTS)),
            one_line(verdict["reason"]),
        ]
        for verdict in verdicts
    )
    return lay_out(columns, rows)


def _requirements(job: str, verdict: Verdict) -> Iterator[str]:
    yield from (f"The Requirements expression for job {job} is", "")
    for text in textwrap.wrap(
        one_line(reworded(verdict["requirements"])), 76, break_long_words=False, break_on_hyphens=False
    ):
        yield f"    {text}"
    yield from ("", f"Job {job} defines the following attributes:", "")
    for name in sorted(verdict["attributes"], key=str.lower):
        yield one_line(f"    {name} = {quoted(verdict['attributes'][name])}{UNITS.get(name.lower(), '')}")
    yield ""

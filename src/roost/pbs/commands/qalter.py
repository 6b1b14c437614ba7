"""qalter: change jobs with qsub's options. A job gets all of the changes to its attributes, or none."""

from __future__ import annotations

import sys

from roost.client.command import hint, run
from roost.client.connection import Connection
from roost.client.statuses import HELD, IDLE
from roost.core.words import join_environment, split_environment
from roost.errors import RefusedError
from roost.pbs import arrays, depend, resources, units, view
from roost.pbs.control import Control
from roost.pbs.fields import expression
from roost.pbs.holds import holds_given
from roost.pbs.joboptions import QALTER
from roost.pbs.streams import JOINS, PATHS, STREAMS, Streams
from roost.pbs.wishes import Wishes, current_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.pbs.fields import Attributes
    from roost.pbs.ids import JobId
    from roost.pbs.options import Given
    from roost.pbs.view import Job

_READ = (
    *view.NAMING,
    *(row.spelling for row in resources.RESOURCES.values()),
    *(resources.SITE_RESOURCES, *PATHS.values(), "PbsJoin", "PbsKeep", "Environment", "DependsOn", "Owner"),
)
_FIXED_AT_START = {
    "A": "Account_Name",
    "k": "Keep_Files",
    "n": "node_exclusive",
    "u": "User_List",
    "W depend": "depend",
}
_LIMITS = ("walltime", "cput")  # The resources that can change under a running job.


def main() -> int:
    return run("qalter", qalter)


def qalter(arguments: list[str]) -> int:
    given = QALTER.parse(arguments)
    change = Change(given)
    with Connection() as connection:
        control = Control(QALTER, connection, given.operands)
        asked = control.ids
        try:
            if change.dependencies:
                change.dependencies.check_server(connection)
        except RefusedError as refusal:
            for job in asked:
                control.refuse(job, refusal.code, fix=refusal.cause)
            return control.status
        for job, found in zip(asked, view.Reader(connection, _READ).named(asked, expand=False), strict=True):
            if found:
                change.apply(control, job, found[0])
            else:
                control.fail(job, "unknown")
        return control.status


class Change:
    def __init__(self, given: Given) -> None:
        self.wishes = wishes = Wishes(QALTER)
        wishes.add(given.pairs)
        self.attributes, self.items = wishes.attributes(), wishes.items()
        self.dependencies = wishes.dependencies()
        self.holds = holds_given(QALTER, given, or_none=True) if "h" in given else None
        self.spans, self.limit = wishes.array("t") if "t" in wishes else ([], None)
        if "W max_run_subjobs" in wishes:
            self.limit = wishes.read("W max_run_subjobs", lambda text: units.parse_count(text, 1))
        if not self.limit and all(letter in "qt" for letter, _ in given.pairs):
            raise QALTER.error("no change is asked for")
        if "W block" in wishes or "W interactive" in wishes:
            raise QALTER.error("illegal -W value", fix="block and interactive are for qsub only")
        if self.dependencies and (self.dependencies.before or self.dependencies.expect):
            raise QALTER.error("illegal -W value", fix="qalter changes only `after` kinds: give one to the other job")
        for warning in wishes.warnings:
            print(f"qalter: warning: {warning}", file=sys.stderr)
        for sentence in wishes.hints:
            hint(f"qalter: {sentence}")

    def apply(self, control: Control, asked: JobId, job: Job) -> None:
        if "u" in self.wishes:
            self.wishes.check_user(job["Owner"])
        fixed = [f"Resource_List.{name}" for name in self.items if name not in _LIMITS]
        fixed += [name for key, name in _FIXED_AT_START.items() if key in self.wishes]
        waiting = job.counts and (job.counts.get(IDLE) or job.counts.get(HELD))
        if fixed and job.state in "RSE" and not waiting:
            control.refuse(asked, "running", fixed[0])
            return
        clauses = [arrays.constraint(self.spans)] if self.spans else []
        if fixed and job.state == "R":
            clauses.append(f"(JobStatus == {IDLE} || JobStatus == {HELD})")
        control.ids, control.constraint = [asked], " && ".join(clauses) or None
        if edits := self._edits(job):
            control.act("edit", edits=edits)
        if self.holds:
            control.act("hold", holds=self.holds, let_run=True, reason="via qalter")
        elif self.holds is not None:
            control.act("release", fine=("already", "wrong_state"), reason="via qalter")
        control.constraint = None
        if self.dependencies:
            control.act("depend", after=self._waits(job, self.dependencies))
        if self.limit:
            control.act("edit", edits={"ArrayLimit": self.limit})

    def _edits(self, job: Job) -> Attributes:
        edits = self._resources(job) | self.attributes
        environment = split_environment(job.text("Environment")) | self.wishes.variables
        if "v" in self.wishes:
            edits["Environment"] = join_environment(environment)
        if any(letter in self.wishes for letter in "oejk"):
            edits |= self._streams(job, edits, environment)
        return edits

    def _resources(self, job: Job) -> Attributes:
        """Resources depend on each other, so work them all out again, and send what differs or was asked for."""
        items = resources.items_of(job.values)
        before = resources.attributes(items)
        resources.add(items, self.items)
        after, asked = resources.attributes(items), resources.chosen(self.items)
        changed = {name: value for name, value in after.items() if name in asked or value != before.get(name)}
        if "MemoryLimit" in asked:
            changed["MemoryLimit"] = asked["MemoryLimit"]
        return dict.fromkeys(before.keys() - after.keys()) | changed

    def _streams(self, job: Job, edits: Attributes, environment: dict[str, str]) -> Attributes:
        array = ("J" if job["PbsArrayOption"] == "J" else "t") if job["IsArray"] else ""
        streams = Streams(edits.get("JobName", job.base_name), array, environment)
        here = current_folder()
        paths = {letter: streams.given(letter, self.wishes[letter], here) for letter in PATHS if letter in self.wishes}
        for sentence in streams.hints:
            hint(f"qalter: {sentence}")
        join, keep = (edits.get(name, job.text(name)) for name in ("PbsJoin", "PbsKeep"))
        if job["PbsOutputPath"] is not None:
            return {PATHS[letter]: path for letter, path in paths.items()} | streams.routes(join, keep)
        # A job from condor_submit has no paths to fall back on, and its streams travel as its submit file said.
        paths = {letter: streams.default(letter, "~") for letter in PATHS if letter in keep} | paths
        ad: Attributes = {STREAMS[letter]: path for letter, path in paths.items()}
        return ad | ({STREAMS[join[1]]: expression(STREAMS[join[0]])} if join in JOINS else {})

    def _waits(self, job: Job, new: depend.Dependencies) -> list[dict[str, Any]]:
        """Each kind that is named replaces the job's dependencies of that kind. An empty list clears them all."""
        replaced = {depend.until_of(kind) for kind in new.kinds}
        entries = [entry for entry in job.entries("DependsOn") if new.kinds and entry[0] not in replaced]
        return [dict(zip(("until", "cluster", "index", "count"), entry, strict=False)) for entry in entries] + new.after

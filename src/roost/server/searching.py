"""A page of batches or jobs, newest submission first, at a cost that follows the page and not the queue.

States are found in a submission's bytes or in history's index, and words in its template, so a job is built only to
be shown. Words that differ from job to job do take a look at each. So a search also ends when its time is up, and says
where to go on: whoever has typed another letter meanwhile leaves no long work behind.
"""

import re
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from roost.core.ad import JobAd
from roost.core.job import Job, Status, Submission
from roost.core.pool import Caller
from roost.core.template import Layer
from roost.protocol import requests
from roost.scheduling.outcomes import state_of
from roost.server.engine import Engine
from roost.server.queries import NO_ROW, Result, Rows
from roost.server.views import JobView, projection, test_of

TURN_S = 0.25
WINDOW = 2_000  # Jobs that are sifted between pauses.
REMEMBERED_BATCHES = 20_000
LONGEST_NAME = 200

_NOBODY = Caller("", "")
_NAMES = ("dagnodename", "jobbatchname", "jobname")
_SEARCHED = (*_NAMES, "cmd", "arguments", "args")
_STATUSES = {"waiting": [Status.IDLE], "running": [Status.RUNNING, Status.SUSPENDED], "held": [Status.HELD]}
_ENDED = [Status.REMOVED, Status.COMPLETED]
_STATES = {"running": ("running", "suspended"), "failed": ("failed", "removed")}


class Summary(NamedTuple):
    row: dict[str, Any]
    words: str


class Search:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._history = engine.store.history
        # A batch that has ended no longer changes, and may have a million items to load.
        self._of_ended = lru_cache(maxsize=REMEMBERED_BATCHES)(self._summarise)

    def rows(self, caller: Caller, request: requests.Search, result: Result) -> Rows:
        left, began, ends_at = request.limit, None, time.monotonic() + TURN_S
        result["next"] = None
        for place, row in self._found(caller, request):
            began = began or place
            if (not left and row is not NO_ROW) or (place != began and time.monotonic() > ends_at):
                result["next"] = place
                return
            left -= row is not NO_ROW
            yield row

    def _found(self, caller: Caller, request: requests.Search) -> Iterator[tuple[tuple[int, int], object]]:
        """Each row or pause, with the place from which a search would come to it first."""
        words = request.text.casefold().split()
        cut, test = projection(request.show, raw=False), test_of(request.constraint)
        for cluster in self._clusters(request):
            first = request.start[1] if request.start and request.start[0] == cluster else 0
            yield (cluster, first), NO_ROW
            queued = self._engine.pool.submissions.get(cluster)
            if queued and not _may_match(_outline(queued), request):
                continue
            summary = self._summarise(cluster) if queued else self._of_ended(cluster)
            if summary is None or not _may_match(summary.row, request):
                continue
            if request.kind == "batches":
                if all(it in summary.words for it in words):
                    yield (cluster, 0), summary.row
            elif submission := self._history.submission(cluster):
                for ordinal, job in self._jobs(submission, first, request.state, words):
                    if job is not None and test(view := JobView(self._engine, caller, job)):
                        row = {"cluster": cluster, "index": job.index, "state": state_of(job), "values": cut(view)}
                        yield (cluster, ordinal), row
                    else:
                        yield (cluster, ordinal), NO_ROW

    def _clusters(self, request: requests.Search) -> Iterator[int]:
        newest = request.start[0] if request.start else self._engine.pool.ledger.next_cluster
        if request.cluster is not None:
            return iter([request.cluster] if self._history.submission(request.cluster) else [])
        if request.state in _STATUSES:
            return iter(sorted((it for it in self._engine.pool.submissions if it <= newest), reverse=True))
        is_plain = request.kind == "batches" and not (request.text.strip() or request.state)
        return self._history.newest(newest, request.manager, unmanaged=is_plain)

    def _summarise(self, cluster: int) -> Summary | None:
        if (submission := self._history.submission(cluster)) is None:
            return None
        if submission.counts[Status.GONE] < len(submission.statuses):
            job = submission.job(submission.first_queued())
        else:
            job = self._history.job(submission, 0) or submission.newborn(0)
        view, ad = JobView(self._engine, _NOBODY, job), JobAd(job)
        names = [it for key in (*_NAMES, "cmd") if isinstance(it := view.lookup(key), str) and it]
        name = next(iter(names), "")
        row = _outline(submission) | {
            "name": (name.rpartition("/")[2] if name == view.lookup("cmd") else name)[:LONGEST_NAME],
            "queue": ad.text("JobQueue"),
            "removed": submission.is_over and self._history.was_removed(cluster),
            "nodes": None,
        }
        if (total := ad.integer("DAG_NodesTotal")) is not None:
            done, failed, queued = (ad.integer(f"DAG_Nodes{it}") or 0 for it in ("Done", "Failed", "Queued"))
            row["nodes"] = {"size": total, "succeeded": done, "failed": failed, "queued": queued}
        return Summary(
            row, "\n".join([str(cluster), submission.origin.owner, *(it[-1000:] for it in names)]).casefold()
        )

    def _jobs(
        self, submission: Submission, first: int, state: str | None, words: list[str]
    ) -> Iterator[tuple[int, Job | None]]:
        """None is a pause. A job is judged by its record in the end, since it may have changed during one."""
        while first < len(submission.statuses):
            layer = submission.template.layer_of(first)
            window = range(first, min(first + WINDOW, layer.stop, len(submission.statuses)))
            yield first, None
            for ordinal in _with_words(submission, layer, self._in_state(submission, window, state), words):
                job = (
                    submission.job(ordinal) if submission.in_queue(ordinal) else self._history.job(submission, ordinal)
                )
                fits = job is not None and (state is None or state_of(job) in _STATES.get(state, (state,)))
                yield ordinal, job if fits else None
            first = window.stop

    def _in_state(self, submission: Submission, window: range, state: str | None) -> range | list[int]:
        if state is None:
            return window
        pattern = b"[%s]" % bytes(_STATUSES.get(state, _ENDED))
        found = [
            window.start + it.start() for it in re.finditer(pattern, submission.statuses[window.start : window.stop])
        ]
        if state not in _STATUSES:
            found += self._history.ended(submission.cluster, window, failed=state == "failed")
        return sorted(found)


def _outline(submission: Submission) -> dict[str, Any]:
    """What can be said of a batch without looking at a job."""
    origin, progress, counts = submission.origin, submission.progress, submission.counts
    return {
        "cluster": submission.cluster,
        "owner": origin.owner,
        "submitted_at": origin.at,
        "manager": origin.description.manager,
        "size": progress.size,
        "waiting": counts[Status.IDLE] + progress.size - progress.born,
        "running": counts[Status.RUNNING] + counts[Status.SUSPENDED],
        "held": counts[Status.HELD],
        "succeeded": progress.succeeded,
        "failed": progress.failed,
    }


def _may_match(batch: dict[str, Any], request: requests.Search) -> bool:
    return (
        request.owner in (None, batch["owner"])
        and request.manager in (None, batch["manager"])
        and (request.state is None or batch[request.state] > 0)
    )


def _with_words(
    submission: Submission, layer: Layer, ordinals: range | list[int], words: list[str]
) -> range | list[int]:
    if not words:
        return ordinals
    shared = _text(submission.origin.owner, *map(layer.fixed.get, _SEARCHED))
    lacking = [it for it in words if it not in shared]
    varying = [layer.varying[key].unread for key in _SEARCHED if key in layer.varying]
    found = []
    for ordinal in ordinals:
        if job := submission.jobs.get(ordinal):
            own = _text(submission.origin.owner, *map(JobAd(job).lookup, (*_SEARCHED, "remotehost")))
            if all(it in own for it in words):
                found.append(ordinal)
        elif not lacking:
            found.append(ordinal)
        elif varying:
            own = _text(*[read(layer, ordinal - layer.start) for read in varying])
            if lacking[0] in own and all(it in own for it in lacking):
                found.append(ordinal)
    return found


def _text(*values: object) -> str:
    return "\n".join([it for it in values if type(it) is str]).casefold()

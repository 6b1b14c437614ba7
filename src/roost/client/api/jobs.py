"""Handles on jobs and batches, whichever command submitted them."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from roost.client.api.reports import COLUMNS, FAILED, Progress, Status, progress_of, status_of
from roost.client.api.session import Session
from roost.client.api.waiting import Deadline, Id, changes, raise_if_stranded, wait_for_end
from roost.client.statuses import HELD
from roost.errors import InputError, RefusedError


class _Handle:
    __slots__ = ("_key", "_session")

    def __init__(self, session: Session, key: Id) -> None:
        self._session = session
        self._key = key

    @property
    def id(self) -> str:
        """As commands take it: "12" for a batch, and "12.3" for one of its jobs."""
        return ".".join(str(number) for number in self._key if number is not None)

    def hold(self, reason: str = "") -> int:
        """Keep from starting, and stop if running. Gives the number of jobs that this changed."""
        return self._act("hold", reason)

    def release(self) -> int:
        """Undo a hold. Gives the number of jobs that this changed."""
        return self._act("release", "")

    def remove(self, reason: str = "") -> int:
        """Take out of the queue, and stop if running. Gives the number of jobs that this changed."""
        return self._act("remove", reason)

    def _act(self, action: str, reason: str) -> int:
        fields = {"action": action, "select": {"ids": [self._key]}, "reason": reason or "via Python"}
        (result,) = self._session.call("act", **fields)["results"]
        if result.get("denied"):
            raise RefusedError("denied", f"only its owner or a manager may {action} {self.id}")
        return int(result.get("done", 0))

    def _statuses(self, constraint: str | None = None) -> Iterator[Status]:
        select = {"ids": [self._key], "constraint": constraint}
        for index, *values in self._session.rows("jobs", select=select, scope="all", show=["ProcId", *COLUMNS]):
            yield status_of(Job(self._session, (self._key[0], index)), values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Handle) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[str, Id]:
        return self._session.home.path, self._key

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"


class Job(_Handle):
    """One job. A pool or a batch gives you these."""

    __slots__ = ()

    @property
    def index(self) -> int:
        """Its number within its batch: in a sweep, the position of its item."""
        return self._key[1] or 0

    @property
    def batch(self) -> "Batch":
        return Batch(self._session, self._key[0])

    def status(self) -> Status:
        """How it stands now, and why."""
        if not (found := list(self._statuses())):
            raise RefusedError("unknown_job", f"there is no job {self.id}")
        return found[0]

    def wait(self, timeout: float | None = None) -> Status:
        """Until it has ended, well or not. Raises TimeoutError after `timeout` seconds, and HeldError if it cannot."""
        wait_for_end(self._session, self._key, Deadline(timeout))
        return self.status()


class Batch(_Handle):
    """The jobs of one submission. `batch[i]` is the job with that index, and no job has an object until then."""

    __slots__ = ("_indices",)

    def __init__(self, session: Session, cluster: int, indices: Sequence[int] | None = None) -> None:
        super().__init__(session, (cluster, None))
        self._indices = indices

    def __len__(self) -> int:
        return self.progress().size if self._indices is None else len(self._indices)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Job]:
        return (Job(self._session, (self._key[0], index)) for index in self._all_indices())

    def __getitem__(self, index: int) -> Job:
        if not isinstance(index, int) or index not in self._all_indices():
            raise IndexError(f"batch {self.id} has no job with the index {index!r}")
        return Job(self._session, (self._key[0], index))

    def progress(self) -> Progress:
        """How many of its jobs are in each state, at a cost that ignores their number."""
        return progress_of(self, self._session.call("wait", cluster=self._key[0], timeout_s=0))

    def wait(self, timeout: float | None = None) -> Progress:
        """Until every job has ended. Raises as `Job.wait` does."""
        return progress_of(self, wait_for_end(self._session, self._key, Deadline(timeout)))

    def statuses(self) -> Iterator[Status]:
        """Of each job as it stands now, in order of index."""
        return self._statuses()

    def failures(self) -> Iterator[Status]:
        """Of the jobs that have ended without succeeding."""
        return self._statuses(FAILED)

    def retry(self, *, after: "Job | Batch | Iterable[Job | Batch]" = ()) -> "Batch | None":
        """Once all have ended, submit the failures again under their old indices. None if there are none.

        If the batch has been retried before, this retries what failed in the latest retry.
        """
        waits = dependencies(self._session, after, "succeeded")
        cluster = self._session.call("retry", cluster=self._key[0], after=waits)["cluster"]
        return None if cluster is None else Batch(self._session, cluster)

    def _all_indices(self) -> Sequence[int]:
        if self._indices is not None:
            return self._indices
        rows = self._session.rows("jobs", select={"ids": [self._key]}, scope="all", show=["ProcId"])
        found = array("q", (index for (index,) in rows))
        if len(found) == len(self):  # Otherwise some have yet to enter the queue.
            self._indices = range(found[0], found[-1] + 1) if found and found[-1] - found[0] < len(found) else found
        return found


def as_completed(jobs: Job | Batch | Iterable[Job | Batch], timeout: float | None = None) -> Iterator[Status]:
    """The status of each job, once, as it ends. Raises as `Job.wait` does; `timeout` is for them all, from now."""
    handles = _handles(jobs)
    if not handles:
        return iter(())
    session = handles[0]._session
    _check_pool(session, handles)
    whole = {it._key[0] for it in handles if isinstance(it, Batch)}
    distinct = {it._key: it for it in handles if isinstance(it, Batch) or it._key[0] not in whole}
    count = sum(len(it) if isinstance(it, Batch) else 1 for it in distinct.values())
    return _endings(session, list(distinct), count, Deadline(timeout))


def _endings(session: Session, ids: list[Id], left: int, deadline: Deadline) -> Iterator[Status]:
    seen: dict[tuple[int, int], int] = {}  # A bit for each job, since the server may tell of one twice.
    select = {"ids": ids, "constraint": f"FinishedAt =!= undefined || JobStatus == {HELD}"}
    any_held = False
    for rows, _ in changes(session, deadline, select=select, show=COLUMNS):
        for row in rows:
            page, bit = divmod(row["index"], 1024)
            bits = seen.get((row["cluster"], page), 0)
            if not row["ended"]:
                any_held = True
            elif not bits >> bit & 1:
                seen[row["cluster"], page] = bits | 1 << bit
                left -= 1
                yield status_of(Job(session, (row["cluster"], row["index"])), row["values"])
        if left <= 0:
            return
        if any_held and rows:
            with session.connection() as connection:
                batches = connection.call("batches", select={"ids": ids})["rows"]
                if sum(it["counts"].get(str(HELD), 0) for it in batches) == left:
                    raise_if_stranded(connection, ids)


def dependencies(session: Session, others: Job | Batch | Iterable[Job | Batch], until: str) -> list[dict[str, Any]]:
    handles = _handles(others)
    _check_pool(session, handles)
    return [{"until": until, "cluster": it._key[0], "index": it._key[1]} for it in handles]


def _handles(given: Job | Batch | Iterable[Job | Batch]) -> list[Job | Batch]:
    handles = [given] if isinstance(given, Job | Batch) else list(given)
    if not all(isinstance(it, Job | Batch) for it in handles):
        raise TypeError("expected jobs or batches; pool.job(ID) and pool.batch(ID) give those")
    return handles


def _check_pool(session: Session, handles: list[Job | Batch]) -> None:
    for handle in handles:
        if handle._session.home.path != session.home.path:
            raise InputError(f"{handle.id} belongs to another pool, in {handle._session.home.path}")

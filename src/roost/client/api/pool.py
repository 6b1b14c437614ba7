"""A pool, as the place where jobs are submitted and found."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self, Unpack

from roost.client.api.describing import describe, describe_sweep
from roost.client.api.jobs import Batch, Job, dependencies
from roost.client.api.options import Item, Options, Word, check_names
from roost.client.api.reports import Node, Progress, progress_of
from roost.client.api.session import Session
from roost.client.api.waiting import Id
from roost.errors import InputError, quote
from roost.home import Home

_ID = re.compile(r"([0-9]{1,15})(?:\.([0-9]{1,15})|(?:\[([0-9]{0,15})\])?(?:\.[0-9]*[A-Za-z][\w.-]*)?)")


def connect(home: str | os.PathLike[str] | None = None) -> "Pool":
    """The pool that commands would use, or the one in `home`. Like them, this starts it if need be."""
    session = Session(None if home is None else Home(os.path.expanduser(home)))
    session.call("info")
    return Pool(session)


class Pool:
    """`connect` and `temporary_pool` give you one. Any number of threads may use it at once."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def home(self) -> Path:
        """What ROOST_HOME must be for commands to reach this pool."""
        return Path(self._session.home.path)

    def submit(self, command: Sequence[Word], **options: Unpack[Options]) -> Job:
        """Queue one run of the command, in the current folder and environment. No shell reads its words."""
        check_names(options, Options.__optional_keys__)
        return Job(self._session, (self._send(describe(command, options), options), 0))

    def sweep(
        self,
        command: Sequence[Word],
        items: Iterable[Item],
        *,
        max_running: int | None = None,
        **options: Unpack[Options],
    ) -> Batch:
        """Queue a job for each item, all or none.

        In the command's words, `{}` stands for the item, or `{key}` for a value if the items are mappings, and
        `{index}` for the job's index. That is its item's position, or for a rising range from 0 or above, its item.
        """
        check_names(options, Options.__optional_keys__)
        description, indices = describe_sweep(command, items, options)
        return Batch(self._session, self._send(description | {"max_running": max_running}, options), indices)

    def job(self, id: str | int) -> Job:
        """A job in the queue or in history, such as "12.3". "12" means "12.0"."""
        cluster, index = numbers_of(id)
        job = Job(self._session, (cluster, index or 0))
        job.status()
        return job

    def batch(self, id: str | int) -> Batch:
        """A batch in the queue or in history, such as 12."""
        cluster, index = numbers_of(id)
        if index is not None:
            raise InputError(f"{id} is one job", fix=f"its batch is {cluster}")
        batch = Batch(self._session, cluster)
        batch.progress()
        return batch

    def batches(self) -> list[Progress]:
        """Of each of your batches that has jobs in the queue."""
        rows = self._session.call("batches", select={"mine": True})["rows"]
        return [progress_of(Batch(self._session, row["cluster"]), row) for row in rows]

    def nodes(self) -> list[Node]:
        """Those that run jobs."""
        return [Node._of(row) for row in self._session.call("nodes")["rows"] if row["slots"]]

    def close(self) -> None:
        """Hang up. Jobs go on, and handles connect again if they are used."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Pool {self.home}>"

    def _send(self, description: dict[str, Any], options: Options) -> int:
        after = dependencies(self._session, options.get("after", ()), "succeeded")
        after += dependencies(self._session, options.get("after_end", ()), "ended")
        answer = self._session.call("submit", description=description, after=after)
        for hint in answer["hints"]:  # No machine can run it, or its queue is stopped.
            warnings.warn(hint, stacklevel=3)
        return int(answer["cluster"])


def numbers_of(id: str | int) -> Id:
    """Also reads what qsub prints: 12.head, 12[].head or 12[3].head."""
    if not (found := _ID.fullmatch(str(id).strip())):
        raise InputError(f"{quote(str(id))} is not an id", fix="write a batch as 12, and one of its jobs as 12.3")
    index = found[2] or found[3]
    return int(found[1]), int(index) if index else None

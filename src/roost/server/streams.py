"""Requests that turn into raw bytes: archives to and from the spool, and connections joined to another node.

Nothing dials a worker. To reach one, the server sends a ticket down its link, the worker dials back with it, and the
server pours each connection into the other.
"""

import asyncio
import logging
import os
import secrets
from typing import Any

from roost.core import attempts, hosting, rights
from roost.core.codec import Decoder
from roost.core.job import Job
from roost.core.reports import TaskId
from roost.errors import RefusedError
from roost.protocol import link, requests
from roost.protocol.launch import Inputs
from roost.protocol.limits import MAX_JSON_NESTING
from roost.server.engine import Engine
from roost.server.outputs import place_of
from roost.server.peer import Peer
from roost.server.splicing import splice
from roost.server.spooled_inputs import inputs_as_submitted, spooled_jobs

ANSWER_S = 30
QUESTION_S = 10

log = logging.getLogger(__name__)

_read_answer = Decoder[dict[str, Any]](dict[str, Any])


class Streams:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tickets: dict[str, tuple[str, asyncio.Future[tuple[Peer, asyncio.Event]]]] = {}

    async def attach(self, peer: Peer, request: requests.Attach) -> None:
        if not _is_within(request.wish, MAX_JSON_NESTING):
            raise RefusedError("too_large", f"the request is nested more than {MAX_JSON_NESTING} levels deep")
        job = self._engine.pool.find(request.cluster, request.index)
        if job is None:
            raise RefusedError("unknown_job", f"job {request.cluster}.{request.index} is not in the queue")
        allowed = rights.may_act_as_owner(self._engine.pool, peer.caller, job)
        rights.require(allowed, "its owner or a manager", "look into a running job")
        shares = job.attempt.shares if job.attempt and not job.attempt.ready else []
        if request.rank >= len(shares) or not shares[request.rank].live or request.attempt not in (None, job.attempts):
            raise RefusedError("wrong_state", f"job {job.label} is not running")
        if request.run is not None and not (job.attempt and job.attempt.started and request.run == job.starts):
            raise RefusedError("wrong_state", f"job {job.label} is still starting")
        purpose = link.Attend(job.task(request.rank), request.wish)
        await self._join(
            peer, shares[request.rank].node, job, purpose, {"nodes": [(it.node, it.lines) for it in shares]}
        )

    async def read_output(self, peer: Peer, request: requests.ReadOutput) -> None:
        pool, numbers = self._engine.pool, (request.cluster, request.index)
        if not isinstance(job := pool.find(*numbers) or self._engine.store.history.past(*numbers), Job):
            raise RefusedError("unknown_job", f"there is no job {request.cluster}.{request.index}")
        rights.require(rights.may_act_as_owner(pool, peer.caller, job), "its owner or a manager", "read a job's output")
        if job.last is None or (place := place_of(pool, job, request.stream)) is None:
            raise RefusedError("wrong_state", f"job {job.label} has no such output")
        node, account, path = place
        purpose = link.SendFile(path, request.offset, request.lines)
        await self._join(peer, node, job, purpose, {"node": node, "path": path}, account)

    async def fetch_inputs(self, peer: Peer, request: requests.FetchInputs) -> None:
        job = self._own(peer, request.task)
        inputs = self._engine.launcher.launch(job, request.task[3]).inputs
        if inputs is None:
            raise RefusedError("wrong_state", f"job {job.label} has no inputs")
        origin, spool = job.submission.origin, self._engine.spool
        copy = spool.inputs(origin.node, origin.owner, inputs.folder)
        if origin.node not in self._engine.links and spool.holds(copy) and inputs == inputs_as_submitted(job):
            await spool.send(peer, copy)
        else:
            await self._join(peer, origin.node, job, link.SendInputs(inputs))

    async def copy_spooled(self, cluster: int) -> None:
        """See `spooled_inputs`. If that fails, the jobs are as safe as any others, so the submit still stands."""
        spool, submission = self._engine.spool, self._engine.pool.submissions.get(cluster)
        try:
            for job in spooled_jobs(submission) if submission and self._engine.term else ():
                origin, inputs = job.submission.origin, inputs_as_submitted(job)
                if not spool.holds(path := spool.inputs(origin.node, origin.owner, inputs.folder)):
                    await self._copy(job, inputs, path)
        except (RefusedError, ConnectionError) as error:
            log.warning("cannot copy the spooled inputs of %d to the store: %s", cluster, error)

    async def _copy(self, job: Job, inputs: Inputs, path: str) -> None:
        spool, origin = self._engine.spool, job.submission.origin
        helper, over = await self._dial(origin.node, origin.owner, link.SendInputs(inputs, whole=True), ANSWER_S)
        try:
            helper.post({"ok": {}})
            draft = await spool.receive(helper)
            try:
                if job.submission.in_queue(job.ordinal):
                    await spool.keep(draft, path)
            finally:
                draft.discard()
            await helper.send({"ok": {}})
        finally:
            over.set()

    async def stream_output(self, peer: Peer, request: requests.StreamOutput) -> None:
        job = self._own(peer, request.task)
        outputs = self._engine.launcher.outputs(job, request.task[3])
        path = outputs.stdout if request.stream == "stdout" else outputs.stderr
        if path is None:
            raise RefusedError("wrong_state", f"job {job.label} has no {request.stream} to send")
        await self._join(peer, job.submission.origin.node, job, link.ReceiveStream(os.path.join(outputs.folder, path)))

    async def upload(self, peer: Peer, request: requests.Upload) -> None:
        spool, task = self._engine.spool, request.task
        self._own(peer, task)
        await peer.send({"ok": {}})
        draft = await spool.receive(peer)
        try:
            self._own(peer, task)
            await spool.keep(draft, self._path(request))
        finally:
            draft.discard()
        if request.kind == "checkpoint":
            attempts.on_checkpointed(self._engine.step(), self._own(peer, task))
            self._engine.commit()
        await peer.send({"ok": {}})

    async def download(self, peer: Peer, request: requests.Download) -> None:
        if request.kind == "checkpoint":
            self._own(peer, request.task)
        else:
            job = self._engine.pool.find(*request.task[:2])
            if job is None or job.attempts != request.task[2] or job.attempt is None or not job.attempt.delivering:
                raise RefusedError("wrong_state", "those outputs are not waiting to be delivered")
            origin = job.submission.origin
            rights.require(
                (peer.caller.user, peer.caller.node) == (origin.owner, origin.node), "their owner", "fetch outputs"
            )
        await self._engine.spool.send(peer, self._path(request))

    async def answer(self, peer: Peer, request: requests.Answer) -> None:
        node, waiting = self._tickets.get(request.ticket, (None, None))
        if waiting is None or waiting.done() or node != peer.caller.node:
            raise RefusedError("wrong_state", "nobody is waiting for that ticket")
        over = asyncio.Event()
        waiting.set_result((peer, over))
        await over.wait()

    def _path(self, request: requests.Upload | requests.Download) -> str:
        spool = self._engine.spool
        return spool.outputs(request.task) if request.kind == "outputs" else spool.checkpoint(*request.task[:2])

    def _own(self, peer: Peer, task: TaskId) -> Job:
        """The job of a task that the caller is running, in whichever account its node has for that."""
        pool, node = self._engine.pool, peer.caller.node
        job = pool.running(task, node)
        account = job and hosting.account_for(pool.nodes, job.submission.origin, pool.nodes[node])
        if job is None or not (peer.is_worker or peer.login == account):
            raise RefusedError("wrong_state", "that attempt is over")
        return job

    async def ask(self, node: str, account: str, question: link.SendTail | link.Locate) -> dict[str, Any]:
        """Put a question to the file helper of an account."""
        helper, over = await self._dial(node, account, question, QUESTION_S)
        try:
            helper.post({"ok": {}})
            return _read_answer(await asyncio.wait_for(helper.reader.readline(), QUESTION_S))
        except (OSError, ValueError):
            raise RefusedError("unreachable_node", f"{node} gave no answer", subject=node) from None
        finally:
            over.set()

    async def _dial(
        self, node: str, account: str, purpose: link.Purpose, patience_s: float
    ) -> tuple[Peer, asyncio.Event]:
        """The connection is ours until the event is set."""
        links, ticket = self._engine.links, secrets.token_hex(16)
        waiting: asyncio.Future[tuple[Peer, asyncio.Event]] = asyncio.get_running_loop().create_future()
        self._tickets[ticket] = (node, waiting)
        links.post(node, link.Dial(ticket, account, purpose))
        self._engine.step()  # It leaves with the next commit.
        try:
            return await asyncio.wait_for(waiting, patience_s if node in links else 0)
        except TimeoutError:
            raise RefusedError("unreachable_node", f"{node} does not answer", subject=node) from None
        finally:
            del self._tickets[ticket]

    async def _join(
        self,
        peer: Peer,
        node: str,
        job: Job,
        purpose: link.Purpose,
        ok: object = None,
        account: str = "",
    ) -> None:
        other, over = await self._dial(node, account or job.submission.origin.owner, purpose, ANSWER_S)
        try:
            peer.post({"ok": ok or {}})
            other.post({"ok": {}})
            await splice(peer, other)
        finally:
            over.set()


def _is_within(data: object, levels: int) -> bool:
    inside = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return levels >= 0 and all(_is_within(it, levels - 1) for it in inside)

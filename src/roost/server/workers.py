"""Turning what one worker says into events for the core."""

import logging
from collections.abc import Callable

from roost.condor.version import PLATFORM, VERSION
from roost.core import attempts, leases
from roost.core.codec import Messages
from roost.core.machine import Node
from roost.core.pool import Caller, Step
from roost.core.reports import Ended, Offer, Started
from roost.core.template import read_field
from roost.errors import RoostError
from roost.protocol import link
from roost.server.engine import Engine
from roost.server.peer import Peer
from roost.settings import MAX_CPUS

log = logging.getLogger(__name__)

_read = Messages[link.FromWorker](link.FromWorker)
_NO_NEWS = (link.Heartbeat, link.LogWritten)  # All else comes again in the Hello after a standstill.


async def serve_link(engine: Engine, peer: Peer, as_lent: Callable[[str, Offer], Offer]) -> None:
    def fit_in(offer: Offer) -> Offer:
        return as_lent(name, engine.neighbours.fit_in(peer.caller, _checked(offer)))

    name, number, greeted = peer.caller.node, engine.links.opened(), False
    try:
        while line := await peer.read_line():
            for message in _read(line):
                if isinstance(message, link.Hello | link.Reoffer):
                    message.offer = fit_in(message.offer)
                if isinstance(message, link.Hello):
                    engine.commit()  # What was meant for the last connection must not reach this one.
                    if not engine.links.attach(name, peer, number):
                        return
                    _on_hello(engine, peer, message)
                    greeted = True
                elif engine.links.is_current(name, peer) and (not engine.standstill or isinstance(message, _NO_NEWS)):
                    _on_message(engine, engine.step(), peer.caller, message)
    except (ValueError, RoostError) as error:
        log.warning("dropping the link to %s, which sent something unreadable: %s", name, error)
    finally:
        if greeted and engine.links.is_current(name, peer):
            log.info("%s has disconnected", name)
            engine.links.hang_up(name)
            leases.on_disconnected(engine.pool.nodes[name])


def _on_hello(engine: Engine, peer: Peer, hello: link.Hello) -> None:
    name, site = peer.caller.node, engine.pool.site
    step = engine.step()
    _name_strangers(engine, name, hello)
    if engine.standstill:  # Its news cannot be stored, so it is taken to hold just what the store says.
        stored = engine.pool.nodes[name].tasks() if name in engine.pool.nodes else []
        hello.waiting, hello.started, hello.ended = [task for task, _ in stored], [], []
    keep = leases.on_connected(step, name, hello.offer, hello.waiting, hello.started, hello.ended, fresh=hello.fresh)
    node = engine.pool.nodes[name]
    node.pid, node.release = hello.pid, hello.release
    leases.on_readings(step, node, hello.readings)
    engine.links.post(name, link.Welcome(name, leases.heartbeat_s(site), site.lease_s, keep))
    engine.neighbours.on_connected(step, node)
    engine.logs.on_connected(name)
    log.info("%s has connected, with %d tasks", name, len(keep))


def _name_strangers(engine: Engine, node: str, hello: link.Hello) -> None:
    """After a restore, this is the only trace of the jobs that were submitted since the backup."""
    tasks = [it.task for it in hello.started if engine.store.history.submission(it.task[0]) is None]
    if tasks:
        jobs = " ".join(f"{cluster}.{index}" for cluster, index, *_ in tasks)
        log.warning("%s runs jobs that the store does not know, and will kill them: %s", node, jobs)


def _on_message(engine: Engine, step: Step, worker: Caller, message: link.FromWorker) -> None:
    node = engine.pool.nodes[worker.node]
    leases.on_heard(step, node)
    match message:
        case Ended():
            attempts.on_ended(step, node.name, message)
            if message.uploaded:
                engine.spool.drop_unless_wanted(engine.pool, message.task)
        case Started():
            attempts.on_started(step, node.name, message)
        case link.LogWritten():
            engine.logs.on_written(node.name, message)
        case link.Delivered(task, trouble):
            attempts.on_delivered(step, node.name, task, trouble)
        case link.Listed():
            _pass_on(engine, node, message)
        case link.Measured(task, usage):
            attempts.on_measured(step, node.name, task, usage)
        case link.Heartbeat(readings):
            leases.on_readings(step, node, readings)
            engine.links.post(node.name, link.Renew())
        case link.Reoffer(offer):
            leases.on_offered(step, node, offer)
            engine.neighbours.on_offered(step, node)
        case link.Goodbye():
            node.leaving = True


def _pass_on(engine: Engine, sender: Node, listed: link.Listed) -> None:
    """Only a job's own submit node has a say in its inputs."""
    cluster, index, number, rank = listed.task
    job = engine.pool.find(cluster, index)
    if job and job.attempt and job.attempts == number and job.submission.origin.node == sender.name:
        for share in job.attempt.shares[rank : rank + 1]:
            engine.links.post(share.node, listed)


def _checked(offer: Offer) -> Offer:
    if len(offer.slots) > MAX_CPUS or not all(0 <= it.resources.get("cpus", -1) <= MAX_CPUS for it in offer.slots):
        raise ValueError(f"a node may offer at most {MAX_CPUS:,} slots, each with up to as many cores")
    for name, field in offer.attributes.items():
        read_field(name, field)
    offer.attributes = {"CondorVersion": VERSION, "CondorPlatform": PLATFORM} | offer.attributes
    return offer

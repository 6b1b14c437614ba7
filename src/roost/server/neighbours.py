"""What nodes have in common with the head, and which users they know.

A node that sets no UID domain has the head's, and one that sets no file system domain has the head's if they share a
folder. Accounts may come from a directory that cannot be listed, so each node is asked about the users who submit.
"""

import asyncio
import contextlib

from msgspec.structs import replace

from roost.core import disks, leases
from roost.core.machine import Node
from roost.core.pool import Caller, Pool, Step
from roost.core.reports import Offer
from roost.protocol.link import Inquire
from roost.server.links import Links

ANSWER_S = 2.0
LOOKING_UP = "it is looking up the owners of waiting jobs"


class Neighbours:
    def __init__(self, pool: Pool, links: Links) -> None:
        self._pool, self._links = pool, links
        self._users = {it.origin.owner for it in pool.submissions.values()} if pool.site.shared else set()
        self._answered = asyncio.Event()

    def fit_in(self, worker: Caller, offer: Offer) -> Offer:
        """The offer as the pool sees it."""
        hosting = replace(offer.hosting, user=worker.user) if offer.hosting and self._pool.site.shared else None
        return self._with_domains(worker.node, replace(offer, hosting=hosting))

    @property
    def _head(self) -> str:
        """Waiting jobs name their domains, so those must not change when another server takes over."""
        site = self._pool.site
        return site.head if site.head in self._pool.nodes else site.node

    def _with_domains(self, name: str, offer: Offer) -> Offer:
        head = self._pool.nodes.get(self._head)
        if head is None or head.name == name or (model := head.record.offer) is None:
            return offer
        attributes = dict(offer.attributes)
        if offer.disks:
            shares = model.disks and disks.share_any(model.disks, offer.disks)
            attributes["FileSystemDomain"] = model.disks.host if model.disks and shares else offer.disks.host
        if offer.hosting and not offer.hosting.has_domain and "UidDomain" in model.attributes:
            attributes["UidDomain"] = model.attributes["UidDomain"]
        return replace(offer, attributes=attributes)

    def on_connected(self, step: Step, node: Node) -> None:
        if self._unasked(node):
            self._links.post(node.name, Inquire(sorted(self._users)))
            node.pause = node.pause or (LOOKING_UP, step.uptime_s + ANSWER_S)
        self.on_offered(step, node)

    def on_offered(self, step: Step, node: Node) -> None:
        if node.pause and node.pause[0] == LOOKING_UP and not self._unasked(node):
            node.pause = None
        for other in self._pool.nodes.values() if node.name == self._head else ():
            if other.record.offer:
                leases.on_offered(step, other, self._with_domains(other.name, other.record.offer))
        self._answered.set()

    async def introduce(self, user: str) -> None:
        """Before a user's first job is placed. A node that is slow to answer hands back what it cannot run."""
        if user in self._users or not self._pool.site.shared:
            return
        self._users.add(user)
        for node in filter(self._unasked, self._pool.nodes.values()):
            self._links.post(node.name, Inquire([user]))
        self._links.flush()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ANSWER_S):
                while any(map(self._unasked, self._pool.nodes.values())):
                    self._answered.clear()
                    await self._answered.wait()

    def _unasked(self, node: Node) -> bool:
        hosting = node.record.offer.hosting if node.record.offer and node.connected else None
        return hosting is not None and hosting.switches and not self._users <= hosting.accounts.keys()

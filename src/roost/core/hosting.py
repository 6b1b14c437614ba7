"""Under which account a node of a shared pool runs a user's job, or why it will not.

A node that root runs has two choices, made as HTCondor makes them: the owner's own account if the job comes from its
UID domain, and otherwise a fallback account. A node that anyone else runs has only that one's account to offer.
"""

from collections.abc import Mapping

from msgspec import Struct

from roost.core.job import Origin
from roost.core.machine import Node


class NoAccount(Struct, frozen=True):
    """The node has nobody of this name."""

    name: str


class Private(Struct, frozen=True):
    """The node's worker cannot change its user, and its owner has not offered it to others."""


def account_for(nodes: Mapping[str, Node], origin: Origin, node: Node) -> str:
    """The name by which the node knows whom to run the job as. A worker that cannot change its user ignores it."""
    offer = node.record.offer
    if offer is None or offer.hosting is None or not offer.hosting.switches or node.name == origin.node:
        return origin.owner
    theirs, ours = _uid_domain(nodes.get(origin.node)), _uid_domain(node)
    believed = offer.hosting.trusts_domain or f".{origin.node.lower()}".endswith(f".{theirs}")
    return origin.owner if ours == "*" or (ours == theirs and believed) else offer.hosting.fallback


def objection(nodes: Mapping[str, Node], origin: Origin, node: Node) -> NoAccount | Private | None:
    offer = node.record.offer
    if offer is None or offer.hosting is None:
        return None
    if not offer.hosting.switches:
        return None if offer.hosting.lent or offer.hosting.user == origin.owner else Private()
    account = account_for(nodes, origin, node)
    return None if offer.hosting.accounts.get(account, True) else NoAccount(account)


def _uid_domain(node: Node | None) -> str:
    offer = node.record.offer if node else None
    return str(offer.attributes.get("UidDomain", "")).lower() if offer else ""

"""What keeps a job off a node that suits it, because of who submitted it and where, or because it is borrowed.

These depend on the submit node as well as on the slot, so they are laid over the cached verdicts whenever machines
change. A personal pool whose nodes all see the same disks has none, and pays nothing.
"""

from collections.abc import Iterable

from msgspec import Struct

from roost.core import disks, hosting, loans, verdicts
from roost.core.ad import JobAd
from roost.core.hosting import NoAccount, Private
from roost.core.loans import Unfit
from roost.core.machine import Node


class OutOfSight(Struct, frozen=True):
    """The job must run in its submit folder, which the node does not see."""

    folder: str


Barrier = NoAccount | Private | OutOfSight | Unfit


class Barriers:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self.borders = disks.borders(self._nodes.values())
        self._has_users = any(node.record.offer and node.record.offer.hosting for node in self._nodes.values())
        self._borrowed = [(node, loan) for node in self._nodes.values() if (loan := node.loan)]

    def region(self, ad: JobAd) -> str | None:
        """Jobs whose folders lie in one region are seen by the same nodes. None if it does not matter to this job."""
        folder = disks.folder_needed(ad) if self.borders else None
        return None if folder is None else disks.nearest(self.borders, folder)

    def against(self, ad: JobAd) -> dict[Node, Barrier]:
        origin, region = ad.job.submission.origin, self.region(ad)
        found: dict[Node, Barrier] = {}
        for node in self._nodes.values() if self._has_users or region else ():
            if objection := hosting.objection(self._nodes, origin, node):
                found[node] = objection
            elif region and _has_domain_of(ad, node) and disks.out_of_sight(self._nodes, ad, node):
                found[node] = OutOfSight(region)
        for node, loan in self._borrowed:
            if unfit := loans.objection(ad, verdicts.time_limit_s(ad), foreign=loan.foreign, left_s=node.left_s):
                found[node] = unfit
        return found


def describe(barrier: Barrier, some: str) -> str:
    match barrier:
        case NoAccount(name):
            return f"the user {name} is unknown on {some}; an admin can add that account there"
        case Private():
            return f"the worker of {some} is not run by root, and takes only the jobs of the user who runs it"
        case Unfit(why):
            return f"it is not for the borrowed {some}, as {why}"
        case OutOfSight(folder):
            return (
                f"it must run in its submit folder, and the disk that holds that ({folder}) is not seen by {some}; "
                "submit from a shared folder, or set should_transfer_files = YES"
            )


def _has_domain_of(ad: JobAd, node: Node) -> bool:
    """Otherwise it is for the job's own requirements to say whether the node will do."""
    domain = node.record.offer.attributes.get("FileSystemDomain") if node.record.offer else None
    return str(domain).lower() == ad.text("FileSystemDomain").lower()

"""Whether a path means the same folder on two nodes.

Each node reports what is mounted where, so this is decided without touching anyone's files, and for each folder by
itself: nodes that share /home do not share /tmp. A FileSystemDomain that an admin has set is taken at its word.
"""

from collections.abc import Iterable, Mapping

from roost.core.ad import JobAd
from roost.core.machine import Node
from roost.core.reports import Disks

NFS = "nfs:"  # Begins the name of a volume that an NFS server holds. Its address follows.


def same_folder(one: Disks, other: Disks, path: str) -> bool:
    here, there = _locate(one, path), _locate(other, path)
    if here is None or there is None:
        return False
    return here == there or _serves(one, path, there) or _serves(other, path, here)


def share_any(one: Disks, other: Disks) -> bool:
    return any(same_folder(one, other, point) for point in one.mounts.keys() | other.mounts.keys())


def out_of_sight(nodes: Mapping[str, Node], ad: JobAd, node: Node) -> bool:
    """Whether the node lacks the job's folder, although it was given the FileSystemDomain of the submit node."""
    home = nodes.get(ad.job.submission.origin.node)
    if home is None or home is node or ad.states("FileSystemDomain"):
        return False
    ours, theirs = _detected(home), _detected(node)
    if ours is None or theirs is None or ours.mounts == theirs.mounts:
        return False
    return not same_folder(ours, theirs, ad.text("Iwd", "/"))


def folder_needed(ad: JobAd) -> str | None:
    """The submit folder, if the job can run nowhere else. A PBS job starts in its owner's home on any node."""
    if ad.text("ShouldTransferFiles").upper() != "NO" or ad.states("RemoteIwd"):
        return None
    return ad.text("Iwd", "/")


def borders(nodes: Iterable[Node]) -> frozenset[str]:
    """The mount points on which nodes differ. Folders with the same nearest border are seen by the same nodes."""
    tables = [disks.mounts for node in nodes if (disks := _detected(node))]
    if all(table == tables[0] for table in tables):
        return frozenset()
    return frozenset(point for table in tables for point in table)


def nearest(points: Mapping[str, object] | frozenset[str], path: str) -> str:
    """The deepest of the mount points that holds the path."""
    while path and path not in points:
        path = path.rpartition("/")[0]
    return path or "/"


def _detected(node: Node) -> Disks | None:
    return node.record.offer.disks if node.record.offer else None


def _locate(disks: Disks, path: str) -> tuple[str, str] | None:
    """The volume that holds the path, and the path within that."""
    point = nearest(disks.mounts, path)
    if point not in disks.mounts:
        return None
    volume, top = disks.mounts[point]
    return volume, f"{top.rstrip('/')}/{path[len(point) :].strip('/')}".rstrip("/")


def _serves(server: Disks, path: str, mounted: tuple[str, str]) -> bool:
    """Whether what a client has mounted is this folder of the server's."""
    volume, exported = mounted
    is_its = volume.startswith(NFS) and volume.removeprefix(NFS) in server.addresses
    return is_its and _locate(server, exported) == _locate(server, path)

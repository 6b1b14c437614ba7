"""Mount tables of machines that this one cannot imitate: an NFS server, its clients, and a stranger."""

import pytest

from roost.core.disks import same_folder, share_any
from roost.core.reports import Disks
from roost.worker.mounts import read_mounts

ROOT = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n21 20 0:5 / /proc rw - proc proc rw\n"
NFS = "30 20 0:50 / {} rw shared:9 - nfs4 {} rw,vers=4.2,clientaddr=192.0.2.9,addr=192.0.2.1\n"
AUTOFS = "31 20 0:51 / /u rw - autofs auto.home rw,fd=7,indirect\n"


def machine(name, *lines, address="192.0.2.9"):
    return Disks(name, read_mounts(ROOT + "".join(lines), boot=name), [address])


SERVER = machine("server", "22 20 8:2 / /home rw - xfs /dev/sdb rw\n", address="192.0.2.1")
EXPORTING_A_BIND = machine("server", "22 20 8:1 /home /export/home rw - ext4 /dev/sda1 rw\n", address="192.0.2.1")
CLIENT = machine("client", NFS.format("/home", "files:/home"))


@pytest.mark.parametrize(
    ("one", "other", "seen", "unseen"),
    [
        (SERVER, CLIENT, "/home/ada/run", "/tmp"),
        (SERVER, CLIENT, "/home", "/homework"),
        (EXPORTING_A_BIND, machine("c", NFS.format("/home", "files:/export/home")), "/home/ada", "/export/home"),
        (CLIENT, machine("c", NFS.format("/home/ada", "files.lab.example:/home/ada")), "/home/ada/x", "/home/bob"),
        (SERVER, machine("c", NFS.format(r"/home/a\040b", r"files:/home/a\040b")), "/home/a b", "/home/a"),
        (machine("a", AUTOFS), machine("b", AUTOFS, NFS.format("/u/ada", "files:/1/ada")), "/u/ada", "/tmp"),
    ],
)
def test_each_folder_is_judged_by_itself(one, other, seen, unseen):
    for pair in ((one, other), (other, one)):
        assert share_any(*pair)
        assert same_folder(*pair, seen)
        assert not same_folder(*pair, unseen)


@pytest.mark.parametrize(
    "other",
    [
        machine("clone", "22 20 8:2 / /home rw - xfs /dev/sdb rw\n"),
        machine("elsewhere", NFS.format("/mnt/home", "files:/home")),
        machine("another export", NFS.format("/home", "files:/backup")),
    ],
)
def test_a_like_disk_or_the_same_one_at_another_path_is_not_shared(other):
    assert not share_any(SERVER, other)
    assert not share_any(CLIENT, other)

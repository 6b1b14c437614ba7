"""`roost doctor` and `roost logs` among machines with their own disks and accounts."""

import pytest

from tests.support.doctor import troubles

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def machines(module_lab):
    head, node = module_lab.machine("head"), module_lab.machine("node", users=("alice", "carol"))
    passwd = node.folder / "passwd"
    passwd.write_text(passwd.read_text().replace("carol:x:61003", "carol:x:61004"))
    head.root("mount -t tmpfs -o size=200m small /var/lib; roost up --shared --no-worker --listen 127.0.0.1:0")
    node.root("mount -t tmpfs -o size=100m small /var/lib")
    node.root("roost join - --cpus 2", stdin=head.root.out("roost invite --all-users"))
    return head, node


def test_root_checks_the_store_and_a_user_the_nodes(machines):
    head, _ = machines
    of_root, of_alice = troubles(head.root), troubles(head.shell("alice"))
    assert of_root.keys() == {("disk", "warning"), ("probe", "skipped")}
    assert "free under the store" in of_root["disk", "warning"]
    assert of_alice.keys() == {("disk", "warning"), ("store", "skipped")}
    assert of_alice["disk", "warning"].startswith("node: only ")


def test_a_uid_that_differs_and_an_account_that_is_missing(machines):
    head, _ = machines
    found = troubles(head.shell("carol"))
    assert "node: carol has uid 61004, but 61003 here" in found["users", "warning"]
    assert "cannot see it there" in found["folders", "problem"]
    assert ("probe", "warning") in troubles(head.shell("bob"))
    assert "node: no account for bob" in troubles(head.root)["users", "warning"]


def test_output_is_read_with_no_shared_disk_and_only_by_its_owner(machines, module_lab):
    head, node = machines
    job = head.shell("alice").out(f"cd {module_lab.local}; echo hostname | qsub")
    for _ in ("as it runs", "when it has ended"):
        assert node.shell("alice").out(f"roost logs -f {job}") == "node"
    assert not node.root.out(f"ls {module_lab.local}")
    assert "only its owner or a manager" in head.shell("bob").refused(f"roost logs {job}")


def test_what_the_pool_believes_of_a_folder_is_put_to_the_test(machines, module_lab):
    head, node = machines
    alice, local = head.shell("alice"), f"cd {module_lab.local}"
    assert "node: no share of this folder" in alice.out(f"{local}; roost doctor")
    assert ("folders", "skipped") in troubles(alice, before="cd /")
    node.root(f"mount --bind -o ro {alice.folder} {alice.folder}; roost reconfig")
    assert "Read-only file system" in troubles(alice)["folders", "problem"]
    node.root(f"umount {alice.folder}")
    settle = "echo 'filesystem_domain = \"{}\"' > /var/lib/roost/roost.toml; roost reconfig".format
    node.root(settle("head"))
    assert "taken to share this folder" in troubles(alice, before=local)["folders", "problem"]
    node.root(settle("other"))
    assert "has this folder but is not known to" in troubles(alice)["folders", "warning"]


def test_a_node_where_jobs_run_as_nobody_and_one_that_is_a_users_own(machines, module_lab):
    head, node = machines
    node.root("echo 'uid_domain = \"elsewhere\"' > /var/lib/roost/roost.toml; roost reconfig")
    desk = module_lab.machine("desk").shell("alice")
    desk("roost join - --cpus 2", stdin=head.root.out("roost invite --user alice"))
    said = troubles(head.shell("alice"))["users", "warning"]
    assert "node: your jobs run as nobody, not as alice" in said and "desk: not run by root" in said


def test_a_system_that_ends_processes_at_logout(machines):
    head, _ = machines
    head.root("mount -t tmpfs own /etc/systemd && echo KillUserProcesses=yes > /etc/systemd/logind.conf")
    assert "enable-linger" in troubles(head.shell("alice", XDG_SESSION_ID="1"))["server", "warning"]


def test_a_full_disk_under_the_store(machines):
    head, _ = machines
    head.root("cat /dev/zero > /var/lib/filler", check=False)
    head.shell("alice").refused("for i in $(seq 200); do echo true | qsub -h -v PAD=$(seq -s_ 9000) || exit; done")
    assert "the pool stands still" in troubles(head.root)["disk", "problem"]

"""A shared pool of several machines: whom a node speaks for, which account runs a job, and which folders it sees."""

import pytest

from tests.support.lab import USERS

SIZE = "--cpus 2 --memory 1024"
# The daemons are a root that cannot get into users' folders, as on NFS with root squash.
SQUASHED = "setpriv --bounding-set=-dac_override,-dac_read_search"
SETTINGS = "/var/lib/roost/roost.toml"

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def lab(module_lab):
    """The head only submits. n1 has no account for bob."""
    head = module_lab.machine("head")
    head.root.refused(f"{SQUASHED} ls {module_lab.homes}/alice")
    head.root(f"{SQUASHED} roost up --shared --no-worker --listen 127.0.0.1:0")
    n1 = module_lab.machine("n1", users=["alice", "carol"])
    n1.root(f"{SQUASHED} roost join - {SIZE}", stdin=head.root.out("roost invite --all-users"))
    return module_lab


def join(lab, shell, grant="", flags=SIZE):
    shell(f"roost join - {flags}", stdin=lab.machines["head"].root.out(f"roost invite {grant}"))


def on(node):
    return f'requirements = Machine == "{node}"'


def why(shell, job):
    return shell.out(f"condor_q {job} -af WaitReason")


def configure(machine, *lines):
    machine.root(f"cat > {SETTINGS}; roost reconfig", stdin="\n".join(lines))


@pytest.fixture
def shell(lab, request):
    return lambda machine, user: lab.machines[machine].shell(user, request.node.name)


def test_users_submit_on_any_node_and_their_jobs_can_too(shell):
    assert shell("head", "alice").run_script("hostname; id -Gn").split() == ["n1", "alice", "physics"]
    carol = shell("n1", "carol")
    assert carol.run_script("condor_q -af Owner SubmitHost") == "carol n1"
    carol("qsub -W block=true -l nodes=1:ppn=2 -o pbs.out", stdin="pbsdsh id -un")
    assert carol.read("pbs.out").split() == ["carol", "carol"]
    job = carol.submit("shell = true", "hold = true")
    shell("n1", "alice").refused(f"condor_rm {job}")
    shell("head", "carol")(f"condor_rm {job}")


def test_a_user_unknown_to_a_node_waits_until_the_account_is_there(lab, shell):
    bob, n1 = shell("head", "bob"), lab.machines["n1"]
    job = bob("qsub -o out", stdin="id -un").stdout.partition(".")[0]
    assert "the user bob is unknown on n1" in why(bob, job)
    n1.set_accounts(USERS)
    n1.root("roost reconfig")
    bob.until((bob.folder / "out").exists, "the job's output")
    assert bob.read("out") == "bob\n"


def test_a_job_goes_in_place_only_to_a_node_that_sees_its_folder(lab, shell):
    alice = shell("head", "alice")
    assert alice.out("condor_status -af FileSystemDomain") == "head"
    assert alice.run_script("pwd", "should_transfer_files = NO") == str(alice.folder)
    local = (f"initialdir = {lab.local}", "shell = pwd", "output = out", "log = log")
    stuck = alice.submit(*local, "should_transfer_files = NO")
    assert "is not seen by n1" in why(alice, stuck)
    assert alice.run_script("pwd", "should_transfer_files = NO") == str(alice.folder), "it does not wait behind that"
    alice(f"condor_wait {lab.local}/log {alice.submit(*local)}")
    assert alice.out(f"cat {lab.local}/out").startswith("/var/lib/roost/execute/")
    alice(f"cd {lab.local}; qsub -W block=true -o pbs.out", stdin="hostname")
    assert alice.out(f"cat {lab.local}/pbs.out") == "n1"

    configure(lab.machines["n1"], 'filesystem_domain = "head"')
    alice(f"condor_wait {lab.local}/log {stuck}")
    configure(lab.machines["n1"], 'filesystem_domain = "apart"')
    assert alice.run_script("pwd").startswith("/var/lib/roost/execute/")
    configure(lab.machines["n1"])


def test_uid_domains_choose_between_the_owner_and_the_fallback_account(lab, shell):
    head, n1, alice = lab.machines["head"], lab.machines["n1"], shell("head", "alice")
    big = "head -c 100000 /dev/urandom > big; id -un"  # Too large to travel inside a report.

    def account(*settings):
        configure(n1, *settings)
        return alice.run_script(big, "should_transfer_files = YES")

    assert account('uid_domain = "elsewhere"') == "nobody"
    assert (alice.folder / "big").stat().st_uid == USERS["alice"]
    configure(head, 'uid_domain = "lab.example"')
    assert account('uid_domain = "lab.example"', 'fallback_user = "carol"') == "carol", "head is not in lab.example"
    assert account('uid_domain = "lab.example"', "trust_uid_domain = true") == "alice"
    assert account() == "alice"
    configure(head)


def test_an_invitation_fixes_whom_a_node_speaks_for(lab, shell):
    n2 = lab.machine("n2")
    alice, bob = shell("n2", "alice"), shell("n2", "bob")
    held = shell("head", "alice").submit("shell = true", "hold = true", 'environment = "A=secret"')
    join(lab, n2.root)
    assert shell("head", "bob").run_script("id -un", on("n2"), "should_transfer_files = YES") == "bob"
    assert "may not submit jobs for alice" in alice.refused("echo id | qsub")
    assert alice.out(f"condor_q {held} -af Owner Environment") == "alice undefined"
    alice.refused(f"condor_rm {held}")

    join(lab, n2.root, "--user alice", "--no-worker")
    assert alice.run_script("id -un; hostname").split() == ["alice", "n1"]
    assert "may not submit jobs for bob" in bob.refused("echo id | qsub")
    alice(f"condor_rm {held}")
    assert "alice" in lab.machines["head"].root.out("roost access | grep ^n2")


def test_manager_rights_through_a_relay_take_a_grant(lab, shell):
    head, n1, change = lab.machines["head"], lab.machines["n1"], "qmgr -c 'set server comment = mine'"
    head.root("qmgr -c 'set server managers = carol@*'")
    shell("head", "carol")(change)
    for user in (n1.root, shell("n1", "carol")):
        user.refused(change)
        user.refused("roost invite --manager")
    assert "may not submit jobs for root" in n1.root.refused("echo id | qsub")
    join(lab, n1.root, "--all-users --manager")
    for user in (n1.root, shell("n1", "carol")):
        user(change)
    shell("n1", "alice").refused(change)


def test_a_worker_that_is_not_roots_takes_only_its_users_jobs_unless_it_is_lent(lab, shell):
    home = f"{lab.local}/node"
    lender = lab.machine("desk").shell("carol", ROOST_HOME=home)
    join(lab, lender, "--user alice")
    alice, bob = shell("head", "alice"), shell("head", "bob")
    lines = ("shell = id -un", "output = out", "log = log", "should_transfer_files = YES", on("desk"))
    alice(f"condor_wait log {alice.submit(*lines)}")
    assert alice.read("out") == "carol\n", "alice's login on that machine"
    job = bob.submit(*lines)
    assert "the worker of desk is not run by root" in why(bob, job)
    lender(f"echo 'run_others_jobs = true' > {home}/roost.toml; roost reconfig")
    bob(f"condor_wait log {job}")
    assert bob.read("out") == "carol\n"

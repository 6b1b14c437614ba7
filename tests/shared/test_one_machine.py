"""Each right in a shared pool, allowed and denied, with real users who have set nothing up."""

import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.lab import GROUPS, USERS
from tests.support.pool import base_environment
from tests.support.shell import Shell

SECRET = "hunter2"
HOME = "/var/lib/roost"


@pytest.fixture(scope="module")
def head(module_lab):
    head = module_lab.machine("head")
    head.root("umask 077; roost up --shared --cpus 8 --memory 4096", env={"SUDO_USER": "carol"})
    head.root(f"echo {SECRET} > /var/lib/secret; chmod 600 /var/lib/secret")
    return head


@pytest.fixture
def alice(head, request):
    return head.shell("alice", request.node.name)


@pytest.fixture
def bob(head, request):
    return head.shell("bob", request.node.name)


@pytest.fixture(scope="module")
def running(head):
    """The cluster of a job of alice's that has a secret in its environment, script, output and scratch folder."""
    alice = head.shell("alice", "running")
    script = f"echo $TOKEN | tee $TMPDIR/data; echo $TMPDIR > running/scratch; sleep 600 # {SECRET}"
    cluster = alice(f"qsub -v TOKEN={SECRET}", stdin=script).stdout.partition(".")[0]
    alice.until(lambda: (alice.folder / "scratch").exists() and alice.read("scratch"), "the job to start")
    return cluster


def test_a_job_runs_as_its_owner_with_their_groups_and_finds_the_commands(alice, bob):
    script = "id -un; id -Gn; echo $HOME $USER; condor_q -af Owner | sort -u; touch made"
    for user, name, groups in ((alice, "alice", "alice physics"), (bob, "bob", "bob")):
        user.run_script(script)
        assert user.read("out").splitlines() == [name, groups, f"{user.folder.parent} {name}", name]
        assert {(user.folder / it).stat().st_uid for it in ("out", "log", "made")} == {USERS[name]}
        assert not (user.folder.parent / ".local").exists(), "no personal pool was started"


def test_each_owner_has_an_input_cache_of_their_own(alice, bob):
    script = "stat -c '%U %a' ../../inputs-$USER; find ../../inputs-* -size 20000c -printf '%u\\n'; true"
    for user, name in ((alice, "alice"), (bob, "bob")):
        user.write("data", "x" * 20_000)
        said = user.run_script(script, "should_transfer_files = YES", "transfer_input_files = data")
        assert said.splitlines() == [f"{name} 700", name]


def test_the_install_links_every_command(head):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    installed = {name for name in project["scripts"] if (Path(sys.executable).parent / name).exists()}
    assert installed == set(os.listdir(head.folder / "bin"))


def test_transferred_and_spooled_files_are_the_owners(alice, bob):
    alice.write("in", "data\n")
    alice.write("job.sub", "shell = cp in copy\ntransfer_input_files = in\nshould_transfer_files = YES\nqueue\n")
    cluster = alice.out("condor_submit -terse -spool job.sub").partition(".")[0]
    alice.until(lambda: alice.out(f"condor_q {cluster} -af JobStatus") == "4", "the job to end")
    spooled = alice.out(f"condor_q {cluster} -af Iwd")
    for attempt in (f"cat {spooled}/in", f"ls {HOME}/spool", f"mv {spooled} {spooled}.x"):
        assert any(it in bob.refused(attempt) for it in ("Permission denied", "not permitted"))
    assert "no job of yours" in bob.refused(f"condor_transfer_data {cluster}")
    bob.submit("executable = /bin/true", f'+DiscardIwd = true\n+Iwd = "{spooled}"', "hold = true")
    bob("condor_rm bob")
    alice(f"condor_transfer_data {cluster}")
    assert (alice.read("copy"), (alice.folder / "copy").stat().st_uid) == ("data\n", USERS["alice"])
    alice.until(lambda: alice(f"test -e {spooled}", check=False).returncode, "the spool to be cleared")


@pytest.mark.parametrize("line", ["input", "transfer_input_files", "output", "log", "transfer_output_remaps"])
@pytest.mark.parametrize("transfer", ["YES", "IF_NEEDED"])
def test_a_link_to_a_file_of_roots_gains_nothing(head, alice, line, transfer):
    """The link is made after submission, so only the daemons' own rights stand in its way."""
    if line.startswith("transfer") and transfer != "YES":
        line = "error" if "output" in line else "executable"
    alice("printf '#!/bin/sh\ncat - mine > result; echo a; echo b >&2\n' | tee mine > job; chmod +x job mine")
    value = '"result = mine"' if line == "transfer_output_remaps" else "mine"
    job = alice.submit("executable = job", f"{line} = {value}", f"should_transfer_files = {transfer}", "hold = true")
    alice(f"ln -sf /var/lib/secret mine; condor_release {job}")
    ask = f"condor_q {job} -af HoldReason; condor_history {job} -af JobStatus"
    outcome = alice.until(lambda: alice.out(ask).replace("undefined", ""), "the job to be held or to end")
    assert "ermission" in outcome or (line == "log" and outcome == "4")
    assert head.root.out("cat /var/lib/secret") == SECRET
    assert SECRET not in alice.out("cat result 2>&1; true")
    alice(f"rm mine; condor_rm {job}; true")


def test_a_dead_keepers_folder_is_cleared_with_its_owners_rights(head, alice):
    """Root's folder inside stands for one that a link, swapped in at the right moment, would lead to."""
    job = alice.submit("shell = mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a; echo $PPID $TMPDIR > facts; sleep 600")
    facts = alice.until(lambda: (alice.folder / "facts").exists() and alice.read("facts").split(), "the job")
    keeper, folder = facts[0], os.path.dirname(facts[1])
    head.root(f"mkdir {folder}/roots; touch {folder}/roots/file; kill -KILL {keeper}")
    head.root.until(lambda: f"cannot delete {folder}" in head.root.out(f"cat {HOME}/logs/worker.log"), "the clean-up")
    head.root(f"test -e {folder}/roots/file")
    alice(f"condor_rm {job}")


def test_each_user_has_a_cache_of_inputs_that_no_other_can_read(alice, bob):
    alice("head -c 100000 /dev/urandom > big")
    cache = f"{HOME}/execute/inputs-alice"
    alice.run_script("true", "should_transfer_files = YES", "transfer_input_files = big")
    alice(f"for file in {cache}/*; do cmp -s big $file && exit; done; false")
    assert "Permission denied" in bob.refused(f"ls {cache}")


def test_users_cannot_reach_the_pools_files_or_each_others_scratch(head, running, bob):
    owner = head.shell("alice", "running")
    scratch = owner.read("scratch").strip()
    assert owner.out(f"cat {scratch}/data") == SECRET
    keeper = f"{HOME}/run/keeper-{os.path.basename(os.path.dirname(scratch))}"
    private = ("store/queue.db", "archives/.", "logs/server.log", "run/supervisor.lock", "flags.json")
    for path in (f"{scratch}/data", f"{scratch}/../script", keeper, *(f"{HOME}/{it}" for it in private)):
        head.root(f"test -e {path}")
        assert "Permission denied" in bob.refused(f"cat {path}")
    assert "Permission denied" in owner.refused(f"stat {keeper}")
    assert "Permission denied" in bob.refused(f"touch {HOME}/public/down {HOME}/execute/x {HOME}/roost.toml")


def test_why_shows_stderr_only_to_the_owner_and_reads_it_with_their_rights(alice, bob):
    alice(f"echo {SECRET} > said")  # Anyone may see a job's command.
    job = alice.submit("shell = cat said >&2; exit 1", "error = err")
    alice(f"roost wait {job}; true")
    assert f"| {SECRET}" in alice.out(f"roost why {job}")
    said = bob.out(f"roost why {job}")
    assert "exit code 1" in said and SECRET not in said
    said = alice.out(f"ln -sf /var/lib/secret err; roost why {job}")
    assert "Permission denied" in said and SECRET not in said


def test_only_the_owner_and_managers_see_a_jobs_environment(head, running, alice, bob):
    alice.run_script("true", f'environment = "TOKEN={SECRET}"')
    job = alice.submit(
        "shell = true", f'environment = "TOKEN={SECRET}"', "+Alias = Environment", "requirements = Alias == 1"
    )
    probe = f'-constraint \'regexp("{SECRET}", %s)\' -af strcat\\(\\"hunter\\",2\\)'
    routes = [
        f"condor_q {running} -long",
        f"condor_q {job} -af Alias",
        f"condor_q {job} -better-analyze",
        f"condor_q -allusers {probe % 'Environment'}",
        "condor_history " + probe % 'eval("Environment")',
        "condor_history alice -long",
        f"qstat -f {running}",
        f"condor_tail {running}.0",
        f"condor_ssh_to_job {running}.0 'echo $TOKEN'",
    ]
    for user, allowed in ((alice, True), (head.root, True), (bob, False)):
        answers = user("; echo @@; ".join(f"{it} 2>&1" for it in routes), check=False).stdout.split("@@")
        seen = {route: SECRET in answer.replace("\n\t", "") for route, answer in zip(routes, answers, strict=True)}
        assert seen == dict.fromkeys(routes, allowed)
    assert bob.out(f"condor_q {running} -af Owner JobStatus") == "alice 2"
    alice(f"condor_rm {job}")


def test_only_the_owner_and_managers_change_a_job(head, alice, bob):
    job = alice.submit("shell = true", "hold = true")
    number = job.partition(".")[0]
    for command in ("condor_rm", "condor_release", "condor_prio -p 5"):
        bob.refused(f"{command} {job}")
    for command in ("qdel", "qalter -N mine", "qrls"):
        assert "Unauthorized" in bob.refused(f"{command} {number}")
    bob.refused(f"condor_qedit {job} Cmd '\"/bin/false\"'")
    for user in (alice, head.root):
        user.refused(f"condor_qedit {job} Owner '\"bob\"'")
    assert alice.out(f"condor_q {job} -af Owner JobStatus JobPrio") == "alice 5 0"
    alice(f"condor_prio -p 1 {job}")
    head.root(f"condor_prio +1 {job}")
    assert alice.out(f"condor_q {job} -af JobPrio") == "2"
    alice(f"condor_rm {job}")


def test_a_job_cannot_be_submitted_in_anothers_name(bob):
    bob.write("job.sub", 'shell = id -un\noutput = out\n+Owner = "alice"\nqueue\n')
    assert "Owner" in bob.refused("condor_submit job.sub")


def test_offices_are_given_by_a_manager_and_an_operator_cannot_act_as_the_owner(head, alice, bob):
    job = alice.submit("shell = true", "hold = true", f'environment = "TOKEN={SECRET}"')
    bob.refused("qmgr -c 'set server managers += bob@head'")
    head.root("qmgr -c 'set server operators = bob@head'")
    bob(f"condor_prio -p 3 {job}")
    assert "owner or a manager" in bob.refused(f"condor_qedit {job} Arguments '\"-c id\"'")
    assert bob.out(f"condor_q {job} -af Environment") == "undefined"
    head.root("qmgr -c 'unset server operators' -c 'set server managers = bob@head'")
    assert SECRET in bob.out(f"condor_q {job} -af Environment")
    bob(f"condor_rm {job}; qmgr -c 'unset server managers'")


def test_condor_q_shows_ones_own_jobs_and_both_totals(running, bob):
    lines = bob.out("condor_q").splitlines()
    assert not [line for line in lines if line.startswith("alice")]
    assert lines[-2].startswith("Total for bob: 0 jobs;")
    assert lines[-1].startswith("Total for all users: ")
    assert "alice" in bob.out("condor_q -allusers")
    assert "Total for query: 0 jobs;" in bob.out("condor_q -totals")
    query, _, everyone = (it.partition(": ")[2] for it in bob.out("condor_q -totals -allusers").splitlines()[-3:])
    assert query == everyone
    assert not query.startswith("0 jobs")


def test_only_root_starts_and_stops_the_pool(alice):
    for command in ("up", "down", "up --shared", "restart"):
        assert "sudo" in alice.refused(f"roost {command}")
    assert "head" in alice.out("roost status")


def test_roots_jobs_are_refused_unless_allowed(head):
    assert "allow_root_jobs" in head.root.refused("echo id | qsub")
    head.root(f"echo 'allow_root_jobs = true' > {HOME}/roost.toml; roost reconfig")
    head.root.run_script("id -u")
    assert head.root.read("out") == "0\n"


def test_a_change_of_groups_reaches_the_next_job(head, bob):
    assert bob.run_script("id -Gn") == "bob"
    head.set_accounts(USERS, GROUPS | {"chemistry": (61101, ["bob"])})
    head.root("roost reconfig")
    bob.until(lambda: bob.run_script("id -Gn") == "bob chemistry", "the new group")
    head.set_accounts(USERS)


def test_jobs_outlive_a_restart_and_a_stopped_pool_says_whom_to_ask(head, running, bob):
    head.root("roost restart")
    assert bob.out(f"condor_q {running} -af JobStatus NumJobStarts") == "2 1"
    head.root("roost down")
    assert "sudo roost up" in bob.refused("condor_q")
    assert bob.out("ps -o user= -u alice; true") == ""
    head.root("roost up")
    assert bob.out(f"condor_q {running} -af Owner") == "alice"


def test_a_shared_pools_backup_comes_back_shared_and_never_runs_as_root(head, module_lab, alice):
    alice.write("in", "data\n")
    alice.write("job.sub", "shell = id -un\ntransfer_input_files = in\nrequirements = false\nqueue\n")
    job = alice.out("condor_submit -terse -spool job.sub").split()[0]
    head.root(f"roost backup {module_lab.folder}/backup")
    spare = module_lab.machine("spare")
    spare.root(f"roost restore {module_lab.folder}/backup; mv {HOME}/public/shared mark")
    assert "would run as root" in spare.root.refused(f"ROOST_HOME={HOME} roost up")
    spare.root(f"mv mark {HOME}/public/shared; roost up")
    assert spare.shell("alice").out(f"cat $(condor_q {job} -af Iwd)/in") == "data"


def test_a_shared_pool_in_a_chosen_home_serves_those_who_choose_it(lab):
    machine, home = lab.machine("solo"), {"ROOST_HOME": f"{lab.local}/pool"}
    machine.root.refused("roost up --shared --listen nonsense")
    machine.root("roost up; roost up --shared", env=home)
    assert machine.shell("bob", **home).run_script("id -un") == "bob"
    assert "no pool is running" in machine.shell("alice").refused("roost status")
    outside = Shell(lab.folder, base_environment(lab.folder) | home, 60)
    assert "Nothing was running" in outside("roost down").stdout, "the same path is another folder here"
    assert json.loads(machine.shell("bob", **home).out("roost status --json"))["shared"]
